"""What keeps one object from being deleted by anybody."""

from upsert_guard.policy.deletes.facts import Facts, Objection
from upsert_guard.policy.messages import delete_messages
from upsert_guard.policy.standing.former_owners import was_refused
from upsert_guard.policy.standing.settling import move_of, others_listing
from upsert_guard.policy.verdict import Family


def own_namespace(facts: Facts) -> Objection | None:
    """Without its Namespace, the guard's closed webhooks would stay with nothing to answer them."""
    if facts.policy.is_home(facts.ref):
        return Objection(Family.OWN_NAMESPACE, "own-namespace", facts.mode, delete_messages.own_namespace(facts.ref))
    return None


def protected(facts: Facts) -> Objection | None:
    """Pulumi adopted a ConfigMap that was made by hand, and its stack is destroyed."""
    policy, ref, owner = facts.policy, facts.ref, facts.standing.owner
    if not (label := facts.standing.label):
        return None
    if was_refused(facts.standing) and _is_the_owners(facts):
        return None
    move, tool = move_of(ref, facts.old), policy.tools.of(owner)
    if move and tool and (others := others_listing(policy, ref, move)):
        message = delete_messages.still_listed(ref, sorted(each.title for each in others), tool)
    else:
        message = delete_messages.protected(policy.tools, facts.standing, facts.bound)
    return Objection(Family.DELETION, label, facts.mode, message)


def _is_the_owners(facts: Facts) -> bool:
    """Returns whether the delete is certainly the owner's, and so not that of a tool that was refused the object."""
    owner = facts.standing.in_hands_of
    if not (tool := facts.policy.tools.of(owner)) or not facts.standing.held_by(owner):
        return False
    if facts.instance:
        return facts.instance == owner
    if facts.is_certain:
        return facts.bound == [tool]
    return not tool.is_told_to_keep(facts.old) and facts.policy.ledgers(tool.name).is_removing(owner, facts.ref)


def protect_rule(facts: Facts) -> Objection | None:
    if rule := facts.standing.protect_rule:
        message = delete_messages.by_rule(facts.ref, facts.old, facts.standing.in_hands_of, rule, facts.deleters)
        return Objection(Family.PROTECT, "protect", facts.no_stricter_than(rule.mode), message)
    return None
