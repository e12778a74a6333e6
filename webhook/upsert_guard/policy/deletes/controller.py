"""Kubernetes' own controllers are never refused, since that would leave a cascade stuck half-way.

Example: the namespace controller empties a Namespace that is being deleted.
CEL: `is_controller`.
"""

from upsert_guard.policy.deletes.base import Facts, Ruling
from upsert_guard.policy.scope import is_controller


def judge(facts: Facts) -> Ruling | None:
    if is_controller(facts.delete.user):
        return Ruling("controller", routine=True)
    return None
