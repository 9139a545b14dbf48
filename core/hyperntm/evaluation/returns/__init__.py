"""Evaluating genomes by their returns in a Gymnasium environment."""
