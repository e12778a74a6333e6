"""An object that one of the configuration's `protect` rules matches is not deleted.

Example: `protect: [{kinds: [ConfigMap], names: [aws-auth]}]`.
CEL: `matches_a_rule`.
"""

from upsert_guard.policy import delete_messages
from upsert_guard.policy.deletes.base import Facts, Objection
from upsert_guard.policy.verdict import Rule


def judge(facts: Facts) -> Objection | None:
    if rule := facts.policy.protect_rule(facts.ref, facts.old):
        message = delete_messages.by_rule(facts.ref, facts.old, facts.true_owner, rule, facts.deleters)
        return Objection(Rule.PROTECT, "protect", facts.mode, message)
    return None
