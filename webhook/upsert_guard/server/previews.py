"""Remembers which objects a user has previewed an update of. It is one sign that Pulumi has imported the object."""

from upsert_guard.policy.objects import Write
from upsert_guard.policy.verdict import Verdict

_REMEMBERED = 10_000


class Previews:
    def __init__(self) -> None:
        self._seen: set[int] = set()

    def note(self, write: Write, verdict: Verdict) -> None:
        if verdict.decision and verdict.decision.reason == "dry-run" and not write.validates_fields:
            if len(self._seen) >= _REMEMBERED:
                self._seen.clear()
            self._seen.add(_key(write))

    def has_seen(self, write: Write) -> bool:
        return _key(write) in self._seen


def _key(write: Write) -> int:
    """Not the manager: an import and its preview each make up a name."""
    return hash((write.old and write.old.uid, write.user.username))
