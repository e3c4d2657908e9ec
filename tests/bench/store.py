"""The history's queries among a million results, beside the same among a thousand."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import numpy as np

from bench import peers
from bench.table import Row
from support.daemon import Daemon
from support.history import QUERIES, make_history
from support.lots import STATISTICS, measure_lot

LOT = 10_000
PAGE = "a page of a source"
OF_LOT = {
    "statistics of a lot": (STATISTICS, {"lot": "large"}),
    "the same of a coefficient": (STATISTICS, {"lot": "large", "figure": "fit.coefficients_nm[4]"}),
}


def add_lot(state: Path, count: int) -> None:
    """Copies of 500 real results with verdicts, spread evenly through the history."""
    with Daemon(state_dir=state) as daemon:
        pvs_nm = np.random.default_rng(0).normal(50, 3, 500)
        measure_lot(daemon, pvs_nm, lot="large", limits="surface.pv_nm<60", callout="3/1(0.5)")
    columns = "part, lot, verdict, body, readings"
    with closing(sqlite3.connect(state / "flatd.db")) as database, database:
        database.executemany(
            f"UPDATE results SET ({columns}) = (SELECT {columns} FROM results WHERE seq = ?)"
            " WHERE seq = ?",
            [(count + 1 + i % 500, 1001 + i * (count - 1001) // LOT) for i in range(LOT - 500)],
        )


def history_ms(count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        make_history(Path(folder), count)
        if count > LOT:
            add_lot(Path(folder), count)
        with Daemon(state_dir=folder) as daemon:
            connection = daemon.connect()

            def ask(target: str, _: int) -> None:
                connection.request("GET", target)
                assert daemon.read(connection.getresponse()).status == 200

            assert daemon.get(STATISTICS, lot="large").ok()["count"] == LOT * (count > LOT)
            return {
                name: peers.median_ms(
                    partial(ask, f"{path}?{urlencode(filters)}"), 15 if name in OF_LOT else 300
                )
                for name, (path, filters) in (QUERIES | OF_LOT).items()
            }


def rows() -> Iterator[Row]:
    few, many = history_ms(1000), history_ms(1_000_000)
    for name in QUERIES:
        yield Row(
            f"{name}, among a million", many[name], "among a thousand", few[name], slower_by=2
        )
    for name in OF_LOT:
        yield Row(f"{name}, among a million", many[name], PAGE, many[PAGE], slower_by=20)
