"""Cartesian genetic programming: a controller of Boolean neurons with tapes and registers."""
