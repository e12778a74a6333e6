"""`doctor` and `uninstall`."""

from collections.abc import Iterator
from typing import Any

import click

from upsert_guard.audit.formats import table
from upsert_guard.cli.session import Session
from upsert_guard.cluster.discovery import Discovery
from upsert_guard.diagnose import doctor as checks
from upsert_guard.errors import GuardError
from upsert_guard.install import uninstall as removal


def doctor(**options: Any) -> int:
    session = Session(**options)
    results = list(checks.examine(session.client, session.chosen_namespace or session.guard_namespace))
    try:
        results += checks.protected_kinds(session.policy, session.discovery) if session.policy.protect else ()
    except GuardError as error:
        results.append(checks.Check("configuration", "failed", str(error)))
    session.show(results, table([(each.status, each.check, each.detail) for each in results]))
    return 1 if any(each.status == "failed" for each in results) else 0


def uninstall(purge: bool, **options: Any) -> int:
    session = Session(**options)
    client, namespace = session.client, session.chosen_namespace or session.guard_namespace

    def steps() -> Iterator[str]:
        yield from removal.remove_webhooks(client)
        discovery = Discovery(client, ignore_groups=session.local.cascade.ignore_groups)
        yield from removal.remove_objects(client, discovery, namespace)
        if purge:
            yield from removal.purge(client, discovery)

    done = []
    for step in steps():
        done.append(step)
        if session.output != "json":
            click.echo(step)
    kept = f"The Namespace {namespace} stays" + ("." if purge else ", as do the marks on objects (see --purge).")
    session.show(done, f"The guard is uninstalled. {kept}")
    return 0
