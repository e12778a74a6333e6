"""Load on one server over TLS with keep-alive. The server has one core, and the load comes from another."""

import os
import re
import time

from harness import programs
from harness.process import run
from harness.reviews import encode, takeover

CORES = sorted(os.sched_getaffinity(0))
ON_SERVER_CORE, ON_LOAD_CORE = (("taskset", "-c", str(core)) for core in (CORES[0], CORES[-1]))


def review_of(size, **options):
    """A refused takeover of about this many bytes, its bulk spread over 64-byte values as in a real object."""
    keys = max(1, (size - 1200) // 2 // 79)
    return encode(takeover(data={f"key-{index:05}": "v" * 64 for index in range(keys)}, **options))


def peak_rate(directory, url, body, seconds, connections=8):
    (directory / "body.json").write_bytes(body)
    (directory / "post.lua").write_text(
        'wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\n'
        'wrk.body = io.open("body.json"):read("*a")\n'
    )
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=10s", "-s", "post.lua"]
    report = run(*ON_LOAD_CORE, programs.program("wrk"), *options, url, cwd=directory).stdout
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1])


def latencies_at(rate, seconds, post, body):
    """Times each answer from when its request was due, so that a stall counts against all that queue behind it."""
    os.sched_setaffinity(0, CORES[-1:])
    try:
        started, found = time.perf_counter(), []
        for index in range(int(rate * seconds)):
            due = started + index / rate
            while time.perf_counter() < due:
                pass
            post(body)
            found.append(time.perf_counter() - due)
        return found
    finally:
        os.sched_setaffinity(0, CORES)
