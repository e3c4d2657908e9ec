"""Times flatd beside its peers: 36 terms with PV and RMS, every answer checked.

Each comparison is a ratio within this run. The GPU cases need a GPU and PyTorch; set FLATD_PYTHON
to an interpreter that has it.
"""

import argparse
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads: one compute thread on each side
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np

from bench import absolute, dashboards, formats, inspection, peers
from bench.table import Row
from support.daemon import BUILD, FLATCTL, MEASUREMENTS, Daemon, StartError
from support.files import from_npy
from support.history import QUERIES, make_history
from support.oracle import Array

INPUTS = 4  # taken in turn, so that no cache holds the next one
NOISE_NM = 0.5
PLANTED_NM = [100 * np.cos(i) / (i + 1) for i in range(36)]


@cache
def frames_of(side: int) -> list[Array]:
    """Frame i is the planted figure times i + 1."""
    terms = ",".join(f"{i + 1}={amount}" for i, amount in enumerate(PLANTED_NM))
    flags = [f"--width={side}", f"--coefficients={terms}", f"--noise-nm={NOISE_NM}", "--output=-"]
    frame = from_npy(subprocess.check_output([FLATCTL, "simulate", *flags]))
    return [frame * np.float32(i + 1) for i in range(INPUTS)]


def time_fits(fit: Callable[[int], peers.Answer], rounds: int, warm_up: int = 3) -> float:
    answers: list[peers.Answer] = []
    time_ms = peers.median_ms(lambda i: answers.append(fit(i % INPUTS)), rounds, warm_up)
    for i, (coefficients, pv_nm, rms_nm) in enumerate(answers):
        scale = i % INPUTS + 1
        np.testing.assert_allclose(np.divide(coefficients, scale), PLANTED_NM, atol=0.2)
        np.testing.assert_allclose(rms_nm / scale, NOISE_NM, rtol=0.02)
        np.testing.assert_allclose(pv_nm / rms_nm, 10, rtol=0.25)
    return time_ms


def http_ms(side: int, backend: str, rounds: int) -> float:
    frames = frames_of(side)
    with Daemon(backend=backend, threads=1, warm=side) as daemon:
        connection = daemon.connect()

        def fit(which: int) -> peers.Answer:
            path = f"{MEASUREMENTS}?width={side}&unit=nm&keep=none"
            connection.request("POST", path, frames[which].data.cast("B"))
            result = daemon.read(connection.getresponse()).ok()
            residual = result["residual"]
            return result["fit"]["coefficients_nm"], residual["pv_nm"], residual["rms_nm"]

        return time_fits(fit, rounds)


def sink_ms(side: int, rounds: int) -> float:
    frames = frames_of(side)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        sink = multiprocessing.get_context("fork").Process(
            target=peers.run_sink, args=(listener, frames[0].nbytes), daemon=True
        )
        sink.start()
        with socket.create_connection(listener.getsockname()) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

            def send(i: int) -> None:
                connection.sendall(frames[i % INPUTS].data.cast("B"))
                assert connection.recv(1) == b"."

            time_ms = peers.median_ms(send, rounds)
        sink.join()
    return time_ms


def against_the_sink(side: int, backend: str, rounds: int, target: float | None) -> Row:
    """In turns, since where the scheduler puts the two ends moves either time by a third."""
    turns = [(http_ms(side, backend, rounds), sink_ms(side, rounds)) for _ in range(5)]
    ours, sink = (median(times) for times in zip(*turns, strict=True))
    return Row(
        f"{backend}, {side}², HTTP round trip", ours, "bare TCP sink", sink, slower_by=target
    )


def engine_ms(*words: object) -> float:
    return float(subprocess.check_output([BUILD / "tests/engine", *map(str, words)]))


def cpu_rows(rounds: int) -> Iterator[Row]:
    wire = against_the_sink(2048, "cpu", rounds, None)
    dense = time_fits(peers.numpy_dense(frames_of(2048)), 12)
    peer = "warm dense NumPy, no network"
    yield Row("cpu, 2048², HTTP round trip", wire.ours_ms, peer, dense, faster_by=4)
    yield wire
    yield Row("cpu, 2048², engine alone", engine_ms("cpu", 2048, "resident"), peer, dense)


def cuda_rows(rounds: int) -> Iterator[Row]:
    yield against_the_sink(4096, "cuda", rounds, 1.6)
    if not find_spec("torch"):
        print("The other GPU cases were skipped: this Python has no PyTorch.", file=sys.stderr)
        return
    for side in (512, 1024, 2048, 4096):
        ours, dense = (
            engine_ms("cuda", side, "resident"),
            time_fits(peers.torch_dense(frames_of(side)), 100, 20),
        )
        target = 5 if side == 4096 else None
        yield Row(f"cuda, {side}², on the device", ours, "warm dense PyTorch", dense, target)
    copy = peers.bare_copy_ms(frames_of(4096))
    for lanes, limit in ((1, None), (3, 1.25)):
        ours = engine_ms("cuda", 4096, "pipelined", lanes)
        case = f"cuda, 4096², from pinned memory, {lanes} lane{'s' * (lanes > 1)}"
        yield Row(case, ours, "bare copy", copy, slower_by=limit)


def history_ms(count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        make_history(Path(folder), count)
        with Daemon(state_dir=folder) as daemon:
            connection = daemon.connect()

            def ask(target: str, _: int) -> None:
                connection.request("GET", target)
                assert daemon.read(connection.getresponse()).status == 200

            return {
                name: peers.median_ms(partial(ask, f"{path}?{urlencode(filters)}"), 300)
                for name, (path, filters) in QUERIES.items()
            }


def store_rows() -> Iterator[Row]:
    few, many = history_ms(1000), history_ms(1_000_000)
    for name in QUERIES:
        yield Row(
            f"{name}, among a million", many[name], "among a thousand", few[name], slower_by=2
        )


def print_table(rows: Iterator[Row]) -> None:
    print("| Case | flatd, ms | Peer | Peer, ms | Ratio | Target |\n|---|---|---|---|---|---|")
    for row in rows:
        print(row, flush=True)


def device_of(backend: str) -> str | None:
    try:
        with Daemon(backend=backend, threads=1) as daemon:
            return str(daemon.get("/v1/info").ok()["device"])
    except StartError as error:
        print(f"\n{backend}: skipped. {str(error).strip()}")
        return None


ON_EACH_BACKEND: dict[str, Callable[[str], Iterator[Row]]] = {
    "fits": lambda backend: (cuda_rows if backend == "cuda" else cpu_rows)(40),
    "absolute": absolute.rows,
    "inspection": partial(inspection.rows, frames_of),
    "dashboards": partial(dashboards.rows, frames_of),
}
ONCE: dict[str, Callable[[], Iterator[Row]]] = {"formats": formats.rows, "store": store_rows}


def main() -> None:
    groups, backends = [*ON_EACH_BACKEND, *ONCE], ["cpu", "cuda"]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=groups, default=groups, help="these groups")
    parser.add_argument("--backend", nargs="+", choices=backends, default=backends)
    arguments = parser.parse_args()

    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].split("\n")[0]
    print(
        f"Host: {processor.lstrip(chr(9) + ': ')}, {os.cpu_count()} cores. NumPy {np.__version__}."
    )
    for backend in arguments.backend:
        device = device_of(backend)
        for group, rows in ON_EACH_BACKEND.items():
            if device and group in arguments.only:
                print(f"\n{group} on {backend}: {device}\n")
                print_table(rows(backend))
    for group, own_rows in ONCE.items():
        if group in arguments.only:
            print(f"\n{group}\n")
            print_table(own_rows())


if __name__ == "__main__":
    main()
