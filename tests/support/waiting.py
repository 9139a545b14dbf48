"""Polling for a condition that another thread or process brings about."""

import time


def wait_until(condition, timeout_seconds=180):
    """Return the first true value of `condition()`. The default timeout allows for compilation."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value
