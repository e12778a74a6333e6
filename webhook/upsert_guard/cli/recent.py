"""`recent`."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from upsert_guard.audit.formats import FORMAT, table
from upsert_guard.cli.session import Session
from upsert_guard.cluster.client import ApiError
from upsert_guard.cluster.journal import OVERRIDE, Entry, Journal, from_events
from upsert_guard.config.decode import convert
from upsert_guard.config.values import Duration
from upsert_guard.errors import GuardError
from upsert_guard.names import OVERRIDES_LEASE, RECENT_LEASE
from upsert_guard.policy.messages.text import plain

_HEAD = ("TIME", "OUTCOME", "REASON", "USER", "OPERATION", "OBJECT", "OWNER", "CLAIMANT", "COUNT")
_OVERRIDES_HEAD = ("TIME", "USER", "WHAT", "OBJECT", "DETAIL", "UNTIL", "COUNT")


def _decision(entry: Entry) -> tuple[object, ...]:
    operation = entry.operation.lower() + " (dry run)" * entry.dry_run
    what = entry.outcome, entry.reason, entry.user, operation, entry.ref, entry.owner, entry.claimant
    return entry.time, *what, entry.count


def _override(entry: Entry) -> tuple[object, ...]:
    what = entry.reason if entry.rule == OVERRIDE else f"{entry.operation.lower()}, by {entry.reason}"
    return entry.time, entry.user, what, entry.ref, entry.detail, entry.until, entry.count


def _read(session: Session, overrides: bool, may_be_a_tenant: bool) -> list[Entry]:
    home, name = session.guard_namespace, OVERRIDES_LEASE if overrides else RECENT_LEASE
    try:
        return Journal(session.client, home, name).read()
    except ApiError as error:
        if error.status != 403:
            raise
    missing = f"you may not get the Lease {home}/{name}"
    if not may_be_a_tenant:
        raise GuardError(f"{missing}. Give -n for one namespace, or ask for the ClusterRole upsert-guard-auditor")
    session.note(f"{missing}, so this is from the namespace's Events, which have no dry runs and last about an hour")
    found = from_events(session.client, session.namespace)
    return [each for each in found if (each.is_override if overrides else each.rule != OVERRIDE)]


def recent(since: str | None, all_namespaces: bool, overrides: bool, **options: Any) -> int:
    age, session = None if since is None else convert(Duration, since, "--since"), Session(**options)
    chosen = None if all_namespaces else session.chosen_namespace
    entries = [each for each in _read(session, overrides, bool(chosen)) if chosen in (None, each.ref.counts_in)]
    if age is not None:
        entries = [each for each in entries if datetime.now(UTC) - datetime.fromisoformat(each.time) <= age]
    head, cells = (_OVERRIDES_HEAD, _override) if overrides else (_HEAD, _decision)
    rows = [[plain(str(cell)) or "-" for cell in cells(each)] for each in entries]
    # The output is a list, so each entry states the version.
    versioned = [msgspec.to_builtins(each) | FORMAT for each in entries]
    session.show(versioned, table([head, *rows]) if rows else f"No recent {'overrides' if overrides else 'decisions'}.")
    return 0
