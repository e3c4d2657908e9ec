"""What flatctl says of a part: its name, its doubts and its verdict."""

import csv
import io
import json
import os
import re

import numpy as np
import pytest

from support import oracle
from support.daemon import flatctl
from support.files import npy, zygo
from support.proxy import Proxy, canned

# Its PV is just under 60 nm.
DISC = oracle.part((58, 66), (32, 28, 26), {(2, 0): 30})
# A Zygo file has its own wavelength, and to replace that is a doubt.
JUDGED = ["--default-unit", "nm", "--wavelength-nm", "532", "--limits", "surface.pv_nm<100"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, daemon):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLATD_URL", daemon.url)
    contents = {"pass": npy(DISC), "fail": npy(3 * DISC), "undecided": zygo(np.round(DISC * 40))}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)


@pytest.mark.parametrize(
    ("names", "status"),
    [
        (["pass"], 0),
        (["undecided", "pass"], 5),
        (["fail", "undecided"], 4),
        (["absent", "fail", "undecided"], 1),
    ],
)
def test_a_batch_ends_with_its_worst(names, status):
    found, out, errors = flatctl("measure", *names, *JUDGED, "--csv", "-")
    verdicts = [row["verdict"] or "absent" for row in csv.DictReader(io.StringIO(out))]
    assert (found, verdicts) == (status, names)
    assert ("files is undecided" in errors) == ("undecided" in names)


def test_a_doubt_is_shown_with_its_cure_wherever_the_verdict_is(tmp_path):
    source = ["--source", tmp_path.name]
    for words in (
        ["measure", "undecided", *JUDGED, *source],
        ["measure", "undecided", *JUDGED, *source, "--brief"],
        ["show", *source],
    ):
        status, out, _ = flatctl(*words)
        assert (status, "PASS" in out, "FAIL" in out) == (5, False, False)
        assert re.search(r"doubt +.*532.*\(wavelength_replaced\)\n +cure +Leave it out", out)
        assert re.search(r"UNDECIDED surface.pv_nm is", out)
    for words in (["list", "--verdict", "undecided"], ["tail", "--after", "0"]):
        status, out, _ = flatctl(*words, *source, "--limit", "1")
        assert (status, out.endswith("UNDECIDED  doubts: wavelength_replaced\n")) == (0, True)


def test_accepted_doubts_and_notes():
    words = ["--accept", "wavelength_replaced", "--skip-rows", "2"]
    status, out, _ = flatctl("measure", "undecided", *JUDGED, *words)
    assert (status, "verdict   PASS; accepted: wavelength_replaced" in out) == (0, True)
    assert re.search(r"accepted +wavelength_nm=532.*\n +note +skip_rows", out)
    listed = flatctl("list", "--limit", "1")[1]
    assert listed.endswith("PASS  accepted: wavelength_replaced  notes: option_ignored\n")


def test_each_limit_has_its_own_outcome():
    words = ["simulate", "--width", "72", "--highpass-px", "11", "--limits"]
    assert flatctl(*words, "metrics.iso.a_nm<90")[0] == 5
    status, out, _ = flatctl(*words, "metrics.iso.a_nm<90,aperture.coverage>2,aperture.radius>9")
    outcomes = re.findall(r"^  ([A-Z]+) +[a-z]+\.", out, re.MULTILINE)
    assert (status, outcomes) == (4, ["UNDECIDED", "FAIL", "PASS"])


def test_a_callouts_limits_are_shown_as_they_were_drawn():
    words = ["--callout", "3/0.5(0.25)", "--callout-wavelength-nm", "600", "--aperture", "32,28,26"]
    status, out, _ = flatctl("measure", "pass", "--unit", "nm", *words)
    assert (status, "; as drawn, 0.2 against 0.5 fringes" in out) == (0, True), out


def test_labels_follow_the_quantity_and_the_scale():
    words = ["measure", "pass", "--unit", "nm", "--aperture", "32,28,26"]
    out = flatctl(*words, "--quantity", "wavefront", "--pixel-mm", "0.25")[1]
    assert re.search(r"^  wavefront PV +60.000 nm   RMS", out, re.MULTILINE)
    assert "diameter 13 mm" in out
    out = flatctl(*words, "--wavelength-nm", "600")[1]
    assert re.search(r"^  surface +PV +60.000 nm \(0.1000 waves\)", out, re.MULTILINE)
    assert "diameter" not in out


@pytest.mark.parametrize(("limit", "status", "word"), [(100, 0, "PASS"), (10, 4, "FAIL")])
def test_a_stored_result_that_has_only_pass(daemon, limit, status, word):
    result = daemon.measure(npy(DISC), limits=f"surface.pv_nm<{limit}")
    verdict = result["verdict"]
    del result["input"]["quantity"], result["aperture"]["diameter_mm"], verdict["doubts"]
    del verdict["accepted"], verdict["outcome"], verdict["limits"][0]["outcome"]
    result["warnings"] = [{"code": "unit_assumed", "message": "it names no unit"}]
    with Proxy(daemon, canned(200, json.dumps(result).encode())) as proxy:
        found, out, _ = flatctl("show", url=proxy.url)
    assert (found, out.count(word), "?" in out, "nan" in out) == (status, 2, False, False)
    assert "warning   it names no unit (unit_assumed)" in out


def part_of(*words, **keywords):
    status, out, errors = flatctl("--json", "measure", "--default-unit", "nm", *words, **keywords)
    assert status == 0, errors
    return [json.loads(line)["part"] for line in out.splitlines()]


def test_a_part_is_named_after_its_file(tmp_path):
    odd, long = os.fsdecode(b"\xb5\t.npy"), os.fsdecode(b"\xe9" * 120 + b".npy")
    for name in (odd, long):
        (tmp_path / name).write_bytes(npy(DISC))
    names = part_of(tmp_path / "pass", "-", odd, long, stdin=npy(DISC))
    assert names == ["pass", None, "%B5%09.npy", ("%E9" * 120 + ".npy")[-255:]]
    assert part_of("/dev/stdin", stdin=npy(DISC)) == [None]


def test_a_given_part_wins(daemon):
    daemon.request("PUT", "/v1/profiles/names-part", b'{"part": "M3"}').ok()
    daemon.request("PUT", "/v1/profiles/names-none", b'{"trim": 1}').ok()
    assert part_of("pass", "--part", "A17", "--profile", "names-part") == ["A17"]
    assert part_of("pass", "--profile", "names-part") == ["M3"]
    assert part_of("pass", "--profile", "names-none") == ["pass"]
    assert part_of("pass", "--part", "") == [None]
