"""The configuration's `protect` rules, which protect objects that carry no mark."""

import msgspec

from upsert_guard.policy.objects import Key, Meta, Ref
from upsert_guard.policy.patterns import Pattern, matches


class ProtectRule(msgspec.Struct, frozen=True):
    """Each part that is given must match."""

    # Its place in the configuration, from 0.
    index: int
    # `Kind` in any group, or `Kind.group`.
    kinds: tuple[str, ...] = ()
    namespaces: tuple[Pattern, ...] = ()
    names: tuple[Pattern, ...] = ()
    labels: tuple[tuple[Key, str], ...] = ()

    def __str__(self) -> str:
        return f"protect[{self.index}]"

    def covers_kind(self, group: str, kind: str) -> bool:
        return not self.kinds or kind in self.kinds or f"{kind}.{group}" in self.kinds

    def covers(self, ref: Ref, meta: Meta) -> bool:
        return (
            self.covers_kind(ref.group, ref.kind)
            and (not self.namespaces or matches(self.namespaces, ref.namespace))
            and (not self.names or matches(self.names, ref.name))
            and all(meta.has(key) and meta.get(key) == value for key, value in self.labels)
        )
