"""`/validate`, for a delete."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from upsert_guard.admission.review import Review
from upsert_guard.clock import timestamp
from upsert_guard.errors import GuardError
from upsert_guard.policy.deletes import judge_delete
from upsert_guard.policy.deletes.facts import Contents
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.messages.text import first_few
from upsert_guard.policy.objects import Delete, Lookup
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.verdict import Verdict
from upsert_guard.server.handlers.lookups import Containers, Home, LedgerSource
from upsert_guard.server.report import Reporter

# A Namespace's contents may take all their time, and a rule that follows may still need a ledger.
_AFTER_CONTENTS_SECONDS = 1


@dataclass
class DeleteHandler:
    policy: Policy
    containers: Containers
    ledgers: LedgerSource
    # Takes a deadline.
    lookups: Callable[[float], Lookup]
    home: Home
    reporter: Reporter
    # How long an answer may wait for the API server: on a namespaced object, and on a cluster-scoped one.
    seconds: tuple[float, float]

    def handle(self, review: Review, delete: Delete, mode: Mode) -> Verdict:
        deadline = time.monotonic() + self.seconds[not delete.ref.namespace]

        def look_inside() -> Contents:
            found = self.containers.contents(delete.ref, review.whole_object, deadline)
            if gaps := [*found.gaps, *found.uncounted]:
                self.reporter.failed("cascade", GuardError(f"cannot check {delete.ref}: {first_few(gaps)}"))
            return found

        last = deadline if delete.ref.namespace else deadline + _AFTER_CONTENTS_SECONDS
        policy = self.policy.consulting(self.ledgers.until(last), self.lookups(last))
        verdict = judge_delete(policy, delete, mode, timestamp(), look_inside)
        self.reporter.report(review, delete, verdict)
        if self.policy.is_home(delete.ref) and not verdict.denied and not delete.dry_run:
            self.home.follow(delete.ref)
        return verdict
