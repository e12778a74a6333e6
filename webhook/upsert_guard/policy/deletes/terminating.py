"""A delete that has begun may finish.

Example: an object waits for its finalizer, and a tool repeats the delete.
CEL: `TERMINATING`.
"""

from upsert_guard.policy.deletes.base import Facts, Pardon


def judge(facts: Facts) -> Pardon | None:
    if facts.old.deletion_timestamp:
        return Pardon("terminating", routine=True)
    return None
