"""The webhook configurations.

The API server picks a webhook by the namespace's mode label, and the webhook's path tells the guard that mode. So the
guard looks up no namespace, and a changed label takes effect with the failure policy that belongs to it.

An ordinary write pays for each filter that it meets, so it meets only two: the recorder's, which is open and gives
every answer, and a closed one behind it, which holds claims back when the recorder did not answer.
"""

import base64
import hashlib
import json
from collections.abc import Iterable
from typing import Any

from upsert_guard.filters import cel
from upsert_guard.filters.conditions import Filters
from upsert_guard.names import NAME, Manifest, manifest
from upsert_guard.policy import marks
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.releases import OPERATIONS
from upsert_guard.policy.scope import Policy

TIMEOUT_SECONDS = 5
# For the answers that need many requests to the API server.
LOOKUP_TIMEOUT_SECONDS = 10
_NAME_LABEL = "kubernetes.io/metadata.name"
_ACTIVE = (Mode.ENFORCE, Mode.WARN, Mode.AUDIT)
_CREATES, _UPDATES, _DELETES = "CREATE", "UPDATE", "DELETE"


def _requirement(key: str, operator: str, values: Iterable[str]) -> Manifest:
    return {"key": key, "operator": operator, "values": [str(value) for value in values]}


def _hook(
    name: str, path: str, operation: str, condition: str, selector: list[Manifest] | None, labelled: bool = False
) -> Manifest:
    """A webhook with no namespace selector is for cluster-scoped objects. Its `path` becomes the clientConfig."""
    cascades = selector is None and operation == _DELETES
    hook: Manifest = {
        "name": f"{name}.upsert-guard.io",
        "path": path,
        "admissionReviewVersions": ["v1"],
        "failurePolicy": "Fail" if name.endswith("-closed") else "Ignore",
        "sideEffects": "NoneOnDryRun",
        "timeoutSeconds": LOOKUP_TIMEOUT_SECONDS if cascades else TIMEOUT_SECONDS,
        "rules": [
            {
                "apiGroups": ["*"],
                "apiVersions": ["*"],
                "resources": ["*"],
                "operations": [operation],
                "scope": "Cluster" if selector is None else "Namespaced",
            }
        ],
        "matchConditions": [{"name": "needs-the-guard", "expression": condition}],
    }
    if selector is not None:
        hook["namespaceSelector"] = {"matchExpressions": selector}
    if labelled:
        hook["objectSelector"] = {"matchExpressions": [{"key": marks.PROTECTED.name, "operator": "Exists"}]}
    return hook


def _release_hook(policy: Policy, judged: Manifest) -> Manifest:
    """Labels pick out Helm's pending records, so no other write pays for a filter.

    One webhook serves every mode, because each object that the record lists has the mode of its own namespace.
    """
    active = (
        _requirement(marks.MODE.name, "In", _ACTIVE)
        if policy.mode is Mode.OFF
        else _requirement(marks.MODE.name, "NotIn", [Mode.OFF])
    )
    hook = _hook("releases", "/validate", _CREATES, "", [active, judged])
    del hook["matchConditions"]
    hook["rules"][0] |= {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps", "secrets"]}
    pending = [_requirement("owner", "In", ["helm"]), _requirement("status", "In", OPERATIONS)]
    return hook | {"objectSelector": {"matchExpressions": pending}, "timeoutSeconds": LOOKUP_TIMEOUT_SECONDS}


def _cluster_validating(filters: Filters) -> list[Manifest]:
    active, enforced = filters.cluster_scope(_ACTIVE), filters.cluster_scope((Mode.ENFORCE,))
    claims = cel.all_of(filters.closed_updates(), enforced, filters.not_system)
    references = cel.all_of(filters.closed_references(), enforced, filters.not_system)
    held = cel.all_of(filters.closed_deletes(cluster_scoped=True), enforced)
    closed_deletes = cel.any_of(held, filters.home_deletes(by_controller=False))
    left_open = filters.open_deletes(enforced, cluster_scoped=True, with_unprotected=True)
    open_deletes = cel.any_of(cel.all_of(left_open, active), filters.home_deletes(by_controller=True))
    return [
        _hook("cluster-claims-closed", "/validate", _UPDATES, claims, None),
        *[_hook("cluster-references-closed", "/validate", _UPDATES, references, None, True)] * (references != "false"),
        _hook("cluster-deletes-closed", "/validate", _DELETES, closed_deletes, None),
        _hook("cluster-deletes", "/validate", _DELETES, open_deletes, None),
    ]


def plan(policy: Policy) -> dict[str, list[Manifest]]:
    """The webhooks of each configuration, before it is known where the guard runs."""
    filters = Filters(policy)
    creates, updates, closed_writes = filters.creates(), filters.updates(), filters.closed_updates()
    references, foreign = filters.closed_references(), filters.unlabelled_deletes()
    # With no `protect` rule, only a labelled object is protected, and other deletes need not meet those filters.
    by_label = not policy.protect
    judged = _requirement(_NAME_LABEL, "NotIn", policy.unjudged_namespaces)
    mutating, validating = [], []

    for label in (None, *_ACTIVE):
        mode = label or policy.mode
        if mode is Mode.OFF:
            continue
        suffix, route = (f"-{label}", f"/{label}") if label else ("", "")
        chosen = _requirement(marks.MODE.name, "In", [label]) if label else _requirement(marks.MODE.name, "NotIn", Mode)
        selector = [chosen, judged]
        mutating.append(_hook(f"creates{suffix}", f"/mutate{route}", _CREATES, creates, selector))
        mutating.append(_hook(f"updates{suffix}", f"/mutate{route}", _UPDATES, updates, selector))
        path, enforced = f"/validate{route}", "true" if mode is Mode.ENFORCE else "false"
        if mode is Mode.ENFORCE:
            not_system = [*selector, _requirement(_NAME_LABEL, "NotIn", ["kube-system"])]
            validating.append(_hook(f"claims{suffix}-closed", path, _UPDATES, closed_writes, not_system))
            if references != "false":
                validating.append(_hook(f"references{suffix}-closed", path, _UPDATES, references, not_system, True))
            held = filters.closed_deletes(cluster_scoped=False)
            validating.append(_hook(f"deletes{suffix}-closed", path, _DELETES, held, selector, by_label))
        left_open = filters.open_deletes(enforced, cluster_scoped=False, with_unprotected=not by_label)
        validating.append(_hook(f"deletes{suffix}", path, _DELETES, left_open, selector, by_label))
        if by_label and foreign != "false":
            validating.append(_hook(f"foreign{suffix}", path, _DELETES, foreign, selector))

    active = filters.cluster_scope(_ACTIVE)
    mutating.append(_hook("cluster-creates", "/mutate", _CREATES, cel.all_of(creates, active), None))
    mutating.append(_hook("cluster-updates", "/mutate", _UPDATES, cel.all_of(updates, active), None))
    validating += _cluster_validating(filters)
    if policy.tools.embeddable:
        validating.append(_release_hook(policy, judged))
    return {"MutatingWebhookConfiguration": mutating, "ValidatingWebhookConfiguration": validating}


def configurations(policy: Policy, url: str = "", ca: bytes = b"") -> list[Manifest]:
    """Without a URL, the webhooks point at the guard's Service."""
    built = []
    for kind, hooks in plan(policy).items():
        for hook in hooks:
            path = hook.pop("path")
            service = {"name": NAME, "namespace": policy.namespace, "path": path, "port": 443}
            hook["clientConfig"] = {"url": url.rstrip("/") + path} if url else {"service": service}
            if ca:
                hook["clientConfig"]["caBundle"] = base64.b64encode(ca).decode()
        built.append(manifest("admissionregistration.k8s.io/v1", kind, NAME, webhooks=hooks))
    return built


def fingerprint(hooks: Iterable[Manifest]) -> str:
    """A digest of what is sent and what fails closed. It ignores the selectors that managed clusters add."""

    def essence(hook: Manifest) -> list[Any]:
        requirements = [
            each
            for selector in ("namespaceSelector", "objectSelector")
            for each in hook.get(selector, {}).get("matchExpressions", ())
            if each["key"] == _NAME_LABEL or each["key"].startswith(marks.PREFIX)
        ]
        return [hook["name"], hook["failurePolicy"], hook.get("rules"), hook.get("matchConditions"), requirements]

    ordered = [essence(hook) for hook in sorted(hooks, key=lambda hook: hook["name"])]
    return hashlib.sha256(json.dumps(ordered, sort_keys=True).encode()).hexdigest()[:16]


def expected_fingerprint(policy: Policy) -> str:
    return fingerprint(hook for hooks in plan(policy).values() for hook in hooks)
