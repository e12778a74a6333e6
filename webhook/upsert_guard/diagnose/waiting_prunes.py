"""Finds the prunes that only the guard keeps from happening. Flux and Argo CD retry them as soon as it is gone."""

from upsert_guard.cluster.client import Client
from upsert_guard.cluster.discovery import Discovery
from upsert_guard.cluster.journal import Entry, Journal
from upsert_guard.cluster.metadata import get_metadata
from upsert_guard.cluster.watch import State
from upsert_guard.errors import GuardError
from upsert_guard.ledgers import LedgerReader
from upsert_guard.policy.deletes.prunes import marked_for
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.verdict import Outcome


def waiting_prunes(client: Client, policy: Policy) -> list[str]:
    """Returns a sentence for each. Raises a GuardError if a tool's lists cannot be read."""
    reader = LedgerReader(client, policy)
    present = [lists for lists in map(reader.filled, reader.lists.values()) if lists.state is not State.ABSENT]
    if unread := [lists.tool.name for lists in present if lists.state is not State.CURRENT]:
        raise GuardError(f"the lists of {' and '.join(unread)} cannot be read")
    # An instance for another cluster tells of that cluster's guard.
    found = {
        (instance.title, name)
        for lists in present
        for instance in lists.instances
        if instance.stopped_prunes and instance.cluster in lists.clusters_here()
        for name in instance.stopped_prunes
    }
    if present:
        found |= _recently_refused(client, policy, reader)
    return [f"{title} would delete {name}" for title, name in sorted(found)]


def _recently_refused(client: Client, policy: Policy, reader: LedgerReader) -> set[tuple[str, str]]:
    """A status names no prune while its instance is trying again, nor while a Kustomization is being deleted."""
    discovery, found = Discovery(client), set()
    for ref in {entry.ref for entry in Journal(client, policy.namespace).read() if _is_refused_delete(entry)}:
        resource = discovery.of_kind(ref.group, ref.kind)
        if not resource or not (live := get_metadata(client, resource, ref)) or live.deletion_timestamp:
            continue
        for tool, owner, marker in marked_for(policy, ref, live):
            lists = reader.lists.get(tool.name)
            instance = lists.find(tool.unscoped(owner), marker.instance_kind) if lists else None
            if instance and (instance.is_at_work or instance.is_behind):
                # Flux goes on listing what it could not prune, and Argo CD lists only what it wants.
                is_due = instance.is_leaving or (ref.key in instance.listed) != tool.lists_ahead
                found |= {(instance.title, str(ref))} if is_due else set()
    return found


def _is_refused_delete(entry: Entry) -> bool:
    return entry.operation == "DELETE" and entry.outcome == Outcome.DENIED and not entry.dry_run
