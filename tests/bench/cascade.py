"""Deletes of Namespaces through the API server, each of which makes the guard list every kind."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from bench import Figure
from harness.control_plane import ControlPlane
from harness.guard import Guard
from harness.objects import custom, deployment, establish, namespace


def measure():
    with ControlPlane() as plane, Guard(plane) as guard:
        api, made = plane.api, 0
        api.create(namespace("bench")).must()
        for count in (30, 300):
            for index in range(made, count):
                establish(api, f"g{index // 10}.example.com", f"Kind{index}")
            time.sleep(5)  # The API server delays each create in a CRD's first seconds.
            for index in range(made, count):
                api.create(custom(f"g{index // 10}.example.com", "bench", kind=f"Kind{index}")).must()
            made, seconds = count, []
            checks = guard.metric("decisions_total", rule="cascade", outcome="allowed")
            for _ in range(9):
                started = time.perf_counter()
                api.delete(namespace("bench"), dry=True).must()
                seconds.append(time.perf_counter() - started)
            assert guard.metric("decisions_total", rule="cascade", outcome="allowed") == checks + 9
            yield Figure(
                f"{count} CRDs",
                f"median {median(seconds):.2f} s, slowest of 9 {max(seconds):.2f} s",
                "under 2 s",
                max(seconds) < 2,
            )
        names = [f"preview-{index}" for index in range(50)]
        for name in names:
            api.create(namespace(name)).must()
            api.create(deployment(name, replicas=1)).must()
        # An administrator is exempt from API Priority and Fairness, but a pipeline is not.
        pipeline = plane.client_of("ci", "teardown")
        with ThreadPoolExecutor(len(names)) as pool:
            started = time.perf_counter()
            replies = list(pool.map(lambda name: pipeline.delete(namespace(name)), names))
        checked = sum(reply.ok and not reply.warnings for reply in replies)
        yield Figure(
            f"Fifty real deletes at once, {made} CRDs",
            f"{time.perf_counter() - started:.1f} s, {checked} checked in time",
            "all checked",
            checked == len(names),
        )
