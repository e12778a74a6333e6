"""The verdict on a delete. A delete names no tool, so only the object's marks and the user count."""

from collections.abc import Callable

import msgspec

from upsert_guard.policy import marks, messages
from upsert_guard.policy.evidence import who_owns
from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import CRD, NAMESPACE, Delete, Ref
from upsert_guard.policy.scope import Policy, is_controller
from upsert_guard.policy.verdict import BREACH, Decision, Outcome, Rule, Verdict

CONTAINERS = (NAMESPACE, CRD)


class Contents(msgspec.Struct):
    """What deleting a Namespace or a CRD would take with it."""

    protected: list[Ref] = []
    # What could not be checked, and why.
    gaps: list[str] = []


def judge_delete(policy: Policy, delete: Delete, mode: Mode, contents: Callable[[], Contents]) -> Verdict:
    ref, old = delete.ref, delete.old
    if ref.type == NAMESPACE:
        mode = marks.namespace_mode(old, mode)
    protection = marks.protection(ref, old)
    cascades = policy.cascades and ref.type in CONTAINERS
    if mode is Mode.OFF or not policy.judges(ref) or not (protection or cascades):
        return Verdict()

    owner = who_owns(policy.tools, ref, old).owner
    tool = policy.tools.of(owner)

    def verdict(outcome: Outcome, reason: str, message: str = "") -> Verdict:
        rule = Rule.DELETION if protection else Rule.CASCADE
        if message and outcome is not Outcome.DENIED:
            message = f"Let through in {mode} mode, but enforce mode would refuse this: {message}"
        return Verdict(Decision(rule, outcome, reason, tool.name if tool else NOBODY, owner, message=message))

    # Refusing a controller would leave a cascade stuck half-way.
    if is_controller(delete.user) or old.deletion_timestamp:
        reason = "terminating" if old.deletion_timestamp else "controller"
        return verdict(Outcome.ALLOWED, reason) if protection else Verdict()
    if marks.delete_allowed(old):
        return verdict(Outcome.ALLOWED, "allow-delete")
    if policy.exempts(delete.user):
        return verdict(Outcome.ALLOWED, "exempt")
    if protection:
        return verdict(BREACH[mode], protection, messages.protected(policy.tools, ref, old, owner))
    found = contents()
    if found.protected:
        return verdict(BREACH[mode], "contents", messages.holds_protected(ref, found.protected))
    if found.gaps:
        return verdict(BREACH[mode], "unchecked", messages.unchecked(ref, found.gaps))
    return verdict(Outcome.ALLOWED, "empty")
