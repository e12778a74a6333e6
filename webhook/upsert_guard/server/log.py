"""One JSON object per line on standard output. A thread of its own writes them, so no answer waits for a reader."""

import os
import queue
import select
import threading
import traceback
from collections.abc import Callable

import msgspec

from upsert_guard.clock import timestamp
from upsert_guard.errors import GuardError

_MOST_WAITING = 10_000
_lines: queue.SimpleQueue[bytes | threading.Event] = queue.SimpleQueue()
_dropped: list[Callable[[], None]] = []


def start(on_drop: Callable[[], None]) -> None:
    _dropped.append(on_drop)
    threading.Thread(target=_write_forever, name="log", daemon=True).start()


def _drop() -> None:
    for count in _dropped:
        count()


def _write_forever() -> None:
    while True:
        if isinstance(line := _lines.get(), threading.Event):
            line.set()
            continue
        while line:
            try:
                line = line[os.write(1, line) :]
            except BlockingIOError:
                select.select([], [1], [])
            except OSError:
                _drop()
                break


def flush(seconds: float) -> None:
    reached = threading.Event()
    _lines.put(reached)
    reached.wait(seconds)


def write(level: str, event: str, **fields: object) -> None:
    if _lines.qsize() >= _MOST_WAITING:
        _drop()
    else:
        _lines.put(msgspec.json.encode({"time": timestamp(), "level": level, "event": event, **fields}) + b"\n")


def failure(task: str, error: Exception) -> None:
    """An unforeseen exception's text could quote a review, so only its type and place are logged."""
    if isinstance(error, GuardError):
        write("error", "error", task=task, error=str(error))
    else:
        frames = [
            f"{os.path.basename(each.filename)}:{each.lineno}" for each in traceback.extract_tb(error.__traceback__)
        ]
        write("error", "error", task=task, error=type(error).__name__, at=frames)
