"""The guard's own Namespace is not deleted: its closed webhooks would stay, with nothing to answer them.

Example: `kubectl apply --prune --all`, from a folder that does not list that Namespace.
CEL: `is_home`.
"""

from upsert_guard.policy import delete_messages
from upsert_guard.policy.deletes.base import Facts, Objection
from upsert_guard.policy.verdict import Rule


def judge(facts: Facts) -> Objection | None:
    if facts.policy.is_home(facts.ref):
        return Objection(Rule.OWN_NAMESPACE, "own-namespace", facts.mode, delete_messages.own_namespace(facts.ref))
    return None
