"""`scan` and `check`."""

import sys
import time
from typing import Any

import click

from upsert_guard.audit import formats
from upsert_guard.audit import scan as scanner
from upsert_guard.audit.state import States
from upsert_guard.cli.session import Session
from upsert_guard.cluster.discovery import require_supported_server
from upsert_guard.errors import GuardError
from upsert_guard.policy.builtin import HELM
from upsert_guard.policy.text import plain
from upsert_guard.policy.verdict import Outcome
from upsert_guard.preflight import documents
from upsert_guard.preflight import selector as selectors
from upsert_guard.preflight.check import Preflight


class _Progress:
    """Redraws one line on a terminal. In a log it writes a line now and then."""

    def __init__(self) -> None:
        self.terminal, self.next = sys.stderr.isatty(), 0.0

    def __call__(self, kinds_done: int, kinds: int, objects: int) -> None:
        if (finished := kinds_done == kinds) or time.monotonic() >= self.next:
            self.next = time.monotonic() + (0.1 if self.terminal else 5)
            line = f"Scanned {kinds_done} of {kinds} kinds, {objects:,} objects"
            click.echo(f"\r{line}" if self.terminal else line, nl=finished or not self.terminal, err=True)


def scan(states: tuple[str, ...], selector: str, all_namespaces: bool, **options: Any) -> int:
    given, session = States(states) if states else None, Session(**options)
    require_supported_server(session.client)
    namespace = "" if all_namespaces else session.namespace
    report = scanner.scan(session.client, session.config, namespace, selector, given, _Progress())
    if namespace and not selector and not report.objects and not report.unlisted:
        raise GuardError(f"there is no namespace {namespace!r}")
    formatter = {"json": formats.as_json, "html": formats.as_html}.get(session.output)
    for text in formatter(report) if formatter else formats.as_text(report, wide=session.output == "wide"):
        sys.stdout.buffer.write(text.encode())
    return 2 if report.unlisted else 1 if report.findings else 0


def check(files: tuple[str, ...], recursive: bool, owner: str, delete: bool, selector: str, **options: Any) -> int:
    selects, manifests, session = selectors.parse(selector), documents.read(files, recursive), Session(**options)
    namespace = session.namespace
    if session.policy.tools.require(owner).name == HELM.name and not session.chosen_namespace:
        # Helm puts an object with no namespace into the release's.
        namespace = owner.partition(":")[2].partition("/")[0] or namespace
    preflight = Preflight(session.client, session.config, session.discovery)
    chosen = [each for each in manifests if selects(each.meta)]
    results = preflight.check(chosen, {each.defines for each in manifests}, owner, namespace, delete)
    refused = sum(result.answer.outcome is Outcome.DENIED for result in results)
    lines = [
        f"{result.answer.outcome}: {plain(str(result.ref))} ({result.source})\n  {result.answer.message}"
        for result in results
        if result.answer.outcome is not Outcome.ALLOWED
    ]
    summary = f"{refused} of {len(results)} {'deletes' if delete else 'applies'} would be refused."
    session.show({"refused": refused, "results": results}, "\n".join([*lines, summary]))
    return 1 if refused else 0
