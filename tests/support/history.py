"""A state folder with a long history, written straight into its database."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from support.daemon import MEASUREMENTS, Daemon
from support.files import flat, npy

FIRST_MS = 1_700_000_000_000  # 2023-11-14T22:13:20Z

# However long the history, each finds 100 results among its oldest 1000, behind all the others.
QUERIES: dict[str, tuple[str, dict[str, Any]]] = {
    "latest": (f"{MEASUREMENTS}/latest", {}),
    "latest of a source": (f"{MEASUREMENTS}/latest", {"source": "rare"}),
    "a page of a source": (MEASUREMENTS, {"source": "rare"}),
    "a page of a part": (MEASUREMENTS, {"part": "old"}),
    "a page of both": (MEASUREMENTS, {"source": "busy", "part": "old"}),
    "a page of a lot": (MEASUREMENTS, {"lot": "first"}),
    "a page of a prefix": (MEASUREMENTS, {"part_prefix": "ol"}),
    "a page of failures": (MEASUREMENTS, {"verdict": "fail"}),
    "a page of times": (
        MEASUREMENTS,
        {"since": "2023-11-14T22:15:00Z", "until": "2023-11-14T22:16:40Z"},
    ),
    "a page of a source since a time": (
        MEASUREMENTS,
        {"source": "busy", "since": "2023-11-14T22:20:00Z", "after": 0},
    ),
}


def make_history(state: Path, count: int) -> None:
    """One result a second. Those that the queries find are real; the rest have short bodies."""
    with Daemon(state_dir=state) as daemon:
        daemon.measure(npy(flat()))
    with closing(sqlite3.connect(state / "flatd.db")) as database, database:
        (body,) = database.execute("SELECT body FROM results").fetchone()
        database.execute("DELETE FROM results")
        database.execute(
            """
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :count)
            INSERT INTO results (seq, id, received_ms, horizon_ms, source, part, frame_kept,
                                 request, body, verdict, lot)
            SELECT i, printf('old-%012d', i), :first + 1000 * i, :first + 1000 * i,
                   iif(i <= 1000 AND i % 10 = 0, 'rare', 'busy'), iif(i <= 1000, 'old', 'new'), 0,
                   '{}', iif(i <= 1000 OR i = :count, :body, '{"status":"done"}' || char(10)),
                   iif(i <= 1000, 'fail', 'pass'), iif(i <= 1000, 'first', NULL)
            FROM n
            """,
            {"count": count, "first": FIRST_MS, "body": body},
        )
