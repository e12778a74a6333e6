"""The verdict on a create or an update: find the claim, ask the rules, and give the mode's answer."""

import msgspec

from upsert_guard.policy import marks, role_bindings
from upsert_guard.policy.claims import folds
from upsert_guard.policy.claims.claim import Claim, find_claim
from upsert_guard.policy.claims.facts import Facts, InstalledAt, Ruling
from upsert_guard.policy.claims.rules import RULES
from upsert_guard.policy.deletes import indirect
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.messages import write_messages
from upsert_guard.policy.objects import CRD, Write
from upsert_guard.policy.overrides import note_overrides
from upsert_guard.policy.patterns import matches
from upsert_guard.policy.recording import mode_label
from upsert_guard.policy.recording.no_recorder import without_marks
from upsert_guard.policy.recording.recorder import Recorder
from upsert_guard.policy.recording.safe_marks import keep_safe_marks
from upsert_guard.policy.rule import answers
from upsert_guard.policy.scope import Policy, is_controller, mode_of
from upsert_guard.policy.standing import Standing, standing_of
from upsert_guard.policy.standing.former_owners import was_refused
from upsert_guard.policy.standing.mistaken_ids import corrected_write
from upsert_guard.policy.standing.settling import move_of, without_settled_move
from upsert_guard.policy.verdict import BREACH, Decision, Edit, Family, Outcome, Reason, Undo, Verdict


def judge_write(policy: Policy, write: Write, mode: Mode, now: str, installed_at: InstalledAt) -> Verdict:
    """`mode` is that of the object's namespace, or the cluster's for a cluster-scoped object."""
    if not policy.judges(write.ref) or (write.old and write.old.deletion_timestamp):
        return Verdict()
    if is_controller(write.user) or write.user.username == policy.own_user:
        return Verdict()
    # A Namespace goes by its old labels, or an upsert could bring its own opt-out.
    mode = mode_of(write.ref, write.old or write.new, mode)
    settled = _without_settled_move(policy, write, now)
    verdict = Verdict() if mode is Mode.OFF else _judge_guarded(policy, settled, mode, now, installed_at)
    verdict = mode_label.keep_known(policy, write, verdict)
    return note_overrides(policy, settled, mode, verdict)


def _judge_guarded(policy: Policy, write: Write, mode: Mode, now: str, installed_at: InstalledAt) -> Verdict:
    write = corrected_write(policy.tools, write)
    old, writer = write.old, write.manager
    claim = find_claim(policy, write, old) if old else None
    if claim and claim.is_unnamed:
        write = msgspec.structs.replace(write, manager=claim.manager)
    if old is None:
        verdict = Recorder(policy, write, Verdict(), now).after_create()
    else:
        standing = standing_of(policy, write.ref, old, now, writer)
        verdict = _judge_update(policy, write, standing, claim, mode, now, installed_at)
    if policy.recorder:
        for each in filter(None, (verdict, verdict.unless_contested)):
            keep_safe_marks(write, each)
    else:
        verdict = without_marks(policy, write, mode, verdict)
    if verdict.decision and verdict.denied and claim and role_bindings.is_reconciled(policy, write, claim):
        return role_bindings.changed_back(verdict.decision, may_change=policy.recorder)
    return verdict


def _judge_update(
    policy: Policy,
    write: Write,
    standing: Standing,
    claim: Claim | None,
    mode: Mode,
    now: str,
    installed_at: InstalledAt,
) -> Verdict:
    tools, old = policy.tools, standing.meta
    if claim:
        facts = Facts(tools, write, old, standing, claim, installed_at, policy.recorder, policy.ledgers, policy.consent)
        verdict = _judge_claim(policy, facts, mode, now)
    elif mode is Mode.ENFORCE and folds.takes_anothers_fields(tools, write, old, standing):
        verdict = Verdict(edit=Edit(undo=Undo.MANAGED_FIELDS), changes=["restored"])
    else:
        verdict = Recorder(policy, write, Verdict(), now).after_edit(old, standing)
    is_owners = verdict.decision is not None and verdict.decision.reason != Reason.CONTRIBUTION
    if not verdict.denied and (decision := indirect.judge(indirect.Change(policy, write, standing, mode, is_owners))):
        return _with_indirect_delete(verdict, decision)
    return verdict


def _without_settled_move(policy: Policy, write: Write, now: str) -> Write:
    if not write.old or not write.old.has(marks.RECORD):
        return write
    old, new = (without_settled_move(policy, write.ref, meta, now) for meta in (write.old, write.new))
    return msgspec.structs.replace(write, old=old, new=new)


def _with_indirect_delete(verdict: Verdict, decision: Decision) -> Verdict:
    """A request has one decision. A claim's stays, unless the delete gets the stricter answer."""
    if decision.outcome is Outcome.DENIED:
        return Verdict(decision)
    if not verdict.decision or (verdict.decision.outcome is Outcome.ALLOWED and decision.message):
        verdict.decision = decision
    elif decision.outcome is Outcome.WARNED:
        verdict.notices.append(decision.message)
    return verdict


def _judge_claim(policy: Policy, facts: Facts, mode: Mode, now: str) -> Verdict:
    rule_id, ruling = next(answers(RULES, facts))
    verdict = (_judge_takeover if ruling.reason is Reason.FOREIGN else _admit)(policy, facts, ruling, mode, now)
    for each in filter(None, (verdict, verdict.unless_contested)):
        if decision := each.decision:
            decision.rule_id = rule_id
            if not each.denied and (why := _why_unprotected(policy, facts.write, mode)):
                decision.message = write_messages.unprotected(facts.write.ref, why, decision.message)
    return verdict


def _why_unprotected(policy: Policy, write: Write, mode: Mode) -> str:
    if marks.delete_allowed(write.new):
        return f"while it has the annotation {marks.ALLOW_DELETE.name}"
    if mode is not Mode.ENFORCE:
        return f"in {mode} mode"
    return "in a `throwaway` namespace" if policy.is_throwaway(write.ref) else ""


def _admit(policy: Policy, facts: Facts, ruling: Ruling, mode: Mode, now: str) -> Verdict:
    noticed = Outcome.AUDITED if mode is Mode.AUDIT else Outcome.WARNED
    verdict = _verdict(facts, noticed if ruling.warning else Outcome.ALLOWED, ruling.reason, ruling.warning)
    verdict.record_afterwards = (
        bool(ruling.adoption) and facts.claim.tool.rejects_annotations and not facts.write.dry_run
    )
    return Recorder(policy, facts.write, verdict, now).after_claim(facts, ruling)


def _judge_takeover(policy: Policy, facts: Facts, ruling: Ruling, mode: Mode, now: str) -> Verdict:
    write, tool = facts.write, facts.claim.tool

    def answer(outcome: Outcome, reason: str, consequence: str = "") -> Verdict:
        # Where the object must first be labelled against the tool's clean-up, that needs all the time there is.
        is_gone = bool(write.announced or write.dry_run or not tool.deletes_when_refused) and facts.owner_is_gone
        is_taken = outcome is not Outcome.DENIED and consequence != write_messages.DRY_RUN
        owner = facts.standing.owner
        message = write_messages.takeover(write, facts.old, facts.claim, owner, consequence, is_gone, is_taken)
        return _verdict(facts, outcome, reason, message, is_gone)

    def admit(verdict: Verdict) -> Verdict:
        verdict.record_afterwards = tool.rejects_annotations and not write.dry_run
        return Recorder(policy, write, verdict, now).after_claim(facts, ruling)

    if policy.exempts(write.user):
        return admit(_verdict(facts, Outcome.ALLOWED, "exempt"))
    if mode is not Mode.ENFORCE:
        return admit(answer(BREACH[mode], ruling.reason, write_messages.let_through(mode)))
    if write.dry_run and tool.warn_on_dry_run:
        return answer(Outcome.WARNED, "dry-run", write_messages.DRY_RUN)
    # A move's protection may end before the refused tool comes to delete the object.
    stays_protected = bool(facts.standing.protection) and not move_of(write.ref, facts.old)
    is_safe = write.dry_run or write.announced or stays_protected
    if is_safe or not (tool.deletes_when_refused or _stays_in_state(facts)):
        was_labelled = was_refused(facts.standing)
        return answer(Outcome.DENIED, ruling.reason, write_messages.CONTESTED if was_labelled and tool.back_out else "")

    # Helm deletes what it is refused at once, so it is let through unless the object can be protected first.
    # The others delete it only if the user gives up carelessly, so they are refused either way.
    unprotected = (
        admit(answer(Outcome.WARNED, "unprotectable", write_messages.UNPROTECTABLE))
        if tool.deletes_when_refused
        else answer(Outcome.DENIED, ruling.reason)
    )
    if facts.standing.is_overridden:
        return unprotected
    refusal = answer(Outcome.DENIED, ruling.reason, write_messages.CONTESTED)
    refusal.unless_contested = unprotected
    return refusal


def _stays_in_state(facts: Facts) -> bool:
    """Whether the tool will go on listing the object as its own after the refusal."""
    claim, write = facts.claim, facts.write
    if not claim.tool.back_out or not claim.tool.random_instance:
        return bool(claim.tool.back_out)
    # Pulumi forgets a refused create, which is an apply. It updates by a fold, a patch, or for a CRD a PUT.
    own = write.new.entries_of(claim.manager)
    if claim.is_fold or any(not entry.is_apply for entry in own) or (write.ref.type == CRD and not own):
        return True
    # With nothing to fold, an update is an apply too. Only a create sets the option fieldValidation.
    return not write.validates_fields and not any(matches(claim.tool.folds, each.manager) for each in facts.old.entries)


def _verdict(facts: Facts, outcome: Outcome, reason: str, message: str = "", is_gone: bool = False) -> Verdict:
    claim, owner = facts.claim, facts.standing.owner
    return Verdict(
        Decision(
            Family.ADOPTION, outcome, reason, claim.tool.name, owner, claim.claimant, message, owner_is_gone=is_gone
        )
    )
