"""The rules for a claim. The first that answers decides.

A rule needs no counterpart in CEL: a write that none matches is sent to the guard.
"""

from upsert_guard.policy.claims import consent, contributions, moves, owners, takeovers
from upsert_guard.policy.claims.facts import Facts, Ruling
from upsert_guard.policy.rule import Rule

RULES: tuple[Rule[Facts, Ruling], ...] = (
    # A write that says it claims nothing is taken at its word, even if it could have claimed the object.
    Rule(
        "claims-nothing",
        "it gives up its fields, or leaves out its tool's marker",
        contributions.claims_nothing,
        ("routine.gives_up_its_fields",),
    ),
    Rule(
        "declared-patch", "its manifest has `intent: patch`", contributions.declared_patch, ("routine.declares_patch",)
    ),
    Rule(
        "listed-contributor",
        "the object lists it in `contributors`",
        contributions.listed_contributor,
        ("routine.already_present",),
    ),
    # The claimant has the object, or has consent. Helm may look as if it had one that it is only about to take.
    Rule("handed-over", "somebody has given the object the release's annotations", consent.handed_over),
    Rule("rolled-back", "it is the former release, and is being rolled back", consent.rolled_back),
    Rule(
        "already-present",
        "it is on the object already, and no annotation names another owner",
        owners.already_present,
        ("routine.already_present",),
    ),
    Rule("adopt-from", "its manifest's `adopt-from` names the present owner", consent.adopt_from),
    Rule(
        "consent", "somebody has named it in the object's `owner` annotation", consent.consent, ("routine.named_owner",)
    ),
    Rule(
        "owner",
        "it is the present owner, perhaps under another of its names",
        owners.owner,
        ("routine.named_owner", "routine.first_update_of_a_crd"),
    ),
    Rule("restored", "it lists the object, which a backup or a person has made anew", owners.restored),
    Rule("offered", "it has the object, and the new owner has not yet come", owners.offered),
    Rule(
        "former-owner",
        "it had the object before a takeover was let through",
        owners.former_owner,
        ("routine.already_present",),
    ),
    # It has neither, but a refusal would be wrong or would do harm.
    Rule(
        "metadata-patch",
        "it is Terraform, and sets only labels or annotations",
        contributions.metadata_patch,
        ("routine.patches_metadata",),
    ),
    Rule("move", "it takes the object from another instance of Flux or Argo CD", moves.move),
    Rule("consent-rule", "a `consent` rule matches it", consent.by_rule, ("routine.already_present",)),
    Rule("untracked", "the object is older than the guard, and shows no creator", takeovers.untracked),
    Rule("takeover", "no other rule lets it have the object", takeovers.foreign),
)
