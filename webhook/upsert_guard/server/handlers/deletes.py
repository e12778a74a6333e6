"""`/validate`, for a delete."""

from upsert_guard.admission.review import Review
from upsert_guard.clock import timestamp
from upsert_guard.errors import GuardError
from upsert_guard.policy.deletes import judge_delete
from upsert_guard.policy.deletes.base import Contents
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import Delete
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.text import first_few
from upsert_guard.policy.verdict import Verdict
from upsert_guard.server.handlers.lookups import Containers, Home
from upsert_guard.server.report import Reporter


class DeleteHandler:
    def __init__(self, policy: Policy, containers: Containers, home: Home, reporter: Reporter) -> None:
        self.policy, self.containers, self.home, self.reporter = policy, containers, home, reporter

    def handle(self, review: Review, delete: Delete, mode: Mode) -> Verdict:
        def look_inside() -> Contents:
            found = self.containers.contents(delete.ref, review.whole_object)
            if gaps := [*found.gaps, *found.uncounted]:
                self.reporter.failed("cascade", GuardError(f"cannot check {delete.ref}: {first_few(gaps)}"))
            return found

        verdict = judge_delete(self.policy, delete, mode, timestamp(), look_inside)
        self.reporter.report(review, delete, verdict)
        if self.policy.is_home(delete.ref) and not verdict.denied and not delete.dry_run:
            self.home.follow(delete.ref)
        return verdict
