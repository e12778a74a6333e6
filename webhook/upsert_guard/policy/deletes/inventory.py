"""What one object means for the delete of the Namespace or CRD that holds it."""

from upsert_guard.policy import marks
from upsert_guard.policy.deletes.facts import Contents
from upsert_guard.policy.helm_records import is_record
from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import SHORT_LIVED, Meta, Ref
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.standing import Standing, standing_of
from upsert_guard.policy.tools.catalog import Catalog


def take_stock(policy: Policy, ref: Ref, meta: Meta, now: str, into: Contents) -> None:
    standing = standing_of(policy, ref, meta, now)
    if standing.protection:
        into.protected[ref] = not standing.label
    elif standing.protected_in is not Mode.OFF:
        into.on_trial[ref] = standing.protected_in
    if policy.shared is not Mode.OFF and (owner := sharing_owner(policy.tools, standing)):
        into.owned[ref] = owner
        if (tool := policy.tools.of(owner)) and tool.is_told_to_keep(meta):
            into.keeping.add(owner)
    if policy.hand_made is not Mode.OFF and is_hand_made(policy.tools, standing):
        into.hand_made.add(ref)


def is_hand_made(tools: Catalog, standing: Standing) -> bool:
    ref, meta = standing.ref, standing.meta
    if ref.type in SHORT_LIVED or ref.is_in_every_namespace:
        return False
    if standing.has_parent or meta.deletion_timestamp or standing.is_expendable or standing.in_hands_of != NOBODY:
        return False
    writers = {each.manager for each in meta.entries} - {marks.GUARD_MANAGER} - standing.contributors
    if any(map(tools.author, writers)):
        return False
    by_people = {each for each in writers if each.startswith("kubectl") or each in marks.CONSOLES}
    # People also edit what an operator made, which that operator would make again.
    return bool(by_people) and (by_people == writers or not by_people.isdisjoint(marks.CREATORS))


def sharing_owner(tools: Catalog, standing: Standing) -> str:
    """The tool instance that would lose the object, or an empty string. A controller's child goes with its parent."""
    if standing.has_parent or standing.meta.deletion_timestamp or standing.is_expendable:
        return ""
    # A record is the release's, although it has the name of whichever program stored it.
    if is_record(standing.ref, standing.meta):
        return ""
    owner = standing.in_hands_of
    return owner if tools.of(owner) else ""
