"""On what ground a claim may pass. The checks run in order, and the first that holds wins."""

from collections.abc import Callable
from enum import StrEnum

import msgspec

from upsert_guard.policy import marks
from upsert_guard.policy.claims import Claim
from upsert_guard.policy.evidence import Ownership, declares_patch, is_contributor
from upsert_guard.policy.ids import NOBODY, covers, is_bare, tool_of
from upsert_guard.policy.objects import CRD, NAMESPACE, Meta, Write
from upsert_guard.policy.patterns import matches
from upsert_guard.policy.tools import Catalog


class Ground(StrEnum):
    CONTRIBUTION = "contribution"
    OWNER = "owner"
    OFFERED = "offered"
    CONSENT = "consent"
    ADOPT_FROM = "adopt-from"
    MOVE = "move"
    CONTESTED = "contested"
    UNTRACKED = "untracked"
    FOREIGN = "foreign"


class Case(msgspec.Struct):
    tools: Catalog
    write: Write
    old: Meta
    claim: Claim
    ownership: Ownership
    # When the guard was registered, or None if that cannot be told. It is a lookup, so it is asked last.
    installed_at: Callable[[], str | None]

    @property
    def names_itself(self) -> bool:
        """Consent counts only if it was on the live object before the write."""
        named = self.write.new.get(marks.OWNER)
        return named != self.ownership.annotation and covers(named, self.claim.claimant)

    @property
    def rivals(self) -> list[str]:
        """The other instances of the claimant's tool that hold the object."""
        tool, claimant = self.claim.tool.name, self.claim.claimant
        held = (holder.id for holder in self.ownership.holders)
        return [other for other in held if tool_of(other) == tool and not is_bare(other) and other != claimant]


def _contribution(case: Case) -> Ground | None:
    """The write adds or gives up fields, and the tool will not delete the object for it."""
    claim, new = case.claim, case.write.new
    gives_up = bool(case.old.entries_of(claim.manager)) and not new.entries_of(claim.manager)
    unmarked = (
        claim.tool.by_marker
        and is_bare(claim.claimant)
        and (case.write.ref.type in claim.tool.unmarked_kinds or tool_of(case.ownership.owner) == claim.tool.name)
    )
    contributes = gives_up or unmarked or declares_patch(new, claim.manager) or is_contributor(case.old, claim.claimant)
    return Ground.CONTRIBUTION if contributes and not case.names_itself else None


def _already_there(case: Case) -> Ground | None:
    """Installing the guard must break no running pipeline, even one that shares an object."""
    claim, ref, new, annotation = case.claim, case.write.ref, case.write.new, case.ownership.annotation
    # Consent to another instance of a marker tool stops the present one only once the marker has changed.
    named = (each.strip() for each in (annotation, *case.old.get(marks.CONTRIBUTORS).split(",")))
    welcome = not annotation or any(
        covers(each, claim.claimant) or (claim.tool.markers and tool_of(each) == claim.tool.name) for each in named
    )
    # A marker names the instance, so it does not matter under which of the tool's names it was written.
    present = (
        claim.tool.name in case.ownership.tools if claim.tool.by_marker else claim.manager in case.ownership.managers
    )
    if not present or not welcome:
        return None
    if claim.tool.instance_on(ref, case.old) != claim.tool.instance_on(ref, new):
        return None
    if annotation or all(case.old.get(key) == new.get(key) for key in case.tools.marker_keys):
        return Ground.OWNER
    return None


def _adopt_from(case: Case) -> Ground | None:
    """Consent kept in Git names the present owner exactly, so it is spent once that owner changes."""
    new, owner = case.write.new, case.ownership.owner
    named = new.get(marks.ADOPT_FROM) == owner != case.claim.claimant
    return Ground.ADOPT_FROM if named and new.in_manifest(case.claim.manager, marks.ADOPT_FROM) else None


def _by_annotation(case: Case) -> Ground | None:
    """The annotation is consent where somebody set it, and plain ownership where the recorder did."""
    ownership, claim = case.ownership, case.claim
    if not ownership.annotation or not covers(ownership.owner, claim.claimant):
        return None
    record = ownership.record
    if record and record.to == ownership.owner:
        # A bare id that cannot be rewritten narrows to the first instance that came after the consent.
        taken = is_bare(ownership.owner) and claim.tool.rejects_annotations and set(case.rivals) - {record.source}
        return None if taken else Ground.CONSENT
    if ownership.evident == claim.claimant:
        return Ground.OWNER
    if marks.set_by_hand(case.old, marks.OWNER):
        return Ground.OWNER if ownership.evident == claim.tool.name and _narrows(case) else Ground.CONSENT
    return Ground.OWNER if ownership.owner == claim.claimant or _narrows(case) else None


def _narrows(case: Case) -> bool:
    """Whether an object of the bare tool may become this instance's."""
    claim = case.claim
    if not claim.tool.narrows_by_fold:
        return not case.rivals
    if claim.is_fold:
        return True
    if not case.ownership.held_by(claim.tool.name):
        return not case.rivals  # No entry was there to fold.
    # CRDs are updated by PUT, which no fold precedes. Any other write without a fold is a rename.
    return case.write.ref.type == CRD and not any(entry.is_apply for entry in case.write.new.entries_of(claim.manager))


def _by_evidence(case: Case) -> Ground | None:
    ownership, claim = case.ownership, case.claim
    if ownership.annotation:
        return None
    if ownership.owner == claim.claimant or (ownership.held_by(claim.tool.name) and _narrows(case)):
        return Ground.OWNER
    # Turning on a marker's scope renames every instance at once. It moves nothing.
    marker, _ = claim.tool.marker_on(case.write.ref, case.old)
    if marker and marker.scope and not case.old.get(marker.scope):
        scoped = f"{claim.tool.name}:{case.write.new.get(marker.scope)}/{ownership.owner.partition(':')[2]}"
        if tool_of(ownership.owner) == claim.tool.name and scoped == claim.claimant:
            return Ground.OWNER
    return None


def _handed_over(case: Case) -> Ground | None:
    """`flux bootstrap` applies Flux's own objects, and a Kustomization then takes them over."""
    installed = any(entry.is_apply and matches(case.claim.tool.installers, entry.manager) for entry in case.old.entries)
    return Ground.OWNER if installed and case.ownership.owner == NOBODY else None


def _own_namespace(case: Case) -> Ground | None:
    """`--create-namespace` makes the release's Namespace with no marker, just before a chart may apply it."""
    ref, tool = case.write.ref, case.claim.tool
    is_home = ref.type == NAMESPACE and case.claim.claimant.startswith(f"{tool.name}:{ref.name}/")
    unclaimed = case.ownership.owner == NOBODY and case.ownership.sole_writer == tool.name
    return Ground.OWNER if is_home and unclaimed and NAMESPACE in tool.unmarked_kinds else None


def _offered(case: Case) -> Ground | None:
    """A tool whose own manifest names another owner keeps the object until that owner arrives."""
    ownership, claim = case.ownership, case.claim
    waiting = (
        ownership.held_by(claim.claimant)
        and case.old.in_manifest(claim.manager, marks.OWNER)
        and not any(covers(ownership.annotation, holder.id) for holder in ownership.holders)
    )
    return Ground.OFFERED if waiting else None


def _metadata_patch(case: Case) -> Ground | None:
    if not case.claim.tool.patches_metadata or case.names_itself:
        return None
    applied = [entry for entry in case.write.new.entries_of(case.claim.manager) if entry.is_apply]
    return Ground.CONTRIBUTION if applied and applied[0].metadata_only else None


def _move(case: Case) -> Ground | None:
    """The instance that lost the object prunes it unless the new one has relabelled it, so a refusal deletes it."""
    claim, ownership = case.claim, case.ownership
    if not claim.tool.moves or is_bare(claim.claimant):
        return None
    if ownership.record and ownership.record.how == Ground.MOVE and ownership.record.source == claim.claimant:
        return Ground.CONTESTED
    between_instances = tool_of(ownership.annotation) == claim.tool.name if ownership.annotation else bool(case.rivals)
    return Ground.MOVE if between_instances and not marks.blocks_delete(case.write.ref, case.old) else None


def _untracked(case: Case) -> Ground | None:
    """An object made with only a name before the guard came may be the claimant's own, and nothing can tell."""
    ref, old = case.write.ref, case.old
    if case.claim.tool.by_marker or case.ownership.owner != NOBODY or not old.untracked or old.owner_references:
        return None
    if ref.is_default_account or marks.protection(ref, old):
        return None
    installed = case.installed_at()
    return Ground.UNTRACKED if installed and old.creation_timestamp and old.creation_timestamp <= installed else None


_CHECKS = (
    _contribution,
    _already_there,
    _adopt_from,
    _by_annotation,
    _by_evidence,
    _handed_over,
    _own_namespace,
    _offered,
    _metadata_patch,
    _move,
    _untracked,
)


def ground_for(case: Case) -> Ground:
    for check in _CHECKS:
        if ground := check(case):
            return ground
    return Ground.FOREIGN
