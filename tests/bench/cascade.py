"""A dry-run delete of a Namespace, through the API server, which makes the guard list every kind."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from bench import Figure
from harness.control_plane import ControlPlane
from harness.guard import Guard
from harness.objects import custom, establish, namespace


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
        with ThreadPoolExecutor(10) as pool:
            started = time.perf_counter()
            passed = sum(pool.map(lambda _: api.delete(namespace("bench"), dry=True).ok, range(10)))
        yield Figure(f"Ten at once, {made} CRDs", f"{time.perf_counter() - started:.1f} s, {passed} checked in time")
