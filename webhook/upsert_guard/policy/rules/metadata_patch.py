"""Terraform's apply of labels or annotations alone is how it patches other owners' objects.

Example: `kubernetes_labels` adds a label to a Deployment of Helm's.
CEL: `patches_metadata`.
"""

from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    claim = facts.claim
    only_metadata = any(entry.is_apply and entry.metadata_only for entry in facts.write.new.entries_of(claim.manager))
    if claim.tool.patches_metadata and only_metadata and not facts.names_itself:
        return Ruling(Reason.CONTRIBUTION)
    return None
