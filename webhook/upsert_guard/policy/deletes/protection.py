"""An object with the `protected` label is not deleted.

Example: Pulumi adopted a ConfigMap that was made by hand, and its stack is destroyed.
CEL: `is_labelled`, less `label_is_a_copy`.
"""

from upsert_guard.policy import delete_messages, marks
from upsert_guard.policy.deletes.base import Facts, Objection
from upsert_guard.policy.verdict import Rule


def judge(facts: Facts) -> Objection | None:
    if label := marks.protection(facts.ref, facts.old):
        tools, owner = facts.policy.tools, facts.ownership.owner
        message = delete_messages.protected(tools, facts.ref, facts.old, owner, facts.bound)
        return Objection(Rule.DELETION, label, facts.mode, message)
    return None
