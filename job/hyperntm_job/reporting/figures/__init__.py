"""Figures of results and of genomes. Each function takes plain data and returns a Figure."""
