"""Who could still delete an object once its protection is lifted, as far as its metadata tells."""

from collections.abc import Iterator
from typing import NamedTuple

from upsert_guard.policy.ids import NOBODY, covers, owner_id, tool_of
from upsert_guard.policy.marks import MOVES
from upsert_guard.policy.objects import Key, Meta
from upsert_guard.policy.patterns import matches
from upsert_guard.policy.standing import Standing
from upsert_guard.policy.standing.settling import move_of
from upsert_guard.policy.tools.catalog import Catalog
from upsert_guard.policy.tools.tool import Tool, ToolMarker, is_kept_by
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


class FormerPruner(NamedTuple):
    owner: str
    marker: ToolMarker
    # The annotation that would stop it, if its tool has one.
    keeps: tuple[Key, str] | None
    # Charts use its marker too, or the present owner applies that, so taking it off is not enough.
    keeps_its_marker: bool

    def stopped_by(self, meta: Meta) -> dict[Key, str | None]:
        """Returns the labels and annotations after which it leaves the object alone, or none if there are no such."""
        values: dict[Key, str | None] = {} if self.marker.shared else dict.fromkeys(self.marker.keys)
        if not self.keeps_its_marker:
            return values
        # An annotation that is there already may be the present owner's, and a change would be a conflict.
        return values | dict([self.keeps]) if self.keeps and not meta.has(self.keeps[0]) else {}


def former_pruners(tools: Catalog, standing: Standing) -> Iterator[FormerPruner]:
    """Yields each instance, other than the owner, that prunes by a marker which is still on the object."""
    meta, writers = standing.meta, {tool_of(each.id) for each in standing.holders if each.manager}
    owners = [each.manager for each in standing.holders if covers(standing.owner, each.id)]
    has_changed_hands = standing.record or (standing.annotation and owners)
    for tool in (each for each in tools.marked if has_changed_hands and each.moves and each.name in writers):
        # The Flux Operator's labels stay beside those of a Kustomization that has taken the object.
        first, _ = tool.marker_on(standing.ref, meta)
        for marker in (each for each in tool.markers if each is first or each.keeps):
            pruner, keeps = owner_id(tool.name, marker.read(meta)), marker.keeps or tool.keeps
            if marker.read(meta) and not covers(standing.owner, pruner) and not is_kept_by(keeps, meta):
                stays = marker.shared or any(meta.in_manifest(each, marker.keys[0]) for each in owners)
                yield FormerPruner(pruner, marker, keeps, stays)


def may_have_it_in_state(tools: Catalog, standing: Standing) -> list[Tool]:
    """The tools that may still list the object in a state, which the cluster cannot show."""
    if was_refused(standing):
        return [tool for tool in tools if tool.back_out]
    source = tool_of(standing.record.source) if standing.record else ""
    if source != NOBODY:
        return [tool for tool in tools if tool.name == source and not tool.markers]
    # A typed Terraform resource is no owner, but is in a state all the same.
    others = (tool for tool in tools if tool.back_out and tool.name != tool_of(standing.owner))
    # Its Helm provider has a name of the same form, but is Helm.
    strangers = [each.manager for each in standing.meta.entries if each.manager not in standing.managers]
    return [tool for tool in others if any(matches(tool.unjudged_names, each) for each in strangers)]
