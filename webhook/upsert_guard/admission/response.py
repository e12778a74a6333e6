"""Encodes the answer to a review."""

from typing import Any

import msgspec

from upsert_guard.admission.patch import json_patch
from upsert_guard.admission.review import Review
from upsert_guard.policy.objects import Write
from upsert_guard.policy.text import defuse, plain
from upsert_guard.policy.verdict import Verdict


def refusal(message: str) -> dict[str, Any]:
    # Other codes and any `details` make some clients delete the object, retry, or hide the message.
    return {"allowed": False, "status": {"code": 403, "reason": "Forbidden", "message": defuse(message)}}


def answer(review: Review, verdict: Verdict, may_patch: bool) -> dict[str, Any]:
    decision = verdict.decision
    response: dict[str, Any] = refusal(decision.message) if decision and verdict.denied else {"allowed": True}
    if warnings := verdict.warnings:
        response["warnings"] = [defuse(warning) for warning in warnings]
    notes = {"marks": ",".join(verdict.changes)} if verdict.changes else {}
    if decision:
        notes |= {"rule": decision.rule, "outcome": decision.outcome, "reason": decision.reason}
        notes["owner"] = plain(decision.owner)
        if decision.claimant:
            notes["claimant"] = plain(decision.claimant)
    if verdict.unchecked:
        notes.setdefault("outcome", "unchecked")
    if notes:
        response["auditAnnotations"] = notes
    if may_patch and verdict.edit and isinstance(write := review.action, Write):
        api_version = write.ref.api_version(review.version)
        response["patchType"] = "JSONPatch"
        response["patch"] = msgspec.json.encode(json_patch(verdict.edit, write.new, api_version))
    return response


def encode(review: Review, response: dict[str, Any]) -> bytes:
    response["uid"] = review.uid
    return msgspec.json.encode({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
