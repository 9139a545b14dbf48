"""Using champions: lookup, transfer and scaling tests."""
