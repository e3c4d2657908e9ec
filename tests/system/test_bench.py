"""The benchmarks' report. Nothing here judges a time."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support.daemon import ROOT

GROUPS = ["targets", "paper", "roofline", "wire"]


def bench(*words):
    command = [sys.executable, ROOT / "tests/bench/bench.py", *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.lengthy
@pytest.mark.usefixtures("pyzmq")
def test_a_small_report_is_written_and_redrawn_from_its_json(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    printed = bench(
        "--backend=cpu",
        "--sides=512",
        "--turn-s=0.02",
        "--quick",
        "--report",
        first,
        "--only",
        *GROUPS,
    )

    report = json.loads((first / "report.json").read_text())
    tables = {section["group"]: section["tables"] for section in report["sections"]}
    assert list(tables) == GROUPS
    for table in (table for each in tables.values() for table in each):
        assert table["rows"]
        assert not any("left_out" in row for row in table["rows"]), table
    trips = tables["wire"][0]["rows"]
    assert [row["clients"] for row in trips] == [1, 4, 16] * 2
    assert all((row["p99_ms"] is None) == (row["samples"] < 100) for row in trips)

    bench("--from", first / "report.json", "--report", second)
    for name in ("report.md", "roofline.svg"):
        assert (second / name).read_bytes() == (first / name).read_bytes()
    assert (second / "report.md").read_text().startswith(printed)
    assert (
        "rebuild, 861 terms, 512²"
        in ElementTree.parse(second / "roofline.svg").getroot().itertext()
    )


@pytest.mark.lengthy
@pytest.mark.usefixtures("pyzmq")
def test_every_load_has_a_p99_unless_the_report_is_quick(tmp_path):
    bench("--backend=cpu", "--sides=512", "--turn-s=0.02", "--report", tmp_path, "--only", "wire")
    (section,) = json.loads((tmp_path / "report.json").read_text())["sections"]
    trips = section["tables"][0]["rows"]
    assert [row["clients"] for row in trips] == [1, 4, 16] * 2
    assert all(row["samples"] >= 100 and row["p99_ms"] > row["p50_ms"] for row in trips)
