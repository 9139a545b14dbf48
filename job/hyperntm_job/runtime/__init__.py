"""The process and its host: transient errors, CPUs and library versions."""
