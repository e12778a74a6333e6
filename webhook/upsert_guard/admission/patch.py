"""The recorder's edit as a JSON patch."""

from typing import Any

import msgspec

from upsert_guard.policy import marks
from upsert_guard.policy.objects import PLACES, Entry, Meta
from upsert_guard.policy.verdict import Edit, Undo


def undoing(undo: Undo, old: Meta, old_subjects: msgspec.Raw) -> list[dict[str, Any]]:
    values: dict[str, object] = {"metadata/managedFields": list(map(_stored, old.managed_fields or ()))}
    if undo is Undo.BINDING:
        values |= {"metadata/labels": old.labels, "metadata/annotations": old.annotations, "subjects": old_subjects}
    return [{"op": "add", "path": f"/{path}", "value": value} for path, value in values.items()]


def _stored(entry: Entry) -> dict[str, object]:
    names = (field.encode_name for field in msgspec.structs.fields(entry))
    return dict(zip(names, msgspec.structs.astuple(entry), strict=True)) | {"fieldsType": "FieldsV1"}


def json_patch(edit: Edit, meta: Meta, api_version: str) -> list[dict[str, Any]]:
    additions: list[tuple[str, Any]] = []
    for where in PLACES:
        values = {key.name: value for key, value in edit.marks.items() if key.where == where}
        if values and not meta.values(where):
            additions.append((where, values))
        else:
            additions += [(f"{where}/{name.replace('/', '~1')}", value) for name, value in values.items()]
    entries = [marks.placeholder(manager, api_version) for manager in edit.placeholders]
    entries += [marks.contributor_note(name, api_version) for name, is_one in edit.contributors.items() if is_one]
    if entries and not meta.managed_fields:
        additions.append(("managedFields", entries))
    else:
        additions += [("managedFields/-", entry) for entry in entries]
    notes = enumerate(map(marks.noted_contributor, meta.managed_fields or ()))
    spent = [index for index, name in notes if edit.contributors.get(name) is False]
    listings = (
        f"{index}/fieldsV1/f:metadata/f:{key.where}/f:{key.name.replace('/', '~1')}"
        for key in edit.unlisted
        for index, entry in enumerate(meta.managed_fields or ())
        if entry.lists(key) and entry.manager in marks.HAND_EDITORS
    )
    return [
        *({"op": "remove", "path": f"/metadata/managedFields/{path}"} for path in listings),
        *({"op": "add", "path": f"/metadata/{path}", "value": value} for path, value in additions),
        *({"op": "remove", "path": f"/metadata/managedFields/{index}"} for index in reversed(spent)),
    ]
