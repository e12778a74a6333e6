"""Writes for which nothing speaks."""

from upsert_guard.policy import marks
from upsert_guard.policy.claims.facts import Facts, Ruling
from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.marks import FIGHT, UNCONSENTED
from upsert_guard.policy.messages import write_messages
from upsert_guard.policy.objects import BEFORE_FIRST_APPLY
from upsert_guard.policy.recording.adoption import Adoption, owner_before_takeover
from upsert_guard.policy.verdict import Reason


def untracked(facts: Facts) -> Ruling | None:
    """Pulumi may have made this bare Namespace before the guard came. It passes, protected in case it did not."""
    ref, claim = facts.write.ref, facts.claim
    # A marker tool would have left its marker, and Kubernetes itself makes children and default objects.
    may_have_made_it = not claim.tool.by_marker and not facts.standing.has_parent and not ref.is_in_every_namespace
    unknown = facts.standing.owner == NOBODY and not facts.standing.label
    if may_have_made_it and unknown and _creator_went_unrecorded(facts):
        adoption = Adoption(claim.claimant, NOBODY, Reason.UNTRACKED)
        warning = write_messages.adopted_in_doubt(ref, claim.claimant, "is older than the guard and shows no creator")
        return Ruling(Reason.UNTRACKED, adoption, warning=warning)
    return None


def _creator_went_unrecorded(facts: Facts) -> bool:
    # A hand edit that takes the creator's last field also removes its entry, and the editor did not make the object.
    if any(each.manager not in (BEFORE_FIRST_APPLY, *marks.HAND_EDITORS) for each in facts.old.entries):
        return False
    if not facts.is_recorded:
        return True
    installed, created = facts.installed_at(), facts.old.creation_timestamp
    return installed is not None and created is not None and created <= installed


def foreign(facts: Facts) -> Ruling:
    """A renamed Pulumi resource applies onto the object of the resource that it was."""
    record, claimant = facts.standing.record, facts.claim.claimant
    source = owner_before_takeover(facts.standing) or facts.standing.owner
    # A fight stays on record as one, or `enforce` could never end it.
    if record and record.how == FIGHT and facts.is_between_instances:
        return Ruling(Reason.FOREIGN, Adoption(claimant, source, FIGHT, "contested"))
    takes_it_back = record and record.source == claimant
    return Ruling(Reason.FOREIGN, Adoption(claimant, source, UNCONSENTED, "contested" if takes_it_back else "adopted"))
