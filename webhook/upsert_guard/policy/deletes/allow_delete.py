"""Whoever may edit an object can say why it may be deleted.

Example: `upsert-guard.io/allow-delete: no longer needed`.
CEL: `delete_allowed`.
"""

from upsert_guard.policy import marks
from upsert_guard.policy.deletes.base import Facts, Pardon


def judge(facts: Facts) -> Pardon | None:
    if marks.delete_allowed(facts.old):
        return Pardon("allow-delete")
    return None
