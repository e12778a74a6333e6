"""What one object means for the delete of the Namespace or CRD that holds it."""

from upsert_guard.policy import marks
from upsert_guard.policy.authorship import true_owner
from upsert_guard.policy.deletes.base import Contents
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import Meta, Ref
from upsert_guard.policy.ownership import Ownership, who_owns
from upsert_guard.policy.releases import is_record
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.settling import as_of
from upsert_guard.policy.tools import Catalog


def take_stock(policy: Policy, ref: Ref, meta: Meta, now: str, into: Contents) -> None:
    if meta.deletion_timestamp or marks.delete_allowed(meta):
        return
    meta = as_of(policy, ref, meta, now)
    if policy.blocks_delete(ref, meta):
        into.protected[ref] = not marks.protection(ref, meta)
    may_count = policy.shared is not Mode.OFF and not meta.owner_references
    if may_count and (owner := sharing_owner(policy.tools, ref, meta, who_owns(policy.tools, ref, meta))):
        into.owned[ref] = owner


def sharing_owner(tools: Catalog, ref: Ref, meta: Meta, ownership: Ownership) -> str:
    """The tool instance that would lose the object, or an empty string. A controller's child goes with its parent."""
    if meta.owner_references or meta.deletion_timestamp or marks.delete_allowed(meta):
        return ""
    if is_record(ref, meta):  # It is the release's, although it has the name of whichever program stored it.
        return ""
    owner = true_owner(tools, meta, ownership)
    return owner if tools.of(owner) else ""
