"""A Namespace or CRD is not deleted while it holds a protected object, or while that cannot be told.

Example: `kubectl delete namespace shop`, with an adopted Secret in it.
CEL: `cascades`.
"""

from upsert_guard.policy import delete_messages
from upsert_guard.policy.deletes.base import Facts, Objection
from upsert_guard.policy.objects import CONTAINERS
from upsert_guard.policy.verdict import Rule


def judge(facts: Facts) -> Objection | None:
    if facts.ref.type not in CONTAINERS or not facts.policy.cascades:
        return None
    found = facts.contents()
    if found.protected:
        by_rule_only = all(found.protected.values())
        message = delete_messages.holds_protected(
            facts.ref, facts.true_owner, found.protected, by_rule_only, facts.deleters
        )
        return Objection(Rule.PROTECT if by_rule_only else Rule.CASCADE, "contents", facts.mode, message)
    if found.gaps:
        return Objection(Rule.CASCADE, "unchecked", facts.mode, delete_messages.unchecked(facts.ref, found.gaps))
    return None
