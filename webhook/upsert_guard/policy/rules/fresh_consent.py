"""An `owner` annotation that somebody set on the live object is consent to an adoption.

Example: a ConfigMap is created by hand with `upsert-guard.io/owner: pulumi`, and Pulumi then applies it.
CEL: none. The request is sent.
"""

from upsert_guard.policy import marks
from upsert_guard.policy.adoption import Adoption
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    if facts.is_named and not facts.ownership.is_adopted and marks.set_by_hand(facts.old, marks.OWNER):
        return Ruling(Reason.CONSENT, Adoption(facts.exact_owner, facts.ownership.evident, Reason.CONSENT))
    return None
