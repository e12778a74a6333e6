"""Checks the texts by which the configuration picks out users, managers and objects."""

import re

from upsert_guard.errors import GuardError
from upsert_guard.policy.patterns import Pattern, patterns


def is_key(text: str) -> bool:
    """Of a label or an annotation."""
    return bool(re.fullmatch(r"([a-z0-9.-]+/)?[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", text, re.ASCII))


def checked_patterns(texts: tuple[str, ...], key: str, ignore_case: bool = False) -> tuple[Pattern, ...]:
    for text in texts:
        if text.count("*") > 1 or not text.strip("*") or not text.isprintable() or (ignore_case and not text.isascii()):
            raise GuardError(f"{key} has {text!r}; a pattern is a name with at most one *, and not * alone")
    return patterns(*texts, ignore_case=ignore_case)
