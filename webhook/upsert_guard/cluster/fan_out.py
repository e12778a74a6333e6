"""Many requests at once, under one deadline."""

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, wait
from typing import TypeVar

from upsert_guard.cluster.client import ApiError

K = TypeVar("K")
T = TypeVar("T")


def fan_out(pool: Executor, requests: Mapping[K, Callable[[], T]], deadline: float) -> Iterator[tuple[K, T | ApiError]]:
    """Each request's key, with its result or its failure."""
    jobs = {key: pool.submit(request) for key, request in requests.items()}
    _, late = wait(jobs.values(), deadline - time.monotonic())
    for job in late:
        job.cancel()
    for key, job in jobs.items():
        error = ApiError(0, "timed out") if job in late else job.exception()
        yield key, error if isinstance(error, ApiError) else job.result()
