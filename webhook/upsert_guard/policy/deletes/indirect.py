"""Writes that end as a delete would: they empty an object, or make it an operator's child."""

import msgspec

from upsert_guard.policy import marks
from upsert_guard.policy.deletes import parents
from upsert_guard.policy.deletes.facts import Objection
from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.marks import Mode, strictness
from upsert_guard.policy.messages import delete_messages
from upsert_guard.policy.objects import CLAIM, DATA_KINDS, Meta, OwnerReference, Write, children
from upsert_guard.policy.rule import Rule, answers
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.standing import Standing, authorship
from upsert_guard.policy.standing.settling import move_of
from upsert_guard.policy.verdict import BREACH, Decision, Family, Outcome

CAPTURED_KINDS = (*DATA_KINDS, CLAIM)


class Change(msgspec.Struct):
    policy: Policy
    write: Write
    standing: Standing
    mode: Mode
    # The writer is the object's owner, or becomes it with this write.
    is_owners: bool

    @property
    def protected_in(self) -> Mode:
        return min(self.mode, self.standing.protected_in, key=strictness)


def _empties(change: Change) -> Objection | None:
    """A Terraform patch resource that holds every key of `aws-auth` is destroyed."""
    standing, tools = change.standing, change.policy.tools
    writer = tools.identify(change.write.manager)
    # Terraform's patch resources write under the same name as its owner, and one of those may be what empties it.
    is_owners = change.is_owners and not (writer and writer[0].patches_metadata)
    # A label that the guard set keeps the object from being deleted, and leaves its owner free to change the data.
    is_chosen = standing.label == "manual" or standing.protect_rule
    is_free = not is_chosen and (is_owners or move_of(standing.ref, standing.meta))
    if not change.write.empties or change.protected_in is Mode.OFF or is_free:
        return None
    message = delete_messages.emptied(standing.ref, standing.meta, standing.owner, writer[0] if writer else None)
    return Objection(Family.DELETION if standing.label else Family.PROTECT, "empties", change.protected_in, message)


def _captures(change: Change) -> Objection | None:
    """An operator is told to write a Secret that somebody made by hand, and makes it its resource's child."""
    standing, old, new_parents = change.standing, change.standing.meta, change.write.new.owner_references
    # The collector leaves a protected object alone, but the operator's write may replace its data.
    mode = min(change.mode, max(change.policy.captures, standing.protected_in, key=strictness), key=strictness)
    if mode is Mode.OFF or standing.ref.type not in CAPTURED_KINDS or not new_parents or change.is_owners:
        return None
    # An operator that only refers to the object, as Cluster API does, neither controls it nor writes its data.
    if not change.write.changes_content and not any(each.controller for each in new_parents):
        return None
    if parents.is_child(standing.ref, old) or standing.is_expendable or authorship.maker_is_unknown(standing):
        return None
    if all(_invites(change, each) for each in new_parents):
        return None
    # Operators seldom name a field manager in the request, but the new object's entries show it.
    setters = [
        each.manager
        for each in change.write.new.entries
        if "f:ownerReferences" in children((each.fields or {}).get("f:metadata"))
    ]
    if not setters or any(_may_have_made(each, old) or _acts_for_a_person(each) for each in setters):
        return None
    message = delete_messages.captured(standing.ref, old, standing.owner, change.write.user, new_parents)
    return Objection(Family.CAPTURES, "captures", mode, message)


def _may_have_made(manager: str, old: Meta) -> bool:
    """A label that an operator has put on another's object, as external-secrets does first, shows nothing."""
    others = {each.manager for each in old.entries} - {manager, marks.GUARD_MANAGER, *marks.HAND_EDITORS}
    return any(not each.metadata_only or not others for each in old.entries_of(manager))


def _invites(change: Change, parent: OwnerReference) -> bool:
    """An annotation in the operator's own domain asks it to adopt, or is left from when it had the object."""
    domains = {name.partition("/")[0] for name in change.standing.meta.values("annotations") if "/" in name}
    domains -= {key.name.partition("/")[0] for key in change.policy.tools.marker_keys}
    return "." in parent.group and any(f".{each}".endswith(f".{parent.group}") for each in domains)


def _acts_for_a_person(manager: str) -> bool:
    return manager.startswith("kubectl") or manager in (*marks.CONSOLES, *marks.BACKUP_MANAGERS)


RULES: tuple[Rule[Change, Objection], ...] = (
    Rule("empties", "it removes all the data of a protected object", _empties, ("deletes.empties",)),
    Rule("captures", "it makes somebody else's object a child", _captures, ("deletes.gains_a_first_parent",)),
)


def judge(change: Change) -> Decision | None:
    policy, write, owner = change.policy, change.write, change.standing.owner
    if marks.delete_allowed(write.new) or not (found := next(answers(RULES, change), None)):
        return None
    (rule_id, objection), tool, writer = found, policy.tools.of(owner), policy.tools.identify(write.manager)
    decision = Decision(
        objection.rule, Outcome.ALLOWED, "exempt", tool.name if tool else NOBODY, owner, rule_id=rule_id
    )
    if policy.exempts(write.user):
        return decision
    decision.reason = objection.reason
    if objection.mode is Mode.ENFORCE and write.dry_run and writer and writer[0].warn_on_dry_run:
        decision.outcome, decision.message = Outcome.WARNED, f"{delete_messages.PREVIEW} {objection.message}"
    else:
        decision.outcome, decision.message = BREACH[objection.mode], objection.as_told(policy, change.mode)
    return decision
