"""The verdict on a create or an update."""

from collections.abc import Callable

import msgspec

from upsert_guard.policy import marks, messages
from upsert_guard.policy.claims import find_claim
from upsert_guard.policy.evidence import who_owns
from upsert_guard.policy.ids import is_bare
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.mistaken_ids import corrected_write
from upsert_guard.policy.objects import NAMESPACE, Write
from upsert_guard.policy.recording import Recorder
from upsert_guard.policy.safe_marks import keep_safe_marks
from upsert_guard.policy.scope import Policy, is_controller
from upsert_guard.policy.standing import Case, Ground, ground_for
from upsert_guard.policy.verdict import BREACH, Decision, Outcome, Rule, Verdict


def judge_write(policy: Policy, write: Write, mode: Mode, now: str, installed_at: Callable[[], str | None]) -> Verdict:
    """`mode` is that of the object's namespace, or the cluster's for a cluster-scoped object."""
    write = corrected_write(policy.tools, write)
    verdict = _judge(policy, write, mode, now, installed_at)
    for each in filter(None, (verdict, verdict.unless_contested)):
        keep_safe_marks(write, each)
    return verdict


def _judge(policy: Policy, write: Write, mode: Mode, now: str, installed_at: Callable[[], str | None]) -> Verdict:
    old = write.old
    if write.ref.type == NAMESPACE:
        # By the old labels, or an upsert could bring its own opt-out.
        mode = marks.namespace_mode(old or write.new, mode)
    if mode is Mode.OFF or not policy.judges(write.ref) or (old and old.deletion_timestamp):
        return Verdict()
    if is_controller(write.user) or write.user.username == policy.own_user:
        return Verdict()

    recorder = Recorder(policy.tools, write, Verdict(), now)
    if old is None:
        recorder.creation()
    else:
        ownership = who_owns(policy.tools, write.ref, old)
        if claim := find_claim(policy.tools, write, old):
            return _judge_claim(policy, Case(policy.tools, write, old, claim, ownership, installed_at), mode, now)
        recorder.consent(old, ownership, by_tool=False)
        recorder.restore(old)
        recorder.lost_evidence(old, ownership, is_fold=False, is_owner=False)
    recorder.review_marks(old)
    return recorder.verdict


def _verdict(case: Case, outcome: Outcome, reason: str, message: str = "") -> Verdict:
    claim = case.claim
    return Verdict(
        Decision(Rule.ADOPTION, outcome, reason, claim.tool.name, case.ownership.owner, claim.claimant, message)
    )


def _judge_claim(policy: Policy, case: Case, mode: Mode, now: str) -> Verdict:
    ground = ground_for(case)
    if ground in (Ground.MOVE, Ground.CONTESTED, Ground.UNTRACKED):
        outcome = Outcome.AUDITED if mode is Mode.AUDIT else Outcome.WARNED
        return _admit(case, ground, _verdict(case, outcome, ground, messages.admitted(case, ground)), now)
    if ground is not Ground.FOREIGN:
        return _admit(case, ground, _verdict(case, Outcome.ALLOWED, ground), now)

    write, tool = case.write, case.claim.tool
    if policy.exempts(write.user):
        return _admit(case, Ground.CONTRIBUTION, _verdict(case, Outcome.ALLOWED, "exempt"), now)
    if mode is not Mode.ENFORCE:
        message = messages.takeover(case, f"It was let through in {mode} mode, and is now protected from deletion.")
        verdict = _admit(case, ground, _verdict(case, BREACH[mode], ground, message), now)
        verdict.record_afterwards = tool.rejects_annotations and not write.dry_run
        return verdict
    if write.dry_run and tool.warn_on_dry_run:
        return _verdict(case, Outcome.WARNED, "dry-run", messages.takeover(case, messages.DRY_RUN))
    if not tool.deletes_when_refused or write.dry_run or write.announced or marks.blocks_delete(write.ref, case.old):
        return _verdict(case, Outcome.DENIED, ground, messages.takeover(case))

    warning = messages.takeover(case, messages.UNPROTECTABLE)
    admitted = _admit(case, ground, _verdict(case, Outcome.WARNED, "unprotectable", warning), now)
    if marks.delete_allowed(case.old):
        return admitted
    refusal = _verdict(case, Outcome.DENIED, ground, messages.takeover(case, messages.CONTESTED))
    refusal.unless_contested = admitted
    return refusal


def _admit(case: Case, ground: Ground, verdict: Verdict, now: str) -> Verdict:
    recorder = Recorder(case.tools, case.write, verdict, now)
    _record_claim(recorder, case, ground)
    if marks.RECORD not in verdict.edit.marks:
        recorder.consent(case.old, case.ownership, by_tool=ground is not Ground.CONTRIBUTION)
    withdraws = ground is Ground.OFFERED and not case.ownership.record
    recorder.restore(case.old, withdrawn=(marks.OWNER,) if withdraws else ())
    recorder.lost_evidence(case.old, case.ownership, case.claim.is_fold, is_owner=ground is not Ground.CONTRIBUTION)
    recorder.review_marks(case.old)
    return verdict


def _record_claim(recorder: Recorder, case: Case, ground: Ground) -> None:
    ownership, claimant, record = case.ownership, case.claim.claimant, case.ownership.record
    may_narrow = is_bare(ownership.owner) and not case.claim.tool.rejects_annotations
    match ground:
        case Ground.OWNER:
            if ownership.annotation and may_narrow and case.claim.manager not in ownership.managers:
                recorder.set({marks.OWNER: claimant}, "owner")
        case Ground.CONSENT if record and record.to == ownership.owner:
            if may_narrow and record.to != claimant:
                narrowed = msgspec.structs.replace(record, to=claimant)
                recorder.set({marks.OWNER: claimant, marks.RECORD: narrowed.encode()}, "owner")
        case Ground.CONSENT:
            recorder.adoption(claimant if may_narrow else ownership.owner, ownership.evident, ground)
        case Ground.MOVE | Ground.CONTESTED:
            recorder.adoption(claimant, ownership.owner, Ground.MOVE, "adopted" if ground is Ground.MOVE else ground)
        case Ground.ADOPT_FROM | Ground.UNTRACKED:
            recorder.adoption(claimant, ownership.owner, ground)
        case Ground.FOREIGN:
            returns = record is not None and record.source == claimant
            recorder.adoption(claimant, ownership.owner, "unconsented", "contested" if returns else "adopted")
