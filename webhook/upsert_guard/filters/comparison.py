"""Whether registered webhooks are those of a configuration. Managed clusters add selectors, which must not count."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from upsert_guard.filters.webhooks import NAME_LABEL, plan
from upsert_guard.names import Manifest
from upsert_guard.policy import marks
from upsert_guard.policy.scope import Policy


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _essence(hook: Manifest) -> list[Any]:
    """What is sent, and what fails closed."""
    return [hook["name"], hook["failurePolicy"], hook.get("rules"), hook.get("matchConditions")]


def _requirements(hook: Manifest) -> list[Manifest]:
    selectors = (hook.get(each, {}) for each in ("namespaceSelector", "objectSelector"))
    return [requirement for each in selectors for requirement in each.get("matchExpressions", ())]


def fingerprint(hooks: Iterable[Manifest]) -> str:
    def is_own(requirement: Manifest) -> bool:
        return bool(requirement["key"] == NAME_LABEL or requirement["key"].startswith(marks.PREFIX))

    ordered = sorted(hooks, key=lambda hook: hook["name"])
    return digest([[*_essence(hook), list(filter(is_own, _requirements(hook)))] for hook in ordered])


def expected_fingerprint(policy: Policy) -> str:
    return fingerprint(hook for hooks in plan(policy).values() for hook in hooks)


def holds(registered: list[Manifest], wanted: list[Manifest], with_time_outs: bool) -> bool:
    """Any added selector is tolerated here, or the guard would fight whoever adds it. Only its own may not be."""
    by_name = {hook["name"]: hook for hook in registered}

    def is_there(hook: Manifest) -> bool:
        live = by_name[hook["name"]]
        added = (each for each in _requirements(live) if each not in _requirements(hook))
        return (
            _essence(live) == _essence(hook)
            and all(each in _requirements(live) for each in _requirements(hook))
            and not any(each["key"].startswith(marks.PREFIX) for each in added)
            and (not with_time_outs or live["timeoutSeconds"] == hook["timeoutSeconds"])
        )

    return by_name.keys() == {hook["name"] for hook in wanted} and all(map(is_there, wanted))
