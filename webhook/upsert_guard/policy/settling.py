"""A move that nobody contests stops protecting after a while. Its marks stay on the object, but count no more."""

from datetime import datetime

import msgspec

from upsert_guard.policy import marks
from upsert_guard.policy.mistaken_ids import corrected
from upsert_guard.policy.objects import Meta, Ref
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.verdict import Reason


def is_move(ref: Ref, meta: Meta) -> bool:
    """Whether the object is protected only because it has moved."""
    record = marks.record_of(ref, meta) if meta.get(marks.PROTECTED) == "adopted" else None
    return record is not None and record.how == Reason.MOVE


def has_settled(policy: Policy, ref: Ref, meta: Meta, now: str) -> bool:
    if not is_move(ref, meta) or not (record := marks.record_of(ref, meta)):
        return False
    try:
        return datetime.fromisoformat(now) - datetime.fromisoformat(record.at) >= policy.settle_after
    except (TypeError, ValueError):
        return False


def without_settled_move(policy: Policy, ref: Ref, meta: Meta, now: str) -> Meta:
    if not has_settled(policy, ref, meta, now):
        return meta
    labels, annotations = (
        {name: value for name, value in meta.values(key.where).items() if name != key.name}
        for key in (marks.PROTECTED, marks.RECORD)
    )
    return msgspec.structs.replace(meta, labels=labels, annotations=annotations)


def as_of(policy: Policy, ref: Ref, meta: Meta, now: str) -> Meta:
    """The metadata as the rules should read it at this time."""
    return corrected(policy.tools, ref, without_settled_move(policy, ref, meta, now))
