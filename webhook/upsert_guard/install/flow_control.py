"""The guard's own share of the API server, under API Priority and Fairness.

A request keeps its seat while it waits for a webhook. By default the guard would queue with every other ServiceAccount,
so its lookups could wait for the very requests that wait for them.
"""

from upsert_guard.names import NAME, Manifest, manifest

GROUP = "flowcontrol.apiserver.k8s.io"
KINDS = SCHEMA, LEVEL = "FlowSchema", "PriorityLevelConfiguration"
# Kubernetes' own schemas for ServiceAccounts are at 900 and 9000, and the lowest number wins.
_PRECEDENCE = 850


def objects(namespace: str, account: str) -> list[Manifest]:
    waiting = {"type": "Queue", "queuing": {"queues": 1, "handSize": 1, "queueLengthLimit": 200}}
    limited = {"nominalConcurrencyShares": 10, "lendablePercent": 50, "limitResponse": waiting}
    rule = {
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": {"name": account, "namespace": namespace}}],
        "resourceRules": [
            {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": True}
        ],
        "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
    }
    schema = {"priorityLevelConfiguration": {"name": NAME}, "matchingPrecedence": _PRECEDENCE, "rules": [rule]}
    return [
        manifest(f"{GROUP}/v1", LEVEL, NAME, spec={"type": "Limited", "limited": limited}),
        manifest(f"{GROUP}/v1", SCHEMA, NAME, spec=schema),
    ]
