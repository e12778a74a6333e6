"""An object passes between two instances of one tool, such as two Kustomizations, with no consent.

The old instance prunes the object unless the new one has relabelled it, so a refusal would delete it. Only a fight is
refused: instances that all list the object, and keep undoing each other's content.
"""

from upsert_guard.policy import marks
from upsert_guard.policy.claims.facts import Facts, Ruling
from upsert_guard.policy.marks import FIGHT
from upsert_guard.policy.messages import write_messages
from upsert_guard.policy.objects import CONTAINERS
from upsert_guard.policy.recording.adoption import Adoption
from upsert_guard.policy.standing.former_owners import was_refused
from upsert_guard.policy.standing.settling import NEVER_PROTECTED, move_of
from upsert_guard.policy.verdict import Reason


def move(facts: Facts) -> Ruling | None:
    """Lets the claimant have the object, and records how far the instances are on the way to a fight."""
    standing, ref, claimant = facts.standing, facts.write.ref, facts.claim.claimant
    if not facts.is_between_instances:
        return None
    # The marks of a move that has settled are gone by now, so with an earlier one, another instance lists the object.
    earlier, owner = move_of(ref, facts.old), standing.owner
    warning = write_messages.moved(ref, owner, claimant)
    if standing.label and not earlier:
        label = _lasting_label(facts)
        return Ruling(Reason.MOVE, Adoption(claimant, owner, Reason.MOVE, label), warning=warning) if label else None
    if ref.type in NEVER_PROTECTED:
        return Ruling(Reason.MOVE, owner_marks={marks.OWNER: claimant} if standing.annotation else {})
    if earlier and (ref.type in CONTAINERS or not facts.write.changes_content):
        return Ruling(Reason.SHARED, Adoption(claimant, owner, Reason.SHARED))
    # A commit that changes a shared object reaches one instance first, so the first change after sharing is no undoing.
    if not earlier or earlier.how == Reason.SHARED or not _undoes(facts, earlier):
        return Ruling(Reason.MOVE, Adoption(claimant, owner, Reason.MOVE), warning=warning)
    if earlier.how == FIGHT:
        return None
    adoption = Adoption(claimant, owner, FIGHT if standing.label == "contested" else Reason.MOVE, "contested")
    return Ruling(Reason.CONTESTED, adoption, warning=write_messages.contested(ref, owner, claimant))


def _lasting_label(facts: Facts) -> str:
    """Returns the label under which a protected object may move, or an empty string if that needs consent."""
    # Whoever takes a consent back names the owner by hand. Otherwise the label only keeps a refused tool off.
    if was_refused(facts.standing) and not marks.set_by_hand(facts.old, marks.OWNER):
        return "contested"
    # With `allow-delete` it may move, and its protection must then outlast the move's.
    return "" if marks.blocks_delete(facts.write.ref, facts.old) else "manual"


def _undoes(facts: Facts, earlier: marks.Record) -> bool:
    """Returns whether the holder still wants its content. With no list to ask, only taking the object back counts."""
    tool = facts.claim.tool
    if not (holder := facts.ledgers(tool.name).find(tool.unscoped(facts.standing.owner))):
        return earlier.source == facts.claim.claimant
    return facts.write.ref.key in holder.listed and not holder.is_behind and not holder.is_leaving
