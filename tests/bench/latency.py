"""What the filter costs a write that never reaches the guard.

Rounds alternate between having the webhook configurations and having none, on one API server whose etcd syncs to disk.
Each round's figure is a median, and the result is the median ratio of neighbouring rounds.
"""

import http.client
import itertools
import json
import ssl
import time
from statistics import median, quantiles

from bench import Figure
from harness.api import path
from harness.control_plane import ControlPlane
from harness.guard import WEBHOOKS, Guard, answers_probe
from harness.objects import config_map, deployment, namespace
from harness.process import eventually
from harness.replay import Flux, Pulumi

ROUNDS, WRITES, WARM_UP = 24, 100, 15
_serial = itertools.count(1)


def _cases(api):
    flux, pulumi = Flux(api, "apps"), Pulumi(api, "aaaa")
    return {
        "ConfigMap, Flux": (flux.manager, lambda n: flux.marked(config_map("bench", "flux", a=str(n)))),
        "ConfigMap, Pulumi": (pulumi.manager, lambda n: config_map("bench", "pulumi", a=str(n))),
        "Deployment, Flux": (flux.manager, lambda n: flux.marked(deployment("bench", "flux", n))),
        "Deployment, Pulumi": (pulumi.manager, lambda n: deployment("bench", "pulumi", n)),
    }


def _median_write(plane, connection, manager, build):
    headers, seconds = plane.api.headers | {"Content-Type": "application/apply-patch+yaml"}, []
    for _ in range(WARM_UP + WRITES):
        obj = build(next(_serial))
        where, body = f"{path(obj)}?fieldManager={manager}", json.dumps(obj).encode()
        started = time.perf_counter()
        connection.request("PATCH", where, body, headers)
        response = connection.getresponse()
        response.read()
        seconds.append(time.perf_counter() - started)
        assert response.status == 200
    return median(seconds[WARM_UP:])


def measure():
    with ControlPlane(controllers=False, durable=True) as plane, Guard(plane) as guard:
        plane.api.create(namespace("bench")).must()
        cases = _cases(plane.api)
        for manager, build in cases.values():
            plane.api.apply(build(0), manager).must()
        tls = ssl.create_default_context(cafile=plane.ca)
        connection = http.client.HTTPSConnection("127.0.0.1", plane.port, context=tls)
        medians, calls = {name: {True: [], False: []} for name in cases}, 0
        for guarded in (True, False) * ROUNDS:
            if guarded:
                guard.register()
                guard.wait_until_called()
            else:
                plane.kubectl("delete", WEBHOOKS, "upsert-guard")
                eventually(lambda: not answers_probe(plane))
            before = plane.webhook_calls()
            time.sleep(0.5)  # For the API server to collect the garbage of what was just done.
            for name, case in cases.items():
                medians[name][guarded].append(_median_write(plane, connection, *case))
            calls += plane.webhook_calls() - before
        connection.close()
    yield Figure(f"Webhook calls in {ROUNDS * len(cases) * (WARM_UP + WRITES):,} applies", str(calls), "0", calls == 0)
    for name, found in medians.items():
        low, ratio, high = quantiles(a / b for a, b in zip(found[True], found[False], strict=True))
        times = f"{median(found[True]) * 1000:.2f} ms against {median(found[False]) * 1000:.2f} ms"
        yield Figure(name, f"{ratio:.3f}x (quartiles {low:.2f} to {high:.2f}), {times}", "at most 1.05x", ratio <= 1.05)
