"""What the recorder writes: only what Kubernetes would forget."""

from upsert_guard.policy import marks, messages
from upsert_guard.policy.evidence import Ownership, declares_patch
from upsert_guard.policy.ids import NOBODY, covers, owner_id
from upsert_guard.policy.objects import Key, Meta, Ref, Write
from upsert_guard.policy.tools import Catalog
from upsert_guard.policy.verdict import Verdict


def adoption_marks(
    ref: Ref, meta: Meta, *, to: str, source: str, how: str, by: str, at: str, label: str = "adopted"
) -> dict[Key, str]:
    record = marks.Record(1, ref.key, to, source, how, by, at)
    protection = "manual" if meta.get(marks.PROTECTED) == "manual" and label == "adopted" else label
    return {marks.OWNER: to, marks.RECORD: record.encode(), marks.PROTECTED: protection}


class Recorder:
    """Gathers the edits to one write into its verdict."""

    def __init__(self, tools: Catalog, write: Write, verdict: Verdict, now: str) -> None:
        self.tools, self.write, self.verdict, self.now = tools, write, verdict, now

    def set(self, values: dict[Key, str], change: str) -> None:
        new, manager = self.write.new, self.write.manager
        for key, value in values.items():
            # The record is the guard's alone. Any other value in the applier's manifest stands.
            if new.get(key) != value and (key == marks.RECORD or not new.in_manifest(manager, key)):
                self.verdict.edit.marks[key] = value
                self._note(change)
                self._keep_tracked()

    def _note(self, change: str) -> None:
        if change not in self.verdict.changes:
            self.verdict.changes.append(change)

    def _keep_manager(self, manager: str) -> None:
        if manager not in self.verdict.edit.placeholders:
            self.verdict.edit.placeholders.append(manager)
            self._note("owner")

    def _keep_tracked(self) -> None:
        """With no entry at all, the next apply credits the marks to `before-first-apply`, which tools fold and drop."""
        if not self.write.new.managed_fields:
            self.verdict.edit.placeholders = self.verdict.edit.placeholders or [marks.GUARD_MANAGER]

    def adoption(self, to: str, source: str, how: str, label: str = "adopted") -> None:
        write = self.write
        values = adoption_marks(
            write.ref,
            write.old or write.new,
            to=to,
            source=source,
            how=how,
            by=write.user.username,
            at=self.now,
            label=label,
        )
        self.set(values, label)

    def creation(self) -> None:
        """A creator's entry can vanish, and an object with only a name never has one."""
        write, creator = self.write, NOBODY
        if identity := self.tools.identify(write.manager):
            tool, creator = identity
            instance = tool.instance_on(write.ref, write.new)
            creator = owner_id(tool.name, instance) if instance else creator
            if tool.rejects_annotations:
                self._keep_manager(write.manager)
            elif not write.new.has(marks.OWNER) and (
                # Where the manager's name suggests another tool, the marker alone would look stale.
                declares_patch(write.new, write.manager) or self.tools.alias if tool.by_marker else not instance
            ):
                self.set({marks.OWNER: creator}, "owner")
        named = write.new.get(marks.OWNER)
        restored = write.new.has(marks.RECORD) or any(e.manager in marks.BACKUP_MANAGERS for e in write.new.entries)
        if self._must_record_early(named) and not covers(named, creator) and not restored:
            self.adoption(named, creator, "consent")

    def _must_record_early(self, owner: str) -> bool:
        tool = self.tools.of(owner)
        return tool is not None and tool.rejects_annotations

    def consent(self, old: Meta, ownership: Ownership, by_tool: bool) -> None:
        """Records consent as it is given, so that the adopter's own apply needs no change."""
        ref, new = self.write.ref, self.write.new
        named, record = new.get(marks.OWNER), marks.record_of(ref, new)
        if named == ownership.annotation or self.tools.owner_problem(named) or (record and record.to == named):
            return
        if not self._must_record_early(named):
            # The annotation is in managedFields, so the claim that uses it can still be told to be an adoption.
            may_wait = by_tool or (covers(named, ownership.evident) and not old.untracked and not ownership.record)
            if may_wait:
                return
        if named != ownership.evident or ownership.record:
            self.adoption(named, ownership.owner, "consent")

    def restore(self, old: Meta, withdrawn: tuple[Key, ...] = ()) -> None:
        """Puts back the marks that a replace or an apply drops. Only the guard's own field manager removes them."""
        write = self.write
        if write.manager == marks.GUARD_MANAGER:
            return
        dropped = [key for key in marks.LASTING if old.has(key) and not write.new.has(key) and key not in withdrawn]
        if (
            marks.record_of(write.ref, old)
            and write.new.has(marks.RECORD)
            and not marks.record_of(write.ref, write.new)
        ):
            dropped.append(marks.RECORD)
        if not dropped:
            return
        if marks.is_copy(write.ref, old):
            dropped = [key for key in dropped if key not in (marks.OWNER, marks.RECORD)]
        if not marks.protection(write.ref, old):
            dropped = [key for key in dropped if key != marks.PROTECTED]
        identity = self.tools.identify(write.manager)
        if identity and identity[0].rejects_annotations:
            dropped = [key for key in dropped if not old.in_manifest(write.manager, key)]
        dropped = [key for key in dropped if key not in self.verdict.edit.marks]
        self.set({key: old.get(key) for key in dropped}, "restored")
        if dropped and write.manager in marks.HAND_EDITORS:
            self.verdict.notices.append(messages.restored(dropped))

    def lost_evidence(self, old: Meta, ownership: Ownership, is_fold: bool, is_owner: bool) -> None:
        """Keeps the owner known when a write erases the last sign of it."""
        write = self.write
        if ownership.annotation:
            if any(not each.marker and each.manager == write.manager for each in ownership.holders):
                self._keep_tracked()
            return
        if write.new.get(marks.OWNER) or marks.OWNER in self.verdict.edit.marks or is_fold:
            return
        for holder in ownership.holders:
            tool = self.tools.of(holder.id)
            if holder.marker and tool:
                after = tool.instance_on(write.ref, write.new)
                # Relabelling by hand is a tool's own way to hand an object over, so only a removal is undone.
                erased = not after or (owner_id(tool.name, after) != holder.id and self.tools.identify(write.manager))
                if erased and not is_owner and holder.id == ownership.owner:
                    self.set({marks.OWNER: holder.id}, "owner")
            elif not write.new.entries_of(holder.manager) and self.tools.identify(holder.manager):
                left_to_others = holder.manager == write.manager and not write.new.untracked
                if not left_to_others:
                    self._keep_manager(holder.manager)

    def review_marks(self, old: Meta | None) -> None:
        """Notes a lifted protection, and warns of a mark that does not do what its author thinks."""
        ref, new = self.write.ref, self.write.new
        kept = marks.PROTECTED in self.verdict.edit.marks or new.get(marks.PROTECTED) in marks.PROTECTIONS
        if old and not kept and marks.protection(ref, old):
            self._note("released")
        changed = [key for key in (marks.OWNER, marks.PROTECTED) if new.get(key) not in ("", old and old.get(key))]
        if marks.OWNER in changed and (problem := self.tools.owner_problem(new.get(marks.OWNER))):
            self.verdict.notices.append(messages.useless(marks.OWNER, new, f"{problem}, so every tool is refused"))
        if marks.PROTECTED in changed and new.get(marks.PROTECTED) not in marks.PROTECTIONS:
            self.verdict.notices.append(messages.useless(marks.PROTECTED, new, "it protects nothing; use manual"))
