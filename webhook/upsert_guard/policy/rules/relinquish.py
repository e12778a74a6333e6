"""A manager that gives up all its fields claims nothing.

Example: a Pulumi Patch resource is removed, which Pulumi does with an apply of the object's name alone.
CEL: `gives_up_its_fields`.
"""

from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    manager = facts.claim.manager
    if facts.old.entries_of(manager) and not facts.write.new.entries_of(manager) and not facts.names_itself:
        return Ruling(Reason.CONTRIBUTION)
    return None
