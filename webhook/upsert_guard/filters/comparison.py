"""Whether registered webhooks are those of a configuration. Managed clusters add selectors, which must not count."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from upsert_guard.filters.webhooks import NAME_LABEL, plan
from upsert_guard.names import Manifest
from upsert_guard.policy import marks
from upsert_guard.policy.scope import Policy, unjudged_namespaces


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _essence(hook: Manifest) -> list[Any]:
    """What is sent, and what fails closed."""
    return [hook["name"], hook["failurePolicy"], hook.get("rules"), hook.get("matchConditions")]


def _requirements(hook: Manifest) -> list[Manifest]:
    selectors = (hook.get(each, {}) for each in ("namespaceSelector", "objectSelector"))
    return [requirement for each in selectors for requirement in each.get("matchExpressions", ())]


def _own_requirements(hook: Manifest) -> list[Manifest]:
    """A platform may leave out namespaces by name, as the guard does. The guard's lists are told by their shape."""
    found = _requirements(hook)
    is_namespaced = any(each["key"] == marks.MODE.name for each in found)

    def is_own(each: Manifest) -> bool:
        names = each.get("values", []) if each["key"] == NAME_LABEL and is_namespaced else []
        spares_system = names == ["kube-system"] and hook["name"].startswith("claims-")
        is_unjudged = bool(names) and tuple(names) == unjudged_namespaces(names[0]) and names[0] != "kube-system"
        return each["key"].startswith(marks.PREFIX) or spares_system or is_unjudged

    return [each for index, each in enumerate(found) if is_own(each) and each not in found[index + 1 :]]


def left_out_namespaces(hooks: Iterable[Manifest]) -> set[str]:
    """Those that somebody else has taken out of the webhooks."""
    added = (each for hook in hooks for each in _requirements(hook) if each not in _own_requirements(hook))
    return {
        name
        for each in added
        if (each["key"], each.get("operator")) == (NAME_LABEL, "NotIn")
        for name in each["values"]
    }


def fingerprint(hooks: Iterable[Manifest]) -> str:
    return digest([[*_essence(hook), _own_requirements(hook)] for hook in sorted(hooks, key=lambda hook: hook["name"])])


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
