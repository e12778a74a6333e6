"""A Namespace or CRD is not deleted while it holds objects of a tool instance other than its own owner.

What an instance has left behind does not count, since nobody would ever remove it.

Example: a Pulumi stack made a Namespace, a Helm release lives in it, and the stack is destroyed.
"""

from collections import defaultdict

from upsert_guard.policy.deletes.facts import Facts, Objection
from upsert_guard.policy.ids import instance_of
from upsert_guard.policy.ledger import owner_is_gone
from upsert_guard.policy.marks import Mode, strictness
from upsert_guard.policy.messages import delete_messages
from upsert_guard.policy.objects import CONTAINERS, Ref
from upsert_guard.policy.verdict import Family


def judge(facts: Facts) -> Objection | None:
    setting = facts.policy.shared
    if setting is Mode.OFF or facts.ref.type not in CONTAINERS:
        return None
    found, owner, by_owner = facts.contents(), facts.standing.in_hands_of, _of_other_owners(facts)
    modes = {ref: min(facts.mode_of(ref), setting, key=strictness) for held in by_owner.values() for ref in held}
    gaps, mode = [*found.gaps, *found.uncounted], max(modes.values(), key=strictness, default=Mode.OFF)
    if mode is not Mode.OFF:
        others = {each: kept for each, held in by_owner.items() if (kept := [r for r in held if modes[r] is mode])}
        message = delete_messages.shared(facts.ref, owner, others, not gaps, facts.deleters)
        return Objection(Family.SHARED, "shared", mode, message, contents=f"objects of {delete_messages.tally(others)}")
    return unchecked(facts, Family.SHARED, setting)


def unchecked(facts: Facts, family: Family, setting: Mode) -> Objection | None:
    """For a rule that found nothing in the contents."""
    gaps = [*facts.contents().gaps, *facts.contents().uncounted]
    mode = min(facts.mode_in_doubt, setting, Mode.WARN, key=strictness)
    if gaps and mode is not Mode.OFF:
        message = delete_messages.sharing_unchecked(facts.ref, gaps)
        return Objection(family, "unchecked", mode, message, fails_open=True)
    return None


def _of_other_owners(facts: Facts) -> dict[str, list[Ref]]:
    owner, others = facts.standing.in_hands_of, defaultdict[str, list[Ref]](list)
    # Each Pulumi resource is an instance of its own, also while both are known only as `pulumi`.
    is_unique = (tool := facts.policy.tools.of(owner)) is not None and tool.random_instance
    for ref, its_owner in facts.contents().owned.items():
        if (its_owner != owner or is_unique) and not _is_a_clone(facts, ref, its_owner):
            others[its_owner].append(ref)
    return {each: held for each, held in others.items() if not _is_gone(facts, each)}


def _is_a_clone(facts: Facts, ref: Ref, owner: str) -> bool:
    """A program that clones a release's object into other namespaces, annotations and all, looks like Helm itself."""
    tool = facts.policy.tools.of(owner)
    if not tool or not tool.embeddable or instance_of(owner).startswith(f"{ref.namespace}/"):
        return False
    return facts.policy.ledgers(tool.name).lists(owner, ref) is False


def _is_gone(facts: Facts, owner: str) -> bool:
    policy, is_kept = facts.policy, owner in facts.contents().keeping
    return owner_is_gone(policy.ledgers, policy.tools.of(owner), owner, is_kept, witness=facts.standing.in_hands_of)
