"""Answers one review: the policy's verdict, and the lookups and side effects around it."""

import threading
import time
from typing import Any

from upsert_guard.admission import response
from upsert_guard.admission.review import Review
from upsert_guard.clock import timestamp
from upsert_guard.cluster.cascade import Cascades
from upsert_guard.cluster.client import ApiError, Client
from upsert_guard.cluster.registration import Registration
from upsert_guard.config.schema import Config
from upsert_guard.errors import GuardError
from upsert_guard.helm.programs import is_embedded_helm
from upsert_guard.install import probe
from upsert_guard.install.webhooks import LOOKUP_TIMEOUT_SECONDS
from upsert_guard.policy import messages
from upsert_guard.policy.backstop import fails_closed, require_record
from upsert_guard.policy.deletes import Contents, judge_delete
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import Delete, Write
from upsert_guard.policy.releases import is_pending_record
from upsert_guard.policy.safe_marks import drop_marks
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.text import plain, some
from upsert_guard.policy.verdict import Outcome, Verdict
from upsert_guard.policy.writes import judge_write
from upsert_guard.server.background import Background
from upsert_guard.server.marking import PATCH_SECONDS, Marking
from upsert_guard.server.releases import Releases
from upsert_guard.server.report import Reporter

_UNCHECKED = "upsert-guard could not check this request, because of an internal error. Its log has the place."
_REGISTRATION_SECONDS = 5
_RECORD_SECONDS = 1


class Judge:
    def __init__(
        self, config: Config, policy: Policy, client: Client, reporter: Reporter, background: Background
    ) -> None:
        self.policy, self.client, self.reporter, self.background = policy, client, reporter, background
        self.cascades = Cascades(client, config.cascade.ignore_groups, LOOKUP_TIMEOUT_SECONDS - 3)
        self.releases = Releases(policy, client, reporter, background, LOOKUP_TIMEOUT_SECONDS - 3)
        self.marking = Marking(client, background)
        self._identity = probe.identity(policy)
        self._installed: tuple[str | None, float] = (None, 0)
        self._installed_lock = threading.Lock()

    def answer(self, review: Review, mode: Mode | None, recording: bool) -> dict[str, Any]:
        """`mode` is the label of the object's namespace, if it has one."""
        action, mode = review.action, mode or self.policy.mode
        if action is None or (recording and isinstance(action, Delete)):
            return {"allowed": True}
        try:
            if isinstance(action, Delete):
                verdict = judge_delete(self.policy, action, mode, lambda: self._contents(review, action))
                self.reporter.report(review, action, verdict)
            elif probe.is_probe(action):
                verdict = Verdict(notices=[self._identity])
            elif not recording and is_pending_record(action):
                verdict = self.releases.judge(review, action)
            else:
                verdict = self._write(review, action, mode, recording)
            return response.answer(review, verdict, may_patch=recording)
        except Exception as error:
            self.background.failed("internal", error)
            if not recording and fails_closed(self.policy, action, mode):
                return response.refusal(_UNCHECKED)
            return {"allowed": True, "warnings": [_UNCHECKED], "auditAnnotations": {"outcome": "unchecked"}}

    def _write(self, review: Review, write: Write, mode: Mode, recording: bool) -> Verdict:
        policy, old, started = self.policy, write.old, time.monotonic()
        if is_embedded_helm(self.client, policy.tools, write, started + _RECORD_SECONDS):
            policy = policy.embedded_in(write.manager)
        verdict = judge_write(policy, write, mode, timestamp(), self._installed_at)
        deadline = started + _RECORD_SECONDS + PATCH_SECONDS
        if old and verdict.unless_contested:
            if self.marking.contest(review, write, old, deadline):
                verdict.changes.append("contested")
            else:
                verdict = verdict.unless_contested
        elif old and verdict.denied and self.marking.is_retry(old):
            return verdict
        if not recording:
            # The recorder has reported what it admitted. Only a refusal is news here.
            verdict = require_record(policy, write, mode, verdict)
            if not verdict.denied:
                return Verdict(notices=verdict.warnings)
        objection = None
        if old and verdict.edit.marks:
            objection = self.marking.try_marks(review, write, old, verdict.edit.marks, deadline)
        if objection:
            self._leave_unmarked(write, verdict, objection)
        self.reporter.report(review, write, verdict)
        if verdict.decision and verdict.decision.outcome is Outcome.AUDITED and probe.is_takeover(write):
            verdict.notices.append(self._identity)  # In `audit` mode nothing else would show `doctor` that it was seen.
        afterwards = verdict.record_afterwards and objection == ""
        if old and afterwards and self.marking.defer(review, write, old, dict(verdict.edit.marks)):
            verdict.edit.marks.clear()
        return verdict

    def _leave_unmarked(self, write: Write, verdict: Verdict, policy: str) -> None:
        self.background.failed("marking", GuardError(f"{policy} rejects the marks on {plain(str(write.ref))}"))
        drop_marks(verdict)
        message = messages.unmarked(write.ref, policy)
        if verdict.decision and verdict.decision.outcome is not Outcome.ALLOWED:
            verdict.decision.message = message  # The one it had says that the object is now protected.
        else:
            verdict.notices.append(message)

    def _contents(self, review: Review, delete: Delete) -> Contents:
        found = self.cascades.contents(delete.ref, review.whole_object)
        if found.gaps:
            self.background.failed("cascade", GuardError(f"cannot check {delete.ref}: {some(found.gaps)}"))
        return found

    def _installed_at(self) -> str | None:
        with self._installed_lock:
            created, stale_at = self._installed
            if time.monotonic() >= stale_at:
                try:
                    created = Registration(self.client, timeout=1).created
                except ApiError as error:
                    self.background.failed("registration", error)
                self._installed = created, time.monotonic() + _REGISTRATION_SECONDS
            return created
