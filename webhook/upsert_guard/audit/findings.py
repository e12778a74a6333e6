"""What a scan reports about one object."""

from collections.abc import Iterator
from enum import StrEnum

import msgspec

from upsert_guard.policy import marks
from upsert_guard.policy.ids import NOBODY, covers
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import NAMESPACE, Entry, Meta, Ref, children
from upsert_guard.policy.ownership import Holder, Ownership
from upsert_guard.policy.patterns import matches
from upsert_guard.policy.text import plain, shell_word, target
from upsert_guard.policy.tools import Catalog


class Finding(StrEnum):
    CONTESTED = "contested"
    TWO_OWNERS = "two-owners"
    LIKELY_ADOPTED = "likely-adopted"
    IN_TWO_STATES = "in-state-twice"
    ORPHAN = "orphan"
    COPIED_MARKER = "copied-marker"
    SHARED = "shared"
    ADOPTED = "adopted"
    UNKNOWN_OWNER = "unknown-owner"
    OPTED_OUT = "opted-out"


MEANING = {
    Finding.CONTESTED: "Another owner has claimed it. It cannot be deleted until that is settled.",
    Finding.TWO_OWNERS: "Either owner can delete it from under the other.",
    Finding.LIKELY_ADOPTED: "A tool holds an object that someone else made, and nothing stops it from deleting it.",
    Finding.IN_TWO_STATES: "Removing either state entry deletes the object that the other still wants.",
    Finding.ORPHAN: "The tool made it, but none of the given states lists it.",
    Finding.COPIED_MARKER: "It has the marker of a tool that never wrote it, and that tool may prune it.",
    Finding.SHARED: "Deleting it would delete the objects of several owners.",
    Finding.ADOPTED: "The guard recorded an adoption, and blocks its deletion.",
    Finding.UNKNOWN_OWNER: "Nothing shows whose it is, so a tool that made it may be taken for a stranger.",
    Finding.OPTED_OUT: "Nothing in this namespace is judged.",
}


class Item(msgspec.Struct):
    finding: Finding
    ref: Ref
    owner: str
    evidence: str
    fix: str


def examine(tools: Catalog, ref: Ref, meta: Meta, ownership: Ownership) -> Iterator[Item]:
    def item(finding: Finding, evidence: str, fix: str) -> Item:
        return Item(finding, ref, plain(ownership.owner), plain(evidence), fix.replace("{}", target(ref), 1))

    if ref.type == NAMESPACE and meta.get(marks.MODE) == Mode.OFF:
        yield item(
            Finding.OPTED_OUT, f"it has the label {marks.MODE.name}=off", f"kubectl label {{}} {marks.MODE.name}-"
        )
    if meta.deletion_timestamp:
        return
    protection, record = marks.protection(ref, meta), ownership.record
    history = (
        f"{record.to} took it from {record.source} at {record.at} ({record.how}, by {record.by})" if record else ""
    )
    if protection == "contested":
        yield item(Finding.CONTESTED, history or "a takeover was refused", "upsert-guard release {}")
    elif protection == "adopted":
        yield item(Finding.ADOPTED, history or f"it is labelled {marks.PROTECTED.name}", "upsert-guard release {}")
    elif ownership.annotation:
        if not meta.owner_references and (problem := tools.owner_problem(ownership.annotation)):
            yield item(
                Finding.UNKNOWN_OWNER,
                f"its owner annotation is of no use: {problem}",
                "upsert-guard adopt {} --owner ID",
            )
    elif len(owners := _distinct(ownership.holders)) > 1:
        evidence = "; ".join(f"{holder.id} by {holder.describe()}" for holder in owners)
        yield item(Finding.TWO_OWNERS, evidence, f"upsert-guard adopt {{}} --owner {shell_word(owners[0].id)}")
    elif owners and not protection and (creator := _creator(tools, meta, ownership, owners[0])):
        evidence = f"{creator.manager} created it at {meta.creation_timestamp}, and {owners[0].manager} applies it"
        yield item(Finding.LIKELY_ADOPTED, evidence, "upsert-guard protect {}")
    elif ownership.owner == NOBODY and meta.untracked and not protection and not _made_by_kubernetes(ref, meta):
        yield item(Finding.UNKNOWN_OWNER, "it has no field manager and no marker", "upsert-guard adopt {} --owner ID")


def _distinct(holders: list[Holder]) -> list[Holder]:
    """One holder per owner. A bare id beside one of its instances is the same owner, earlier."""
    by_id = {holder.id: holder for holder in reversed(holders)}
    kept = (each for each in holders if by_id[each.id] is each)
    return [each for each in kept if not any(other != each.id and covers(each.id, other) for other in by_id)]


def _creator(tools: Catalog, meta: Meta, ownership: Ownership, holder: Holder) -> Entry | None:
    own = meta.entries_of(holder.manager)
    if not own or not meta.creation_timestamp or any(marks.is_placeholder(entry) for entry in own):
        return None
    tool = tools.of(holder.id)
    for entry in meta.entries:
        if (
            entry.manager in ownership.managers
            or entry.manager in marks.HAND_EDITORS
            or entry.manager in marks.COPYING_MANAGERS
            or (tool and matches(tool.installers, entry.manager))
        ):
            continue
        if entry.manager == "kubectl-create":
            return entry
        first = meta.is_as_old(entry) and entry.when <= max(each.when for each in own)
        if first and (entry.manager in marks.CREATORS or any(_came_before(entry, each) for each in own)):
            return entry
    return None


def _came_before(entry: Entry, later: Entry) -> bool:
    """A controller that edits an object takes fields for itself. Only a creator shares them, or made their parent."""
    for name, tree in (entry.fields or {}).items():
        if name != "f:metadata" and name in (later.fields or {}):
            theirs = (later.fields or {})[name]
            if "." in children(tree) or _overlap(tree, theirs):
                return True
    return False


def _overlap(first: msgspec.Raw, second: msgspec.Raw) -> bool:
    ours, theirs = children(first), children(second)
    if not ours and not theirs:
        return True
    return any(_overlap(ours[name], theirs[name]) for name in ours.keys() & theirs.keys() if name != ".")


def _made_by_kubernetes(ref: Ref, meta: Meta) -> bool:
    return ref.is_default_account or bool(meta.owner_references) or ref.namespace.startswith("kube-")
