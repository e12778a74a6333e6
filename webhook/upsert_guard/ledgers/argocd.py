"""Applications. Each lists what is in Git, and what it is yet to prune."""

import msgspec

from upsert_guard.ledgers.status import Indexed, Kind, Names, stopped_objects, tells_of_a_refusal
from upsert_guard.policy.ids import owner_id
from upsert_guard.policy.objects import Ref
from upsert_guard.policy.tools.argocd import ARGOCD

_OWN_CLUSTER = ("https://kubernetes.default.svc", "in-cluster")


class _Destination(msgspec.Struct):
    server: str = ""
    name: str = ""


class _Spec(msgspec.Struct):
    destination: _Destination = msgspec.field(default_factory=_Destination)


class _Resource(msgspec.Struct, rename="camel", gc=False):
    """One entry of `status.resources`, or of a sync's result."""

    group: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    requires_pruning: bool = False
    status: str = ""
    message: str = ""

    @property
    def keys(self) -> tuple[str, str]:
        """A sync's result gives a namespace even to an object that has none, so it may mean either of these."""
        return Ref(self.group, self.kind, self.namespace, self.name).key, Ref(self.group, self.kind, "", self.name).key


class _Result(msgspec.Struct):
    resources: list[_Resource] | None = None


class _Sync(msgspec.Struct, rename="camel"):
    status: str = ""
    sync_options: list[str] | None = None


class _Request(msgspec.Struct):
    sync: _Sync = msgspec.field(default_factory=_Sync)


class _Operation(msgspec.Struct, rename="camel"):
    phase: str = ""
    message: str = ""
    operation: _Request = msgspec.field(default_factory=_Request)
    sync_result: _Result = msgspec.field(default_factory=_Result)


class _Condition(msgspec.Struct):
    type: str = ""
    message: str = ""


class _Status(msgspec.Struct, rename="camel"):
    controller_namespace: str = ""
    resources: list[_Resource] | None = None
    conditions: list[_Condition] | None = None
    sync: _Sync = msgspec.field(default_factory=_Sync)
    operation_state: _Operation = msgspec.field(default_factory=_Operation)


class _Item(msgspec.Struct):
    metadata: Names
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def _parse(kind: str, text: msgspec.Raw) -> Indexed:
    item = msgspec.json.decode(text, type=_Item)
    meta, status, operation = item.metadata, item.status, item.status.operation_state
    # Outside Argo CD's own namespace, an Application's marker has its namespace in front.
    name = meta.name if status.controller_namespace in ("", meta.namespace) else f"{meta.namespace}_{meta.name}"
    cluster, resources = item.spec.destination.server or item.spec.destination.name, status.resources or ()
    steps, conditions = operation.sync_result.resources or (), status.conditions or ()
    is_running, is_leaving = operation.phase == "Running", bool(meta.deletion_timestamp)
    is_through = operation.phase == "Succeeded" or (status.sync.status == "Synced" and not is_running)

    # While Argo CD cannot read Git, it takes every object of the Application for unwanted.
    is_in_doubt = any(each.type == "ComparisonError" for each in conditions)
    listed = {each.keys[0] for each in resources if is_in_doubt or not each.requires_pruning}
    if is_in_doubt:
        listed |= {key for each in steps if each.status == "Synced" for key in each.keys}

    unwanted = {each.keys[0] for each in resources if each.requires_pruning}
    prunes = [each.message for each in steps if unwanted and not unwanted.isdisjoint(each.keys)]
    prunes += [each.message for each in conditions if each.type == "DeletionError"]
    return Indexed(
        owner_id(ARGOCD.name, name),
        f"the {kind} {meta.namespace}/{meta.name}",
        frozenset(listed),
        cluster="" if cluster in _OWN_CLUSTER else cluster,
        is_leaving=is_leaving,
        is_at_work=is_running or is_leaving,
        is_behind=is_in_doubt or (operation.phase in ("Failed", "Error") and not is_through),
        replaces=is_running and "Replace=true" in (operation.operation.sync.sync_options or ()),
        kind=kind,
        namespace=meta.namespace,
        uid=meta.uid,
        version=int(meta.resource_version),
        shows_refusal=not is_through and tells_of_a_refusal([operation.message, *(each.message for each in steps)]),
        through_version=int(meta.resource_version) if is_through else 0,
        is_in_doubt=is_in_doubt,
        stopped_prunes=stopped_objects(prunes),
    )


KINDS = (Kind("Application", "argoproj.io", "v1alpha1", _parse),)
