"""A delete that has begun may finish.

Example: an object waits for its finalizer, and a tool repeats the delete.
CEL: `TERMINATING`.
"""

from upsert_guard.policy.deletes.base import Facts, Ruling


def judge(facts: Facts) -> Ruling | None:
    if facts.delete.old.deletion_timestamp:
        return Ruling("terminating", routine=True)
    return None
