"""A tool that deletes only what has its marker claims nothing by an apply without it.

Example: `helm install --create-namespace` applies a Namespace that exists, and never deletes it.
CEL: none. The request is sent.
"""

from upsert_guard.policy.ids import is_bare, tool_of
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    tool = facts.claim.tool
    expected = facts.write.ref.type in tool.unmarked_kinds or tool_of(facts.ownership.owner) == tool.name
    if tool.by_marker and is_bare(facts.claim.claimant) and expected and not facts.names_itself:
        return Ruling(Reason.CONTRIBUTION)
    return None
