"""The external memory: its channel layout and its tape."""
