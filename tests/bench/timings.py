"""The engine's own times, from engine.c. All the cases of one size share a process."""

import json
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from bench import host
from bench.inputs import disc_area
from support.daemon import BUILD, Json

IMAGE_BYTES = {"moments": 0, "mixed": 4, "direct": 8}
EXIT_NO_ROOM = 3
PIPELINE_LANES = 3  # as in the daemon
STAGE_COLUMNS = {
    "ms": "Whole, ms",
    "mask_ms": "Mask",
    "basis_ms": "Basis",
    "solve_ms": "Solve",
    "surface_ms": "Surface, PV and RMS",
    "solve_bits": "Solve's bits",
    "rounds": "Rounds",
}


@dataclass(frozen=True)
class Case:
    backend: str
    side: int
    state: str = "warm"
    method: str = "moments"
    terms: int = 36

    def __str__(self) -> str:
        lanes = f":{PIPELINE_LANES}" if self.state == "pipelined" else ""
        return f"{self.state}:{self.method}:{self.terms}{lanes}"

    def need_room(self) -> None:
        host.need_room(self.backend, IMAGE_BYTES[self.method] * self.terms * disc_area(self.side))

    def fits(self) -> bool:
        with suppress(host.LeftOut):
            self.need_room()
            return True
        return False


class Timings:
    """Told beforehand what will be asked, since making a size's inputs takes seconds."""

    def __init__(self, expected: Iterable[Case]) -> None:
        self.expected = list(expected)
        self.found: dict[Case, Json | Exception] = {}

    def __getitem__(self, case: Case) -> Json:
        case.need_room()
        while case not in self.found:
            self.run(
                [
                    other
                    for other in dict.fromkeys([case, *self.expected])
                    if (other.backend, other.side) == (case.backend, case.side)
                    and other not in self.found
                    and other.fits()
                ]
            )
        found = self.found[case]
        if isinstance(found, Exception):
            raise found
        return found

    def ms(self, case: Case) -> float:
        return float(self[case]["ms"])

    def run(self, cases: list[Case]) -> None:
        """A case that fails ends the process, and leaves those after it for another."""
        host.free_gpu()
        words = [BUILD / "tests/engine", cases[0].backend, cases[0].side, *cases]
        done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
        lines = done.stdout.split("\n")[:-1]
        self.found.update(zip(cases, map(json.loads, lines), strict=False))
        if done.returncode:
            last = cases[min(len(lines), len(cases) - 1)]
            self.found[last] = (
                host.LeftOut("does not fit in memory")
                if done.returncode == EXIT_NO_ROOM and last.method != "moments"
                else RuntimeError(f"{last} ended with {done.returncode}: {done.stderr.strip()}")
            )
