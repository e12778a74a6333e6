"""Which instance of a tool may be behind a delete, and its prune of an object that it was only let patch."""

from collections.abc import Iterator
from typing import NamedTuple

from upsert_guard.policy.deletes.facts import Facts, Objection
from upsert_guard.policy.ids import owner_id
from upsert_guard.policy.messages import delete_messages
from upsert_guard.policy.objects import Meta, Ref, User
from upsert_guard.policy.patterns import matches
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.standing import authorship
from upsert_guard.policy.tools.tool import Tool, ToolMarker
from upsert_guard.policy.verdict import Family


class Pruner(NamedTuple):
    tool: Tool
    owner: str
    marker: ToolMarker


def marked_for(policy: Policy, ref: Ref, meta: Meta) -> Iterator[Pruner]:
    """Yields each instance that would prune the object, since the object has its marker."""
    for tool in policy.tools.marked:
        marker, instance = tool.marker_on(ref, meta)
        if tool.moves and marker:
            yield Pruner(tool, owner_id(tool.name, instance), marker)


def pruners_of(policy: Policy, ref: Ref, meta: Meta, user: User, bound: list[Tool] | None = None) -> list[Pruner]:
    """Returns those of them that can be behind this user. A label that charts set too counts only for a bound one."""
    bound = policy.bindings.tools_of(user) if bound is None else bound
    return [
        each
        for each in marked_for(policy, ref, meta)
        if each.tool in bound or (not each.marker.shared and each.tool.may_impersonate(each.owner, user))
    ]


def patched(facts: Facts) -> Objection | None:
    """A tool puts its marker on what it patches, so it prunes the whole object when the patch is removed."""
    policy, standing = facts.policy, facts.standing
    for tool, owner, _ in pruners_of(policy, facts.ref, facts.old, facts.user, facts.bound):
        contributes = any(matches(tool.managers, each) for each in standing.contributors)
        if contributes and not authorship.is_tools(policy.tools, tool, standing):
            message = delete_messages.patched(facts.ref, facts.old, standing.in_hands_of, owner, tool)
            return Objection(Family.PRUNE, "patched", facts.mode, message)
    return None
