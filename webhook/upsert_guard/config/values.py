"""Turns text into the schema's types. YAML is read as text alone, so `off` is never mistaken for a boolean."""

import dataclasses
import difflib
import re
import types
import typing
from collections.abc import Iterable
from datetime import timedelta
from enum import Enum
from typing import Any

from upsert_guard.config.schema import ToolSettings
from upsert_guard.errors import GuardError

_BOOLEANS = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"(\d{1,6}(?:\.\d+)?)(ms|s|m|h|d)"


def camel(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)


def nearest(text: str, choices: Iterable[str]) -> str:
    by_folded = {choice.lower(): choice for choice in choices}
    return by_folded[difflib.get_close_matches(text.lower(), by_folded, n=1, cutoff=0)[0]]


def fields_of(section: type) -> dict[str, tuple[str, Any]]:
    """Each key of a section, with its attribute name and type."""
    return {camel(name): (name, kind) for name, kind in typing.get_type_hints(section).items()}


def convert(kind: Any, value: object, key: str) -> Any:
    origin = typing.get_origin(kind)
    if origin is types.UnionType:
        return convert(typing.get_args(kind)[0], value, key)
    if kind is ToolSettings and isinstance(value, str):
        return ToolSettings(enabled=convert(bool, value, key))
    if origin is dict:
        items = _mapping(value, key).items()
        return {name: convert(typing.get_args(kind)[1], each, f"{key}.{name}") for name, each in items}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return _section(kind, _mapping(value, key), key)
    if origin is tuple:
        parts = [part for part in value.split(",") if part.strip()] if isinstance(value, str) else value
        if not isinstance(parts, list):
            raise GuardError(f"{key} must be a list")
        return tuple(convert(str, part, key) for part in parts)
    if not isinstance(value, str):
        raise GuardError(f"{key} must be a single value")
    return _scalar(kind, value.strip(), key)


def _mapping(value: object, key: str) -> dict[str, object]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise GuardError(f"{key or 'the top level'} must be a mapping of keys to values")
    return value


def _section(kind: type, given: dict[str, object], key: str) -> Any:
    known, prefix, values = fields_of(kind), f"{key}." if key else "", {}
    for name, value in given.items():
        if name not in known:
            raise GuardError(
                f"unknown key {prefix + name!r}; the nearest valid key is {prefix + nearest(name, known)!r}"
            )
        attribute, expected = known[name]
        if value is not None:
            values[attribute] = convert(expected, value, prefix + name)
    return kind(**values)


def _scalar(kind: type, text: str, key: str) -> object:
    if kind is str:
        return text
    if kind is timedelta:
        if text != "0" and not re.fullmatch(f"({_DURATION_PART}){{1,5}}", text):
            raise GuardError(f"{key} is {text!r}, which is not a duration such as 30s, 10m, 1h30m or 7d")
        return timedelta(seconds=sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_DURATION_PART, text)))
    choices: dict[str, Any] = {each.value: each for each in kind} if issubclass(kind, Enum) else _BOOLEANS
    if text.lower() not in choices:
        raise GuardError(
            f"{key} is {text!r}; the nearest valid value is {nearest(text, choices)!r} (valid: {', '.join(choices)})"
        )
    return choices[text.lower()]
