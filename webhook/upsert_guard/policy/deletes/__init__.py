"""The verdict on a delete: ask the rules in `rules.py`, and give the strictest answer."""

from collections.abc import Callable
from functools import cache

from upsert_guard.policy import marks, role_bindings
from upsert_guard.policy.deletes import rules
from upsert_guard.policy.deletes.facts import Contents, Facts, Objection, Pardon
from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.messages import delete_messages
from upsert_guard.policy.objects import CONTAINERS, CRD, Delete
from upsert_guard.policy.patterns import matches
from upsert_guard.policy.rule import answers
from upsert_guard.policy.scope import Policy, is_controller, mode_of
from upsert_guard.policy.standing import standing_of
from upsert_guard.policy.verdict import BREACH, Decision, Family, Outcome, Verdict


def judge_delete(policy: Policy, delete: Delete, mode: Mode, now: str, look_inside: Callable[[], Contents]) -> Verdict:
    ref, is_home = delete.ref, policy.is_home(delete.ref)
    # Without the guard, its closed webhooks block deletes in any mode.
    mode = Mode.ENFORCE if is_home else mode_of(ref, delete.old, mode)
    # A CRD's objects have the modes of their own namespaces.
    if (mode is Mode.OFF and ref.type != CRD) or not (is_home or policy.judges(ref)):
        return Verdict()
    standing, bound = standing_of(policy, ref, delete.old, now), policy.bindings.tools_of(delete.user, delete.by)
    record = marks.record_of(ref, delete.old)
    if sender := policy.tools.of(delete.instance):
        bound = [sender]
    accounts = bound[0].own_accounts if len(bound) == 1 else ()
    # A forecast speaks for the tool as it is usually installed.
    is_certain = bool(accounts) and (delete.by == bound[0].name or matches(accounts, delete.user.username))
    facts = Facts(
        policy, standing, record, delete.user, bound, mode, cache(look_inside), now, is_certain, delete.instance
    )
    if pardon := next(answers(rules.PARDONS, facts), None):
        return Verdict() if mode is Mode.OFF else _pardoned(facts, *pardon)

    if not (found := _objections(facts)):
        is_empty = _is_looked_into(facts) and mode is not Mode.OFF
        return _verdict(facts, Family.CASCADE, rules.CONTENTS.id, Outcome.ALLOWED, "empty") if is_empty else Verdict()
    (rule_id, first), *others = sorted(found, key=lambda each: -marks.strictness(each[1].mode))
    verdict = _verdict(facts, first.rule, rule_id, BREACH[first.mode], first.reason, first.as_told(policy, mode))
    if verdict.decision:
        verdict.decision.contents = first.contents
    if verdict.decision and marks.has_override(delete.old):
        verdict.decision.message = f"{delete_messages.expired(delete.old)} {verdict.decision.message}"
    if verdict.decision and verdict.denied and role_bindings.is_replaced(delete):
        return role_bindings.let_go(ref, verdict.decision)
    verdict.notices += [each.as_told(policy, mode) for _, each in others if each.mode is Mode.WARN]
    return verdict


def _objections(facts: Facts) -> list[tuple[str, Objection]]:
    if is_controller(facts.user):
        return list(answers([rules.KEPT], facts))
    if facts.mode is Mode.OFF:
        return list(answers((rules.CONTENTS, rules.SHARED, rules.HAND_MADE), facts))
    found, strictest = [], Mode.ENFORCE if facts.ref.type == CRD else facts.mode
    for rule_id, objection in answers(rules.OBJECTIONS, facts):
        found.append((rule_id, objection))
        if objection.mode is strictest:
            break  # None can be stricter, and the next may need to list a whole namespace.
    if not any(each.mode is Mode.ENFORCE for _, each in found):
        found += answers([rules.HELD], facts)
    return found


def _pardoned(facts: Facts, rule_id: str, pardon: Pardon) -> Verdict:
    """A pardon is reported only where it made a difference, or may have."""
    lifted = rules.PROTECTIONS if pardon.routine else (*rules.PROTECTIONS, rules.FOREIGN)
    if objection := next((each for _, each in answers(lifted, facts)), None):
        return _verdict(facts, objection.rule, rule_id, Outcome.ALLOWED, pardon.reason)
    if _is_looked_into(facts) and not pardon.routine:
        return _verdict(facts, Family.CASCADE, rule_id, Outcome.ALLOWED, pardon.reason)
    return Verdict()


def _is_looked_into(facts: Facts) -> bool:
    return facts.ref.type in CONTAINERS and (facts.policy.cascades or facts.policy.counts_owners)


def _verdict(facts: Facts, family: Family, rule_id: str, outcome: Outcome, reason: str, message: str = "") -> Verdict:
    standing = facts.standing
    owner = standing.in_hands_of if family in facts.policy.delete_modes else standing.owner
    tool = facts.policy.tools.of(owner)
    return Verdict(Decision(family, outcome, reason, tool.name if tool else NOBODY, owner, "", message, rule_id))
