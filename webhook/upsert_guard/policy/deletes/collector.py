"""A protected object outlives its parent: the garbage collector is refused it, and it loses its ownerReferences.

Example: an operator made a volume claim for a custom resource, and the Helm release with that resource is uninstalled.
"""

from upsert_guard.policy import marks
from upsert_guard.policy.deletes import contents, parents
from upsert_guard.policy.deletes.facts import Facts, Objection
from upsert_guard.policy.marks import Mode, strictness
from upsert_guard.policy.messages import delete_messages
from upsert_guard.policy.objects import CLAIM, NAMESPACE, Lookup, Meta, OwnerReference, Ref, User
from upsert_guard.policy.scope import COLLECTOR, CONTROLLER_MANAGER, Policy
from upsert_guard.policy.standing import Standing
from upsert_guard.policy.standing.former_owners import was_refused
from upsert_guard.policy.verdict import Family

KEPT = "kept"
# The reason where the references could not be taken off, so that the collector will come again.
WAITING = "waiting"


def is_collector(user: User, meta: Meta) -> bool:
    """Returns whether the delete may be the collector's. Some clusters run all controllers as one user.

    The API server may ask again once the references are off, so an object that has none is refused too.
    """
    is_child = bool(meta.owner_references) or meta.has(marks.KEPT_FROM)
    return user.username == COLLECTOR or (user.username == CONTROLLER_MANAGER and is_child)


def always_goes(ref: Ref, meta: Meta) -> bool:
    """Returns whether the object is of no use without its parent."""
    pods = (each.name for each in meta.owner_references or () if each.kind == "Pod")
    is_ephemeral = ref.type == CLAIM and any(ref.name.startswith(f"{pod}-") for pod in pods)
    return is_ephemeral or parents.is_remade(ref, meta)


def kept_in(policy: Policy, standing: Standing) -> Mode:
    """Returns the mode in which the object's own protection keeps it from the collector."""
    if standing.protected_in is Mode.OFF or always_goes(standing.ref, standing.meta):
        return Mode.OFF
    # A label that only keeps a refused tool off must not keep the object from its own operator.
    if standing.label and not was_refused(standing):
        return Mode.ENFORCE
    rules = (each for each in policy.protect if each.is_specific and each.covers(standing.ref, standing.meta))
    return next((each.mode for each in rules), Mode.OFF)


def judge(facts: Facts) -> Objection | None:
    ref, mode = facts.ref, facts.no_stricter_than(kept_in(facts.policy, facts.standing))
    if mode is not Mode.ENFORCE and (found := contents.judge(facts)) and strictness(found.mode) > strictness(mode):
        if found.reason != "unchecked":
            found.reason, found.message = KEPT, delete_messages.kept(ref, facts.old, "holds protected objects")
        return found
    family = Family.DELETION if facts.standing.label else Family.PROTECT
    message = delete_messages.kept(ref, facts.old, "is protected")
    return Objection(family, KEPT, mode, message) if mode is not Mode.OFF else None


def is_namespace_going(look_up: Lookup, ref: Ref) -> bool:
    home = Ref(*NAMESPACE, "", ref.namespace)
    return bool(ref.namespace) and any(each.deletion_timestamp for each in (look_up(home) or {}).values())


def has_lost_its_parents(look_up: Lookup, ref: Ref, meta: Meta) -> bool:
    """Returns whether every parent is known to be gone, or to wait only for its children."""

    def is_lost(parent: OwnerReference) -> bool:
        found = look_up(Ref(parent.group, parent.kind, ref.namespace, parent.name))
        alive = (each for each in (found or {}).values() if each.uid == parent.uid)
        return found is not None and all(
            each.deletion_timestamp and "foregroundDeletion" in (each.finalizers or ()) for each in alive
        )

    return all(map(is_lost, meta.owner_references or ()))
