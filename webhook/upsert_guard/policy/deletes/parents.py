"""What an object's parents say of who may delete it."""

import re
from collections.abc import Iterator

from upsert_guard.policy import marks
from upsert_guard.policy.objects import CLAIM, Meta, Ref, children
from upsert_guard.policy.scope import Policy

_MOST_GENERATIONS = 5
# These hold no data, so a controller that makes one again loses nothing.
REMADE = (
    ("", "Pod"),
    ("batch", "Job"),
    ("discovery.k8s.io", "EndpointSlice"),
    *(("apps", kind) for kind in ("ControllerRevision", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")),
)


class UnknownParentError(Exception):
    """Its text is the kind that could not be listed."""


def is_remade(ref: Ref, meta: Meta) -> bool:
    if ref.type in REMADE and any(each.controller for each in meta.owner_references or ()):
        return True
    writers = {entry.manager for entry in meta.entries} - marks.HAND_EDITORS
    return ref.type != CLAIM and bool(writers) and writers.issubset(marks.KUBERNETES_MANAGERS)


def is_child(ref: Ref, meta: Meta) -> bool:
    return bool(meta.owner_references) or _is_a_stateful_sets_claim(ref, meta)


def _is_a_stateful_sets_claim(ref: Ref, meta: Meta) -> bool:
    """Kubernetes writes to every claim that it binds, but sets the access modes only of one that it makes."""
    own = (each for each in meta.entries if each.manager in marks.KUBERNETES_MANAGERS)
    return ref.type == CLAIM and any("f:accessModes" in children((each.fields or {}).get("f:spec")) for each in own)


def ancestors(policy: Policy, ref: Ref, meta: Meta) -> Iterator[dict[Ref, Meta]]:
    """The parents, then their parents, and so on. The last generation is empty if it has gone."""
    generation = {ref: meta}
    for _ in range(_MOST_GENERATIONS):
        if not any(is_child(*each) for each in generation.items()):
            return
        generation = dict(parent for each in generation.items() for parent in _parents(policy, *each))
        yield generation


def _parents(policy: Policy, ref: Ref, meta: Meta) -> Iterator[tuple[Ref, Meta]]:
    def staying(wanted: Ref) -> list[tuple[Ref, Meta]]:
        if (found := policy.look_up(wanted)) is None:
            raise UnknownParentError(wanted.kind)
        return [each for each in found.items() if not each[1].deletion_timestamp]

    for parent in meta.owner_references or ():
        named = staying(Ref(parent.group, parent.kind, ref.namespace, parent.name))
        yield from (each for each in named if each[1].uid == parent.uid)
    if not meta.owner_references and _is_a_stateful_sets_claim(ref, meta):
        # Such a claim has no reference, but is named TEMPLATE-SET-NUMBER.
        sets = staying(Ref("apps", "StatefulSet", ref.namespace, ""))
        yield from (each for each in sets if re.fullmatch(rf".+-{re.escape(each[0].name)}-\d+", ref.name))
