"""Finds the protected objects that deleting a Namespace or a CRD would remove."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import islice

import msgspec

from upsert_guard.cluster.client import PARALLEL_REQUESTS, ApiError, Client
from upsert_guard.cluster.discovery import Discovery, Resource
from upsert_guard.cluster.metadata import labelled_modes, list_metadata
from upsert_guard.policy import marks
from upsert_guard.policy.deletes.base import Contents
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import NAMESPACE, Ref

# Enough to refuse and to name some; the rest would only cost time and memory.
_MOST_PER_KIND = 1000
_REMEMBERED = 256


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
    def __init__(self, client: Client, ignore_groups: tuple[str, ...], seconds: float) -> None:
        self.client, self.ignore_groups, self.seconds = client, ignore_groups, seconds
        self._lists = ThreadPoolExecutor(PARALLEL_REQUESTS, "cascade")
        self._blockers: dict[str, list[Resource]] = {}

    def contents(self, ref: Ref, definition: bytes) -> Contents:
        deadline = time.monotonic() + self.seconds
        if ref.type == NAMESPACE:
            return self._of_namespace(ref.name, deadline)
        return self._of_definition(definition, deadline)

    def _of_namespace(self, namespace: str, deadline: float) -> Contents:
        # A tool retries a refused delete. The kinds that blocked it last time usually settle it in one request.
        if (known := self._blockers.get(namespace)) and (found := self._list(known, namespace, deadline)).protected:
            return found
        self._blockers.pop(namespace, None)
        try:
            asking = self._lists.submit(Discovery, self.client, deadline, self.ignore_groups)
            discovery = asking.result(deadline - time.monotonic())
        except (ApiError, TimeoutError) as error:
            return Contents(gaps=[f"discovery ({str(error) or 'timed out'})"])
        kinds = [each for each in discovery.stored if each.namespaced]
        found = self._list(kinds, namespace, deadline)
        found.gaps += [f"{group} (unavailable)" for group in discovery.unavailable]
        if blocking := {ref.type for ref in found.protected}:
            if len(self._blockers) >= _REMEMBERED:
                self._blockers.clear()
            self._blockers[namespace] = [each for each in kinds if (each.group, each.kind) in blocking]
        return found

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
            return Contents(gaps=[f"{spec.names.plural}.{spec.group} (no version is served)"])
        resource = Resource(spec.group, served[0].name, spec.names.plural, spec.names.kind, spec.scope == "Namespaced")
        return self._list([resource], "", deadline)

    def _list(self, resources: list[Resource], namespace: str, deadline: float) -> Contents:
        found = Contents()
        jobs = {self._lists.submit(self._protected, each, namespace, deadline): each for each in resources}
        _, late = wait(jobs, deadline - time.monotonic())
        for job, resource in jobs.items():
            if job in late:
                job.cancel()
                found.gaps.append(f"{resource} (timed out)")
            elif not isinstance(error := job.exception(), ApiError):
                found.protected += job.result()
            elif error.status != 404:  # A kind that has gone since discovery holds nothing.
                found.gaps.append(f"{resource} ({'403 Forbidden' if error.status == 403 else error})")
        return found

    def _protected(self, resource: Resource, namespace: str, deadline: float) -> list[Ref]:
        labelled = list_metadata(self.client, resource, namespace, marks.PROTECTED.name, deadline)
        refs = (resource.ref(meta) for meta in labelled if marks.blocks_delete(resource.ref(meta), meta))
        if resource.namespaced and not namespace:
            modes = labelled_modes(self.client, Mode.ENFORCE, deadline)
            refs = (ref for ref in refs if modes.get(ref.namespace) is not Mode.OFF)
        return list(islice(refs, _MOST_PER_KIND))
