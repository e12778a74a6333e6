"""With server-side apply off, Pulumi writes all its objects under one name. It cannot upsert then, so that name passes.

Example: a stack sets `enableServerSideApply: false`, and updates an object that `pulumi:1a2b` made.
CEL: `already_present`, from the second such write on.
"""

from upsert_guard.policy.ids import is_bare, tool_of
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    claim = facts.claim
    if claim.tool.narrows_by_fold and is_bare(claim.claimant) and tool_of(facts.ownership.owner) == claim.tool.name:
        return Ruling(Reason.OWNER)
    return None
