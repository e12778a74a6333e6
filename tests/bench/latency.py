"""What the filter costs a write that never reaches the guard.

Two control planes run side by side, one with no webhook, and their etcd syncs to disk. Single writes go to each in
random order, so that both see the same noise. To show the floor, two more cases meet only webhooks whose filter is
`false`, and one meets no filter at all.
"""

import http.client
import itertools
import json
import random
import ssl
import time
from statistics import median

from bench import Figure
from harness.api import path
from harness.control_plane import ControlPlane
from harness.guard import Guard
from harness.objects import MODE, config_map, deployment, having, namespace
from harness.replay import Flux, Pulumi

WRITES, WARM_UP = 800, 50
FLOORS = {"floor-0": "opted out", "floor-1": "one empty filter", "floor-2": "two empty filters"}


def _cases():
    flux, pulumi = Flux(None, "apps"), Pulumi(None, "aaaa")
    return {
        "ConfigMap, Flux": (flux.manager, lambda ns, n: flux.marked(config_map(ns, "flux", a=str(n)))),
        "ConfigMap, Pulumi": (pulumi.manager, lambda ns, n: config_map(ns, "pulumi", a=str(n))),
        "Deployment, Flux": (flux.manager, lambda ns, n: flux.marked(deployment(ns, "flux", n))),
        "Deployment, Pulumi": (pulumi.manager, lambda ns, n: deployment(ns, "pulumi", n)),
    }


def _add_empty_filters(api):
    for kind, namespaces in (("Mutating", ["floor-1", "floor-2"]), ("Validating", ["floor-2"])):
        selector = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}
        hook = {
            "name": "empty.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": "https://127.0.0.1:1"},
            "namespaceSelector": {"matchExpressions": [selector]},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["UPDATE"]}],
            "matchConditions": [{"name": "never", "expression": "false"}],
        }
        head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": f"{kind}WebhookConfiguration"}
        api.create(head | {"metadata": {"name": "empty"}, "webhooks": [hook]}).must()


def _writer(plane):
    connection = http.client.HTTPSConnection(
        "127.0.0.1", plane.port, context=ssl.create_default_context(cafile=plane.ca)
    )
    headers = plane.api.headers | {"Content-Type": "application/apply-patch+yaml"}

    def seconds_to_apply(obj, manager):
        where, body = f"{path(obj)}?fieldManager={manager}", json.dumps(obj).encode()
        started = time.perf_counter()
        connection.request("PATCH", where, body, headers)
        response = connection.getresponse()
        response.read()
        assert response.status in (200, 201)
        return time.perf_counter() - started

    return seconds_to_apply


def measure():
    options, dice = {"controllers": False, "durable": True}, random.Random(0)
    with ControlPlane(**options) as bare, ControlPlane(**options) as guarded, Guard(guarded):
        bare.api.create(namespace("bare")).must()
        for name in ("guarded", *FLOORS):
            guarded.api.create(having(namespace(name), labels={MODE: "off"} if name in FLOORS else None)).must()
        _add_empty_filters(guarded.api)
        # Both servers get as many writes, or the busier one would have the warmer caches.
        to_bare, to_guarded = _writer(bare), _writer(guarded)
        turns = [(name, to_guarded) for name in ("guarded", *FLOORS)] + [("bare", to_bare)] * 4
        calls, serial = 0, itertools.count()
        for case, (manager, build) in _cases().items():
            seconds = {name: [] for name, _ in turns}
            for index in range(WARM_UP + WRITES):
                if index == WARM_UP:
                    calls -= guarded.webhook_calls()
                    seconds = {name: [] for name in seconds}
                for name, write in dice.sample(turns, len(turns)):
                    seconds[name].append(write(build(name, next(serial)), manager))
            calls += guarded.webhook_calls()
            base, ours = median(seconds["bare"]), median(seconds["guarded"])
            floors = ", ".join(f"{label} {median(seconds[name]) / base:.2f}x" for name, label in FLOORS.items())
            result = f"{ours / base:.2f}x, {ours * 1000:.2f} ms against {base * 1000:.2f} ms; {floors}"
            yield Figure(f"{case}, Kubernetes {guarded.version}", result, "at most 1.05x", ours <= 1.05 * base)
    yield Figure(f"Webhook calls in {4 * WRITES:,} guarded applies", str(calls), "0", calls == 0)
