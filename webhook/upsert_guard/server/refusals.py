"""Tells all replicas of a Kustomization's or an Application's refusal, before the refusal is answered."""

import time
from dataclasses import dataclass

from upsert_guard.cluster.client import ApiError
from upsert_guard.errors import GuardError
from upsert_guard.ledgers import LedgerReader
from upsert_guard.ledgers.lists import Lists
from upsert_guard.ledgers.refusals import Refusal
from upsert_guard.policy.deletes.prunes import Pruner, marked_for, pruners_of
from upsert_guard.policy.messages.delete_messages import IS_HELD
from upsert_guard.policy.objects import Delete, Write
from upsert_guard.policy.scope import Policy, is_controller
from upsert_guard.policy.verdict import Decision

# The answer has to reach the API server in time, whatever else it has waited for.
_SECONDS = 1


@dataclass
class RefusalSharer:
    policy: Policy
    ledgers: LedgerReader

    def share(self, action: Write | Delete, refusal: Decision) -> None:
        if IS_HELD in refusal.message or is_controller(action.user) or not self.policy.hold_prunes:
            return
        meta = action.old if isinstance(action, Delete) else action.new
        for marked in marked_for(self.policy, action.ref, meta):
            is_sender = isinstance(action, Delete) or refusal.claimant in ("", marked.owner)
            if is_sender and (lists := self.ledgers.lists.get(marked.tool.name)):
                is_tools_user = marked in pruners_of(self.policy, action.ref, meta, action.user)
                try:
                    self._share(self.ledgers.filled(lists), marked, action.ref.counts_in, is_tools_user)
                except ApiError as error:
                    cause = error.status or "no answer"
                    self.ledgers.failed(GuardError(f"cannot tell the other replicas of a refusal ({cause})"))

    def _share(self, lists: Lists, marked: Pruner, namespace: str, is_tools_user: bool) -> None:
        owner, deadline = marked.tool.unscoped(marked.owner), time.monotonic() + _SECONDS
        known = lists.find(owner, marked.marker.instance_kind)
        # A person's `flux diff` is refused in the instance's name too, and stops nothing.
        if not is_tools_user and not (known and known.is_at_work):
            return
        if known and any(each.title == known.title and namespace in places for each, places in lists.refused()):
            return
        # The index may be a moment behind, and a success that it has yet to bring must not end this refusal.
        if fresh := lists.read_again(owner, marked.marker.instance_kind, deadline):
            refusal = Refusal(owner, fresh.kind, fresh.uid, fresh.version, namespace)
            self.ledgers.refusals.add(refusal, deadline - time.monotonic())
