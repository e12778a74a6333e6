"""What a rule is given, and what it answers."""

from collections.abc import Callable

import msgspec

from upsert_guard.policy import marks
from upsert_guard.policy.claims.claim import Claim
from upsert_guard.policy.ids import covers, is_bare, tool_of
from upsert_guard.policy.ledger import Ledgers, no_ledgers, owner_is_gone
from upsert_guard.policy.object_rules import ConsentRule
from upsert_guard.policy.objects import CRD, Key, Meta, Write
from upsert_guard.policy.recording.adoption import Adoption
from upsert_guard.policy.standing import Standing
from upsert_guard.policy.tools.catalog import Catalog
from upsert_guard.policy.verdict import Reason

# When the guard was registered, or None if that cannot be told.
InstalledAt = Callable[[], str | None]


class Ruling(msgspec.Struct):
    reason: Reason
    # What to record if the write is admitted: that the object changes hands, or only a more exact owner.
    adoption: Adoption | None = None
    owner_marks: dict[Key, str] = {}
    # Marks that this write may remove. Any other that it drops is put back.
    withdrawn: tuple[Key, ...] = ()
    # Set where the write passes, but somebody should look.
    warning: str = ""


class Facts(msgspec.Struct):
    """One tool's write to an object that exists."""

    tools: Catalog
    write: Write
    # The object before the write, and who owns it.
    old: Meta
    standing: Standing
    claim: Claim
    # This one asks the API server.
    installed_at: InstalledAt
    # False with `recorder: false`, where no mark is ever written or made exact.
    is_recorded: bool = True
    ledgers: Ledgers = no_ledgers
    consent: tuple[ConsentRule, ...] = ()

    @property
    def owner_is_gone(self) -> bool:
        """This one may ask the API server."""
        owner = self.standing.owner
        tool = self.tools.of(owner)
        return owner_is_gone(self.ledgers, tool, owner, tool is not None and tool.is_told_to_keep(self.old))

    @property
    def names_itself(self) -> bool:
        """The write sets the `owner` annotation to its own tool. That is a takeover, however else it looks."""
        named = self.write.new.get(marks.OWNER)
        return named != self.standing.annotation and covers(named, self.claim.claimant)

    @property
    def is_named(self) -> bool:
        """The live object's `owner` annotation names the claimant, or its tool."""
        return bool(self.standing.annotation) and covers(self.standing.owner, self.claim.claimant)

    @property
    def is_only_confirmed(self) -> bool:
        """That annotation names whoever had the object before, so it is no consent to an adoption."""
        standing, claim = self.standing, self.claim
        if not self.is_named or standing.is_adopted:
            return False
        if standing.evident == claim.claimant:
            return True
        if marks.set_by_hand(self.old, marks.OWNER):
            return standing.evident == claim.tool.name and self.is_first_instance
        # The recorder writes the annotation only for a tool that has the object.
        return standing.owner == claim.claimant or self.is_first_instance

    @property
    def rivals(self) -> list[str]:
        """The other instances of the claimant's tool that are on the object."""
        tool, claimant = self.claim.tool.name, self.claim.claimant
        held = (holder.id for holder in self.standing.holders)
        return [other for other in held if tool_of(other) == tool and not is_bare(other) and other != claimant]

    @property
    def is_between_instances(self) -> bool:
        """The object would pass from one instance to another, of a tool whose objects move."""
        claim, annotation = self.claim, self.standing.annotation
        same_tool = tool_of(annotation) == claim.tool.name if annotation else bool(self.rivals)
        return claim.tool.moves and not is_bare(claim.claimant) and same_tool

    @property
    def is_first_instance(self) -> bool:
        """Whether an object that is known only as `pulumi`'s may now be known as this Pulumi resource's."""
        claim = self.claim
        if not claim.tool.narrows_by_fold:
            return not self.rivals
        if claim.is_fold:
            return True
        if not self.standing.held_by(claim.tool.name):
            return not self.rivals  # A name-only object has no entry to fold.
        # The resource that made the object folds before it applies, or updates a CRD by PUT.
        # A renamed one does neither.
        applies = any(entry.is_apply for entry in self.write.new.entries_of(claim.manager))
        return self.write.ref.type == CRD and not applies

    @property
    def exact_owner(self) -> str:
        """`owner: pulumi` is rewritten to the instance that uses it. Terraform would fail on a changed annotation."""
        may_rewrite = is_bare(self.standing.owner) and not self.claim.tool.rejects_annotations
        return self.claim.claimant if may_rewrite else self.standing.owner

    def as_owner(self) -> Ruling:
        """The claimant has the object already. Its first write makes a bare `owner` annotation exact."""
        first_write = self.standing.annotation and self.claim.manager not in self.standing.managers
        rewrites = first_write and self.exact_owner != self.standing.owner
        return Ruling(Reason.OWNER, owner_marks={marks.OWNER: self.exact_owner} if rewrites else {})
