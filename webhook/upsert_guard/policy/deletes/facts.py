"""What a rule for deletes is given, and what it answers."""

from collections.abc import Callable

import msgspec

from upsert_guard.policy import marks
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.messages.delete_messages import let_through
from upsert_guard.policy.objects import Meta, Ref, User
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.standing import Standing
from upsert_guard.policy.tools.tool import Tool
from upsert_guard.policy.verdict import Family


class Contents(msgspec.Struct):
    """What deleting a Namespace or a CRD would take with it."""

    # Each protected object, and whether only a `protect` rule makes it so.
    protected: dict[Ref, bool] = {}
    # What could not be checked for protected objects, and why.
    gaps: list[str] = []
    # The objects that a tool owns, each with its owner.
    owned: dict[Ref, str] = {}
    # The owners that were told to leave one of those behind.
    keeping: set[str] = set()
    # The objects that a person made, and that no tool could bring back.
    hand_made: set[Ref] = set()
    # What was checked for protected objects, but not for owners.
    uncounted: list[str] = []
    # For a CRD: the namespaces that have a mode of their own.
    modes: dict[str, Mode] = {}
    # The objects that a `protect` rule on trial matches, each with that rule's mode.
    on_trial: dict[Ref, Mode] = {}

    def copy(self) -> "Contents":
        return Contents(*(each.copy() for each in msgspec.structs.astuple(self)))


class Facts(msgspec.Struct):
    policy: Policy
    standing: Standing
    # The object's record, even if it is that of a move that has settled.
    last_record: marks.Record | None
    user: User
    # The tools that the user stands for.
    bound: list[Tool]
    mode: Mode
    # This one asks the API server.
    contents: Callable[[], Contents]
    now: str
    # The user is a tool's own controller, which runs no other tool.
    is_certain: bool
    # The owner id of the sender, where that is known.
    instance: str = ""

    @property
    def ref(self) -> Ref:
        return self.standing.ref

    @property
    def old(self) -> Meta:
        return self.standing.meta

    @property
    def deleters(self) -> list[Tool]:
        """The tools that are likely behind the delete."""
        return self.bound or list(filter(None, [self.policy.tools.of(self.standing.in_hands_of)]))

    def mode_of(self, held: Ref) -> Mode:
        """For an object in this Namespace, or of this CRD."""
        return self.contents().modes.get(held.namespace, self.mode)

    @property
    def mode_in_doubt(self) -> Mode:
        """For contents that could not be checked. Where only some namespaces are guarded, they get a warning."""
        is_any_guarded = any(each is not Mode.OFF for each in self.contents().modes.values())
        return Mode.WARN if self.mode is Mode.OFF and is_any_guarded else self.mode

    def no_stricter_than(self, mode: Mode) -> Mode:
        return min(self.mode, mode, key=marks.strictness)


class Pardon(msgspec.Struct):
    reason: str
    # Kubernetes is only finishing its own work, which is worth a log line only for a protected object.
    routine: bool = False


class Objection(msgspec.Struct):
    rule: Family
    reason: str
    # The mode that the rule runs in for this object.
    mode: Mode
    message: str
    # The rule could not tell, and lets the delete pass in any mode.
    fails_open: bool = False
    # As in `Decision`.
    contents: str = ""

    def as_told(self, policy: Policy, around: Mode) -> str:
        """The message, and why the request passes if it does. `around` is the mode of the object's namespace."""
        if self.mode is Mode.ENFORCE or self.fails_open:
            return self.message
        setting = f"deletes.{self.rule}" if self.mode is policy.delete_modes.get(self.rule) is not around else ""
        return f"{let_through(self.mode, setting)} {self.message}"
