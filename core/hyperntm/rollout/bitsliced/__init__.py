"""Rollouts of Boolean controllers, with one episode in each bit of a 256-bit plane."""
