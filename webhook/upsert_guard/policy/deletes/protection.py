"""A protected object is not deleted.

Example: Pulumi adopted a ConfigMap that was made by hand, and its stack is destroyed.
CEL: `is_labelled`, less `label_is_a_copy`.
"""

from upsert_guard.policy import messages
from upsert_guard.policy.deletes.base import Facts, Ruling


def judge(facts: Facts) -> Ruling | None:
    if facts.protection:
        delete = facts.delete
        return Ruling(facts.protection, messages.protected(facts.policy.tools, delete.ref, delete.old, facts.owner))
    return None
