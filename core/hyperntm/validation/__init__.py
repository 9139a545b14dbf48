"""Validation of user input: the error type, strict schemas and bounded TOML parsing."""
