"""Which objects a command is about: KIND/NAME, KIND/NAMESPACE/NAME, KIND NAME, KIND with a selector, or manifests."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import click

from upsert_guard.cli.session import Session
from upsert_guard.cluster.client import ApiError
from upsert_guard.cluster.discovery import Resource
from upsert_guard.cluster.metadata import get_metadata, list_metadata
from upsert_guard.errors import GuardError
from upsert_guard.policy.objects import Meta, Ref
from upsert_guard.policy.text import plain
from upsert_guard.preflight import documents, selector

T = TypeVar("T")
_ATTEMPTS = 5


@dataclass
class Targets:
    session: Session
    names: tuple[str, ...]
    files: tuple[str, ...]
    recursive: bool
    selector: str
    all_namespaces: bool
    everything: bool
    failed: bool = False

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Targets":
        own = {
            name: options.pop(name)
            for name in ("names", "files", "recursive", "selector", "all_namespaces", "everything")
        }
        return cls(Session(**options), **own)

    def _at(self, resource: Resource, name: str, namespace: str = "") -> tuple[Resource, Ref]:
        if not name:
            raise GuardError(f"a name is missing for {resource.kind}")
        return resource, resource.ref(Meta(name, namespace or self.session.namespace))

    def _from_files(self) -> Iterator[tuple[Resource, Ref]]:
        selects = selector.parse(self.selector)
        for each in documents.read(self.files, self.recursive):
            if not (resource := self.session.discovery.of_kind(each.group, each.kind)):
                raise GuardError(f"{each.source}: the server has no kind {each.kind!r} in group {each.group!r}")
            if selects(each.meta):
                yield self._at(resource, each.meta.name, each.meta.namespace)

    def _resolve(self) -> list[tuple[Resource, Ref]]:
        names, session = self.names, self.session
        if bool(names) == bool(self.files):
            raise GuardError("name the objects as KIND/NAME, as KIND with -l or --all, or with -f")
        if self.files:
            return list(self._from_files())
        resolve, listing = session.discovery.resolve, bool(self.selector or self.everything)
        if len(names) == 1 and "/" not in names[0]:
            if not listing:
                raise GuardError(f"which {names[0]}? Give a name, -l or --all")
            where = "" if self.all_namespaces else session.namespace
            kinds = [resolve(each) for each in names[0].split(",")]
            return [
                (kind, kind.ref(meta))
                for kind in kinds
                for meta in list_metadata(session.client, kind, where, self.selector)
            ]
        if listing or self.all_namespaces:
            raise GuardError("a name cannot be combined with -l, --all or -A")
        pairs = (
            [each.partition("/")[::2] for each in names]
            if "/" in names[0]
            else [(names[0], each) for each in names[1:]]
        )
        return [self._at(resolve(kind), *reversed(name.split("/", 1))) for kind, name in pairs]

    def each(self, work: Callable[[Resource, Ref, Meta], T]) -> list[T]:
        """One object's failure is reported, and the others go on."""
        results, found = [], self._resolve()
        if not found:
            click.echo("No objects found.", err=True)
        for resource, ref in found:
            try:
                results.append(self._one(resource, ref, work))
            except GuardError as error:
                self.failed = True
                click.echo(f"error: {plain(str(ref))}: {error}", err=True)
        return results

    def _one(self, resource: Resource, ref: Ref, work: Callable[[Resource, Ref, Meta], T], attempt: int = 1) -> T:
        if not (meta := get_metadata(self.session.client, resource, ref)):
            raise GuardError("not found")
        try:
            return work(resource, ref, meta)
        except ApiError as error:
            if error.status != 409 or attempt == _ATTEMPTS:
                raise
        return self._one(resource, ref, work, attempt + 1)
