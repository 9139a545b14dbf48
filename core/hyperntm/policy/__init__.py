"""Running a champion or a trained model on inputs of your own."""

from hyperntm.policy.policy import Policy

__all__ = ["Policy"]
