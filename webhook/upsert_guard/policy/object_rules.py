"""The configuration's `protect` and `consent` rules, which say of many objects what a mark says of one."""

import msgspec

from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import Key, Meta, Ref
from upsert_guard.policy.patterns import Pattern, matches

# As a rule's `from`: any owner that its tool's lists no longer have.
GONE = "gone"


class ObjectRule(msgspec.Struct, frozen=True):
    """Each part that is given must match."""

    # Its place in the configuration, from 0.
    index: int
    # `Kind` in any group, or `Kind.group`.
    kinds: tuple[str, ...] = ()
    namespaces: tuple[Pattern, ...] = ()
    names: tuple[Pattern, ...] = ()
    labels: tuple[tuple[Key, str], ...] = ()

    def covers_kind(self, group: str, kind: str) -> bool:
        return not self.kinds or kind in self.kinds or f"{kind}.{group}" in self.kinds

    def covers(self, ref: Ref, meta: Meta) -> bool:
        return (
            self.covers_kind(ref.group, ref.kind)
            and (not self.namespaces or matches(self.namespaces, ref.namespace))
            and (not self.names or matches(self.names, ref.name))
            and all(meta.has(key) and meta.get(key) == value for key, value in self.labels)
        )


class ProtectRule(ObjectRule, frozen=True):
    # With any other, the rule is on trial: it reports, and protects nothing.
    mode: Mode = Mode.ENFORCE

    @property
    def is_specific(self) -> bool:
        """Returns whether it holds against the garbage collector. Any other rule would keep every finished Job."""
        return bool(self.kinds or self.names)

    def __str__(self) -> str:
        return f"protect[{self.index}]"


class ConsentRule(ObjectRule, frozen=True, kw_only=True):
    to: str
    # An owner id, `none` or `gone`. Empty for any owner.
    source: str
    as_contributor: bool
