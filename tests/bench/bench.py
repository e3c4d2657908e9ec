"""Times flatd beside its peers, with every timed fit checked.

Each comparison is a ratio within this run. The GPU's peers need PyTorch; set FLATD_PYTHON to an
interpreter that has it. The exit status is 1 if anything failed, but not for a missed target.
"""

import argparse
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

# Before NumPy loads: one compute thread on each side.
os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
# In place of this folder, whose modules would hide others of the same names.
sys.path.pop(0)
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "client/python"))

from bench import (
    absolute,
    dashboards,
    engine,
    formats,
    fringes,
    host,
    inspection,
    instruments,
    paper,
    roofline,
    shop,
    store,
    targets,
    transports,
    wire,
)
from bench.inputs import SIDES
from bench.report import Report, redraw
from bench.run import Run
from bench.timings import Timings
from support.daemon import StartError

BACKENDS = ["cpu", "cuda"]
ON_EACH_BACKEND: dict[str, Callable[[Run], None]] = {
    "targets": targets.measure,
    "engine": engine.measure,
    "masks": engine.measure_masks,
    "paper": paper.measure,
    "roofline": roofline.measure,
    "wire": wire.measure,
    "transports": transports.measure,
    "instruments": instruments.measure,
    "fringes": fringes.measure,
    "shop": shop.measure,
    "absolute": lambda run: run.report.comparisons(absolute.rows(run.backend)),
    "inspection": lambda run: run.report.comparisons(inspection.rows(run.backend)),
    "dashboards": lambda run: run.report.comparisons(dashboards.rows(run.backend, run.sides)),
}
ONCE = {"formats": formats.rows, "store": store.rows}
ENGINE_CASES = {
    "targets": targets.cases,
    "engine": engine.cases,
    "masks": engine.mask_cases,
    "paper": paper.cases,
    "roofline": roofline.cases,
}


def parse_arguments() -> argparse.Namespace:
    groups = [*ON_EACH_BACKEND, *ONCE]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add(
        "--only", nargs="+", choices=groups, default=groups, metavar="GROUP", help=", ".join(groups)
    )
    add("--backend", nargs="+", choices=BACKENDS, help="by default, each that starts")
    add(
        "--sides",
        nargs="+",
        type=int,
        choices=SIDES,
        default=SIDES,
        metavar="SIDE",
        help=f"among {', '.join(map(str, SIDES))}; for {', '.join(groups[:6])} and dashboards",
    )
    add(
        "--turn-s",
        type=float,
        default=0.25,
        help="seconds a turn on a socket (%(default)s)",
    )
    add(
        "--quick",
        action="store_true",
        help="leave out the fits that take minutes, and large frames' p99",
    )
    add("--report", type=Path, metavar="DIR", help="write report.json, report.md and roofline.svg")
    add(
        "--from",
        type=Path,
        dest="source",
        metavar="JSON",
        help="time nothing, and redraw this report, beside it or in --report",
    )
    arguments = parser.parse_args()
    if arguments.source and not arguments.source.is_file():
        parser.error(f"there is no report at {arguments.source}")
    return arguments


def find_devices(asked: list[str] | None) -> dict[str, str]:
    devices = {}
    for backend in asked or BACKENDS:
        try:
            devices[backend] = host.device_of(backend)
        except StartError as error:
            if asked or backend == "cpu":
                sys.exit(str(error).strip())
            print(f"{backend}: skipped. {str(error).strip()}\n")
    return devices


def main() -> None:
    arguments = parse_arguments()
    if arguments.source:
        print(redraw(arguments.source, arguments.report or arguments.source.parent), end="")
        return
    devices, sides = find_devices(arguments.backend), sorted(set(arguments.sides))
    report = Report(shlex.join(["./dev", "bench", *sys.argv[1:]]), devices, arguments.report)
    timings = Timings(
        case
        for backend in devices
        for group, cases in ENGINE_CASES.items()
        if group in arguments.only
        for case in cases(backend, sides)
        if not (arguments.quick and engine.too_slow(case))
    )
    for backend in devices:
        for group, measure in ON_EACH_BACKEND.items():
            if group in arguments.only:
                with report.section(group, backend):
                    measure(Run(backend, sides, arguments.turn_s, arguments.quick, report, timings))
    for group, rows in ONCE.items():
        if group in arguments.only:
            with report.section(group, None):
                report.comparisons(rows())
    if report.failures:
        sys.exit("\nFAILED: " + "; ".join(failure["what"] for failure in report.failures))


if __name__ == "__main__":
    main()
