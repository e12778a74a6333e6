"""Remembers who previewed a takeover. Pulumi previews an update under its lasting name, and a create under another."""

from upsert_guard.policy.objects import Write
from upsert_guard.policy.verdict import Verdict

_REMEMBERED = 10_000


class Previews:
    def __init__(self) -> None:
        self._seen: set[tuple[str, str]] = set()

    def note(self, write: Write, verdict: Verdict) -> None:
        if write.old and verdict.decision and verdict.decision.reason == "dry-run":
            if len(self._seen) >= _REMEMBERED:
                self._seen.clear()
            self._seen.add((write.old.uid[:64], write.manager[:128]))

    def has_seen(self, write: Write) -> bool:
        return write.old is not None and (write.old.uid, write.manager) in self._seen
