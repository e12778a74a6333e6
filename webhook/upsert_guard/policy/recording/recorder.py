"""What the recorder writes on an admitted write: only what Kubernetes would forget."""

from datetime import datetime, timedelta

from upsert_guard.policy import marks
from upsert_guard.policy.claims.claim import Claim
from upsert_guard.policy.claims.facts import Facts, Ruling
from upsert_guard.policy.ids import NOBODY, covers, is_bare, owner_id
from upsert_guard.policy.messages import write_messages
from upsert_guard.policy.objects import Key, Meta, Write
from upsert_guard.policy.recording import adoption
from upsert_guard.policy.recording.adoption import Adoption
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.standing import Standing, authorship, standing_of
from upsert_guard.policy.standing.evidence import declares_patch
from upsert_guard.policy.verdict import Reason, Verdict

_RENEWED_FOR = timedelta(hours=1)


class Recorder:
    """Gathers the edits to one write into its verdict. Each `after_` method returns that verdict."""

    def __init__(self, policy: Policy, write: Write, verdict: Verdict, now: str) -> None:
        self.policy, self.tools, self.write, self.verdict, self.now = policy, policy.tools, write, verdict, now

    def after_create(self) -> Verdict:
        creator, new = self._remember_creator(), self.write.new
        named = new.get(marks.OWNER)
        from_backup = new.has(marks.RECORD) or any(entry.manager in marks.BACKUP_MANAGERS for entry in new.entries)
        # Consent normally waits for the adopter's apply, but Terraform would fail an apply that gained a record.
        if (
            (tool := self.tools.of(named))
            and tool.rejects_annotations
            and not covers(named, creator)
            and not from_backup
        ):
            self._record(Adoption(named, creator, Reason.CONSENT))
        self._warn_of_useless_marks(None)
        return self.verdict

    def after_edit(self, old: Meta, standing: Standing) -> Verdict:
        """For an update that is no tool's claim."""
        self._record_new_consent(old, standing, by_tool=False)
        self._restore_dropped_marks(old)
        self._keep_owner_known(old, standing, by_owner=False)
        self._note_import(old, standing)
        self._renew_override(old)
        return self._finish(old)

    def after_claim(self, facts: Facts, ruling: Ruling) -> Verdict:
        old, standing, claims_it = facts.old, facts.standing, ruling.reason is not Reason.CONTRIBUTION
        if ruling.adoption:
            self._record(ruling.adoption)
        self._set(ruling.owner_marks, "owner")
        if marks.RECORD not in self.verdict.edit.marks:
            self._record_new_consent(old, standing, by_tool=claims_it)
        self._restore_dropped_marks(old, ruling.withdrawn)
        self._note_contributor(old, facts.claim, is_contribution=not claims_it)
        # A fold renames the owner's entry on purpose.
        if standing.annotation or not facts.claim.is_fold:
            self._keep_owner_known(old, standing, by_owner=claims_it)
        return self._finish(old)

    def _finish(self, old: Meta) -> Verdict:
        self._note_former_contributors(old)
        kept = marks.PROTECTED in self.verdict.edit.marks or self.write.new.get(marks.PROTECTED) in marks.PROTECTIONS
        if not kept and marks.protection(self.write.ref, old):
            self._note("released")
        self._warn_of_useless_marks(old)
        return self.verdict

    def _note(self, change: str) -> None:
        if change not in self.verdict.changes:
            self.verdict.changes.append(change)

    def _set(self, values: dict[Key, str], change: str) -> None:
        new, manager = self.write.new, self.write.manager
        for key, value in values.items():
            # The record is the guard's alone. Any other value in the applier's manifest stands.
            if new.get(key) != value and (key == marks.RECORD or not new.in_manifest(manager, key)):
                self.verdict.edit.marks[key] = value
                self._note(change)
                self._keep_one_entry()

    def _record(self, change: Adoption) -> None:
        write = self.write
        self._set(change.as_marks(write.ref, write.old or write.new, write.user.username, self.now), change.change)

    def _keep_manager(self, manager: str) -> None:
        if manager not in self.verdict.edit.placeholders:
            self.verdict.edit.placeholders.append(manager)
            self._note("owner")

    def _keep_one_entry(self) -> None:
        """With no entry at all, the next apply credits the marks to `before-first-apply`, which tools fold and drop."""
        if not self.write.new.managed_fields:
            self.verdict.edit.placeholders = self.verdict.edit.placeholders or [marks.GUARD_MANAGER]

    def _remember_creator(self) -> str:
        """A creator's entry can vanish, and an object with only a name never has one. Returns the creator's id."""
        write = self.write
        if not (identity := self.tools.identify(write.manager)):
            return NOBODY
        tool, creator = identity
        instance = tool.instance_on(write.ref, write.new)
        creator = owner_id(tool.name, instance) if instance else creator
        # A marker is enough, unless the manifest calls itself a patch or the manager's name suggests another tool.
        needs_annotation = (
            declares_patch(write.new, write.manager) or self.tools.alias if tool.by_marker else not instance
        )
        if tool.rejects_annotations:
            self._keep_manager(write.manager)
        elif needs_annotation and not write.new.has(marks.OWNER):
            self._set({marks.OWNER: creator}, "owner")
        return creator

    def _note_contributor(self, old: Meta, claim: Claim, is_contribution: bool) -> None:
        """Once it has an entry, a contributor looks like an owner. So its arrival is noted, until it goes or adopts."""
        stays = is_contribution and bool(self.write.new.entries_of(claim.manager))
        # An apply with no marker gives a marker tool no hold on the object.
        arrives = stays and not old.entries_of(claim.manager) and not (claim.tool.by_marker and is_bare(claim.claimant))
        noted = claim.manager in marks.noted_contributors(self.write.new)
        if (arrives and not noted) or (noted and not stays):
            self.verdict.edit.contributors[claim.manager] = stays

    def _note_import(self, old: Meta, standing: Standing) -> None:
        """A typed resource's first update of an object shows that it did not make it. Later, nothing would."""
        for tool in self.tools.typed:
            arrived = [
                each for each in tool.typed_managers if self.write.new.entries_of(each) and not old.entries_of(each)
            ]
            if arrived and not (
                authorship.is_tools(self.tools, tool, standing) or authorship.maker_is_unknown(standing)
            ):
                self.verdict.edit.contributors |= dict.fromkeys(
                    set(arrived) - marks.noted_contributors(self.write.new), True
                )

    def _renew_override(self, old: Meta) -> None:
        """Gives an override that is set by hand a new end, where that of an earlier one would cancel it."""
        new, until = self.write.new, marks.ALLOW_DELETE_UNTIL
        is_new = marks.has_override(new) and new.get(marks.ALLOW_DELETE) != old.get(marks.ALLOW_DELETE)
        is_by_hand = self.write.manager in (marks.GUARD_MANAGER, *marks.HAND_EDITORS)
        if is_new and is_by_hand and new.get(until) == old.get(until) and not marks.delete_allowed(new):
            end = datetime.fromisoformat(self.now) + _RENEWED_FOR
            self.verdict.edit.marks[until] = end.strftime("%Y-%m-%dT%H:%M:%SZ")

    def _note_former_contributors(self, old: Meta) -> None:
        """A contributor that came while the guard was away has no note, and this write may remove its permit."""
        ref, new = self.write.ref, self.write.new
        if all(old.get(key) == new.get(key) for key in (marks.CONTRIBUTORS, marks.INTENT)):
            return
        before, after = (standing_of(self.policy, ref, meta, None, self.write.manager) for meta in (old, new))
        writers = {each.manager for each in new.entries} - {marks.GUARD_MANAGER, *marks.HAND_EDITORS}
        # A tool that is alone on the object is its owner, and was listed only to let another of its instances patch.
        if len(writers) > 1:
            former = (before.contributors - after.contributors - {self.write.manager}) & writers
            self.verdict.edit.contributors |= dict.fromkeys(sorted(former), True)

    def _record_new_consent(self, old: Meta, standing: Standing, by_tool: bool) -> None:
        named, record = self.write.new.get(marks.OWNER), marks.record_of(self.write.ref, self.write.new)
        is_new = named != standing.annotation and not (record and record.to == named)
        if standing.record and not record and named == standing.record.source:
            return  # An adoption is being taken back.
        tool = self.tools.of(named) if is_new and not self.tools.owner_problem(named) else None
        if tool and (change := adoption.by_annotation(standing, old, named, tool, by_tool)):
            self._record(change)

    def _restore_dropped_marks(self, old: Meta, withdrawn: tuple[Key, ...] = ()) -> None:
        """A replace or an apply drops marks by accident. Only the guard's own field manager removes them."""
        write = self.write
        if write.manager == marks.GUARD_MANAGER:
            return
        dropped = [
            key for key in marks.RESTORED_IF_DROPPED if old.has(key) and not write.new.has(key) and key not in withdrawn
        ]
        overwritten = write.new.has(marks.RECORD) and not marks.record_of(write.ref, write.new)
        if overwritten and marks.record_of(write.ref, old):
            dropped.append(marks.RECORD)
        if dropped := [key for key in dropped if self._is_worth_restoring(old, key)]:
            self._set({key: old.get(key) for key in dropped}, "restored")
            if write.manager in marks.HAND_EDITORS:
                self.verdict.notices.append(write_messages.restored(dropped))

    def _is_worth_restoring(self, old: Meta, key: Key) -> bool:
        write, identity = self.write, self.tools.identify(self.write.manager)
        if key == marks.PROTECTED:
            is_copy = not marks.protection(write.ref, old)
        else:
            is_copy = key != marks.CONTRIBUTORS and marks.has_copied_record(write.ref, old)
        # Terraform planned to remove what it took out of its own manifest, and would fail if that came back.
        planned = identity and identity[0].rejects_annotations and old.in_manifest(write.manager, key)
        return not is_copy and not planned and key not in self.verdict.edit.marks

    def _keep_owner_known(self, old: Meta, standing: Standing, by_owner: bool) -> None:
        """A write may erase the last sign of the owner: its marker, or its entry."""
        write = self.write
        if standing.annotation:
            if any(not each.marker and each.manager == write.manager for each in standing.holders):
                self._keep_one_entry()
            return
        if write.new.get(marks.OWNER) or marks.OWNER in self.verdict.edit.marks:
            return
        for holder in standing.holders:
            tool = self.tools.of(holder.id)
            if holder.marker and tool:
                marker, after = tool.marker_on(write.ref, write.new)
                is_same = marker == holder.marker and owner_id(tool.name, after) == holder.id
                # Relabelling by hand is a tool's own way to hand an object over. A label that charts set too is not.
                is_relabelled = marker and not marker.shared and not self.tools.identify(write.manager)
                erased = not is_same and not is_relabelled
                if erased and not by_owner and holder.id == standing.owner:
                    self._set({marks.OWNER: holder.id}, "owner")
            elif not write.new.entries_of(holder.manager) and self.tools.identify(holder.manager):
                left_to_others = holder.manager == write.manager and not write.new.untracked
                if not left_to_others:
                    self._keep_manager(holder.manager)

    def _warn_of_useless_marks(self, old: Meta | None) -> None:
        new = self.write.new
        changed = [key for key in (marks.OWNER, marks.PROTECTED) if new.get(key) not in ("", old and old.get(key))]
        if marks.OWNER in changed and (problem := self.tools.owner_problem(new.get(marks.OWNER))):
            self.verdict.notices.append(
                write_messages.useless(marks.OWNER, new, f"{problem}, so every tool is refused")
            )
        if marks.PROTECTED in changed and new.get(marks.PROTECTED) not in marks.PROTECTIONS:
            self.verdict.notices.append(write_messages.useless(marks.PROTECTED, new, "it protects nothing; use manual"))
