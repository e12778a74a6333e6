"""Kubernetes' own controllers are never refused, since that would leave a cascade stuck half-way.

Example: the namespace controller empties a Namespace that is being deleted.
CEL: `is_controller`.
"""

from upsert_guard.policy.deletes.base import Facts, Pardon
from upsert_guard.policy.scope import is_controller


def judge(facts: Facts) -> Pardon | None:
    if is_controller(facts.user):
        return Pardon("controller", routine=True)
    return None
