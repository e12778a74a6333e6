"""The configuration as it would be written in a file, less its defaults."""

from datetime import timedelta
from enum import Enum
from typing import Any

import msgspec

from upsert_guard.config.schema import Section


def dump(section: Section) -> dict[str, Any]:
    default = type(section)()
    return {
        each.encode_name: _plain(getattr(section, each.name))
        for each in msgspec.structs.fields(section)
        if getattr(section, each.name) != getattr(default, each.name)
    }


def _plain(value: Any) -> Any:
    if isinstance(value, Section):
        return dump(value) or {"enabled": True}  # Only a tool is ever written with nothing but defaults.
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, timedelta):
        days = f"{value.days}d" if value.days else ""
        return f"{days}{value.seconds + value.microseconds / 1e6:g}s"
    if isinstance(value, Enum):
        return value.value
    return list(map(_plain, value)) if isinstance(value, tuple) else value
