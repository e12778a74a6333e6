"""A takeover that was let through protects the object, but never locks out the owner that it had.

Example: in `audit` mode Crossplane patched Flux's ConfigMap. The namespace is now in `enforce`, and Flux applies it.
CEL: `already_present`.
"""

from upsert_guard.policy.adoption import owner_before_takeover
from upsert_guard.policy.ids import covers, tool_of
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    former, claim = owner_before_takeover(facts.ownership), facts.claim
    # Several takeovers may have been let through, and the record keeps only the first owner.
    has_its_marker = (
        claim.tool.markers and tool_of(former) == claim.tool.name and facts.ownership.held_by(claim.claimant)
    )
    if covers(former, claim.claimant) or has_its_marker:
        return Ruling(Reason.FORMER_OWNER)
    return None
