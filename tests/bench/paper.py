"""Tables 1 and 3 of the paper, repeated with flatd's dense solver.

Li, Han, Li, Xu and Gong, Heterogeneous acceleration absolute flatness testing, Optical Instruments
47(1), 2025.
"""

from functools import partial

from bench import peers
from bench.run import Run
from bench.table import COLUMNS
from bench.timings import STAGE_COLUMNS, Case
from support.daemon import Json

SIDES = (512, 1024, 2048, 4096)
STATES = ("cold", "warm")
SOLVERS = {
    "CPU direct, one thread": ("cpu", "direct"),
    "GPU direct": ("cuda", "direct"),
    "GPU mixed": ("cuda", "mixed"),
}
# Each table's title, the stage that it gives, and the paper's own rows in ms.
PUBLISHED: list[tuple[str, str, dict[str, tuple[float, ...]]]] = [
    (
        "Table 1: the solve",
        "solve_ms",
        {"CPU": (12.4, 48.5, 367.3, 1203.2), "GPU direct": (2.6, 8.9, 41.1, 221.7)},
    ),
    ("Table 3: the whole job", "ms", {"CPU": (710, 2752, 10412, 42567), "GPU": (15, 49, 178, 602)}),
]
PUBLISHED_NOTE = (
    "In ms. The paper's times came from another card and processor, an RTX 3070 Laptop and a Ryzen "
    "5900H, so no ratio is taken with them."
)
STAGES_NOTE = (
    "36 terms, medians in ms. A cold fit builds the basis images, its solve includes the Gram "
    "matrix, and on a GPU its mask stage includes the upload. A warm one starts on the back end."
)


def solvers_on(backend: str) -> dict[str, tuple[str, str]]:
    return {name: solver for name, solver in SOLVERS.items() if solver[0] in ("cpu", backend)}


def case_of(solver: str, side: int, state: str) -> Case:
    backend, method = SOLVERS[solver]
    return Case(backend, side, state, method)


def cases(backend: str, sides: list[int]) -> list[Case]:
    names = solvers_on(backend)
    return [case_of(name, side, state) for side in sides for name in names for state in STATES]


def across_sides(run: Run, sides: list[int], solver: str, state: str, stage: str) -> Json:
    return {str(side): run.timings[case_of(solver, side, state)][stage] for side in sides}


def conditions(run: Run, side: int) -> None:
    cpu, direct, mixed = SOLVERS

    def times(state: str, stage: str, *solvers: str) -> list[float]:
        return [run.timings[case_of(solver, side, state)][stage] for solver in solvers]

    def beside_torch(peer: peers.Peer) -> list[float]:
        return [*times("warm", "ms", mixed), peers.fit_ms(peer, side)]

    compare = run.report.compare
    run.report.table(COLUMNS, f"The claims, at {side}²")
    for gpu in (mixed, direct):
        compare(f"{gpu}, cold", cpu, partial(times, "cold", "ms", gpu, cpu), faster_by=70)
    for peer in (peers.TORCH, peers.TORCH_GRAPH):
        compare(f"{mixed}, warm", peer.name, partial(beside_torch, peer), slower_by=1)
    for state in STATES:
        solves = partial(times, state, "solve_ms", mixed, direct)
        compare(f"{mixed}, {state}, the solve", direct, solves, slower_by=1)
        compare(
            f"{mixed}, {state}, the whole job", direct, partial(times, state, "ms", mixed, direct)
        )


def measure(run: Run) -> None:
    report, sides = run.report, [side for side in SIDES if side in run.sides]
    rows = [
        {"solver": name, "state": state} for name in solvers_on(run.backend) for state in STATES
    ]
    labels = {"solver": "Solver", "state": "State"}
    columns = {"side": "Side", **labels, **STAGE_COLUMNS, "iterations": "Refinements"}
    report.table(columns, "Stage by stage", STAGES_NOTE)
    for side in sides:
        for row in rows:
            case = case_of(row["solver"], side, row["state"])
            report.attempt({"side": side, **row}, partial(run.timings.__getitem__, case))
    for title, stage, published in PUBLISHED if sides else []:
        report.table(labels | {str(side): f"{side}²" for side in sides}, title, PUBLISHED_NOTE)
        for row in rows:
            report.attempt(
                row, partial(across_sides, run, sides, row["solver"], row["state"], stage)
            )
        for name, times in published.items():
            theirs = {str(side): float(times[SIDES.index(side)]) for side in sides}
            report.add({"solver": f"The paper's {name}", "state": "other hardware", **theirs})
    if run.backend == "cuda" and SIDES[-1] in sides:
        conditions(run, SIDES[-1])
