"""The findings that foretell a delete of someone else's object. They need the whole scan, not one object."""

from collections.abc import Iterator

from upsert_guard.audit.findings import Finding, Item
from upsert_guard.cluster.discovery import Resource
from upsert_guard.policy import marks
from upsert_guard.policy.authorship import marker_setter, true_owner
from upsert_guard.policy.delete_messages import tally
from upsert_guard.policy.ids import owner_id
from upsert_guard.policy.inventory import sharing_owner
from upsert_guard.policy.objects import CONTAINERS, CRD, NAMESPACE, Meta, Ref
from upsert_guard.policy.ownership import Holder, Ownership
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.text import plain, target

# The API server itself refuses to delete these.
_PERMANENT = {Ref(*NAMESPACE, "", name) for name in ("default", "kube-public", "kube-system")}


class Risks:
    def __init__(self, policy: Policy) -> None:
        self.policy, self.tools = policy, policy.tools
        self._containers: dict[Ref, str] = {}
        self._held: dict[Ref, dict[str, list[Ref]]] = {}
        self._copies: list[tuple[Holder, Item]] = []
        # A label that charts set too is a marker only for an instance that tracks its objects by it.
        self._tracking: set[str] = set()

    def note(self, resource: Resource, ref: Ref, meta: Meta, ownership: Ownership) -> None:
        if owner := sharing_owner(self.tools, ref, meta, ownership):
            for container in (Ref(*NAMESPACE, "", ref.namespace), Ref(*CRD, "", str(resource))):
                self._held.setdefault(container, {}).setdefault(self._party(owner), []).append(ref)
        self._tracking.update(each.id for each in ownership.holders if each.marker and each.marker.shared)
        if meta.deletion_timestamp or marks.delete_allowed(meta) or self.policy.blocks_delete(ref, meta):
            return
        if ref.type in CONTAINERS and ref not in _PERMANENT:
            self._containers[ref] = true_owner(self.tools, meta, ownership)
        # No tool prunes a controller's child, and Kubernetes makes an Endpoints again.
        if not meta.owner_references and ref.type != marks.ENDPOINTS:
            self._copies += self._copied_markers(ref, meta, ownership)

    def _party(self, owner: str) -> str:
        """Pulumi's ids name resources, so nothing tells one stack's from another's."""
        tool = self.tools.of(owner)
        return tool.name if tool and tool.random_instance else owner

    def _copied_markers(self, ref: Ref, meta: Meta, ownership: Ownership) -> Iterator[tuple[Holder, Item]]:
        for tool in self.tools.marked:
            marker, instance = tool.marker_on(ref, meta)
            holder = Holder(owner_id(tool.name, instance), "", marker)
            if marker and (setter := marker_setter(self.tools, holder, meta)):
                evidence = plain(f"{setter} set {holder.describe()} for {holder.id}, and {tool.name} never wrote it")
                owner, fix = plain(true_owner(self.tools, meta, ownership)), f"upsert-guard protect {target(ref)}"
                yield holder, Item(Finding.COPIED_MARKER, ref, owner, evidence, fix)

    def findings(self) -> Iterator[Item]:
        for holder, item in self._copies:
            if holder.id in self._tracking or not (holder.marker and holder.marker.shared):
                yield item
        for ref, owner in self._containers.items():
            held = self._held.get(ref, {})
            if len({*held, *([self._party(owner)] if self.tools.of(owner) else [])}) > 1:
                evidence = f"it holds objects of {tally(held)}"
                yield Item(Finding.SHARED, ref, plain(owner), evidence, f"upsert-guard protect {target(ref)}")
