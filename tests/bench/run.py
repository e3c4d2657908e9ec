"""What each group of benchmarks is given."""

from dataclasses import dataclass

from bench.report import Report
from bench.timings import Timings


@dataclass
class Run:
    backend: str
    sides: list[int]
    turn_s: float
    quick: bool
    report: Report
    timings: Timings
