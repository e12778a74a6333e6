"""`release` and `settle`. Neither lifts a protection while a former owner is known to be able to delete the object."""

import os
from collections import defaultdict
from functools import cache, partial
from typing import Any

import click
import msgspec

from upsert_guard.cli.protection import UNCHANGED, Command
from upsert_guard.clock import timestamp
from upsert_guard.cluster import cleanup
from upsert_guard.cluster.client import ApiError
from upsert_guard.cluster.discovery import Resource
from upsert_guard.errors import GuardError
from upsert_guard.helm.revisions import Revision, stored_revisions
from upsert_guard.policy import former_owners, marks
from upsert_guard.policy.builtin import HELM
from upsert_guard.policy.ids import instance_of, owner_id, tool_of
from upsert_guard.policy.mistaken_ids import corrected
from upsert_guard.policy.objects import Meta, Ref
from upsert_guard.policy.ownership import Ownership, who_owns
from upsert_guard.policy.text import first_few, plain, target

# Only these make Helm delete anything. A rollback to another revision is judged as a takeover.
_IN_FORCE = "status notin (superseded,uninstalled)"


class _Settler:
    def __init__(self, options: dict[str, Any]) -> None:
        self.command = Command(**options)
        self.command.targets.only_what_exists = True
        self.client, self.tools = self.command.session.client, self.command.session.policy.tools
        self._revisions = cache(lambda namespace, selector: list(stored_revisions(self.client, namespace, selector)))

    def ownership(self, ref: Ref, meta: Meta) -> Ownership:
        return who_owns(self.tools, ref, corrected(self.tools, ref, meta))

    def other_releases(self, ref: Ref, meta: Meta) -> list[str]:
        """The Helm releases, other than the owner, that would delete the object."""
        ownership = self.ownership(ref, meta)
        named = {ownership.record.source if ownership.record else "", owner_id(HELM.name, HELM.instance_on(ref, meta))}
        owner = former_owners.present_owner(self.tools, ref, meta, ownership)
        known = {each for each in named - {owner} if tool_of(each) == HELM.name and instance_of(each)}
        revisions = [revision for each in known for revision in self.revisions_of(each, _IN_FORCE)]
        # The object shows nothing of a release that was refused it, or that had it before the last owner.
        if ownership.record or former_owners.was_refused(ref, meta, ownership):
            revisions += self._within_sight(ref)
        return sorted({each.release for each in revisions if each.release != owner and each.lists(ref)})

    def _within_sight(self, ref: Ref) -> list[Revision]:
        for namespace in dict.fromkeys(("", ref.namespace)):
            try:
                found = self._revisions(namespace, _IN_FORCE)
            except ApiError as error:
                if error.status != 403:
                    raise
                continue
            # Somebody else's broken record must not hold up every release.
            for each in found:
                if isinstance(each, GuardError):
                    self.command.session.note(str(each))
            return [each for each in found if isinstance(each, Revision)]
        self.command.session.note("you may not read Helm's records, so a release that lists an object goes unnoticed")
        return []

    def revisions_of(self, release: str, selector: str = "status") -> list[Revision]:
        namespace, _, name = instance_of(release).partition("/")
        found = self._revisions(namespace, f"name={name},{selector}")
        if unreadable := next((each for each in found if isinstance(each, GuardError)), None):
            raise unreadable
        return [each for each in found if isinstance(each, Revision)]

    def require_no_pruner(self, ref: Ref, meta: Meta) -> None:
        if pruner := former_owners.would_prune(self.tools, meta, self.ownership(ref, meta)):
            tool, owner = pruner
            how = f"kubectl annotate --overwrite {target(ref)} {tool.keep_annotation}" if tool.keeps else tool.forget
            raise GuardError(f"{plain(owner)} would still prune it. Take it out of that source, and first: {how}")

    def release(self, resource: Resource, meta: Meta) -> None:
        cleanup.release(self.client, self.tools, resource, meta, self.command.dry_run)


def release(force: bool, **options: Any) -> int:
    settler = _Settler(options)

    def change(resource: Resource, ref: Ref, meta: Meta) -> str:
        if not meta.has(marks.PROTECTED) and not meta.has(marks.RECORD):
            return UNCHANGED
        if not force:
            try:
                settler.require_no_pruner(ref, meta)
                if releases := settler.other_releases(ref, meta):
                    raise GuardError(
                        f"{first_few(releases)} still lists it, and would delete it. "
                        f"To make Helm forget it: upsert-guard settle {target(ref)}"
                    )
            except GuardError as error:
                raise GuardError(f"not released, unless you add --force: {error}") from None
        settler.release(resource, meta)
        return "released"

    return settler.command.run(change)


def settle(backup: str | None, **options: Any) -> int:
    settler = _Settler(options)
    command, tools = settler.command, settler.tools
    to_edit: dict[Revision, list[Ref]] = defaultdict(list)

    def plan(_: Resource, ref: Ref, meta: Meta) -> tuple[Ref, list[str]] | None:
        ownership = settler.ownership(ref, meta)
        if not ownership.record and not former_owners.was_refused(ref, meta, ownership):
            return None
        if ownership.record and not former_owners.has_arrived(tools, meta, ownership):
            raise GuardError(f"{plain(ownership.owner)} has not applied it yet")
        releases = settler.other_releases(ref, meta)
        if ownership.record and tool_of(source := ownership.record.source) == HELM.name and instance_of(source):
            releases = sorted({*releases, source} - {ownership.owner})
        revisions = [each for release in releases for each in settler.revisions_of(release)]
        if busy := [each.release for each in revisions if each.status.startswith("pending")]:
            raise GuardError(f"Helm is at work on {plain(busy[0])}; try again when it has finished")
        for each in filter(lambda each: each.lists(ref), revisions):
            to_edit[each].append(ref)
        return ref, releases

    forgetting = dict(filter(None, command.targets.each(plan)))
    if to_edit and not command.dry_run:
        _save(list(to_edit), backup or f"helm-records-{timestamp().replace(':', '')}.json")
    for revision, refs in to_edit.items():
        revision.store_without(settler.client, refs, command.dry_run)

    waiting: list[Ref] = []
    return command.run(partial(_finish, settler, forgetting, waiting)) or int(bool(waiting))


def _finish(
    settler: _Settler, forgetting: dict[Ref, list[str]], waiting: list[Ref], resource: Resource, ref: Ref, meta: Meta
) -> str:
    if ref not in forgetting:
        return UNCHANGED
    ownership, releases = settler.ownership(ref, meta), forgetting[ref]
    forgotten = f"{first_few(releases)} no longer lists it; " if releases else ""
    try:
        settler.require_no_pruner(ref, meta)
    except GuardError as error:
        waiting.append(ref)
        return f"{forgotten}still protected: {error}"
    # A Helm release that listed it explains a refusal, so no other tool is suspected then.
    suspects = former_owners.may_have_it_in_state(settler.tools, ref, meta, ownership)
    if suspects and (ownership.record or not releases):
        waiting.append(ref)
        who = "its former owner" if ownership.record else "the tool that was refused it"
        how = "; ".join(f"{tool.name}: {tool.forget}" for tool in suspects)
        return f"{forgotten}still protected. Make {who} forget it ({how}), and then: upsert-guard release {target(ref)}"
    settler.release(resource, meta)
    return f"{forgotten}released"


def _save(revisions: list[Revision], path: str) -> None:
    """`kubectl replace` takes the file as it is. It holds Secrets, so only its owner may read it."""
    kept = ("name", "namespace", "labels", "annotations")
    items = [
        each.stored | {"metadata": {key: value for key, value in each.stored["metadata"].items() if key in kept}}
        for each in revisions
    ]
    try:
        with open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
            file.write(msgspec.json.encode({"apiVersion": "v1", "kind": "List", "items": items}))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise GuardError(f"cannot save Helm's records to {path}: {error.strerror}; nothing was changed") from None
    click.echo(
        f"Saved {len(items)} of Helm's records to {path}. It holds Secrets; delete it once all is well.", err=True
    )
