"""`settle`: the former owner forgets an object, and then it is unprotected."""

from collections import defaultdict
from typing import Any

import click

from upsert_guard.cli.migration import Migration
from upsert_guard.cli.protection import UNCHANGED
from upsert_guard.cluster import cleanup
from upsert_guard.cluster.discovery import Resource
from upsert_guard.cluster.metadata import write_marks
from upsert_guard.errors import GuardError
from upsert_guard.helm import backups
from upsert_guard.helm.revisions import Revision
from upsert_guard.policy.ids import NOBODY, instance_of, tool_of
from upsert_guard.policy.messages.text import first_few, plain, shell_word, target
from upsert_guard.policy.objects import Meta, Ref
from upsert_guard.policy.standing import Standing, former_owners
from upsert_guard.policy.tools.helm import HELM


def settle(backup: str | None, **options: Any) -> int:
    command = Migration(**options)
    to_edit: dict[Revision, list[Ref]] = defaultdict(list)
    spared: set[Ref] = set()

    def plan(_: Resource, ref: Ref, meta: Meta) -> tuple[Ref, list[str]] | None:
        standing = command.standing(ref, meta)
        releases: list[str] | None = _stuck_on_it(command, standing)
        if releases:
            spared.add(ref)
        elif (releases := _releases_to_forget(command, ref, meta, standing)) is None:
            return None
        revisions = [each for release in releases for each in command.revisions_of(release)]
        if busy := [each.release for each in revisions if each.status.startswith("pending")]:
            raise GuardError(f"Helm is at work on {plain(busy[0])}; try again when it has finished")
        listing = [each for each in revisions if each.lists(ref)]
        _require_other_owner(ref, standing, listing)
        for each in listing:
            to_edit[each].append(ref)
        return ref, releases

    forgetting = dict(filter(None, command.targets.each(plan)))
    if to_edit and not command.dry_run:
        edited = list(to_edit)
        click.echo(backups.to_file(edited, backup) if backup else backups.beside(command.client, edited), err=True)
    for revision, refs in to_edit.items():
        revision.store_without(command.client, refs, command.dry_run)

    waiting: list[Ref] = []

    def finish(resource: Resource, ref: Ref, meta: Meta) -> str:
        if ref in spared:
            return f"{first_few(forgetting[ref])} no longer lists it, and it stays as it is. Uninstall again"
        return _finish(command, forgetting, waiting, resource, ref, meta)

    return command.run(finish) or int(bool(waiting))


def _stuck_on_it(command: Migration, standing: Standing) -> list[str]:
    """The releases whose uninstall was refused the object, unless that is just the end of a hand-over."""
    stuck = command.being_uninstalled(standing.ref)
    changed_hands = former_owners.was_refused(standing) or former_owners.has_arrived(command.tools, standing)
    return [] if changed_hands and former_owners.present_owner(command.tools, standing) not in stuck else stuck


def _releases_to_forget(command: Migration, ref: Ref, meta: Meta, standing: Standing) -> list[str] | None:
    """None if there is nothing to settle."""
    record, not_yet = standing.record, GuardError(f"{plain(standing.owner)} has not applied it yet")
    if record:
        if not former_owners.has_arrived(command.tools, standing):
            raise not_yet
        source = {record.source} if tool_of(record.source) == HELM.name and instance_of(record.source) else set()
        return sorted({*command.other_releases(ref, meta), *source} - {standing.owner})
    if former_owners.was_refused(standing):
        return command.other_releases(ref, meta)
    if not standing.annotation and len(holders := {tool_of(each.id) for each in standing.holders}) > 1:
        raise GuardError(f"{' and '.join(sorted(holders))} both have it, and no owner is named. Name one with `adopt`")
    # It changed hands before the guard came, so there is no record.
    releases = command.other_releases(ref, meta) if standing.annotation or standing.label else []
    if releases and not standing.held_by(standing.owner):
        raise not_yet
    return releases if releases or any(former_owners.former_pruners(command.tools, standing)) else None


def _require_other_owner(ref: Ref, standing: Standing, listing: list[Revision]) -> None:
    """A release that has installed the object keeps it, unless somebody else is clearly the owner."""
    for each in listing if not standing.annotation else ():
        if each.status == "deployed" and (standing.owner == NOBODY or standing.held_by(each.release)):
            raise GuardError(
                f"{plain(each.release)} has installed it, and no other owner is named. Name one with `adopt`. "
                f"If it is that release's: upsert-guard adopt {target(ref)} --owner {shell_word(each.release)}"
            )


def _finish(
    command: Migration, forgetting: dict[Ref, list[str]], waiting: list[Ref], resource: Resource, ref: Ref, meta: Meta
) -> str:
    if ref not in forgetting:
        return UNCHANGED
    standing, releases = command.standing(ref, meta), forgetting[ref]
    forgotten = f"{first_few(releases)} no longer lists it; " if releases else ""
    pruners = [each for each in former_owners.former_pruners(command.tools, standing) if each.stopped_by(meta)]
    if pruners:
        values = {key: value for each in pruners for key, value in each.stopped_by(meta).items()}
        unchanged = {"resourceVersion": meta.resource_version}
        meta = write_marks(command.client, resource, ref, values, metadata=unchanged, dry_run=command.dry_run)
        forgotten += f"{first_few([each.owner for each in pruners])} no longer prunes it; "
    try:
        command.require_no_pruner(ref, meta)
    except GuardError as error:
        waiting.append(ref)
        return f"{forgotten}still protected: {error}"
    then = f"and then: upsert-guard unprotect {target(ref)}"
    if unseen := _release_out_of_sight(command, standing):
        waiting.append(ref)
        return f"still protected: no record of {plain(unseen)} was found. Make sure that it no longer lists it, {then}"
    # A Helm release that listed it explains a refusal, so no other tool is suspected then.
    suspects = former_owners.may_have_it_in_state(command.tools, standing)
    if suspects and (standing.record or not releases):
        waiting.append(ref)
        who = "its former owner" if standing.record else "the tool that was refused it"
        how = "; ".join(f"{tool.name}: {tool.how_to_forget(ref)}" for tool in suspects)
        return f"{forgotten}still protected. Make {who} forget it ({how}), {then}"
    # Somebody chose a manual protection, for reasons that outlast the migration.
    stays = standing.label == "manual"
    cleanup.release(command.client, command.tools, resource, meta, command.dry_run, keep_label=stays)
    return forgotten + ("settled, and its manual protection stays" if stays else "released")


def _release_out_of_sight(command: Migration, standing: Standing) -> str:
    """Returns the former release if its records may be in a database, or in a namespace that the caller cannot read."""
    source = standing.record.source if standing.record else NOBODY
    is_release = tool_of(source) == HELM.name and instance_of(source)
    return source if is_release and not HELM.is_told_to_keep(standing.meta) and not command.revisions_of(source) else ""
