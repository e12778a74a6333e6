"""`adopt`, `release` and `protect`. They write the marks themselves, so they work while the guard is down."""

from collections.abc import Callable
from functools import partial
from typing import Any

from upsert_guard.cli.targets import Targets
from upsert_guard.clock import timestamp
from upsert_guard.cluster import unmark
from upsert_guard.cluster.discovery import Resource
from upsert_guard.cluster.identity import whoami
from upsert_guard.cluster.metadata import write_marks
from upsert_guard.errors import GuardError
from upsert_guard.policy import marks
from upsert_guard.policy.evidence import who_owns
from upsert_guard.policy.objects import Key, Meta, Ref
from upsert_guard.policy.recording import adoption_marks
from upsert_guard.policy.standing import Ground
from upsert_guard.policy.text import plain
from upsert_guard.preflight.simulate import tool_for

_UNCHANGED = "unchanged"


class _Command:
    def __init__(self, dry_run: str, **options: Any) -> None:
        self.dry_run = dry_run != "none"
        self.targets = Targets.of(options)
        self.session = self.targets.session

    def write(self, resource: Resource, ref: Ref, meta: Meta, values: dict[Key, Any]) -> None:
        if not self.session.policy.judges(ref):
            raise GuardError("the guard never judges this kind or namespace, so a mark would protect nothing")
        precondition = {"resourceVersion": meta.resource_version}
        write_marks(self.session.client, resource, ref, values, metadata=precondition, dry_run=self.dry_run)

    def run(self, change: Callable[[Resource, Ref, Meta], str]) -> int:
        results = self.targets.each(lambda resource, ref, meta: (ref, change(resource, ref, meta)))
        if results or self.session.output == "json":
            self.session.show(
                [{"ref": ref, "result": result, "dryRun": self.dry_run} for ref, result in results],
                "\n".join(f"{plain(str(ref))}: {result}{' (dry run)' * self.dry_run}" for ref, result in results),
            )
        return 2 if self.targets.failed else 0


def adopt(owner: str, **options: Any) -> int:
    command = _Command(**options)
    tools = command.session.policy.tools
    tool, user = tool_for(tools, owner), whoami(command.session.client).username

    def change(resource: Resource, ref: Ref, meta: Meta) -> str:
        ownership, write = who_owns(tools, ref, meta), partial(command.write, resource, ref, meta)
        recorded = (
            ownership.record is not None and ownership.record.to == owner and meta.get(marks.PROTECTED) != "contested"
        )
        # The bare id of a tool with random instances is consent to a new one, even where it is the owner already.
        has_it = ownership.owner == owner and not (tool.random_instance and owner == tool.name)
        if (recorded and ownership.annotation == owner) or (
            has_it and ownership.annotation and ownership.held_by(owner)
        ):
            return _UNCHANGED
        if has_it and not ownership.annotation and all(holder.id == owner for holder in ownership.holders):
            write({marks.OWNER: owner})
            return f"already belongs to {owner}, which is now recorded"
        source = ownership.evident if ownership.owner == owner else ownership.owner
        write(adoption_marks(ref, meta, to=owner, source=source, how=Ground.CONSENT, by=user, at=timestamp()))
        return f"{owner} may adopt it, and it is protected from deletion"

    return command.run(change)


def release(**options: Any) -> int:
    command = _Command(**options)

    def change(resource: Resource, _: Ref, meta: Meta) -> str:
        if not meta.has(marks.PROTECTED) and not meta.has(marks.RECORD):
            return _UNCHANGED
        unmark.release(command.session.client, command.session.policy.tools, resource, meta, command.dry_run)
        return "released"

    return command.run(change)


def protect(**options: Any) -> int:
    command = _Command(**options)

    def change(resource: Resource, ref: Ref, meta: Meta) -> str:
        if marks.blocks_delete(ref, meta):
            return _UNCHANGED
        command.write(
            resource, ref, meta, {marks.PROTECTED: marks.protection(ref, meta) or "manual", marks.ALLOW_DELETE: None}
        )
        return "protected"

    return command.run(change)
