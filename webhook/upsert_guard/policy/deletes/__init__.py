"""The verdict on a delete, by one rule to a file. A delete names no tool, so only the marks and the user count.

Each docstring names the rule's counterpart in `filters/deletes.py` or `filters/requests.py`, by which the API server
applies it while the guard is down.
"""

from collections.abc import Callable

from upsert_guard.policy import marks
from upsert_guard.policy.deletes import allow_delete, contents, controller, exempt, protection, terminating
from upsert_guard.policy.deletes.base import Contents, Facts
from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import CONTAINERS, Delete
from upsert_guard.policy.ownership import who_owns
from upsert_guard.policy.scope import Policy, mode_of
from upsert_guard.policy.verdict import BREACH, Decision, Outcome, Rule, Verdict

IN_ORDER = (terminating.judge, controller.judge, allow_delete.judge, exempt.judge, protection.judge)


def judge_delete(policy: Policy, delete: Delete, mode: Mode, look_inside: Callable[[], Contents]) -> Verdict:
    ref, old = delete.ref, delete.old
    mode, label = mode_of(ref, old, mode), marks.protection(ref, old)
    if mode is Mode.OFF or not policy.judges(ref) or not (label or (policy.cascades and ref.type in CONTAINERS)):
        return Verdict()
    owner = who_owns(policy.tools, ref, old).owner
    facts = Facts(policy, delete, owner, label, look_inside)
    ruling = next(filter(None, (rule(facts) for rule in IN_ORDER)), None) or contents.judge(facts)
    if ruling.routine and not label:
        return Verdict()

    outcome, message = BREACH[mode] if ruling.objection else Outcome.ALLOWED, ruling.objection
    if message and outcome is not Outcome.DENIED:
        message = f"Let through in {mode} mode, but enforce mode would refuse this: {message}"
    tool, rule = policy.tools.of(owner), Rule.DELETION if label else Rule.CASCADE
    return Verdict(Decision(rule, outcome, ruling.reason, tool.name if tool else NOBODY, owner, message=message))
