"""Turning on a marker's scope renames every instance at once, and moves nothing.

Example: Argo CD gets the installation id `eu`, so `argocd:apps` becomes `argocd:eu/apps`.
CEL: none. The request is sent.
"""

from upsert_guard.policy.ids import instance_of, owner_id, tool_of
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    tool, owner = facts.claim.tool, facts.ownership.owner
    marker, _ = tool.marker_on(facts.write.ref, facts.old)
    if not marker or not marker.scope or facts.old.get(marker.scope):
        return None
    renamed = owner_id(tool_of(owner), f"{facts.write.new.get(marker.scope)}/{instance_of(owner)}")
    if not facts.ownership.annotation and renamed == facts.claim.claimant:
        return Ruling(Reason.OWNER)
    return None
