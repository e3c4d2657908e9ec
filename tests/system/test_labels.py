"""The lot, operator and drawing of a measurement, and the history's filters on them."""

import itertools
import json

import pytest

from support.daemon import MEASUREMENTS, Daemon
from support.faulty import HOLD_ALL, Faulty
from support.files import flat, npy
from support.history import make_history

FRAME = npy(flat(24, 28))
LABELS = {"source": "gpi", "part": "A17", "lot": "L'7; --", "operator": "µ shift", "drawing": "=D1"}


def labels_of(result):
    return {name: result[name] for name in LABELS}


def test_labels_survive_jobs_restarts_failures_and_reanalysis(tmp_path):
    with Faulty(state_dir=tmp_path, hold=HOLD_ALL) as daemon:
        daemon.request(
            "PUT", "/v1/profiles/shop", json.dumps(LABELS | {"unit": "nm"}).encode()
        ).ok()
        paths = [daemon.submit(FRAME, profile="shop"), daemon.submit(FRAME, trim=40, **LABELS)]
        assert [labels_of(daemon.get(path).ok()) for path in paths] == [LABELS] * 2
        daemon.kill()
    with Daemon(state_dir=tmp_path) as daemon:
        done, failed = map(daemon.finished, paths)
        assert (done["status"], failed["status"]) == ("done", "failed")
        again = daemon.request("POST", f"{paths[1]}/reanalyze?trim=0").ok()
        moved = daemon.request("POST", f"{paths[1]}/reanalyze?trim=0&lot=B&drawing=").ok()
        assert [labels_of(each) for each in (done, failed, again)] == [LABELS] * 3
        assert labels_of(moved) == LABELS | {"lot": "B", "drawing": None}
        assert {each["id"] for each in daemon.history(**LABELS)} == {
            each["id"] for each in (done, failed, again)
        }


def test_every_combination_of_filters_finds_what_a_search_by_hand_does():
    choices = {name: ["a", "b"] for name in LABELS} | {"limits": ["surface.pv_nm<1e9", ""]}
    with Daemon() as daemon:
        results = [
            daemon.measure(FRAME, keep="result", **dict(zip(choices, values, strict=True)))
            for values in itertools.product(*choices.values())
        ]
        wanted = dict.fromkeys(LABELS, "a") | {"part_prefix": "a", "verdict": "pass"}
        facts = [
            each | {"part_prefix": each["part"], "verdict": "verdict" in each and "pass"}
            for each in results
        ]
        for size in range(len(wanted) + 1):
            for filters in map(dict, itertools.combinations(wanted.items(), size)):
                found = daemon.get(MEASUREMENTS, after=0, **filters).ok()["measurements"]
                assert [each["id"] for each in found] == [
                    each["id"] for each in facts if all(each[k] == v for k, v in filters.items())
                ]


@pytest.mark.parametrize("prefix", ["A", "a", "A%", "A_", "A*", "A[", "µ", "A\U0010ffff", "A17x"])
def test_a_prefix_is_literal_text(daemon, prefix):
    parts = ["A", "A17", "a17", "A%7", "A_7", "A*", "A[1]", "B", "µ1", "¶", "A\U0010ffffz"]
    lot = f"prefix {prefix}"
    for part in parts:
        daemon.measure(FRAME, part=part, lot=lot, keep="result")
    found = [each["part"] for each in daemon.history(part_prefix=prefix, lot=lot)]
    assert sorted(found) == sorted(part for part in parts if part.startswith(prefix))


def test_filters_that_each_find_thousands(tmp_path):
    make_history(tmp_path, 4000)
    with Daemon(state_dir=tmp_path) as daemon:

        def seqs(**filters):
            page = daemon.get(MEASUREMENTS, limit=3, **filters).ok()
            return [each["seq"] for each in page["measurements"]]

        assert seqs(part_prefix="ne") == seqs(part_prefix="n", source="busy") == [4000, 3999, 3998]
        assert seqs(part_prefix="ne", after=0) == [1001, 1002, 1003]
        assert seqs(part_prefix="o", source="rare", lot="first") == [1000, 990, 980]
        assert seqs(part_prefix="ne", lot="first") == []
