"""An `owner` annotation that only confirms who has the object is no adoption.

Example: the recorder wrote `owner: pulumi:1a2b` when Pulumi created the object, and Pulumi now updates it.
CEL: `named_owner`.
"""

from upsert_guard.policy import marks
from upsert_guard.policy.rules.base import Facts, Ruling


def judge(facts: Facts) -> Ruling | None:
    if facts.is_named and not facts.ownership.is_adopted and _had_it_before(facts):
        return facts.as_owner()
    return None


def _had_it_before(facts: Facts) -> bool:
    ownership, claim = facts.ownership, facts.claim
    if ownership.evident == claim.claimant:
        return True
    if marks.set_by_hand(facts.old, marks.OWNER):
        return ownership.evident == claim.tool.name and facts.is_first_instance
    # The recorder writes the annotation only for a tool that has the object.
    return ownership.owner == claim.claimant or facts.is_first_instance
