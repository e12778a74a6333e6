"""What a refusal or a warning says."""

import json

from upsert_guard.policy import marks
from upsert_guard.policy.claims.claim import Claim
from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.marks import FIGHT, Mode
from upsert_guard.policy.messages.delete_messages import forget
from upsert_guard.policy.messages.text import annotate, first_few, plain, shell_word, target
from upsert_guard.policy.objects import BEFORE_FIRST_APPLY, Key, Meta, Ref, User, Write

DRY_RUN = "This dry run passes, since a preview looks the same; a real takeover will be refused."
CONTESTED = "It is now protected (contested) from the tool's clean-up."
PUT_BACK = "upsert-guard put back"
CHANGED_BACK = "This write was let through but changed back, since a refusal would crash Argo CD."
UNREFUSABLE = "This write was let through, since a refusal would crash Argo CD."
UNPROTECTABLE = (
    "It was let through, since the guard could not protect it first and the tool deletes what it is refused. "
    "It is recorded as adopted, and is now protected from deletion."
)


def belongs_to(owner: str, meta: Meta, is_gone: bool = False) -> str:
    """`owner` is empty where the reader may not learn it."""
    if is_gone:
        return f"was left by {plain(owner) or 'an owner'}, which was not found"
    if not owner:
        return "already exists"
    if owner != NOBODY:
        return f"belongs to {plain(owner)}"
    writers = list(dict.fromkeys(entry.manager for entry in meta.entries if entry.manager != BEFORE_FIRST_APPLY))
    return "already exists (owner: none" + (f"; written by {first_few(writers)})" if writers else ")")


def let_through(mode: Mode) -> str:
    return f"It was let through in {mode} mode, in which nothing stops its delete."


def unprotected(ref: Ref, why: str, warning: str) -> str:
    """Makes a warning true for an object whose label has no effect."""
    if " is now protected" not in warning:
        return warning
    return f"Nothing protects {plain(str(ref))} {why}. " + warning.replace(
        " is now protected", " would otherwise be protected"
    )


def as_forecast(message: str) -> str:
    """For `check` and `explain`, which write nothing."""
    passed = message.replace(" was let through", " would be let through")
    return passed.replace(" is now protected", " would be protected")


def _losers(old: Meta, new: Meta, manager: str) -> list[str]:
    """Managers whose fields the write takes. An unforced apply takes none."""
    after = {(entry.manager, entry.operation): entry.fields for entry in new.entries}
    others = (entry for entry in old.entries if entry.manager != manager)
    return [entry.manager for entry in others if after.get((entry.manager, entry.operation)) != entry.fields]


def consent(ref: Ref, owner: str) -> str:
    command = f"upsert-guard adopt {target(ref)} --owner {shell_word(owner)}"
    return f"To adopt it on purpose, set {marks.OWNER.name} on the live object: {command}"


def consent_from_gone(ref: Ref, tool: str) -> str:
    """Offered where the same refusal would come again in every new cluster."""
    rule = f"to: {tool}, from: gone, kinds: [{plain(ref.kind)}]"
    return f"To allow such takeovers, configure `consent: [{{{rule}}}]`."


def _advice(ref: Ref, old: Meta, claim: Claim, owner: str) -> str:
    contributors = ",".join(filter(None, (old.get(marks.CONTRIBUTORS), claim.claimant)))
    advice = claim.tool.advice.replace("{claimant}", plain(claim.claimant)).replace("{owner}", plain(owner))
    if not claim.tool.patches_metadata:
        return advice
    rule = f"to: {claim.tool.name}, as: contributor, names: [{json.dumps(plain(ref.name))}]"
    permit = annotate(ref, f"{marks.CONTRIBUTORS.name}={contributors}")
    return f"{advice} For a patch resource, run `{permit}`, or configure `consent: [{{{rule}}}]`.".lstrip()


def _ways_out(ref: Ref, old: Meta, claim: Claim, owner: str, consequence: str, is_taken: bool) -> list[str]:
    tool, advice = claim.tool, _advice(ref, old, claim, owner)
    if is_taken:
        # The tool now deletes the object as soon as it no longer lists it.
        return [
            f"To back out, first {forget(ref, [tool])}. Then take it out of the tool's manifests.",
            f"Then run `upsert-guard adopt {target(ref)} --owner {NOBODY}`.",
            advice,
        ]
    is_labelled = tool.back_out and consequence == CONTESTED
    unprotect = f"Either way, then run `upsert-guard unprotect {target(ref)}`." if is_labelled else ""
    return [tool.leave.replace("{target}", target(ref)), advice, tool.back_out, unprotect]


def takeover(
    write: Write, old: Meta, claim: Claim, owner: str, consequence: str, is_gone: bool = False, is_taken: bool = False
) -> str:
    """`is_taken` says that the write takes effect."""
    ref, claimant, losers = write.ref, plain(claim.claimant), _losers(old, write.new, claim.manager)
    record = marks.record_of(ref, old)
    whose = belongs_to(owner, old, is_gone)
    sentences = (
        f"{plain(str(ref))} {whose}, and {claimant} would take it over.",
        f"Managers that would lose fields: {first_few(losers)}." if losers else "",
        "The two keep undoing each other's content." if record and record.how == FIGHT and claim.tool.moves else "",
        consequence,
        *_ways_out(ref, old, claim, owner, consequence, is_taken),
        consent_from_gone(ref, claim.tool.name) if is_gone else "",
        consent(ref, claim.tool.name if claim.tool.random_instance else claim.claimant),
    )
    return " ".join(filter(None, sentences))


def _until_unprotected(ref: Ref, what: str) -> str:
    return f"{plain(str(ref))} {what}: upsert-guard unprotect {target(ref)}"


def moved(ref: Ref, owner: str, claimant: str) -> str:
    owner, claimant = plain(owner), plain(claimant)
    return _until_unprotected(
        ref,
        f"moves from {owner} to {claimant}, and is now protected from deletion while {owner} still lists it. "
        "To end that sooner",
    )


def contested(ref: Ref, owner: str, claimant: str) -> str:
    both = f"{plain(owner)} and {plain(claimant)} apply it with different content"
    return _until_unprotected(ref, f"is contested: {both}. Remove it from one of them. If it then stays protected")


def adopted_in_doubt(ref: Ref, claimant: str, why: str) -> str:
    recorded = f"so it is recorded as adopted by {plain(claimant)}, and is now protected from deletion"
    return _until_unprotected(ref, f"{why}, {recorded}. If that tool may delete it")


def restored(keys: list[Key]) -> str:
    return (
        f"{PUT_BACK} {', '.join(key.name for key in keys)}. "
        f"Use `upsert-guard unprotect`, or remove marks with --field-manager={marks.GUARD_MANAGER}."
    )


def useless(key: Key, meta: Meta, why: str) -> str:
    return f"Check {key.name}={shell_word(meta.get(key))}: {why}."


def unmarked(ref: Ref, policy: str) -> str:
    return (
        f"{plain(str(ref))} was written without the guard's marks, because {policy} rejects them. "
        "Its owner is not recorded and it gains no protection. Run `upsert-guard doctor`."
    )


def unrecorded(ref: Ref, owner: str, claimant: str, reason: str) -> str:
    return (
        f"{plain(str(ref))} passes from {plain(owner)} to {plain(claimant)} ({reason}). The guard's recorder is off, "
        f"so nothing keeps that tool from deleting it. To protect it: upsert-guard protect {target(ref)}"
    )


def unprotects(ref: Ref) -> str:
    return (
        f"This write drops the label {marks.PROTECTED.name} from {plain(str(ref))}, and the guard's recorder is off, "
        "so nothing would put it back. Keep the guard's labels and annotations in the manifest, or protect the object "
        f"with a `protect` rule instead. To lift the protection: upsert-guard unprotect {target(ref)}"
    )


def mode_dropped(ref: Ref, old: Meta, cluster_mode: Mode) -> str:
    return (
        f"{plain(str(ref))} has lost the label {marks.MODE.name}={plain(old.get(marks.MODE))}, which another manager "
        f"had set, and is now in {cluster_mode} mode. To keep the label, put it in the Namespace's manifest."
    )


def needs_role(ref: Ref, user: User, right: str) -> str:
    namespace = ref.counts_in
    return (
        f"This write to {plain(str(ref))} lifts a protection, gives consent or weakens a mode. That takes the verb "
        f"{right}{namespace and f' in the namespace {plain(namespace)}'}, which {plain(user.username)} lacks. "
        "Ask an administrator to make the change, or to bind the ClusterRole upsert-guard-override."
    )
