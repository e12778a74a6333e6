"""Takes marks off a live object, along with their traces in managedFields."""

from collections.abc import Callable
from typing import Any

import msgspec

from upsert_guard.cluster.client import Client
from upsert_guard.cluster.discovery import Resource
from upsert_guard.cluster.metadata import write_marks
from upsert_guard.policy import marks
from upsert_guard.policy.objects import PLACES, Entry, Key, Meta
from upsert_guard.policy.tools import Catalog


def _without(meta: Meta, path: tuple[str, ...], applies: Callable[[Entry], bool]) -> dict[str, object]:
    """The managedFields part of a patch in which the chosen entries no longer list one field."""
    kept, changed = [], False
    for entry in meta.managed_fields or ():
        raw = msgspec.json.decode(msgspec.json.encode(entry)) | {"fieldsType": "FieldsV1"}
        if applies(entry) and _prune(raw["fieldsV1"] or {}, path):
            changed = True
            if not raw["fieldsV1"]:
                continue
        kept.append(raw)
    # One empty entry is the API's way to say "none".
    return {"managedFields": kept or [{}]} if changed else {}


def _prune(tree: dict[str, Any], path: tuple[str, ...]) -> bool:
    head, rest = path[0], path[1:]
    if head not in tree or (rest and not _prune(tree[head], rest)):
        return False
    if not rest or not tree[head]:
        del tree[head]
    return True


def release(client: Client, tools: Catalog, resource: Resource, meta: Meta, dry_run: bool) -> None:
    # While a manager lists the owner annotation it reads as fresh consent, and the next apply would use it.
    listing = ("f:metadata", "f:annotations", f"f:{marks.OWNER.name}")
    spent = _without(meta, listing, lambda entry: not tools.identify(entry.manager))
    values = dict.fromkeys((marks.PROTECTED, marks.RECORD))
    metadata = {"resourceVersion": meta.resource_version, **spent}
    write_marks(client, resource, resource.ref(meta), values, metadata=metadata, dry_run=dry_run)


def purge(client: Client, resource: Resource, meta: Meta) -> bool:
    """Removes every mark, and returns whether there was one."""
    keys = [Key(where, name) for where in PLACES for name in meta.values(where) if name.startswith(marks.PREFIX)]
    marked = any(marks.is_placeholder(entry) for entry in meta.entries)
    entries = _without(meta, ("f:metadata", marks.PLACEHOLDER), marks.is_placeholder) if marked else {}
    if not keys and not entries:
        return False
    metadata = {"resourceVersion": meta.resource_version, **entries} if entries else {"uid": meta.uid}
    write_marks(client, resource, resource.ref(meta), dict.fromkeys(keys), metadata=metadata)
    return True
