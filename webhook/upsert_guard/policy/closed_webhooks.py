"""What the closed webhooks add. The recorder fails open, so a write may reach them without having been judged."""

import msgspec

from upsert_guard.policy import marks, role_bindings
from upsert_guard.policy.deletes import collector
from upsert_guard.policy.deletes.prunes import pruners_of
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.messages.text import plain
from upsert_guard.policy.objects import BINDINGS, CONTAINERS, Delete, Write
from upsert_guard.policy.scope import Policy, is_controller, mode_of
from upsert_guard.policy.standing.settling import move_of
from upsert_guard.policy.verdict import Outcome, Reason, Verdict


def fails_closed(policy: Policy, action: Write | Delete, mode: Mode) -> bool:
    """Whether a request that could not be judged is refused. It leans on no rule, since a rule has just failed."""
    old = action.old
    if old is None or old.deletion_timestamp or policy.exempts(action.user):
        return False
    if is_controller(action.user) and not (isinstance(action, Delete) and may_outlive_its_parent(policy, action)):
        return False
    if role_bindings.is_replaced(action) if isinstance(action, Delete) else _may_reconcile_a_binding(action):
        return False
    if isinstance(action, Delete) and policy.is_home(action.ref):
        return True
    if mode_of(action.ref, old, mode) is not Mode.ENFORCE:
        return False
    is_protected = old.get(marks.PROTECTED) in marks.PROTECTIONS and not move_of(action.ref, old)
    if isinstance(action, Delete) and policy.is_throwaway(action.ref):
        is_kept = is_protected and old.get(marks.PROTECTED) == "contested" and not marks.has_endless_override(old)
        return is_kept and bool(action.ref.namespace)
    if isinstance(action, Delete) and (rule := policy.protect_rule(action.ref, old)) and rule.mode is Mode.ENFORCE:
        return not marks.has_endless_override(old)
    if action.ref.counts_in == "kube-system":
        return False
    if isinstance(action, Delete):
        cascades = policy.cascades and action.ref.type in CONTAINERS
        return (cascades or is_protected or may_be_held(policy, action)) and not marks.has_endless_override(old)
    identity = policy.tools.identify(action.manager)
    return not (identity and identity[0].must_fail_open)


def may_outlive_its_parent(policy: Policy, delete: Delete) -> bool:
    """Returns whether the garbage collector deletes an object that it may have to leave."""
    ref, old = delete.ref, delete.old
    is_named = any(rule.is_specific and rule.covers(ref, old) for rule in policy.protect)
    may_stay = is_named or old.get(marks.PROTECTED) in marks.PROTECTIONS or ref.type in CONTAINERS
    is_collected = collector.is_collector(delete.user, old) and not policy.is_home(ref)
    return is_collected and may_stay and not collector.always_goes(ref, old)


def may_be_held(policy: Policy, delete: Delete) -> bool:
    """Returns whether Flux or Argo CD deletes an object that holds data."""
    ref, user = delete.ref, delete.user
    senders = (*policy.bindings.tools_of(user), *(each.tool for each in pruners_of(policy, ref, delete.old, user)))
    return policy.hold_prunes and ref.holds_data and any(tool.has_lists and tool.moves for tool in senders)


def _may_reconcile_a_binding(write: Write) -> bool:
    return not write.manager and write.ref.type in BINDINGS


def require_record(policy: Policy, write: Write, mode: Mode, verdict: Verdict) -> Verdict:
    """Refuses an admitted claim that would leave the object unprotected, because the recorder missed it."""
    decision, missing = verdict.decision, verdict.edit.marks
    if not decision or not missing or not write.old or decision.reason in (*marks.MOVES, Reason.CONTESTED):
        return verdict
    if verdict.record_afterwards:
        return verdict
    # The record holds a time, so one that has changed at all is taken to be the recorder's.
    unrecorded = marks.RECORD in missing and write.new.get(marks.RECORD) in ("", write.old.get(marks.RECORD))
    if not (unrecorded or marks.PROTECTED in missing) or not fails_closed(policy, write, mode):
        return verdict
    message = (
        f"{plain(decision.claimant)} may apply {plain(str(write.ref))}, but its protection could not be recorded. "
        "Try again, or run `upsert-guard doctor`."
    )
    return Verdict(msgspec.structs.replace(decision, outcome=Outcome.DENIED, reason="unrecorded", message=message))
