"""Whether an update is a tool's claim on the object, and whose."""

import msgspec

from upsert_guard.policy.claims.unnamed import find_sender
from upsert_guard.policy.ids import owner_id
from upsert_guard.policy.objects import LAST_APPLIED, Meta, Write
from upsert_guard.policy.patterns import matches
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.tools.catalog import Catalog
from upsert_guard.policy.tools.tool import Tool


class Claim(msgspec.Struct):
    tool: Tool
    claimant: str
    manager: str
    is_fold: bool = False
    # The request named no manager, so `manager` is the name of the program that sent it.
    is_unnamed: bool = False


def find_claim(policy: Policy, write: Write, old: Meta) -> Claim | None:
    identity = policy.tools.identify(write.manager)
    if identity is None:
        return _fold(policy.tools, old, write.new) or _unnamed(policy, write, old)
    tool, claimant = identity
    if not tool.markers:
        return Claim(tool, claimant, write.manager)
    marker, instance = tool.marker_on(write.ref, write.new)
    if instance == tool.instance_on(write.ref, old) and _is_housekeeping(tool, write, old):
        return None
    if marker and _applies(write) and not write.new.in_manifest(write.manager, marker.keys[0]):
        instance = ""  # The marker is on the object, but this manifest did not bring it.
    return Claim(tool, owner_id(tool.name, instance), write.manager)


def _unnamed(policy: Policy, write: Write, old: Meta) -> Claim | None:
    if write.manager or not (sender := find_sender(policy, write, old)):
        return None
    tool, program = sender
    return Claim(tool, owner_id(tool.name, tool.instance_on(write.ref, write.new)), program, is_unnamed=True)


def _applies(write: Write) -> bool:
    return any(entry.is_apply for entry in write.new.entries_of(write.manager))


def _folded(tool: Tool, old: Meta, new: Meta) -> bool:
    remaining = {(entry.manager, entry.operation) for entry in new.entries}
    gone = (entry for entry in old.entries if (entry.manager, entry.operation) not in remaining)
    return any(matches(tool.folds, entry.manager) for entry in gone)


def _fold(tools: Catalog, old: Meta, new: Meta) -> Claim | None:
    """A patch of managedFields that makes a tool look like the object's author. Restoring a backup is not one."""
    for entry in new.entries:
        identity = tools.identify(entry.manager)
        if identity and not identity[0].markers and not old.entries_of(entry.manager):
            tool, claimant = identity
            if _folded(tool, old, new):
                return Claim(tool, claimant, entry.manager, is_fold=True)
    return None


def _is_housekeeping(tool: Tool, write: Write, old: Meta) -> bool:
    """A marker tool's write that leaves the marker alone and is not an apply of the manifest."""
    new = write.new
    if write.ref.group in tool.own_groups and (not _applies(write) or old.finalizers != new.finalizers):
        return True
    if write.dry_run or not tool.by_marker:
        return False
    versions = {entry.manager: entry.api_version for entry in old.entries if entry.manager != write.manager}
    return (
        _folded(tool, old, new)
        or (old.has(LAST_APPLIED) and not new.has(LAST_APPLIED) and not new.entries_of(write.manager))
        or any(versions.get(entry.manager, entry.api_version) != entry.api_version for entry in new.entries)
    )
