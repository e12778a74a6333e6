"""Kustomizations, and the Flux Operator's ResourceSets and FluxInstance. Each lists what it has applied."""

from collections.abc import Iterator

import msgspec

from upsert_guard.ledgers.status import Indexed, Kind, Names, stopped_objects, tells_of_a_refusal
from upsert_guard.policy.ids import owner_id
from upsert_guard.policy.objects import RBAC, Ref
from upsert_guard.policy.tools.flux import FLUX

# An attempt that ends in one of these has applied everything.
_APPLIED = ("ReconciliationSucceeded", "PruneFailed", "HealthCheckFailed", "HealthCheckCanceled")


class _Reference(msgspec.Struct):
    kind: str = ""
    name: str = ""
    namespace: str = ""


class _Spec(msgspec.Struct, rename="camel"):
    source_ref: _Reference | None = None
    target_namespace: str = ""
    force: bool = False
    suspend: bool = False
    depends_on: list[_Reference] | None = None
    kube_config: dict[str, object] | None = None


class _Condition(msgspec.Struct, rename="camel"):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class _Entry(msgspec.Struct, gc=False):
    id: str = ""


class _Entries(msgspec.Struct):
    entries: list[_Entry] | None = None


class _Status(msgspec.Struct):
    conditions: list[_Condition] | None = None
    inventory: _Entries | None = None


class _Item(msgspec.Struct):
    metadata: Names
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def _keys(entries: list[_Entry]) -> Iterator[str]:
    """An entry's id is NAMESPACE_NAME_GROUP_KIND. Flux writes a colon as two underscores, but only in RBAC's names."""
    for entry in entries:
        namespace, _, rest = entry.id.partition("_")
        if len(parts := rest.rsplit("_", 2)) == 3:
            name, group, kind = parts
            yield Ref(group, kind, namespace, name).key
            if group == RBAC:
                yield Ref(group, kind, namespace, name.replace("__", ":")).key


def _parse(kind: str, text: msgspec.Raw) -> Indexed:
    item = msgspec.json.decode(text, type=_Item)
    meta, spec, status = item.metadata, item.spec, item.status
    ready = next((each for each in status.conditions or () if each.type == "Ready"), _Condition())
    is_refused, is_leaving = tells_of_a_refusal([ready.message]), bool(meta.deletion_timestamp)
    is_through = (ready.status == "True" or ready.reason in _APPLIED) and not is_refused

    def place(reference: _Reference | Names) -> str:
        return f"{reference.namespace or meta.namespace}/{reference.name}"

    return Indexed(
        owner_id(FLUX.name, place(meta)),
        f"the {kind} {place(meta)}",
        frozenset(_keys((status.inventory and status.inventory.entries) or [])),
        cluster=f"{meta.namespace}/{spec.kube_config}" if spec.kube_config else "",
        is_leaving=is_leaving,
        is_at_work=ready.status == "Unknown" or is_leaving,
        is_behind=ready.status == "False" or spec.suspend,
        source=f"{spec.source_ref.kind}/{place(spec.source_ref)}" if spec.source_ref else "",
        target_namespace=spec.target_namespace,
        replaces=spec.force,
        kind=kind,
        namespace=meta.namespace,
        uid=meta.uid,
        version=int(meta.resource_version),
        depends_on=tuple(f"the {each.kind or kind} {place(each)}" for each in spec.depends_on or ()),
        shows_refusal=is_refused,
        through_version=int(meta.resource_version) if is_through else 0,
        stopped_prunes=stopped_objects([ready.message]) if ready.reason == "PruneFailed" else (),
    )


KINDS = (
    Kind("Kustomization", "kustomize.toolkit.fluxcd.io", "v1", _parse),
    Kind("ResourceSet", "fluxcd.controlplane.io", "v1", _parse),
    Kind("FluxInstance", "fluxcd.controlplane.io", "v1", _parse),
)
