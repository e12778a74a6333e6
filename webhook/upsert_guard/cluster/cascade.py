"""Finds what deleting a Namespace or a CRD would remove."""

from collections.abc import Callable

import msgspec

from upsert_guard.cluster.batching import Batcher
from upsert_guard.cluster.client import ApiError, Client
from upsert_guard.cluster.discovery import DEFINITIONS, Discovery, Resource
from upsert_guard.cluster.metadata import labelled_modes, read_whole
from upsert_guard.cluster.stocktaking import Stocktaker
from upsert_guard.policy.deletes.facts import Contents
from upsert_guard.policy.ledger import Ledgers
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import NAMESPACE, Ref
from upsert_guard.policy.scope import Policy

_REMEMBERED = 256
_PATIENCE_SECONDS = 1.5


class _Version(msgspec.Struct):
    name: str
    served: bool = False
    storage: bool = False


class _Names(msgspec.Struct):
    plural: str
    kind: str


class _Spec(msgspec.Struct):
    group: str
    names: _Names
    scope: str
    versions: list[_Version]


class _Condition(msgspec.Struct):
    type: str
    status: str


class _Status(msgspec.Struct):
    conditions: list[_Condition] | None = None


class _Definition(msgspec.Struct):
    spec: _Spec
    status: _Status = msgspec.field(default_factory=_Status)


class Cascades:
    def __init__(
        self, client: Client, policy: Policy, ignore_groups: tuple[str, ...], ledgers: Callable[[float], Ledgers]
    ) -> None:
        """`ledgers` takes a deadline."""
        self.client, self.policy, self.ignore_groups, self.ledgers = client, policy, ignore_groups, ledgers
        self._batcher = Batcher(self._of_namespaces, _PATIENCE_SECONDS)
        self._blockers: dict[str, list[Resource]] = {}

    def _stock(self, deadline: float) -> Stocktaker:
        return Stocktaker(self.client, self.policy.consulting(self.ledgers(deadline)))

    def contents(self, ref: Ref, definition: bytes, deadline: float) -> Contents:
        """`definition` is a CRD as JSON. If it is empty, it is looked up."""
        if ref.type != NAMESPACE:
            try:
                definition = definition or read_whole(self.client, DEFINITIONS, "", ref.name, deadline)
            except ApiError as error:
                return Contents(gaps=[f"its definition ({error})"])
            return self._of_definition(definition, deadline) if definition else Contents()
        # A tool retries a refused delete. The kinds that blocked it last time usually settle it in one request.
        known = self._blockers.get(ref.name)
        if known and (found := self._stock(deadline).protected_in(known, ref.name, deadline)).protected:
            return found
        self._blockers.pop(ref.name, None)
        try:
            return self._batcher.result_for(ref.name, deadline)
        except ApiError as error:
            return Contents(gaps=[f"its objects ({error})"])

    def _of_namespaces(self, names: set[str], deadline: float) -> dict[str, Contents]:
        try:
            discovery = Discovery(self.client, deadline, self.ignore_groups)
        except ApiError as error:
            return dict.fromkeys(names, Contents(gaps=[f"discovery ({error})"]))
        kinds = [each for each in discovery.stored if each.namespaced]
        by_name = self._stock(deadline).of_namespaces(kinds, names, deadline)
        if len(self._blockers) >= _REMEMBERED:
            self._blockers.clear()
        for name, found in by_name.items():
            found.gaps += [f"{group} (unavailable)" for group in discovery.unavailable]
            if self.policy.cascades and (blocking := {ref.type for ref in found.protected}):
                self._blockers[name] = [each for each in kinds if (each.group, each.kind) in blocking]
        return by_name

    def _of_definition(self, definition: bytes, deadline: float) -> Contents:
        try:
            crd = msgspec.json.decode(definition, type=_Definition)
        except (ValueError, RecursionError):
            return Contents(gaps=["its objects (the definition could not be read)"])
        if _Condition("Established", "True") not in (crd.status.conditions or ()):
            return Contents()  # Never served, so nothing was ever stored.
        spec = crd.spec
        # The storage version needs no conversion webhook, which may be gone by now.
        served = sorted((each for each in spec.versions if each.served), key=lambda each: not each.storage)
        if not served:
            # Nobody can read or label its objects, so only a rule that names the kind shows that they matter.
            unread, kind = [f"{spec.names.plural}.{spec.group} (no version is served)"], (spec.group, spec.names.kind)
            is_named = any(rule.kinds and rule.covers_kind(*kind) for rule in self.policy.protect)
            return Contents(gaps=unread) if is_named else Contents(uncounted=unread)
        resource = Resource(spec.group, served[0].name, spec.names.plural, spec.names.kind, spec.scope == "Namespaced")
        try:
            modes = labelled_modes(self.client, self.policy.mode, deadline) if resource.namespaced else {}
        except ApiError as error:
            return Contents(gaps=[f"namespaces ({error})"])
        if all(mode is Mode.OFF for mode in (self.policy.mode, *modes.values())):
            return Contents()
        return self._stock(deadline).of_kind(resource, modes, deadline)
