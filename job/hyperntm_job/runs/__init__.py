"""Plain data: a run's spec, journal, result and learning curve."""
