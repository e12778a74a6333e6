"""A Namespace does not lose its `mode` label unnoticed.

Example: a typed Terraform resource removes every label that its configuration does not have.
"""

from upsert_guard.policy import marks
from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.messages import write_messages
from upsert_guard.policy.objects import NAMESPACE, Write
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.verdict import Decision, Family, Outcome, Verdict

DROPS_MODE = "drops-mode"


def keep_known(policy: Policy, write: Write, verdict: Verdict) -> Verdict:
    old, manager = write.old, write.manager
    # Flux renames kubectl's entries to its own, and then removes whatever they list and its manifest does not.
    is_set_by_hand = manager in marks.HAND_EDITORS and write.new.in_manifest(manager, marks.MODE)
    if write.ref.type == NAMESPACE and is_set_by_hand and old and old.get(marks.MODE) != write.new.get(marks.MODE):
        verdict.edit.unlisted += [marks.MODE] * (policy.recorder and not verdict.denied)
    if write.ref.type != NAMESPACE or not old or not old.has(marks.MODE) or write.new.has(marks.MODE) or verdict.denied:
        return verdict
    # A typed resource names no manager in its requests.
    typed = [
        name for tool in policy.tools.typed for name in tool.typed_managers if not manager and old.entries_of(name)
    ]
    is_deliberate = manager in (marks.GUARD_MANAGER, *marks.HAND_EDITORS)
    if is_deliberate or any(old.in_manifest(each, marks.MODE) for each in (manager, *typed)):
        return verdict
    if typed and policy.recorder:
        verdict.edit.marks[marks.MODE] = old.get(marks.MODE)
        verdict.changes = list(dict.fromkeys([*verdict.changes, "restored"]))
        verdict.notices.append(write_messages.restored([marks.MODE]))
    elif verdict.decision and verdict.decision.outcome is not Outcome.ALLOWED:
        verdict.notices.append(write_messages.mode_dropped(write.ref, old, policy.mode))
    else:
        outcome = Outcome.AUDITED if old.get(marks.MODE) == Mode.AUDIT else Outcome.WARNED
        message = write_messages.mode_dropped(write.ref, old, policy.mode)
        verdict.decision = Decision(Family.DELETION, outcome, DROPS_MODE, NOBODY, NOBODY, "", message, DROPS_MODE)
    return verdict
