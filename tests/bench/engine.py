"""The engine with no network, stage by stage, beside the dense solver and the peers."""

from collections.abc import Iterator
from functools import partial

from bench import host, peers
from bench.inputs import TERMS, disc_area
from bench.run import Run
from bench.table import COLUMNS as COMPARISON
from bench.timings import STAGE_COLUMNS, Case
from support.daemon import Json

# For --quick, in values of the basis: a larger one takes minutes. A GPU's host gets less time.
MOST_VALUES = {
    "cpu": {peers.NUMPY: 5e8, peers.PRYSM: 1.2e8},
    "cuda": {peers.NUMPY: 1.2e8, peers.PRYSM: 3e7},
}
MOST_CPU_PRODUCTS = 2e11  # in the dense solver's Gram matrix
TOO_SLOW = "left out by --quick"

COLUMNS = {"terms": "Terms", "solver": "Solver", "state": "State", **STAGE_COLUMNS}
COLUMNS |= {"host_ms": "Outside the passes", "times_moments": "Times warm `moments`"}
NOTE = (
    "Medians, in ms, with one compute thread on the host. `warm`: the frame is on the back end and "
    "its mask is steady. `changing`: each frame has 0.1% new dropouts and a flickering rim, and "
    "is timed once the lanes have stopped caching such masks. "
    "`cold`: nothing is cached, and a GPU's mask stage includes the upload. `pipelined`: the mean "
    "from pinned memory on three lanes. On a GPU the row sums run during the mask stage, or "
    "behind the plan. The dense solver is timed cold at 36 terms only."
)

MASK_SIDE = 2048
MASK_LIMITS = {36: 2, 231: 8, 861: 20}  # by terms: how much slower a changing mask may be
MASK_STATES = ("changing", "warm")
MASK_NOTE = "Medians in the engine. A changing mask has 0.1% new dropouts and a flickering rim."


def cases_at(backend: str, side: int, terms: int) -> Iterator[Case]:
    usual = terms == TERMS[0]
    for state in ["warm", "changing", "cold"] + ["pipelined"] * (usual and backend == "cuda"):
        yield Case(backend, side, state, "moments", terms)
    for method in ("mixed", "direct"):
        for state in ["warm"] + ["cold"] * usual:
            yield Case(backend, side, state, method, terms)


def too_slow(case: Case) -> bool:
    products = case.terms**2 * disc_area(case.side)
    return case.backend == "cpu" and case.method != "moments" and products > MOST_CPU_PRODUCTS


def cases(backend: str, sides: list[int]) -> list[Case]:
    return [case for side in sides for terms in TERMS for case in cases_at(backend, side, terms)]


def beside_moments(run: Run, side: int, terms: int, figures: Json) -> Json:
    moments_ms = run.timings.ms(Case(run.backend, side, terms=terms))
    return figures | {"times_moments": figures["ms"] / moments_ms}


def own_figures(run: Run, case: Case) -> Json:
    case.need_room()
    if run.quick and too_slow(case):
        raise host.LeftOut(TOO_SLOW)
    return beside_moments(run, case.side, case.terms, run.timings[case])


def peer_figures(run: Run, peer: peers.Peer, side: int, terms: int) -> Json:
    peer.need_room(side, terms)
    if (
        run.quick
        and peer.backend == "cpu"
        and terms * disc_area(side) > MOST_VALUES[run.backend][peer]
    ):
        raise host.LeftOut(TOO_SLOW)
    return beside_moments(run, side, terms, {"ms": peers.fit_ms(peer, side, terms)})


def copy_figures(run: Run, side: int) -> Json:
    return beside_moments(run, side, TERMS[0], {"ms": peers.bare_copy_ms(run.backend, side)})


def measure(run: Run) -> None:
    on_gpu = run.backend == "cuda"
    for side in run.sides:
        run.report.table(COLUMNS, f"{side}²", NOTE if side == run.sides[0] else "")
        for terms in TERMS:
            labels = {"side": side, "terms": terms}
            for case in cases_at(run.backend, side, terms):
                solver = case.method if case.method == "moments" else f"dense, {case.method}"
                names = {"solver": solver, "state": case.state}
                run.report.attempt(labels | names, partial(own_figures, run, case))
            for peer in [peers.TORCH] * on_gpu + [peers.NUMPY, peers.PRYSM]:
                names = {"solver": peer.name, "state": "warm"}
                run.report.attempt(labels | names, partial(peer_figures, run, peer, side, terms))
        start = "from pinned memory" if on_gpu else "within memory"
        labels_of_copy = {"side": side, "terms": "none", "solver": "bare copy", "state": start}
        run.report.attempt(labels_of_copy, partial(copy_figures, run, side))


def mask_cases(backend: str, sides: list[int]) -> list[Case]:
    if backend != "cuda" or MASK_SIDE not in sides:
        return []
    return [
        Case(backend, MASK_SIDE, state, terms=terms)
        for terms in MASK_LIMITS
        for state in MASK_STATES
    ]


def changing_and_steady(run: Run, terms: int) -> list[float]:
    return [
        run.timings.ms(Case(run.backend, MASK_SIDE, state, terms=terms)) for state in MASK_STATES
    ]


def measure_masks(run: Run) -> None:
    if not mask_cases(run.backend, run.sides):
        return
    run.report.table(COMPARISON, note=MASK_NOTE)
    for terms, limit in MASK_LIMITS.items():
        case = f"{MASK_SIDE}², {terms} terms, a changing mask"
        times = partial(changing_and_steady, run, terms)
        run.report.compare(case, "a steady mask", times, slower_by=limit)
