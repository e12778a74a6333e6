"""A release may take the Namespace that Helm made for it.

Example: `--create-namespace` makes `shop` with no marker, just before a chart that lists `shop` applies it.
CEL: none. The request is sent.
"""

from upsert_guard.policy.ids import NOBODY, instance_of
from upsert_guard.policy.objects import NAMESPACE
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    ref, tool, ownership = facts.write.ref, facts.claim.tool, facts.ownership
    is_home = ref.type == NAMESPACE and instance_of(facts.claim.claimant).startswith(f"{ref.name}/")
    if (
        is_home
        and NAMESPACE in tool.unmarked_kinds
        and ownership.owner == NOBODY
        and ownership.sole_writer == tool.name
    ):
        return Ruling(Reason.OWNER)
    return None
