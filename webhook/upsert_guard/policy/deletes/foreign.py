"""A user who stands for tools deletes only what one of those tools owns or has written, and the children of that.

Example: an operator copies Argo CD's label to a volume claim that it makes, and Argo CD prunes the claim.
"""

from upsert_guard.policy.deletes import parents
from upsert_guard.policy.deletes.facts import Facts, Objection
from upsert_guard.policy.deletes.inventory import is_hand_made
from upsert_guard.policy.deletes.prunes import marked_for
from upsert_guard.policy.ids import NOBODY, covers, is_bare
from upsert_guard.policy.ledger import Instance
from upsert_guard.policy.marks import Mode, strictness
from upsert_guard.policy.messages import delete_messages
from upsert_guard.policy.objects import Key
from upsert_guard.policy.standing import Standing, authorship, standing_of
from upsert_guard.policy.standing.evidence import is_by
from upsert_guard.policy.tools.kubectl import KUBECTL
from upsert_guard.policy.verdict import Family

_HOOKS = (Key("annotations", "helm.sh/hook"), Key("annotations", "argocd.argoproj.io/hook"))


def judge(facts: Facts) -> Objection | None:
    mode = facts.no_stricter_than(facts.policy.foreign_when_certain if _is_certain(facts) else facts.policy.foreign)
    if mode is Mode.OFF or not facts.bound or parents.is_remade(facts.ref, facts.old):
        return None
    try:
        message = _why_not(facts)
    except parents.UnknownParentError as kind:
        message = delete_messages.parent_unchecked(facts.ref, str(kind))
        return Objection(Family.FOREIGN, "unchecked", min(mode, Mode.WARN, key=strictness), message, fails_open=True)
    return Objection(Family.FOREIGN, "foreign", mode, message) if message else None


def _is_certain(facts: Facts) -> bool:
    """Returns whether it is beyond doubt who deletes the object, and that it is another's."""
    if not facts.instance:
        return _makes_way(facts)
    # What an operator has made in the place of a release's object, it will make again.
    is_anothers = facts.standing.in_hands_of not in (NOBODY, facts.instance)
    return (is_anothers or is_hand_made(facts.policy.tools, facts.standing)) and not any(map(facts.old.has, _HOOKS))


def _makes_way(facts: Facts) -> bool:
    """Returns whether Flux or Argo CD deletes the object to put its own in the place, as `force` and a hook do.

    Without the tool's marker it is no prune. A hook that is left from an earlier run is meant to be replaced.
    """
    is_hook = any(map(facts.old.has, _HOOKS))
    return facts.is_certain and not facts.bound[0].instance_on(facts.ref, facts.old) and not is_hook


def _why_not(facts: Facts) -> str:
    standing, owner = facts.standing, facts.standing.in_hands_of
    if facts.instance and not is_bare(owner) and not covers(owner, facts.instance):
        return delete_messages.other_instances(facts.ref, owner, facts.instance, facts.bound)
    # The guard has remembered the owner, but whoever took the release's annotations off meant it to let go.
    if facts.instance and standing.annotation and not facts.bound[0].instance_on(facts.ref, facts.old):
        return delete_messages.disowned(facts.ref, facts.instance, facts.bound)
    if _may_delete(facts, standing) or _is_kubectls_to_delete(facts):
        return _if_marker_was_changed(facts)
    # Argo CD prunes a child that has a copy of its marker, although the parent is staying.
    if not any(tool.moves and tool.instance_on(facts.ref, facts.old) for tool in facts.bound):
        for generation in parents.ancestors(facts.policy, facts.ref, facts.old):
            elders = [standing_of(facts.policy, *each, facts.now) for each in generation.items()]
            if not elders or any(_may_delete(facts, each) for each in elders):
                return ""
            owner = elders[0].in_hands_of if owner == NOBODY else owner
    if _makes_way(facts):
        return delete_messages.made_anew(facts.ref, facts.old, owner, facts.bound[0])
    setter = next((each.setter for each in (*standing.holders, *standing.copies) if each.setter), "")
    return delete_messages.foreign(facts.ref, facts.old, owner, facts.user, facts.bound, setter)


def _may_delete(facts: Facts, standing: Standing) -> bool:
    is_own = any(authorship.is_tools(facts.policy.tools, tool, standing) for tool in facts.bound)
    return is_own or (authorship.maker_is_unknown(standing) and not _makes_way(facts))


def _is_kubectls_to_delete(facts: Facts) -> bool:
    """With kubectl, a pipeline cleans up on purpose what no tool has: the Secret that a chart's Job made, say."""
    tools, by_hand = facts.policy.tools, [each for each in facts.bound if each in facts.policy.bindings.unjudged]
    if KUBECTL.name not in (each.name for each in by_hand) or any(each.moves for each in facts.bound):
        return False
    is_in_a_state = any(is_by(tools, tool, entry, facts.old) for tool in facts.bound for entry in facts.old.entries)
    return facts.standing.owner == NOBODY and not is_in_a_state


def _if_marker_was_changed(facts: Facts) -> str:
    """Argo CD prunes at once what somebody has marked as an Application's that does not list it."""
    policy = facts.policy
    for tool, pruner, marker in marked_for(policy, facts.ref, facts.old):
        setters = [each for each in facts.old.entries if each.lists(marker.keys[0])]
        if tool in facts.bound and setters and not any(is_by(policy.tools, tool, e, facts.old) for e in setters):
            ledger, owner = policy.ledgers(tool.name), tool.unscoped(pruner)
            own = ledger.find(owner, marker.instance_kind) or Instance(owner, "")
            if others := ledger.other_listers(facts.ref, own, ledger.clusters_here(owner)):
                return delete_messages.marker_changed(facts.ref, others[0].title, pruner, setters[0].manager)
    return ""
