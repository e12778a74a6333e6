"""`upsert-guard --help`, beside an interpreter that does nothing."""

import sys
import time
from statistics import median

from bench import Figure
from harness.guard import EXECUTABLE
from harness.process import run


def _seconds(*command):
    started = time.perf_counter()
    run(*command)
    return time.perf_counter() - started


def measure():
    ours, bare = (
        median(_seconds(*each) for _ in range(15)) for each in ([EXECUTABLE, "--help"], [sys.executable, "-c", ""])
    )
    yield Figure("--help", f"{ours:.2f} s against {bare:.2f} s", "under 0.3 s", ours < 0.3)
