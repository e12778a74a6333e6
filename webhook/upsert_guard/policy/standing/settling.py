"""A move protects an object only while another instance lists it. After that its marks stay, but count no more.

Where the tool's lists cannot be found, a move that nobody contests settles after a while instead.
"""

import msgspec

from upsert_guard.policy import marks
from upsert_guard.policy.ledger import Instance
from upsert_guard.policy.marks import FIGHT, MOVES
from upsert_guard.policy.objects import BINDINGS, SHORT_LIVED, Meta, Ref, is_within
from upsert_guard.policy.scope import Policy

# No move protects these: access must always be revocable, and a Job is deleted whenever it changes.
NEVER_PROTECTED = (*BINDINGS, *SHORT_LIVED)


def move_of(ref: Ref, meta: Meta) -> marks.Record | None:
    """The record of the move or fight, if that is all that protects the object."""
    label = meta.get(marks.PROTECTED)
    # The recorder's label belongs to no manager. One that was patched in stands for a refused takeover.
    is_recorders = label == "adopted" or (label == "contested" and not marks.set_by_hand(meta, marks.PROTECTED))
    record = marks.record_of(ref, meta) if is_recorders else None
    return record if record and record.how in (*MOVES, FIGHT) else None


def others_listing(policy: Policy, ref: Ref, move: marks.Record) -> list[Instance] | None:
    """Returns the instances for whose sake the moved object is protected, or None if that cannot be told."""
    tool = policy.tools.of(move.to)
    # Only one of two installations can be the one whose lists are here.
    if not tool or tool.scope_of(move.to) != tool.scope_of(move.source):
        return None
    ledger, present, former = policy.ledgers(tool.name), tool.unscoped(move.to), tool.unscoped(move.source)
    if not ledger.find(present) and not ledger.find(former):
        return [] if ledger.problem else None  # Only a prune of data waits for lists that have yet to be read.
    holder = ledger.find(present) or Instance(present, "")
    others = ledger.other_listers(ref, holder, ledger.clusters_here(present, former))
    # An instance that is stuck must not keep another waiting, unless the fight for this object is what stopped it.
    stuck = {instance.title for instance, _ in ledger.refused()}
    return [each for each in others if move.how == FIGHT or not (each.is_behind or each.title in stuck)]


def has_settled(policy: Policy, ref: Ref, meta: Meta, now: str) -> bool:
    if not (move := move_of(ref, meta)):
        return False
    if (others := [] if ref.type in NEVER_PROTECTED else others_listing(policy, ref, move)) is not None:
        return not others
    return meta.get(marks.PROTECTED) == "adopted" and not is_within(move.at, now, policy.settle_after)


def without_settled_move(policy: Policy, ref: Ref, meta: Meta, now: str) -> Meta:
    if not has_settled(policy, ref, meta, now):
        return meta
    labels, annotations = (
        {name: value for name, value in meta.values(key.where).items() if name != key.name}
        for key in (marks.PROTECTED, marks.RECORD)
    )
    return msgspec.structs.replace(meta, labels=labels, annotations=annotations)
