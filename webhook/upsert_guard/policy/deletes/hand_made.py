"""A tool's user does not delete a Namespace or CRD that holds what people made, since Git cannot bring that back.

Example: a Namespace is moved to another folder and pruned, with the Secret that somebody once created in it.
"""

from upsert_guard.policy.deletes import shared
from upsert_guard.policy.deletes.facts import Facts, Objection
from upsert_guard.policy.marks import Mode, strictness
from upsert_guard.policy.messages import delete_messages
from upsert_guard.policy.objects import CONTAINERS
from upsert_guard.policy.tools.kubectl import KUBECTL
from upsert_guard.policy.verdict import Family


def judge(facts: Facts) -> Objection | None:
    setting, names = facts.policy.hand_made, [tool.name for tool in facts.bound]
    # A user who stands for kubectl too may have made those objects.
    if setting is Mode.OFF or facts.ref.type not in CONTAINERS or not names or KUBECTL.name in names:
        return None
    modes = {ref: min(facts.mode_of(ref), setting, key=strictness) for ref in facts.contents().hand_made}
    if (mode := max(modes.values(), key=strictness, default=Mode.OFF)) is Mode.OFF:
        return shared.unchecked(facts, Family.HAND_MADE, setting) if facts.policy.shared is Mode.OFF else None
    held = [ref for ref in modes if modes[ref] is mode]
    message = delete_messages.hand_made(facts.ref, facts.standing.in_hands_of, held, facts.bound)
    return Objection(Family.HAND_MADE, "hand-made", mode, message, contents=delete_messages.named(held))
