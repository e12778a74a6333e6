"""An object's change of hands, and when naming an owner is one."""

import msgspec

from upsert_guard.policy import marks
from upsert_guard.policy.ids import NOBODY, covers
from upsert_guard.policy.marks import UNCONSENTED
from upsert_guard.policy.objects import Key, Meta, Ref
from upsert_guard.policy.standing import Standing
from upsert_guard.policy.tools.catalog import Catalog
from upsert_guard.policy.tools.tool import Tool
from upsert_guard.policy.verdict import Reason


class Adoption(msgspec.Struct, frozen=True):
    to: str
    source: str
    how: str
    label: str = "adopted"

    @property
    def change(self) -> str:
        """Returns what the log and the metrics call it. A shared object changes hands at every reconcile."""
        return "owner" if self.how == Reason.SHARED else "contested" if self.label == "contested" else "adopted"

    def as_marks(self, ref: Ref, meta: Meta, by: str, at: str) -> dict[Key, str]:
        record = marks.Record(1, ref.key, self.to, self.source, self.how, by, at)
        # Protection that somebody chose is not the guard's to rename.
        label = "manual" if meta.get(marks.PROTECTED) == "manual" and self.label == "adopted" else self.label
        return {marks.OWNER: self.to, marks.RECORD: record.encode(), marks.PROTECTED: label}


def owner_before_takeover(standing: Standing) -> str:
    """Whom the present owner took the object from without consent, or an empty string."""
    record = standing.record
    is_takeover = record and standing.is_adopted and record.how == UNCONSENTED and record.source != NOBODY
    return record.source if record and is_takeover else ""


def by_consent(standing: Standing, named: str) -> Adoption:
    """Where the annotation names the adopter already, the object comes from whoever is on it."""
    return Adoption(named, standing.evident if standing.owner == named else standing.owner, Reason.CONSENT)


def by_annotation(standing: Standing, old: Meta, named: str, tool: Tool, by_tool: bool) -> Adoption | None:
    """The adoption to record at once when a write sets `owner`, so that the adopter's own apply needs no change."""
    confirms_owner = covers(named, standing.evident) and not old.untracked and not standing.record
    # managedFields shows who set the annotation, so the claim that uses it can still be told to be an adoption.
    # But Terraform would fail that claim if the record were added to it.
    may_wait = (by_tool or confirms_owner) and not tool.rejects_annotations
    if may_wait or (named == standing.evident and not standing.record):
        return None
    return by_consent(standing, named)


def by_command(standing: Standing, named: str, tool: Tool, by: str, at: str) -> dict[Key, str]:
    """The marks that `adopt` writes: none if all is in place, and only `owner` if that owner alone has the object."""
    ref, meta, record = standing.ref, standing.meta, standing.record
    if record and record.to == named and record.how in marks.MOVES:
        # A move's protection runs out, and consent's does not.
        return Adoption(named, record.source, Reason.CONSENT).as_marks(ref, meta, by, at)
    recorded = record is not None and record.to == named and meta.get(marks.PROTECTED) != "contested"
    # `--owner pulumi` is consent to a new resource, even if the object is known only as Pulumi's.
    has_it = standing.owner == named and not (tool.random_instance and named == tool.name)
    if (recorded and standing.annotation == named) or (has_it and standing.annotation and standing.held_by(named)):
        return {}
    if has_it and not standing.annotation and all(holder.id == named for holder in standing.holders):
        return {marks.OWNER: named}
    return by_consent(standing, named).as_marks(ref, meta, by, at)


def taken_back(tools: Catalog, standing: Standing) -> tuple[dict[Key, str | None], set[str]]:
    """The marks that undo a consent, and the field managers that show the adopter, if it has come already."""
    source = standing.record.source if standing.record else standing.evident
    adopters = [each for each in standing.holders if covers(standing.owner, each.id) and each.id != source]
    values: dict[Key, str | None] = {marks.OWNER: None, marks.RECORD: None}
    if standing.label != "manual" and (standing.record or adopters):
        # The adopter lists the object now, and would delete it.
        values[marks.PROTECTED] = "contested" if adopters else None
    for each in adopters:
        values |= dict.fromkeys(each.marker.keys if each.marker else ())
    # A former owner stays known, although the adopter may have replaced every sign of it.
    if tools.of(source) and not standing.held_by(source):
        values[marks.OWNER] = source
    return values, {each.manager for each in adopters} - {""}
