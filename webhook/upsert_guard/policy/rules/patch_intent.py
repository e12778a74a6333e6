"""A manifest may say that it only adds fields.

Example: a Pulumi Patch resource with `upsert-guard.io/intent: patch` sets one key in Helm's ConfigMap.
CEL: `declares_patch`.
"""

from upsert_guard.policy.ownership import declares_patch
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    if declares_patch(facts.write.new, facts.claim.manager) and not facts.names_itself:
        return Ruling(Reason.CONTRIBUTION)
    return None
