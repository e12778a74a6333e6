"""The configuration as it would be written in a file, less its defaults."""

import dataclasses
from datetime import timedelta
from enum import Enum
from typing import Any

from upsert_guard.config.values import camel


def dump(section: Any) -> dict[str, Any]:
    default = type(section)()
    changed = (
        each.name for each in dataclasses.fields(section) if getattr(section, each.name) != getattr(default, each.name)
    )
    return {camel(name): _plain(getattr(section, name)) for name in changed}


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return dump(value)
    if isinstance(value, dict):
        return {name: _plain(each) or {"enabled": True} for name, each in value.items()}
    if isinstance(value, timedelta):
        days = f"{value.days}d" if value.days else ""
        return f"{days}{value.seconds + value.microseconds / 1e6:g}s"
    if isinstance(value, Enum):
        return value.value
    return list(value) if isinstance(value, tuple) else value
