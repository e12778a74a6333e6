"""Lets callers that come at about the same time share one piece of work, which begins after each of them came."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class Rounds(Generic[T]):
    def __init__(self, work: Callable[[set[str], float], Mapping[str, T]], patience: float) -> None:
        """`work` takes the keys and a deadline. A round waits up to `patience` seconds for the one before it."""
        self.work, self.patience = work, patience
        self._waiting: dict[str, Future[T]] = {}
        self._joining, self._turn = threading.Lock(), threading.Lock()

    def result_for(self, key: str, deadline: float) -> T:
        with self._joining:
            is_first = not self._waiting
            result = self._waiting.setdefault(key, Future())
        # The first to come has the earliest deadline, so it runs the round for all.
        if is_first:
            self._run(deadline)
        return result.result()

    def _run(self, deadline: float) -> None:
        has_turn = self._turn.acquire(timeout=self.patience)
        with self._joining:
            members, self._waiting = self._waiting, {}
        try:
            results = self.work(set(members), deadline)
        except Exception as error:
            for member in members.values():
                member.set_exception(error)
        else:
            for key, member in members.items():
                member.set_result(results[key])
        finally:
            if has_turn:
                self._turn.release()
