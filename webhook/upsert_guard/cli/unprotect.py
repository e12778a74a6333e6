"""`unprotect`. Unless forced, it stops where a former owner is known to be able to delete the object."""

from typing import Any

from upsert_guard.cli.migration import Migration
from upsert_guard.cli.protection import UNCHANGED
from upsert_guard.cluster import cleanup
from upsert_guard.cluster.discovery import Resource
from upsert_guard.errors import GuardError
from upsert_guard.policy import marks
from upsert_guard.policy.messages.text import first_few, target
from upsert_guard.policy.objects import Meta, Ref


def unprotect(force: bool, done: str, **options: Any) -> int:
    """`done` is the word for an object that has lost its protection."""
    command = Migration(**options)

    def change(resource: Resource, ref: Ref, meta: Meta) -> str:
        if not meta.has(marks.PROTECTED) and not meta.has(marks.RECORD):
            return UNCHANGED
        if not force:
            try:
                command.require_no_pruner(ref, meta)
                if releases := command.other_releases(ref, meta):
                    raise GuardError(
                        f"{first_few(releases)} still lists it, and would delete it. "
                        f"To make Helm forget it: upsert-guard settle {target(ref)}"
                    )
            except GuardError as error:
                raise GuardError(f"not {done}, unless you add --force: {error}") from None
        cleanup.release(command.client, command.tools, resource, meta, command.dry_run)
        return done

    return command.run(change)
