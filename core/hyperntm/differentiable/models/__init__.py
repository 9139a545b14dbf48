"""The LSTM controller, its memory modules and backpropagation through time."""
