"""Encodings: how a genome becomes a controller."""
