"""A tool whose own manifest names another owner keeps the object until that owner arrives, and may take the offer back.

Example: a chart gains `upsert-guard.io/owner: pulumi`, and is upgraded twice more before Pulumi applies the object.
CEL: none. The request is sent.
"""

from upsert_guard.policy import marks
from upsert_guard.policy.ids import covers
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    ownership, claim = facts.ownership, facts.claim
    has_arrived = any(covers(ownership.annotation, holder.id) for holder in ownership.holders)
    if ownership.held_by(claim.claimant) and facts.old.in_manifest(claim.manager, marks.OWNER) and not has_arrived:
        return Ruling(Reason.OFFERED, withdrawn=() if ownership.record else (marks.OWNER,))
    return None
