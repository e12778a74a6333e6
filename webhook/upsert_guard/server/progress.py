"""Notices a replica that takes reviews but answers none."""

import threading
import time

# Longer than any webhook's time-out.
STUCK_SECONDS = 35


class Progress:
    def __init__(self) -> None:
        self._began: dict[int, float] = {}
        self._last_answer = 0.0

    def __enter__(self) -> None:
        self._began[threading.get_ident()] = time.monotonic()

    def __exit__(self, *_: object) -> None:
        del self._began[threading.get_ident()]
        self._last_answer = time.monotonic()

    def is_stuck(self) -> bool:
        oldest = min(self._began.copy().values(), default=None)
        return oldest is not None and time.monotonic() - max(oldest, self._last_answer) > STUCK_SECONDS
