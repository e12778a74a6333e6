"""The local control plane and what drives it, shared by the demo, the tests and the benchmarks."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
