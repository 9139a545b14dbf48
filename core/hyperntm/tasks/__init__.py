"""Tasks: their base classes, the built-in ones, and the registry that finds them."""
