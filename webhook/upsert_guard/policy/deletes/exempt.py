"""The configuration may exempt users and groups.

Example: `exempt.groups: [oncall-*]`.
CEL: `is_exempt`.
"""

from upsert_guard.policy.deletes.base import Facts, Ruling


def judge(facts: Facts) -> Ruling | None:
    if facts.policy.exempts(facts.delete.user):
        return Ruling("exempt")
    return None
