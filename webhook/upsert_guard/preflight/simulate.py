"""Builds the write that admission would see if an owner applied a manifest."""

import msgspec

from upsert_guard.errors import GuardError
from upsert_guard.policy.evidence import who_owns
from upsert_guard.policy.ids import is_bare, owner_id, tool_of
from upsert_guard.policy.objects import PLACES, Entry, Key, Meta, Ref, User, Write
from upsert_guard.policy.tools import Catalog, Tool
from upsert_guard.preflight.documents import Document

_ANY = "(any)"


def tool_for(tools: Catalog, owner: str) -> Tool:
    tool = tools.of(owner)
    if (problem := tools.owner_problem(owner)) or not tool:
        raise GuardError(f"{owner!r} is not an owner id: {problem}")
    if not is_bare(owner):
        if not tool.markers and not any(pattern.wild for pattern in tool.managers):
            raise GuardError(f"{owner!r} is not an owner id: {tool.name} has no instances")
        _marker_values(tool, owner)
    return tool


def new_instance(tool: Tool) -> str:
    """An owner id of the tool that no object has."""
    if tool.by_marker:
        return owner_id(tool.name, "/".join(_ANY for _ in tool.markers[0].keys))
    has_own_name = any(not pattern.wild for pattern in tool.managers) and not tool.random_instance
    return tool.name if has_own_name else owner_id(tool.name, _ANY)


def _marker_values(tool: Tool, owner: str) -> dict[Key, str]:
    if not tool.markers or is_bare(owner):
        return {}
    marker, instance = tool.markers[0], owner.partition(":")[2]
    scoped = marker.scope is not None and instance.count("/") >= len(marker.keys)
    keys = [marker.scope, *marker.keys] if marker.scope and scoped else list(marker.keys)
    parts = instance.split("/", len(keys) - 1)
    if len(parts) != len(keys) or not all(parts):
        shape = "/".join(f"<{key.name.rpartition('/')[2]}>" for key in marker.keys)
        raise GuardError(f"{owner!r} is not an owner id: the form is {tool.name}:{shape}")
    return dict(zip(keys, parts, strict=True))


def _manager(tools: Catalog, tool: Tool, owner: str, live: Meta) -> str:
    by_name = tool.name if tool.markers else owner
    for entry in live.entries:
        if tools.identify(entry.manager) == (tool, by_name):
            return entry.manager
    instance = by_name.partition(":")[2]
    pattern = next((each for each in tool.managers if each.wild == bool(instance)), tool.managers[0])
    return pattern.fill(instance or _ANY)


def apply(tools: Catalog, owner: str, user: User, ref: Ref, document: Document, live: Meta) -> Write:
    tool = tool_for(tools, owner)
    if is_bare(owner) and (stranger := new_instance(tool)) != owner:
        # The tool always writes as some instance, and the bare id covers whichever has the object.
        present = who_owns(tools, ref, live).owner
        owner = (
            present if tool_of(present) == tool.name and (not is_bare(present) or tool.random_instance) else stranger
        )
    manager = _manager(tools, tool, owner, live)
    applied = {Key(where, name): value or "" for where in PLACES for name, value in document.meta.values(where).items()}
    applied |= {} if document.unmarked else _marker_values(tool, owner)

    previous = [entry for entry in live.entries_of(manager) if entry.is_apply]
    others = [entry for entry in live.managed_fields or () if entry not in previous]
    new = msgspec.structs.replace(live, managed_fields=others)
    listed: dict[str, dict[str, object]] = {}
    for where in PLACES:
        values = {}
        for name, value in live.values(where).items():
            key = Key(where, name)
            if not any(entry.lists(key) for entry in previous) or any(entry.lists(key) for entry in others):
                values[name] = value
        for key, value in applied.items():
            if key.where == where:
                values[key.name] = value
                listed.setdefault(f"f:{where}", {})[f"f:{key.name}"] = {}
        setattr(new, where, values)
    fields = {f"f:{section}": msgspec.Raw(b"{}") for section in document.sections}
    if listed:
        fields["f:metadata"] = msgspec.Raw(msgspec.json.encode(listed))
    if fields:
        others.append(Entry(manager, "Apply", fields=fields))
    return Write(ref, user, manager, live, new)
