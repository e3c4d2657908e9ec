"""Whole round trips through HTTP and ZeroMQ, beside receivers that do nothing."""

from collections.abc import Callable
from functools import cache, partial

from bench import host
from bench.links import Link
from bench.load import LEAST_FOR_P99, Load
from bench.run import Run
from support.daemon import Json

CLIENTS = (1, 4, 16)
TURNS = 3
FIGURES = {
    "p50_ms": "p50, ms",
    "p99_ms": "p99, ms",
    "frames_per_s": "Frames/s",
    "samples": "Samples",
}
COLUMNS = {
    "side": "Side",
    "transport": "Through",
    "clients": "Clients",
    **FIGURES,
    **{f"sink_{key}": f"Sink: {label.lower()}" for key, label in FIGURES.items()},
    "share_of_rate": "Share of the sink's rate",
}
NOTE = (
    "36 terms with `keep=none`, on loopback. Each client is a process that sends its next frame "
    "when it has the last one's answer. HTTP's peer is a bare TCP sink for each client, and "
    f"ZeroMQ's is one receiver that does nothing. A p99 needs {LEAST_FOR_P99} samples."
)


def figures(run: Run, load: Load, pair: Callable[[], tuple[Link, Link]], clients: int) -> Json:
    host.need_room("cpu", 3 * clients * load.frame_bytes)  # in the pool, in ZeroMQ and in the sinks
    least = 0 if run.quick else LEAST_FOR_P99
    ours, sink = load.in_turns(pair(), clients, TURNS, run.turn_s, least)
    theirs = {f"sink_{key}": value for key, value in sink.figures().items()}
    return ours.figures() | theirs | {"share_of_rate": ours.rate / sink.rate}


def measure(run: Run) -> None:
    run.report.table(COLUMNS, note=NOTE)
    for side in run.sides:
        with Load(side) as load:
            pool_mib = max(2048, 2 * max(CLIENTS) * load.frame_bytes >> 20)
            daemon = load.daemon(run.backend, pool_mib=pool_mib)
            pairs = {
                "HTTP": cache(partial(load.http_links, daemon, max(CLIENTS))),
                "ZeroMQ": cache(partial(load.zmq_links, daemon)),
            }
            for transport, pair in pairs.items():
                for clients in CLIENTS:
                    labels = {"side": side, "transport": transport, "clients": clients}
                    run.report.attempt(labels, partial(figures, run, load, pair, clients))
