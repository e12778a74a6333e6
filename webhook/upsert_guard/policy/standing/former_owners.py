"""Who could still delete an object once its protection is lifted, as far as its metadata tells."""

from upsert_guard.policy.ids import NOBODY, covers, owner_id, tool_of
from upsert_guard.policy.marks import MOVES
from upsert_guard.policy.patterns import matches
from upsert_guard.policy.standing import Standing
from upsert_guard.policy.standing.settling import move_of
from upsert_guard.policy.tools.catalog import Catalog
from upsert_guard.policy.tools.tool import Tool, is_kept_by
from upsert_guard.policy.verdict import Reason


def was_refused(standing: Standing) -> bool:
    """It is protected because some tool was refused it. Nothing says which."""
    record = standing.record
    has_moved_since = record is not None and record.how in MOVES and not move_of(standing.ref, standing.meta)
    return standing.label == "contested" and (not record or has_moved_since)


def has_arrived(tools: Catalog, standing: Standing) -> bool:
    """Whether the owner that the record names has applied the object."""
    tool, record = tools.of(standing.owner), standing.record
    if not tool or not record:
        return False
    newcomers = (each for each in standing.holders if covers(standing.owner, each.id) and each.id != record.source)
    if any(each.manager for each in newcomers):
        return True
    # An apply that changes nothing may leave no entry, but the guard makes a bare id exact when it sees one.
    return not tool.markers and (record.how != Reason.CONSENT or (tool.random_instance and standing.owner != tool.name))


def present_owner(tools: Catalog, standing: Standing) -> str:
    """With a bare id made exact by the marker."""
    tool = tools.of(standing.owner)
    instance = tool.instance_on(standing.ref, standing.meta) if tool and standing.owner == tool.name else ""
    return owner_id(standing.owner, instance)


def would_prune(tools: Catalog, standing: Standing) -> tuple[str, str] | None:
    """An instance, other than the owner, that prunes by a marker which is still on the object.

    It comes with the annotation that would stop it, or with nothing if its tool has none.
    """
    meta, writers = standing.meta, {tool_of(each.id) for each in standing.holders if each.manager}
    for tool in (each for each in tools.marked if standing.record and each.moves and each.name in writers):
        # The Flux Operator's labels stay beside those of a Kustomization that has taken the object.
        first, _ = tool.marker_on(standing.ref, meta)
        for marker in (each for each in tool.markers if each is first or each.keeps):
            pruner, keeps = owner_id(tool.name, marker.read(meta)), marker.keeps or tool.keeps
            if marker.read(meta) and not covers(standing.owner, pruner) and not is_kept_by(keeps, meta):
                return pruner, f"{keeps[0].name}={keeps[1]}" if keeps else ""
    return None


def may_have_it_in_state(tools: Catalog, standing: Standing) -> list[Tool]:
    """The tools that may still list the object in a state, which the cluster cannot show."""
    if was_refused(standing):
        return [tool for tool in tools if tool.back_out]
    source = tool_of(standing.record.source) if standing.record else ""
    if source != NOBODY:
        return [tool for tool in tools if tool.name == source and not tool.markers]
    # A typed Terraform resource is no owner, but is in a state all the same.
    others = (tool for tool in tools if tool.back_out and tool.name != tool_of(standing.owner))
    return [
        tool for tool in others if any(matches(tool.unjudged_names, each.manager) for each in standing.meta.entries)
    ]
