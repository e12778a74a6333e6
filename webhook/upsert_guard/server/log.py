"""One JSON object per line on standard output."""

import os
import threading
import traceback
from contextlib import suppress

import msgspec

from upsert_guard.clock import timestamp
from upsert_guard.errors import GuardError

_lock = threading.Lock()


def write(level: str, event: str, **fields: object) -> None:
    line = msgspec.json.encode({"time": timestamp(), "level": level, "event": event, **fields}) + b"\n"
    with _lock, suppress(OSError):
        while line:
            line = line[os.write(1, line) :]


def failure(task: str, error: Exception) -> None:
    """An unforeseen exception's text could quote a review, so only its type and place are logged."""
    if isinstance(error, GuardError):
        write("error", "error", task=task, error=str(error))
    else:
        frames = [
            f"{os.path.basename(each.filename)}:{each.lineno}" for each in traceback.extract_tb(error.__traceback__)
        ]
        write("error", "error", task=task, error=type(error).__name__, at=frames)
