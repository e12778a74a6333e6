"""The configuration may exempt users and groups.

Example: `exempt.groups: [oncall-*]`.
CEL: `is_exempt`.
"""

from upsert_guard.policy.deletes.base import Facts, Pardon


def judge(facts: Facts) -> Pardon | None:
    if facts.policy.exempts(facts.user):
        return Pardon("exempt")
    return None
