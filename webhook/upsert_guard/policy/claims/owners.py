"""Writes by whoever has the object, or had it and must not be locked out."""

from upsert_guard.policy import marks
from upsert_guard.policy.claims.facts import Facts, Ruling
from upsert_guard.policy.ids import NOBODY, covers, tool_of
from upsert_guard.policy.marks import REPLACED
from upsert_guard.policy.messages import write_messages
from upsert_guard.policy.recording.adoption import Adoption, owner_before_takeover
from upsert_guard.policy.tools.tool import Encounter
from upsert_guard.policy.verdict import Reason


def already_present(facts: Facts) -> Ruling | None:
    """Installing the guard must break no pipeline, even where two tools have applied one object for years."""
    if _is_present(facts) and _is_welcome(facts) and _keeps_markers(facts):
        return facts.as_owner()
    return None


def _is_present(facts: Facts) -> bool:
    claim, standing = facts.claim, facts.standing
    # A marker names the instance, so it does not matter under which of the tool's names it was written.
    return claim.tool.name in standing.tools if claim.tool.by_marker else claim.manager in standing.managers


def _is_welcome(facts: Facts) -> bool:
    claim, annotation = facts.claim, facts.standing.annotation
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
    return bool(facts.standing.annotation) or all(old.get(key) == new.get(key) for key in facts.tools.marker_keys)


def owner(facts: Facts) -> Ruling | None:
    """Pulumi updates an object that it made, and for which the recorder wrote `owner: pulumi:1a2b`."""
    if facts.is_only_confirmed:
        return facts.as_owner()
    is_anyones = facts.write.ref.is_in_every_namespace and not facts.standing.label
    is_evident = not facts.standing.annotation and (facts.standing.owner == facts.claim.claimant or _narrows(facts))
    return Ruling(Reason.OWNER) if is_anyones or is_evident or _is_known_to_its_tool(facts) else None


def _narrows(facts: Facts) -> bool:
    """As when Crossplane turns to server-side apply: until then, only the tool was known and not the instance."""
    return facts.standing.held_by(facts.claim.tool.name) and facts.is_first_instance


def _is_known_to_its_tool(facts: Facts) -> bool:
    tool, write, standing = facts.claim.tool, facts.write, facts.standing
    encounter = Encounter(write.ref, facts.old, write.new, facts.claim.claimant, standing.owner, standing.sole_writer)
    return tool.is_own_object(tool, encounter)


def restored(facts: Facts) -> Ruling | None:
    """Lets a tool write an object that was made anew, since its own list shows that it had one of that name."""
    tool, claimant, standing, ref = facts.claim.tool, facts.claim.claimant, facts.standing, facts.write.ref
    if standing.owner != NOBODY or standing.has_parent or not tool.by_marker:
        return None
    ledger = facts.ledgers(tool.name)
    # A backup tool that the guard does not know looks like an operator that copies labels.
    marker = next((each.marker for each in standing.copies if each.id == claimant), None)
    instance = ledger.find(tool.unscoped(claimant), marker.instance_kind) if marker else None
    # In a new cluster the instance has applied nothing yet.
    if marker and not marker.names_object and instance and (ref.key in instance.listed or not instance.listed):
        return Ruling(Reason.OWNER)
    is_free = standing.in_hands_of == NOBODY and not standing.label and not standing.contributors
    if is_free and ledger.has_applied(claimant, ref):
        # The tool did not make this one, so it gains no right to delete it.
        warning = write_messages.adopted_in_doubt(ref, claimant, "was made anew by somebody else")
        return Ruling(Reason.OWNER, Adoption(claimant, NOBODY, REPLACED), warning=warning)
    return None


def offered(facts: Facts) -> Ruling | None:
    """Lets whoever has the object go on, after somebody has consented to a new owner who has yet to apply it."""
    standing, claim, record = facts.standing, facts.claim, facts.standing.record
    is_offered = marks.set_by_hand(facts.old, marks.OWNER) or (record and record.how == Reason.CONSENT)
    has_arrived = any(covers(standing.annotation, holder.id) for holder in standing.holders)
    if is_offered and not has_arrived and (standing.held_by(claim.claimant) or _narrows(facts)):
        may_withdraw = not record and facts.old.in_manifest(claim.manager, marks.OWNER)
        return Ruling(Reason.OFFERED, withdrawn=(marks.OWNER,) if may_withdraw else ())
    return None


def former_owner(facts: Facts) -> Ruling | None:
    """In `audit` mode Crossplane patched Flux's ConfigMap. The namespace is now in `enforce`, and Flux applies it."""
    former, claim = owner_before_takeover(facts.standing), facts.claim
    # Several takeovers may have been let through, and the record keeps only the first owner.
    has_its_marker = (
        claim.tool.markers and tool_of(former) == claim.tool.name and facts.standing.held_by(claim.claimant)
    )
    if covers(former, claim.claimant) or has_its_marker:
        return Ruling(Reason.FORMER_OWNER)
    return None
