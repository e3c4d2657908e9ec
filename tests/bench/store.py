"""The history's queries among a million results, beside the same among a thousand."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from bench import peers
from bench.table import Row
from support.daemon import Daemon
from support.history import QUERIES, make_history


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


def rows() -> Iterator[Row]:
    few, many = history_ms(1000), history_ms(1_000_000)
    for name in QUERIES:
        yield Row(
            f"{name}, among a million", many[name], "among a thousand", few[name], slower_by=2
        )
