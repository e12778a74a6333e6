"""Whoever is on the object already may go on, so that installing the guard breaks no running pipeline.

Example: Pulumi and Terraform have both applied one ConfigMap for years. Both pass until an annotation names an owner.
CEL: `already_present`.
"""

from upsert_guard.policy import marks
from upsert_guard.policy.ids import covers, tool_of
from upsert_guard.policy.rules.base import Facts, Ruling


def judge(facts: Facts) -> Ruling | None:
    if _is_present(facts) and _is_welcome(facts) and _keeps_markers(facts):
        return facts.as_owner()
    return None


def _is_present(facts: Facts) -> bool:
    claim, ownership = facts.claim, facts.ownership
    # A marker names the instance, so it does not matter under which of the tool's names it was written.
    return claim.tool.name in ownership.tools if claim.tool.by_marker else claim.manager in ownership.managers


def _is_welcome(facts: Facts) -> bool:
    claim, annotation = facts.claim, facts.ownership.annotation
    named = (each.strip() for each in (annotation, *facts.old.get(marks.CONTRIBUTORS).split(",")))
    # After consent to another Helm release, the present one goes on until the new one has changed the marker.
    return not annotation or any(
        covers(each, claim.claimant) or (claim.tool.markers and tool_of(each) == claim.tool.name) for each in named
    )


def _keeps_markers(facts: Facts) -> bool:
    ref, old, new, tool = facts.write.ref, facts.old, facts.write.new, facts.claim.tool
    if tool.instance_on(ref, old) != tool.instance_on(ref, new):
        return False
    # With no annotation, another tool's marker may be all that shows the owner.
    return bool(facts.ownership.annotation) or all(old.get(key) == new.get(key) for key in facts.tools.marker_keys)
