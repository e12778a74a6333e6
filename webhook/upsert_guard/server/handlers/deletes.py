"""`/validate`, for a delete."""

from upsert_guard.admission.review import Review
from upsert_guard.errors import GuardError
from upsert_guard.policy.deletes import judge_delete
from upsert_guard.policy.deletes.base import Contents
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import Delete
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.text import first_few
from upsert_guard.policy.verdict import Verdict
from upsert_guard.server.handlers.lookups import Containers
from upsert_guard.server.report import Reporter


class DeleteHandler:
    def __init__(self, policy: Policy, containers: Containers, reporter: Reporter) -> None:
        self.policy, self.containers, self.reporter = policy, containers, reporter

    def handle(self, review: Review, delete: Delete, mode: Mode) -> Verdict:
        def look_inside() -> Contents:
            found = self.containers.contents(delete.ref, review.whole_object)
            if found.gaps:
                self.reporter.failed("cascade", GuardError(f"cannot check {delete.ref}: {first_few(found.gaps)}"))
            return found

        verdict = judge_delete(self.policy, delete, mode, look_inside)
        self.reporter.report(review, delete, verdict)
        return verdict
