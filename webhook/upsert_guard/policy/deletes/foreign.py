"""A user who stands for tools deletes only what one of those tools owns or has written.

Example: an operator copies Argo CD's label to a volume claim that it makes, and Argo CD prunes the claim.
CEL: `is_bound`. It fails open.
"""

from upsert_guard.policy import authorship, delete_messages
from upsert_guard.policy.deletes.base import Facts, Objection
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.verdict import Rule


def judge(facts: Facts) -> Objection | None:
    tools, old, ownership = facts.policy.tools, facts.old, facts.ownership
    mode = facts.no_stricter_than(facts.policy.foreign)
    if mode is Mode.OFF or not facts.bound or authorship.maker_is_unknown(old, ownership):
        return None
    if any(authorship.is_tools(tools, tool, facts.ref, old, ownership) for tool in facts.bound):
        return None
    setter = next(filter(None, (authorship.marker_setter(tools, each, old) for each in ownership.holders)), "")
    message = delete_messages.foreign(facts.ref, old, facts.true_owner, facts.user, facts.bound, setter)
    return Objection(Rule.FOREIGN, "foreign", mode, message)
