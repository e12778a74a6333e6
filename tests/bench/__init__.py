"""Benchmarks. Each measures a figure beside its peer in the same run, and yields rows of a report."""

from dataclasses import dataclass


@dataclass
class Figure:
    measure: str
    result: str
    target: str = ""
    met: bool | None = None
