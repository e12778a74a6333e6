"""A tool may take over what its own installer applied.

Example: `flux bootstrap` applies Flux's objects under the manager `flux`, and a Kustomization then manages them.
CEL: none. The request is sent.
"""

from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.patterns import matches
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    installers = facts.claim.tool.installers
    installed = any(entry.is_apply and matches(installers, entry.manager) for entry in facts.old.entries)
    if installed and facts.ownership.owner == NOBODY:
        return Ruling(Reason.OWNER)
    return None
