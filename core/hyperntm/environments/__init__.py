"""Gymnasium environments: finding, checking and playing them. Nothing here knows a genome."""
