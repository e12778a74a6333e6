"""Whoever may edit an object can say why it may be deleted.

Example: `upsert-guard.io/allow-delete: no longer needed`.
CEL: `delete_allowed`.
"""

from upsert_guard.policy import marks
from upsert_guard.policy.deletes.base import Facts, Ruling


def judge(facts: Facts) -> Ruling | None:
    if marks.delete_allowed(facts.delete.old):
        return Ruling("allow-delete")
    return None
