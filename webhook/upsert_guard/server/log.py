"""One JSON object per line on standard output. A thread of its own writes them, so no answer waits for a reader."""

import os
import queue
import select
import threading
import time
import traceback
from collections.abc import Callable

import msgspec

from upsert_guard.clock import timestamp
from upsert_guard.errors import GuardError

_MOST_WAITING, _MOST_IN_BATCH = 10_000, 200
_BUSY_SECONDS, _GATHER_SECONDS = 0.001, 0.01
_lines: queue.SimpleQueue[bytes | threading.Event] = queue.SimpleQueue()
_dropped: list[Callable[[], None]] = []


def start(on_drop: Callable[[], None]) -> None:
    _dropped.append(on_drop)
    threading.Thread(target=_write_forever, name="log", daemon=True).start()


def _drop() -> None:
    for count in _dropped:
        count()


def _write_forever() -> None:
    written_at = 0.0
    while True:
        batch = [_lines.get()]
        if time.monotonic() - written_at < _BUSY_SECONDS:
            time.sleep(_GATHER_SECONDS)  # Waking for each line would cost a busy replica much of its speed.
        batch += [_lines.get() for _ in range(min(_lines.qsize(), _MOST_IN_BATCH))]
        _write_out(b"".join(each for each in batch if isinstance(each, bytes)))
        written_at = time.monotonic()
        for reached in (each for each in batch if isinstance(each, threading.Event)):
            reached.set()


def _write_out(text: bytes) -> None:
    while text:
        try:
            text = text[os.write(1, text) :]
        except BlockingIOError:
            select.select([], [1], [])
        except OSError:
            for _ in range(text.count(b"\n")):
                _drop()
            return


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
