"""What a rule for deletes is given, and what it answers."""

from collections.abc import Callable

import msgspec

from upsert_guard.policy import authorship, marks
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import Meta, Ref, User
from upsert_guard.policy.ownership import Ownership
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.tools import Tool
from upsert_guard.policy.verdict import Rule


class Contents(msgspec.Struct):
    """What deleting a Namespace or a CRD would take with it."""

    # Each protected object, and whether only a `protect` rule makes it so.
    protected: dict[Ref, bool] = {}
    # What could not be checked for protected objects, and why.
    gaps: list[str] = []
    # The objects that a tool owns, each with its owner.
    owned: dict[Ref, str] = {}
    # What was checked for protected objects, but not for owners.
    uncounted: list[str] = []


class Facts(msgspec.Struct):
    policy: Policy
    ref: Ref
    old: Meta
    user: User
    # The tools that the user stands for.
    bound: list[Tool]
    ownership: Ownership
    mode: Mode
    # This one asks the API server.
    contents: Callable[[], Contents]

    @property
    def true_owner(self) -> str:
        return authorship.true_owner(self.policy.tools, self.old, self.ownership)

    @property
    def deleters(self) -> list[Tool]:
        """The tools that are likely behind the delete."""
        return self.bound or list(filter(None, [self.policy.tools.of(self.true_owner)]))

    def no_stricter_than(self, mode: Mode) -> Mode:
        return min(self.mode, mode, key=marks.strictness)


class Pardon(msgspec.Struct):
    reason: str
    # Kubernetes is only finishing its own work, which is worth a log line only for a protected object.
    routine: bool = False


class Objection(msgspec.Struct):
    rule: Rule
    reason: str
    # The mode that the rule runs in for this object.
    mode: Mode
    message: str
    # The rule could not tell, and lets the delete pass in any mode.
    fails_open: bool = False
