"""Builds the policy's data from the configuration."""

import re

import msgspec

from upsert_guard.config.schema import Config, ToolSettings
from upsert_guard.config.values import nearest
from upsert_guard.errors import GuardError
from upsert_guard.policy.builtin import BUILTIN, OFF_BY_DEFAULT
from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.marks import GUARD_MANAGER
from upsert_guard.policy.objects import Key
from upsert_guard.policy.patterns import Pattern, matches, patterns
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.tools import Catalog, Tool, ToolMarker

_OVERRIDABLE = ("moves", "deletes_when_refused", "warn_on_dry_run", "advice", "forget")


def build_policy(config: Config) -> Policy:
    # The user's own tools come first, so that their patterns win over the built-in ones.
    names = [*(name for name in config.tools if name not in BUILTIN), *BUILTIN]
    settings = {name: config.tools.get(name, ToolSettings(enabled=name not in OFF_BY_DEFAULT)) for name in names}
    tools = {name: _tool(name, each) for name, each in settings.items()}
    return Policy(
        Catalog(tool for name, tool in tools.items() if settings[name].enabled),
        config.mode,
        config.namespace,
        _patterns(config.exempt.users, "exempt.users"),
        _patterns(config.exempt.groups, "exempt.groups"),
        config.cascade.enabled,
    )


def _patterns(texts: tuple[str, ...], key: str, ignore_case: bool = False) -> tuple[Pattern, ...]:
    for text in texts:
        if text.count("*") > 1 or not text.strip("*") or not text.isprintable() or (ignore_case and not text.isascii()):
            raise GuardError(f"{key} has {text!r}; a pattern is a name with at most one *, and not * alone")
    return patterns(*texts, ignore_case=ignore_case)


def _tool(name: str, settings: ToolSettings) -> Tool:
    key = f"tools.{name}"
    if not re.fullmatch("[a-z][a-z0-9-]{0,39}", name) or name == NOBODY:
        raise GuardError(
            f"{key}: a tool's name is up to 40 lower-case letters, digits and hyphens, and not {NOBODY!r}; "
            f"the nearest built-in tool is {nearest(name, BUILTIN)!r}"
        )
    if name not in BUILTIN and not settings.managers:
        raise GuardError(
            f"{key} needs managers, as it is not built in; the nearest that is: {nearest(name, BUILTIN)!r}"
        )
    base = BUILTIN.get(name, Tool(name, ()))
    managers = base.managers + _patterns(settings.managers, f"{key}.managers", settings.ignore_case)
    if matches(managers, GUARD_MANAGER):
        raise GuardError(f"{key}.managers matches {GUARD_MANAGER!r}, the guard's own field manager")
    keys = (
        *(Key("labels", each) for each in settings.instance_labels),
        *(Key("annotations", each) for each in settings.instance_annotations),
    )
    for each in keys:
        if not re.fullmatch(r"([a-z0-9.-]+/)?[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", each.name, re.ASCII):
            raise GuardError(f"{key}.instance{each.where.title()} has {each.name!r}, which is not a valid key")
    overrides = {field: value for field in _OVERRIDABLE if (value := getattr(settings, field)) is not None}
    tool = msgspec.structs.replace(
        base, managers=managers, markers=(ToolMarker(keys),) if keys else base.markers, **overrides
    )
    if tool.moves and not tool.markers:
        raise GuardError(f"{key}.moves needs instanceLabels or instanceAnnotations")
    return tool
