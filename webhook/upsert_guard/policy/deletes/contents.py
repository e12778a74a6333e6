"""A Namespace or CRD is not deleted while it holds a protected object, or while that cannot be told.

Example: `kubectl delete namespace shop`, with an adopted Secret in it.
"""

from upsert_guard.policy.deletes.facts import Facts, Objection
from upsert_guard.policy.marks import Mode, strictness
from upsert_guard.policy.messages import delete_messages
from upsert_guard.policy.objects import CONTAINERS
from upsert_guard.policy.verdict import Family


def judge(facts: Facts) -> Objection | None:
    if facts.ref.type not in CONTAINERS or not facts.policy.cascades:
        return None
    found = facts.contents()
    modes = {ref: min(facts.mode_of(ref), own, key=strictness) for ref, own in found.on_trial.items()}
    modes |= {ref: facts.mode_of(ref) for ref in found.protected}
    mode = max(modes.values(), key=strictness, default=Mode.OFF)
    if found.gaps and strictness(facts.mode_in_doubt) > strictness(mode):
        message = delete_messages.unchecked(facts.ref, found.gaps)
        return Objection(Family.CASCADE, "unchecked", facts.mode_in_doubt, message)
    if mode is Mode.OFF:
        return None
    held = [ref for ref in modes if modes[ref] is mode]
    by_rule_only = all(found.protected.get(ref, True) for ref in held)
    message = delete_messages.holds_protected(facts.ref, facts.standing.in_hands_of, held, by_rule_only, facts.deleters)
    family = Family.PROTECT if by_rule_only else Family.CASCADE
    return Objection(family, "contents", mode, message, contents=delete_messages.named(held))
