"""A manifest may bring consent that names the present owner exactly. It is spent once that owner changes.

Example: a Kustomization's manifest has `upsert-guard.io/adopt-from: helm:shop/web`.
CEL: none. The request is sent.
"""

from upsert_guard.policy import marks
from upsert_guard.policy.adoption import Adoption
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    new, owner, claim = facts.write.new, facts.ownership.owner, facts.claim
    if (
        new.get(marks.ADOPT_FROM) == owner
        and owner != claim.claimant
        and new.in_manifest(claim.manager, marks.ADOPT_FROM)
    ):
        return Ruling(Reason.ADOPT_FROM, Adoption(claim.claimant, owner, Reason.ADOPT_FROM))
    return None
