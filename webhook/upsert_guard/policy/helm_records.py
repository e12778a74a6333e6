"""Helm stores a release's record before it touches anything, and deletes nothing if that is refused.

So the record is where a takeover can be stopped without harm. This holds what is particular to that moment: hooks, and
one answer for many objects.
"""

import msgspec

from upsert_guard.policy import marks
from upsert_guard.policy.ids import NOBODY, covers, tool_of
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.messages import write_messages
from upsert_guard.policy.messages.delete_messages import allow_delete
from upsert_guard.policy.messages.text import annotate, plain, shell_word, target
from upsert_guard.policy.objects import DATA_KINDS, Delete, Key, Meta, Ref, Write
from upsert_guard.policy.scope import Policy, mode_of
from upsert_guard.policy.standing import standing_of
from upsert_guard.policy.tools.helm import HELM
from upsert_guard.policy.verdict import BREACH, Decision, Family, Outcome, Verdict

# The record's `status` label while Helm is at work, and what it is doing.
OPERATIONS = {f"pending-{each}": each for each in ("install", "upgrade", "rollback")}
NAME, STATUS, REVISION = (Key("labels", each) for each in ("name", "status", "version"))
UNINSTALLING = "uninstalling"
HOOK, RELEASE = "hook", "release"
_EVENTS, _POLICIES = Key("annotations", "helm.sh/hook"), Key("annotations", "helm.sh/hook-delete-policy")
_MOST_LISTED = 20


def is_record(ref: Ref, meta: Meta) -> bool:
    return ref.type in DATA_KINDS and meta.values("labels").get("owner") == "helm"


def is_pending_record(write: Write) -> bool:
    is_pending = write.new.get(STATUS) in OPERATIONS
    return write.old is None and is_pending and is_record(write.ref, write.new)


def begins_uninstall(write: Write) -> bool:
    return write.old is not None and write.new.get(STATUS) == UNINSTALLING and is_record(write.ref, write.new)


class Hook(msgspec.Struct):
    events: list[str]
    delete_policies: list[str]

    @classmethod
    def of(cls, manifest: Meta) -> "Hook | None":
        events, policies = (
            [each.strip().lower() for each in manifest.get(key).split(",")] for key in (_EVENTS, _POLICIES)
        )
        return cls(events, list(filter(None, policies))) if manifest.has(_EVENTS) else None

    def runs_in(self, operation: str) -> bool:
        return f"pre-{operation}" in self.events or f"post-{operation}" in self.events

    def counts_in(self, operation: str) -> bool:
        """A test or an uninstall deletes before it stores anything, so its hooks are judged when they are installed."""
        runs_later = not {"test", "test-success", "pre-delete", "post-delete"}.isdisjoint(self.events)
        return self.runs_in(operation) or (runs_later and self.deletes and operation in ("install", "upgrade"))

    @property
    def deletes(self) -> bool:
        """Whether a run that goes well deletes whatever has the hook's name, before or after."""
        return not self.delete_policies or not {"before-hook-creation", "hook-succeeded"}.isdisjoint(
            self.delete_policies
        )


def judge_hook(policy: Policy, release: str, delete: Delete, mode: Mode, now: str) -> Verdict:
    """A hook may delete an earlier hook, the release's own object, or an unowned one that only Helm has written."""
    ref, live, tool = delete.ref, delete.old, tool_of(release)
    mode = mode_of(ref, live, mode)
    if mode is Mode.OFF or not policy.judges(ref) or live.deletion_timestamp:
        return Verdict()
    standing = standing_of(policy, ref, live, now)
    live, owner = standing.meta, standing.owner
    is_helms = live.has(_EVENTS) or covers(release, owner) or (owner == NOBODY and standing.sole_writer == tool)
    if standing.is_overridden or policy.exempts(delete.user) or (is_helms and not standing.protection):
        return Verdict(Decision(Family.ADOPTION, Outcome.ALLOWED, HOOK, tool, owner, release, rule_id=HOOK))
    breach = Breach(ref, live, Decision(Family.ADOPTION, BREACH[mode], HOOK, tool, owner, release, rule_id=HOOK))
    breach.decision.message = f"{breach.describe()} Rename the hook. To consent: {allow_delete(ref)}"
    return Verdict(breach.decision)


class Breach(msgspec.Struct):
    ref: Ref
    live: Meta
    decision: Decision
    # The release lists the object already, or is about to, so it deletes the object once the chart leaves it out.
    is_listed: bool = False

    @property
    def by_hook(self) -> bool:
        return self.decision.reason == HOOK

    @property
    def is_a_delete(self) -> bool:
        return self.by_hook or self.decision.rule is not Family.ADOPTION

    def describe(self) -> str:
        if self.decision.rule is not Family.ADOPTION:
            return f"{plain(str(self.ref))} is protected, and Helm would remove all of its data."
        claimant = plain(self.decision.claimant)
        whose = write_messages.belongs_to(self.decision.owner, self.live, self.decision.owner_is_gone)
        if not self.by_hook:
            return f"{plain(str(self.ref))} {whose}, and {claimant} would take it over."
        protected = " and is protected" if marks.protection(self.ref, self.live) else ""
        return f"{plain(str(self.ref))} {whose}{protected}, and a hook of {claimant} would delete it."


def explain(breaches: list[Breach], namespace: str, operation: str, server_side: bool) -> str:
    """What a refusal or a warning of a record says. It ends with the command, so that it is easy to copy."""
    rest = len(breaches) - _MOST_LISTED
    refused = breaches[0].decision.outcome is Outcome.DENIED
    unnamed = [each for each in breaches if not each.decision.owner]
    sentences = (
        f"Helm's {operation} was stopped before it began."
        if refused
        else f"Enforce mode would stop Helm's {operation}.",
        *(each.describe() for each in breaches[:_MOST_LISTED]),
        f"The same goes for {rest} more." if rest > 0 else "",
        *dict.fromkeys(map(_way_out, sorted(breaches[:_MOST_LISTED], key=lambda each: not each.is_listed))),
        f"`upsert-guard explain {target(unnamed[0].ref)}` says whose that is." if unnamed else "",
        write_messages.consent_from_gone(breaches[0].ref, "helm") if breaches[0].decision.owner_is_gone else "",
        f"To consent{' for all of them' * (len(breaches) > 1)}: {_consent(breaches, namespace, server_side)}",
    )
    return " ".join(filter(None, sentences))


def _way_out(breach: Breach) -> str:
    if breach.is_a_delete:
        return "Rename the hook." if breach.by_hook else "To keep its data, put that back in the chart."
    if breach.is_listed:
        keep = annotate(breach.ref, HELM.keep_annotation)
        return (
            f"To leave {plain(str(breach.ref))} alone, first run `{keep}`. Then rename it in the chart or leave it out."
        )
    return "To leave an object alone, rename it in the chart or leave it out."


def _consent(breaches: list[Breach], namespace: str, server_side: bool) -> str:
    def command(name: str, refs: list[Ref], *options: str) -> str:
        names = (
            ref.argument if ref.namespace in ("", namespace) else ref.argument.replace("/", f"/{ref.namespace}/", 1)
            for ref in refs
        )
        return " ".join(map(shell_word, ("upsert-guard", name, *names, "-n", namespace, *options))) if refs else ""

    deleted, taken = ([each.ref for each in breaches if each.is_a_delete == wanted] for wanted in (True, False))
    # The API server answers a field conflict before admission, and Helm's clean-up would then try to delete the object.
    adopt = command("adopt", taken, "--owner", breaches[0].decision.claimant, *["--force-conflicts"] * server_side)
    return " && ".join(filter(None, (command("allow-delete", deleted, "--reason", "your reason"), adopt)))
