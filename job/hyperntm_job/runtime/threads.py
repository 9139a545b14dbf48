"""Concurrent requests to a store, which hide its latency."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

THREAD_COUNT = 8


def map_concurrently[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        return list(pool.map(function, items))
