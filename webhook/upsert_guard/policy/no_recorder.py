"""With `recorder: false` the guard writes on no object, so no verdict may lean on a mark."""

from upsert_guard.policy import marks, messages
from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import Write
from upsert_guard.policy.ownership import who_owns
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.verdict import BREACH, Decision, Outcome, Rule, Verdict


def without_marks(policy: Policy, write: Write, mode: Mode, given: Verdict) -> Verdict:
    given = given.unless_contested or given
    verdict, decision = Verdict(given.decision), given.decision
    verdict.changes = [change for change in given.changes if change == "released"]
    verdict.notices = [each for each in given.notices if not each.startswith(messages.PUT_BACK)]
    if verdict.denied or marks.PROTECTED not in given.edit.marks:
        return verdict
    if write.old and _drops_protection(write) and not policy.exempts(write.user):
        owner = who_owns(policy.tools, write.ref, write.old).owner
        tool, message = policy.tools.of(owner), messages.unprotects(write.ref)
        name = tool.name if tool else NOBODY
        return Verdict(Decision(Rule.DELETION, BREACH[mode], "unprotects", name, owner, message=message))
    if decision and decision.outcome is not Outcome.ALLOWED:
        decision.message = messages.unrecorded(write.ref, decision.owner, decision.claimant, decision.reason)
    elif decision and not write.new.has(marks.PROTECTED):
        verdict.notices.append(messages.unrecorded(write.ref, decision.owner, decision.claimant, decision.reason))
    return verdict


def _drops_protection(write: Write) -> bool:
    """As a replace does. Whoever brought the label in a manifest may take it out again."""
    old = write.old
    if not old or write.new.has(marks.PROTECTED) or not marks.blocks_delete(write.ref, old):
        return False
    return write.manager in marks.HAND_EDITORS or not old.in_manifest(write.manager, marks.PROTECTED)
