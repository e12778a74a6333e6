"""Reads a file that a user supplies, or standard input."""

import json
import sys
from contextlib import nullcontext

from upsert_guard.errors import GuardError


def describe(path: str) -> str:
    return "standard input" if path == "-" else path


def read_text(path: str, most_mebibytes: int | None = None) -> str:
    most = most_mebibytes * 2**20 if most_mebibytes else None
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            data = file.read(most + 1 if most else -1)
        if most and len(data) > most:
            raise GuardError(f"{describe(path)} is larger than the limit of {most_mebibytes} MiB")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise GuardError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise GuardError(f"{describe(path)} is not UTF-8 or UTF-16 text (at byte {error.start})") from None
