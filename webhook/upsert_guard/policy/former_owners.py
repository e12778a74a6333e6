"""Who could still delete an object once its protection is lifted, as far as its metadata tells."""

from upsert_guard.policy import marks
from upsert_guard.policy.ids import NOBODY, covers, owner_id, tool_of
from upsert_guard.policy.objects import Meta, Ref
from upsert_guard.policy.ownership import Ownership
from upsert_guard.policy.patterns import matches
from upsert_guard.policy.tools import Catalog, Tool
from upsert_guard.policy.verdict import Reason


def was_refused(ref: Ref, meta: Meta, ownership: Ownership) -> bool:
    """It is protected because some tool was refused it. Nothing says which."""
    return marks.protection(ref, meta) == "contested" and not ownership.record


def has_arrived(tools: Catalog, meta: Meta, ownership: Ownership) -> bool:
    """Whether the owner that the record names has applied the object."""
    tool, record = tools.of(ownership.owner), ownership.record
    if not tool or not record:
        return False
    newcomers = (each for each in ownership.holders if covers(ownership.owner, each.id) and each.id != record.source)
    if any(each.manager for each in newcomers):
        return True
    # An apply that changes nothing may leave no entry, but the guard makes a bare id exact when it sees one.
    return not tool.markers and (
        record.how != Reason.CONSENT or (tool.random_instance and ownership.owner != tool.name)
    )


def present_owner(tools: Catalog, ref: Ref, meta: Meta, ownership: Ownership) -> str:
    """With a bare id made exact by the marker."""
    tool = tools.of(ownership.owner)
    instance = tool.instance_on(ref, meta) if tool and ownership.owner == tool.name else ""
    return owner_id(ownership.owner, instance)


def would_prune(tools: Catalog, meta: Meta, ownership: Ownership) -> tuple[Tool, str] | None:
    """A Flux or Argo CD instance, other than the owner, that has written the object and whose marker is still on it."""
    for holder in ownership.holders if ownership.record else ():
        tool = tools.of(holder.id)
        is_other = holder.manager and not covers(ownership.owner, holder.id)
        if tool and tool.moves and is_other and not (tool.keeps and tool.keeps[1] in meta.get(tool.keeps[0])):
            return tool, holder.id
    return None


def may_have_it_in_state(tools: Catalog, ref: Ref, meta: Meta, ownership: Ownership) -> list[Tool]:
    """The tools that may still list the object in a state, which the cluster cannot show."""
    if was_refused(ref, meta, ownership):
        return [tool for tool in tools if tool.back_out]
    source = tool_of(ownership.record.source) if ownership.record else ""
    if source != NOBODY:
        return [tool for tool in tools if tool.name == source and not tool.markers]
    # A typed Terraform resource is no owner, but is in a state all the same.
    others = (tool for tool in tools if tool.back_out and tool.name != tool_of(ownership.owner))
    return [tool for tool in others if any(matches(tool.unjudged_names, each.manager) for each in meta.entries)]
