"""The live object may list tools that add fields to it.

Example: `aws-auth` has `upsert-guard.io/contributors: terraform`, and `kubernetes_config_map_v1_data` writes to it.
CEL: `already_present`, from the contributor's second write on.
"""

from upsert_guard.policy.ownership import is_listed_contributor
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    if is_listed_contributor(facts.old, facts.claim.claimant) and not facts.names_itself:
        return Ruling(Reason.CONTRIBUTION)
    return None
