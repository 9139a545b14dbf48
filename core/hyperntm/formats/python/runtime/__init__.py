"""Definitions whose source is copied into exported modules.

They may use only NumPy and each other, and no syntax that is newer than Python 3.10.
"""
