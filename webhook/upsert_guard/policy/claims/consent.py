"""Writes by a new owner that somebody has agreed to."""

import msgspec

from upsert_guard.policy import marks
from upsert_guard.policy.claims.contributions import may_contribute
from upsert_guard.policy.claims.facts import Facts, Ruling
from upsert_guard.policy.ids import NOBODY, covers, is_bare
from upsert_guard.policy.ledger import ROLLBACK
from upsert_guard.policy.object_rules import GONE
from upsert_guard.policy.recording.adoption import Adoption
from upsert_guard.policy.standing.evidence import is_by
from upsert_guard.policy.verdict import Reason


def adopt_from(facts: Facts) -> Ruling | None:
    """A Kustomization's manifest has `adopt-from: helm:shop/web`. It is spent once that owner changes."""
    new, standing, claim = facts.write.new, facts.standing, facts.claim
    # Whoever reads a copied marker may take it for the owner's.
    seeming = [each.id for each in standing.copies if standing.owner == NOBODY]
    names_owner = new.get(marks.ADOPT_FROM) in (standing.owner, *seeming)
    if names_owner and standing.owner != claim.claimant and new.in_manifest(claim.manager, marks.ADOPT_FROM):
        return Ruling(Reason.ADOPT_FROM, Adoption(claim.claimant, standing.owner, Reason.ADOPT_FROM))
    return None


def consent(facts: Facts) -> Ruling | None:
    """A ConfigMap has `owner: pulumi`, by hand or by `upsert-guard adopt`, and a Pulumi resource then applies it."""
    standing = facts.standing
    if not facts.is_named or facts.is_only_confirmed:
        return None
    if standing.record and standing.is_adopted:
        return _as_recorded(facts, standing.record)
    if marks.set_by_hand(facts.old, marks.OWNER):
        return Ruling(Reason.CONSENT, Adoption(facts.exact_owner, standing.evident, Reason.CONSENT))
    return None


def _as_recorded(facts: Facts, record: marks.Record) -> Ruling | None:
    owner = facts.standing.owner
    # `owner: terraform` welcomes any workspace, but only the first that applies.
    stays_bare = facts.claim.tool.rejects_annotations or not facts.is_recorded
    if is_bare(owner) and stays_bare and set(facts.rivals) - {record.source}:
        return None
    if facts.exact_owner == owner:
        return Ruling(Reason.CONSENT)
    exact = msgspec.structs.replace(record, to=facts.exact_owner)
    return Ruling(Reason.CONSENT, owner_marks={marks.OWNER: exact.to, marks.RECORD: exact.encode()})


def handed_over(facts: Facts) -> Ruling | None:
    """Somebody has given an object Helm's annotations, as Helm's own error suggests, and the release now takes it."""
    standing, claim, tool = facts.standing, facts.claim, facts.claim.tool
    if not tool.embeddable or standing.annotation or standing.owner != claim.claimant or is_bare(claim.claimant):
        return None
    setters = (each for each in facts.old.entries if any(map(each.lists, tool.markers[0].keys)))
    by_hand = any(
        not is_by(facts.tools, tool, each, facts.old) and each.manager not in marks.COPYING_MANAGERS for each in setters
    )
    # Once Helm has written the object, only a guard that can read Helm's records can tell that this release has not.
    may_be_new = facts.write.announced or tool.name not in standing.tools
    if by_hand and may_be_new and not facts.ledgers(tool.name).has_applied(claim.claimant, facts.write.ref):
        return Ruling(Reason.CONSENT, Adoption(claim.claimant, NOBODY, Reason.CONSENT))
    return None


def rolled_back(facts: Facts) -> Ruling | None:
    """A migration has gone wrong before `settle`, and `helm rollback` of the former release takes the object back."""
    record, claim = facts.standing.record, facts.claim
    if not record or record.source != claim.claimant or record.how not in (Reason.CONSENT, Reason.ADOPT_FROM):
        return None
    announced = facts.write.announced
    if announced == ROLLBACK if announced else facts.ledgers(claim.tool.name).is_rolling_back(claim.claimant):
        return Ruling(Reason.CONSENT, Adoption(claim.claimant, record.to, Reason.CONSENT))
    return None


def by_rule(facts: Facts) -> Ruling | None:
    """The configuration has `{to: terraform, as: contributor, names: [aws-auth]}`, and Terraform patches that."""
    claim, owner = facts.claim, facts.standing.owner
    for rule in facts.consent:
        if not covers(rule.to, claim.claimant) or not rule.covers(facts.write.ref, facts.old):
            continue
        if not rule.as_contributor and _is_from(facts, rule.source):
            return Ruling(Reason.CONSENT, Adoption(claim.claimant, owner, Reason.CONSENT))
        # The filters cannot tell the owner, so a contributor that has been let in stays welcome whoever that is.
        is_in = claim.manager in marks.noted_contributors(facts.old) and bool(facts.old.entries_of(claim.manager))
        if rule.as_contributor and may_contribute(facts) and (is_in or _is_from(facts, rule.source)):
            return Ruling(Reason.CONTRIBUTION)
    return None


def _is_from(facts: Facts, source: str) -> bool:
    if source == GONE:
        return facts.owner_is_gone
    return not source or covers(source, facts.standing.owner)
