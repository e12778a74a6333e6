"""An instance that applies an object after it has moved away shows that two of them list it.

Example: a ConfigMap moved from the Kustomization `old` to `new`, and `old` applies it again.
CEL: none. The request is sent.
"""

from upsert_guard.policy import messages
from upsert_guard.policy.adoption import Adoption
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    record, owner, claimant = facts.ownership.record, facts.ownership.owner, facts.claim.claimant
    if facts.claim.tool.moves and record and record.how == Reason.MOVE and record.source == claimant:
        adoption = Adoption(claimant, owner, Reason.MOVE, label="contested")
        return Ruling(Reason.CONTESTED, adoption, warning=messages.contested(facts.write.ref, owner, claimant))
    return None
