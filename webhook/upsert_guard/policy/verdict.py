"""What the rules answer."""

from enum import StrEnum

import msgspec

from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import Key


class Family(StrEnum):
    """A group of rules. The log and the metrics call it `rule`."""

    ADOPTION = "adoption"
    DELETION = "deletion"
    CASCADE = "cascade"
    FOREIGN = "foreign"
    SHARED = "shared"
    HAND_MADE = "handMade"
    SWEEPING = "sweeping"
    CAPTURES = "captures"
    PROTECT = "protect"
    PRUNE = "prune"
    OWN_NAMESPACE = "own-namespace"


class Reason(StrEnum):
    """Why a claim gets its answer. It appears in the log and the audit annotations."""

    CONTRIBUTION = "contribution"
    OWNER = "owner"
    OFFERED = "offered"
    FORMER_OWNER = "former-owner"
    CONSENT = "consent"
    ADOPT_FROM = "adopt-from"
    MOVE = "move"
    SHARED = "shared"
    CONTESTED = "contested"
    UNTRACKED = "untracked"
    FOREIGN = "foreign"


class Outcome(StrEnum):
    ALLOWED = "allowed"
    DENIED = "denied"
    WARNED = "warned"
    AUDITED = "audited"


# What a breach of a rule gets in each mode.
BREACH = {Mode.ENFORCE: Outcome.DENIED, Mode.WARN: Outcome.WARNED, Mode.AUDIT: Outcome.AUDITED}


class Undo(StrEnum):
    """What of a write is changed back."""

    MANAGED_FIELDS = "managedFields"
    BINDING = "binding"


class Edit(msgspec.Struct):
    """What the recorder should write on the object."""

    marks: dict[Key, str] = {}
    # Field managers to keep in managedFields with a placeholder entry.
    placeholders: list[str] = []
    # Field managers to remember as contributors, or to forget as such.
    contributors: dict[str, bool] = {}
    # Marks that no manager is to list, so that no tool can fold them into its own fields and then drop them.
    unlisted: list[Key] = []
    undo: Undo | None = None

    def __bool__(self) -> bool:
        return bool(self.marks or self.placeholders or self.contributors or self.unlisted or self.undo)


class Decision(msgspec.Struct):
    rule: Family
    outcome: Outcome
    reason: str
    tool: str
    owner: str
    claimant: str = ""
    message: str = ""
    # Which of the family's rules decided.
    rule_id: str = ""
    owner_is_gone: bool = False
    # Names what a Namespace or CRD holds. Anybody can send a review, so this is for the log and never for the answer.
    contents: str = ""


class Override(msgspec.Struct):
    action: str
    # The reason that was given, or what changed.
    detail: str
    until: str = ""


class Verdict(msgspec.Struct):
    """A request that is neither a claim nor a guarded delete has no decision, but may still need an edit."""

    decision: Decision | None = None
    edit: Edit = msgspec.field(default_factory=Edit)
    # What happens to the marks: `owner`, `adopted`, `contested`, `restored` or `released`.
    changes: list[str] = []
    notices: list[str] = []
    overrides: list[Override] = []
    # Set when the refusal is safe only once the live object is labelled `contested`: the answer if that fails.
    unless_contested: "Verdict | None" = None
    # Set when the edit would fail an apply that the mode promises to let through.
    record_afterwards: bool = False
    # Set when the request passes although some of it could not be judged.
    unchecked: bool = False

    @property
    def denied(self) -> bool:
        return self.decision is not None and self.decision.outcome is Outcome.DENIED

    @property
    def warnings(self) -> list[str]:
        if self.decision and self.decision.outcome is Outcome.WARNED:
            return [self.decision.message, *self.notices]
        return self.notices
