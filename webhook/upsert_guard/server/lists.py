"""Keeps a replica's index of Flux's and Argo CD's lists current, so that judging a prune costs no request."""

import threading
import time
from collections.abc import Callable, Iterable
from functools import partial

from upsert_guard.cluster.client import Client
from upsert_guard.cluster.watch import State, Watch
from upsert_guard.ledgers import LedgerReader
from upsert_guard.ledgers.lists import Lists
from upsert_guard.policy.scope import Policy
from upsert_guard.server.background import Background

_HELM_SECONDS = 2
# After this long a replica turns ready without its lists, or a slow API server would take every replica out.
_FIRST_LIST_SECONDS = 10
_LOOK_AGAIN_SECONDS = 1
_TIDY_SECONDS = 2


class WatchedLedgers(LedgerReader):
    def __init__(self, client: Client, policy: Policy, background: Background) -> None:
        super().__init__(client, policy, _HELM_SECONDS, partial(background.failed, "ledger"))
        self.background, self._ready_at = background, 0.0
        self._watches_refusals = threading.Lock()
        for name, lists in self.lists.items():
            background.metrics.lists_current.labels(name).set_function(partial(_is_current, lists))

    def start(self) -> None:
        self._ready_at = time.monotonic() + _FIRST_LIST_SECONDS
        for lists in self.lists.values():
            for watch in lists.watches.values():
                self._follow(watch, after_list=self._follow_refusals)

    def _follow(self, watch: Watch, after_list: Callable[[], None] = lambda: None) -> None:
        failed = partial(self.background.failed, "ledger")
        threading.Thread(target=watch.follow, args=(after_list, failed), name="ledger", daemon=True).start()

    def _follow_refusals(self) -> None:
        """Begins once, when a tool turns out to be there. A cluster that has neither runs no watch."""
        if self._watches_refusals.acquire(blocking=False):
            self._follow(self.refusals_watch)
            self.background.every(lambda: _TIDY_SECONDS, "ledger", self._forget_ended_refusals)

    def unready(self) -> str:
        is_starting = any(lists.state is State.STARTING for lists in self.lists.values())
        return "reading Flux's and Argo CD's lists" if is_starting and time.monotonic() < self._ready_at else ""

    def filled(self, lists: Lists) -> Lists:
        if lists.state is State.ABSENT:  # Its object is here, so the tool may have been installed a moment ago.
            _look_again(lists.watches.values())
            if lists.state is not State.ABSENT:
                _look_again([self.refusals_watch])
        return lists

    def _forget_ended_refusals(self) -> None:
        # A refusal of an instance that the watch has yet to bring has not ended.
        ended = [
            refusal
            for lists in self.lists.values()
            for kind, watch in lists.watches.items()
            for refusal in self.refusals.known
            if refusal.kind == kind.name and refusal.version <= int(watch.version or 0)
            if not lists.still_refused(refusal)
        ]
        if ended:
            self.refusals.remove(ended)


def _is_current(lists: Lists) -> bool:
    return lists.state in (State.CURRENT, State.ABSENT)


def _look_again(watches: Iterable[Watch]) -> None:
    deadline = time.monotonic() + _LOOK_AGAIN_SECONDS
    for has_answer in [watch.look_again() for watch in watches]:
        has_answer.wait(deadline - time.monotonic())
