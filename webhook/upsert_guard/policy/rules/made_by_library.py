"""A tool may apply what a library inside it has just made, if that has the claimant's marker and no other writer.

Example: `kubectl auth reconcile` makes a Role with Argo CD's tracking label, and Argo CD then applies it.
CEL: none. The request is sent.
"""

from upsert_guard.policy.ids import NOBODY, instance_of
from upsert_guard.policy.patterns import matches
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    tool, old = facts.claim.tool, facts.old
    made_it = old.entries and all(matches(tool.libraries, each.manager) and not each.is_apply for each in old.entries)
    has_marker = tool.instance_on(facts.write.ref, old) == instance_of(facts.claim.claimant) != ""
    if made_it and has_marker and facts.ownership.owner == NOBODY:
        return Ruling(Reason.OWNER)
    return None
