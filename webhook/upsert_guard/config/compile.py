"""Builds the policy's data from the configuration."""

import re

import msgspec

from upsert_guard.config.matching import checked_patterns, is_key
from upsert_guard.config.object_rules import consent_rules, protect_rules, throwaway_patterns
from upsert_guard.config.schema import Config, ToolSettings
from upsert_guard.config.values import PRODUCTION, nearest
from upsert_guard.errors import GuardError
from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.marks import GUARD_MANAGER, Mode
from upsert_guard.policy.objects import Key
from upsert_guard.policy.patterns import matches
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.tools.builtin import BUILTIN, OFF_BY_DEFAULT, ON_WITH_THE_PROFILE
from upsert_guard.policy.tools.catalog import Catalog
from upsert_guard.policy.tools.tool import Tool, ToolMarker
from upsert_guard.policy.tools.users import Bindings

_OVERRIDABLE = ("moves", "deletes_when_refused", "warn_on_dry_run", "advice", "forget")


def build_policy(config: Config) -> Policy:
    # The user's own tools come first, so that their patterns win over the built-in ones.
    names = [*(name for name, each in config.tools.items() if not _built_in(name, each)), *BUILTIN]
    off = OFF_BY_DEFAULT - (ON_WITH_THE_PROFILE if config.profile == PRODUCTION else set())
    settings = {name: config.tools.get(name, ToolSettings(enabled=name not in off)) for name in names}
    tools = {name: _tool(name, each) for name, each in settings.items()}
    enabled = [tool for name, tool in tools.items() if settings[name].enabled]
    disabled = (tool for tool in tools.values() if tool not in enabled)
    catalog, deletes = Catalog(enabled), config.deletes
    default = Mode.ENFORCE if config.profile == PRODUCTION else Mode.WARN
    for_contents = default if config.cascade.enabled else Mode.OFF
    return Policy(
        tools=catalog,
        mode=config.mode,
        namespace=config.namespace,
        exempt_users=checked_patterns(config.exempt.users, "exempt.users"),
        exempt_groups=checked_patterns(config.exempt.groups, "exempt.groups"),
        cascades=config.cascade.enabled,
        foreign=deletes.foreign or default,
        foreign_when_certain=deletes.foreign or Mode.ENFORCE,
        shared=deletes.shared or for_contents,
        hand_made=deletes.hand_made or for_contents,
        sweeping=deletes.sweeping or default,
        captures=deletes.captures or default,
        bindings=Bindings(tuple(tool for tool in enabled if tool.users or tool.groups), tuple(disabled)),
        protect=protect_rules(config.protect),
        consent=consent_rules(config.consent, catalog),
        throwaway=throwaway_patterns(config.throwaway),
        settle_after=config.moves.settle_after,
        recorder=config.recorder,
        service_account=config.service_account,
        requires_role=config.overrides.require_role,
        hold_prunes=config.moves.hold_prunes,
    )


def _built_in(name: str, settings: ToolSettings) -> Tool | None:
    """A configuration may define an optional tool itself, and then keeps its own definition."""
    return None if name in ON_WITH_THE_PROFILE and settings.managers else BUILTIN.get(name)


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
    base = _built_in(name, settings) or Tool(name, ())
    managers = base.managers + checked_patterns(settings.managers, f"{key}.managers", settings.ignore_case)
    if matches(managers, GUARD_MANAGER):
        raise GuardError(f"{key}.managers matches {GUARD_MANAGER!r}, the guard's own field manager")
    keys = (
        *(Key("labels", each) for each in settings.instance_labels),
        *(Key("annotations", each) for each in settings.instance_annotations),
    )
    for each in keys:
        if not is_key(each.name):
            raise GuardError(f"{key}.instance{each.where.title()} has {each.name!r}, which is not a valid key")
    overrides = {field: value for field in _OVERRIDABLE if (value := getattr(settings, field)) is not None}
    overrides |= {"leave": ""} if "advice" in overrides else {}  # The user's advice stands for all of it.
    tool = msgspec.structs.replace(
        base,
        managers=managers,
        markers=(ToolMarker(keys),) if keys else base.markers,
        users=base.users + checked_patterns(settings.users, f"{key}.users"),
        groups=checked_patterns(settings.groups, f"{key}.groups"),
        **overrides,
    )
    if tool.moves and not tool.markers:
        raise GuardError(f"{key}.moves needs instanceLabels or instanceAnnotations")
    return tool
