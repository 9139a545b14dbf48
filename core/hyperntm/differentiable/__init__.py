"""LSTM, NTM and DNC, trained by gradient descent.

Settings, recipes, problems and model files need only NumPy. The other modules import JAX.
"""
