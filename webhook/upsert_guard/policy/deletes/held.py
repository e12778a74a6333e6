"""An object that holds data is not pruned while another instance of Flux or Argo CD may be about to take it.

Example: a volume claim moves in Git from the Kustomization `old` to `new`, and the guard refuses `new` some other
object. `new` then applies nothing, and `old` would delete the claim. With no guard it would have moved in time, so a
hold that follows a refusal applies in every mode. Nothing else is ever held, since Git brings everything else back.
"""

from upsert_guard.policy.deletes.facts import Facts, Objection
from upsert_guard.policy.deletes.prunes import Pruner, marked_for, pruners_of
from upsert_guard.policy.ledger import Instance, Ledger
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.messages import delete_messages
from upsert_guard.policy.objects import Ref
from upsert_guard.policy.verdict import Family

HELD = "held"


def judge(facts: Facts) -> Objection | None:
    policy, ref = facts.policy, facts.ref
    if not ref.holds_data or not policy.hold_prunes:
        return None
    senders = pruners_of(policy, ref, facts.old, facts.user, facts.bound)
    for pruner in marked_for(policy, ref, facts.old):
        if (pruner in senders or _is_unwanted(facts, pruner)) and (objection := _hold(facts, pruner)):
            return objection
    return None


def _is_unwanted(facts: Facts, pruner: Pruner) -> bool:
    """Returns whether an Application is due to prune the object. Argo CD may then do so as any user."""
    tool, standing = pruner.tool, facts.standing
    if not tool.lists_ahead or standing.has_parent or not standing.held_by(pruner.owner):
        return False
    own = facts.policy.ledgers(tool.name).find(tool.unscoped(pruner.owner))
    return own is not None and (own.is_at_work or facts.ref.key not in own.listed)


def _hold(facts: Facts, pruner: Pruner) -> Objection | None:
    tool, ref, record = pruner.tool, facts.ref, facts.last_record
    ledger, owner = facts.policy.ledgers(tool.name), tool.unscoped(pruner.owner)
    own = ledger.find(owner, pruner.marker.instance_kind) or Instance(owner, "")
    here = ledger.clusters_here(owner, *map(tool.unscoped, (record.to, record.source) if record else ()))
    refused = [(each, places) for each, places in ledger.refused() if each.cluster in here and not each.is_leaving]
    listers = ledger.other_listers(ref, own, here)
    titles = sorted(each.title for each in listers)
    stopped = next(((each, each) for each, _ in refused if each.title in titles), None)
    if refused and not stopped and not tool.lists_ahead:
        stopped = _stopped_taker(ledger, own, ref, refused, here)
    if stopped:
        return Objection(Family.PRUNE, HELD, Mode.ENFORCE, delete_messages.held(ref, *(each.title for each in stopped)))
    if listers:
        return Objection(Family.PRUNE, HELD, facts.mode, delete_messages.still_listed(ref, titles, tool))
    if ledger.problem:
        return Objection(Family.PRUNE, "unchecked", facts.mode, delete_messages.prune_unchecked(ref, ledger.problem))
    return None


def _stopped_taker(
    ledger: Ledger, pruner: Instance, ref: Ref, refused: list[tuple[Instance, set[str]]], here: set[str]
) -> tuple[Instance, Instance] | None:
    """Returns a Kustomization that could take the object, and the refused one that stops it, which may be itself."""
    # While the pruner is idle, the delete is that of an instance with `force`, which its own refusal must not hold.
    replacing = [each for each, _ in refused if each.replaces and each.is_at_work and not pruner.is_at_work]
    # The pruner's dependents never come before it, with or without the guard.
    ignored = {each.title for each in ledger.with_dependents([pruner, *replacing], set())}
    seen, place = set(ignored), ref.counts_in
    for instance, places in refused:
        if instance.title not in ignored and place and place in places:
            return instance, instance
        for taker in ledger.with_dependents([instance], seen):
            fits = not place or taker.target_namespace in ("", place)
            if fits and taker.source == pruner.source != "" and taker.cluster in here and not taker.is_leaving:
                return taker, instance
    return None
