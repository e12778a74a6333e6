"""Any other claim is a takeover. It is refused, or recorded where the mode lets it through.

Example: a renamed Pulumi resource applies onto the object of the resource that it was.
CEL: whatever no other counterpart matches.
"""

from upsert_guard.policy.adoption import FIGHT, UNCONSENTED, Adoption, owner_before_takeover
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling:
    record, claimant = facts.ownership.record, facts.claim.claimant
    source = owner_before_takeover(facts.ownership) or facts.ownership.owner
    if not record or record.source != claimant:
        return Ruling(Reason.FOREIGN, Adoption(claimant, source, UNCONSENTED))
    # It takes back what it had lost. A fight stays on record as one, or `enforce` could never end it.
    return Ruling(
        Reason.FOREIGN, Adoption(claimant, source, FIGHT if record.how == FIGHT else UNCONSENTED, "contested")
    )
