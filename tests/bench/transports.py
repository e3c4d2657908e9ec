"""The ways in besides HTTP, for a frame so large that the way matters."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import links, peers
from bench.links import Link
from bench.load import Load, http_link, zmq_port
from bench.run import Run
from bench.table import COLUMNS
from support.daemon import Daemon

SIDE, TURNS = 4096, 5
NOTE = (
    "One client's round trip, with 36 terms and `keep=none`; medians. Shared memory is timed "
    "through the Python package, from buffers that are already filled. ZeroMQ's frame is in one "
    "part, and its client, like HTTP's, is a plain socket."
)


def shared_memory(run: Run, load: Load, socket: Path) -> Iterable[float]:
    link = Link(partial(links.connect_shared, socket), (0,), True)
    load.settle(link)
    return load.turn(link, seconds=TURNS * run.turn_s).p50_ms, peers.bare_copy_ms(run.backend, SIDE)


def zeromq(run: Run, load: Load, daemon: Daemon) -> Iterable[float]:
    pair = Link(links.connect_zmtp, (zmq_port(daemon),), True), http_link(daemon)
    return [sample.p50_ms for sample in load.in_turns(pair, 1, TURNS, run.turn_s)]


def measure(run: Run) -> None:
    def on_gpu(factor: float) -> dict[str, float]:
        return {"slower_by": factor} if run.backend == "cuda" else {}

    run.report.table(COLUMNS, note=NOTE)
    with TemporaryDirectory(prefix="flatd-") as folder, Load(SIDE) as load:
        socket = Path(folder, "socket")
        daemon = load.daemon(run.backend, socket=socket)
        run.report.compare(
            f"{SIDE}², through shared memory, keep=none",
            "bare copy",
            partial(shared_memory, run, load, socket),
            **on_gpu(1.5),
        )
        run.report.compare(
            f"{SIDE}², ZeroMQ", "HTTP", partial(zeromq, run, load, daemon), **on_gpu(1.4)
        )
