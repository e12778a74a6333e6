"""The periodic audit's child process: an order on standard input, a summary on standard output."""

import sys
from collections import Counter
from typing import Any

import msgspec

from upsert_guard.audit.scan import scan
from upsert_guard.cluster.client import Client
from upsert_guard.config.load import parse
from upsert_guard.errors import GuardError


class Order(msgspec.Struct):
    # As in the file.
    config: dict[str, Any]
    kubeconfig: str | None


class Summary(msgspec.Struct):
    objects: int
    findings: dict[str, int]
    unlisted: int


def main() -> int:
    order = msgspec.json.decode(sys.stdin.buffer.read(), type=Order)
    try:
        report = scan(Client(order.kubeconfig), parse(msgspec.json.encode(order.config), "", {}), parallel=1)
    except GuardError as error:
        print(error)
        return 2
    counts = Counter(str(item.finding) for item in report.findings)
    sys.stdout.buffer.write(msgspec.json.encode(Summary(len(report.objects), counts, len(report.unlisted))))
    return 0


if __name__ == "__main__":
    sys.exit(main())
