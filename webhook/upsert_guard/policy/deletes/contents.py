"""A Namespace or CRD is not deleted while it holds a protected object, or while that cannot be told.

Example: `kubectl delete namespace shop`, with an adopted Secret in it.
CEL: `cascades`.
"""

from upsert_guard.policy import messages
from upsert_guard.policy.deletes.base import Facts, Ruling


def judge(facts: Facts) -> Ruling:
    ref, found = facts.delete.ref, facts.contents()
    if found.protected:
        return Ruling("contents", messages.holds_protected(ref, found.protected))
    if found.gaps:
        return Ruling("unchecked", messages.unchecked(ref, found.gaps))
    return Ruling("empty")
