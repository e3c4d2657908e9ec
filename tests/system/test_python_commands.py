"""python -m flatd measure, against flatctl; and the routes and the file that it rests on."""

import csv
import io
import json
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from flatd import Client

from support import oracle
from support.commands import NATIVE, PYTHON, PYTHONS, Program
from support.daemon import MEASUREMENTS, ROOT, Daemon
from support.files import bundle, npy, numbers, zygo
from support.fringes import WAVELENGTH_NM, camera, mirror
from support.proxy import Proxy, canned, drop
from support.watching import Bench
from support.writers import table

DISC = oracle.part((52, 47), (23, 26, 21.5), {(2, 0): 35, (2, 2): 12})
FILES = {
    "λ 5µm.npy": npy(DISC),
    "=bad.npy": npy(9 * DISC),
    "doubt.dat": zygo(np.round(DISC * 50)),
    "cut.npy": npy(DISC)[:-9],
}
JUDGED = ["--default-unit", "nm", "--limits", "surface.pv_nm<λ/3", "--wavelength-nm=532"]
pytestmark = pytest.mark.lengthy


@pytest.fixture(params=PYTHONS)
def python(request):
    return request.param


@pytest.fixture(autouse=True)
def folder(daemon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLATD_URL", daemon.url)
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


def timeless(text):
    """Without what differs between two measurements of one file, or between the programs."""
    text = re.sub(r'lab1-\w{12}|[\d.]+ ms|,\d+,(?="lab1)|"20\d\d-[^"]*Z"', "", text)
    return re.sub(r"(?m)^flatctl:|^flatd:|(?<=cannot read absent:).*", "", text)


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["--invert", "λ 5µm.npy", "--Metrics=pvr", "--keep", "none"], 0),
        (["--brief", "doubt.dat", "λ 5µm.npy", "--part", ""], 5),
        (["doubt.dat", "=bad.npy", "--invert", "no"], 4),
        (["--csv", "-", "absent", *FILES], 1),
        (["--json", "cut.npy"], 1),
        (["-", "--wait=false"], 0),
        (["=bad.npy", "--trimm", "1"], 2),
        (["=bad.npy", "--brie"], 2),
        (["=bad.npy", "--trim", "x"], 2),
        (["=bad.npy", "--trim=1", "--trim=2"], 2),
        (["=bad.npy", "--trim"], 2),
        ([], 2),
    ],
)
def test_it_prints_and_ends_as_flatctl_does(python, words, status):
    ours, theirs = (
        program.run("measure", *JUDGED, *words, stdin=npy(DISC)) for program in (python, NATIVE)
    )
    assert ours[0] == theirs[0] == status
    assert [timeless(text) for text in ours[1:]] == [timeless(text) for text in theirs[1:]]


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["measure", "--trim=1"], 2),
        (["measure", "=bad.npy", "--trim=1", "--trim", "2"], 2),
        (["measure", "=bad.npy", "--source"], 2),
        (["measure", "absent", "--trim", "1", "--source", "cut.npy"], 1),
        (["measure", "absent", "--invert", "=bad.npy"], 3),
        (["measure", "--invert", "-"], 3),
        (["watch", ".", "--once", "--journal=j", "--trim=1", "--trim=2"], 2),
        (["watch", "absent", "--once"], 1),
    ],
)
def test_with_the_daemon_away_it_ends_as_flatctl_does(python, daemon, words, status):
    with Proxy(daemon, *[drop] * 9) as proxy:
        for program in (python, NATIVE):
            assert program.run("--url", proxy.url, *words, stdin=npy(DISC))[0] == status


def test_every_client_can_ask_for_a_draft(python, daemon, folder):
    """Each adds a retry key, and cannot know what a profile holds."""
    daemon.request("PUT", "/v1/profiles/trial", b'{"draft": true}').ok()
    labels, wanted = {"unit": "nm", "source": folder.name}, numbers(daemon.measure(npy(DISC)))
    for asked in ({"draft": "true"}, {"profile": "trial"}):
        words = [f"--{name}={value}" for name, value in (labels | asked).items()]
        runs = [each.run("--json", "measure", "λ 5µm.npy", *words) for each in (python, NATIVE)]
        with Client(daemon.url) as client:
            results = [client.measure(npy(DISC), **labels, **asked)]
        results += [json.loads(out) for _, out, _ in runs]
        assert [(each["seq"], numbers(each)) for each in results] == [(None, wanted)] * 3
    drafts = [daemon.measure(npy(DISC), **labels, key=folder.name, draft=True) for _ in "ab"]
    stored = daemon.measure(npy(9 * DISC), **labels, key=folder.name)
    assert len({each["id"] for each in (*drafts, stored)}) == 3
    assert [each["id"] for each in daemon.history(source=folder.name)] == [stored["id"]]


def test_a_result_is_the_daemons_and_is_named_after_its_file(python, daemon, folder):
    daemon.request("PUT", "/v1/profiles/named", b'{"part": "own", "unit": "nm"}').ok()
    (folder / "50%.npy").write_bytes(npy(DISC))
    for words, part in ((["--unit", "nm"], "50%25.npy"), (["--profile", "named"], "own")):
        result = json.loads(python.run("--json", "measure", folder / "50%.npy", *words)[1])
        assert (result, result["part"]) == (daemon.get(f"{MEASUREMENTS}/{result['id']}").ok(), part)
        assert numbers(result) == numbers(daemon.measure(npy(DISC)))


def test_lone_frames_are_one_stack_in_the_order_of_their_numbers(python, daemon, folder):
    frames, names = camera(mirror(96, 101, 4, 1), 90.0 * np.arange(4)), ["8", "9", "10", "11"]
    stack = {"interferogram": "stack", "wavelength_nm": WAVELENGTH_NM, "step_deg": 90}
    words = ["--json", "measure", *(f"--{name}={value}" for name, value in stack.items())]
    for name, content in (*zip(names, frames, strict=True), ("a", frames), ("b", frames)):
        (folder / name).write_bytes(npy(content))
    wanted = numbers(daemon.request("POST", MEASUREMENTS, npy(frames), **stack).ok())
    for files, count in ((names, 1), ("ab", 2)):
        lines = python.run(*words, *files)[1].splitlines()
        assert [numbers(json.loads(line)) for line in lines] == [wanted] * count
    status, out, errors = python.run(*words, *sorted(names))
    assert (status, out, "--as-given" in errors) == (2, "", True)


def test_a_summary_has_every_file_and_replaces_only_a_summary(python, daemon, folder):
    def statuses():
        rows = csv.DictReader(io.StringIO((folder / "lot.csv").read_text()))
        return [(row["status"], row["verdict"]) for row in rows]

    words = ["measure", *FILES, *JUDGED, "--source", folder.name, "--csv"]
    assert python.run(*words, "cut.npy")[0] == 1
    assert (folder / "cut.npy").read_bytes() == FILES["cut.npy"]
    assert daemon.history(source=folder.name) == []
    assert python.run(*words, "lot.csv")[0] == 1
    assert statuses() == [*(("done", v) for v in ("pass", "fail", "undecided")), ("refused", "")]
    with Proxy(daemon, drop) as proxy:
        assert python.run("--url", proxy.url, *words, "lot.csv")[0] == 3
    assert statuses() == [("unsent", "")] * 4
    assert sorted(file.name for file in folder.iterdir()) == sorted([*FILES, "lot.csv"])


def test_a_verdict_is_told_even_if_its_report_is_lost(python, daemon):
    def drop_report(answer):
        return answer.rindex(b"HTTP/1.1 200") if b"Type: text/plain" in answer else None

    with Proxy(daemon, *[drop_report] * 9) as proxy:
        status, out, errors = python.run(
            "--url", proxy.url, "--retry-s=0", "measure", "=bad.npy", *JUDGED
        )
    assert (status, out.split()[-1], "has no report" in errors) == (4, "FAIL", True)


@pytest.mark.parametrize("verb", ["measure", "watch"])
def test_help_has_flatctls_flags_and_needs_no_daemon(python, daemon, verb):
    def flags(program, *words):
        status, out, _ = program.run(*words, verb, "--help")
        assert status == 0
        return re.findall(r"(?m)^  --(\S+)", out)

    wanted = [flag for flag in flags(NATIVE) if not flag.startswith("curve")]
    assert flags(python) == wanted
    with Proxy(daemon, canned(200)) as proxy:
        assert flags(python, "--url", proxy.url) == wanted[: wanted.index("help") + 1]


def test_a_token_may_come_from_a_file_as_powershell_writes_it(python, folder):
    token = "0123456789abcdef" * 2
    (folder / "tokens").write_text(f"write {token}\n")
    (folder / "token").write_text(f"{token}\r\n", "utf-16")
    with Daemon(tokens_file=folder / "tokens") as guarded:
        words = ["--url", guarded.url, "measure", "=bad.npy", *JUDGED]
        assert "(unauthorized)" in python.run(*words)[2]
        assert python.run(*words, "--token-file", "token")[0] == 4


def test_any_name_can_be_printed_in_any_code_page(python, folder):
    (folder / "λ\x9b.npy").write_bytes(npy(DISC))
    status, out, _ = python.run("measure", "λ\x9b.npy", *JUDGED, env={"PYTHONIOENCODING": "cp437"})
    assert (status, out.partition(":")[0]) == (0, "λ\\u009b.npy")


def test_ctrl_c_ends_it_quietly(daemon, folder):
    bench = Bench(daemon, folder, PYTHON)
    bench.put("a.npy")
    with PYTHON.open(*bench.words(), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (-signal.SIGINT, b"")


def test_the_watchers_do_not_take_each_others_journal(daemon, folder):
    bench = Bench(daemon, folder, NATIVE)
    bench.put("a.npy")
    for first, second in ((NATIVE, PYTHON), (PYTHON, NATIVE)):
        bench.journal.unlink(missing_ok=True)
        bench.program = first
        assert bench.once("--skip-existing")[0] == 0
        bench.program = second
        status, _, errors = bench.once()
        assert (status, "--skip-existing" in errors, bench.parts()) == (1, True, [])


def test_one_file_is_all_that_a_pc_needs(python, folder):
    if not (ROOT / "dev").exists():
        pytest.skip("needs the checkout")
    subprocess.run(
        [ROOT / "dev", "pyz", folder / "flatd.pyz"],
        check=True,
        env={"PATH": "/usr/bin:/bin", "FLATD_PYTHON": sys.executable},
    )
    alone = Program("pyz", [*python.start[:-2], "-I", "flatd.pyz"])
    assert alone.run("measure", "=bad.npy", *JUDGED)[0] == 4
    shutil.copytree(folder, "in", ignore=shutil.ignore_patterns("*.pyz", "cut.npy", "in"))
    status, out, _ = alone.run("watch", "in", "--once", "--settle-s=0", "--journal=j", *JUDGED)
    assert (status, out.count(" PV ")) == (4, 3)


def test_the_daemon_says_how_each_file_ends_and_keeps_nothing(daemon):
    def looks(body, **options):
        answer = daemon.request(
            "POST", "/v1/examine", body, default_unit="nm", source="examined", **options
        ).ok()
        cases = ("if_longest", "if_usual", "if_shorter")
        return [(f["columns"], f["rows"], *(f[c]["looks"] for c in cases)) for f in answer["files"]]

    assert looks(table(DISC).encode()) == [(47, 52, "whole", "whole", "unsure")]
    assert looks(table(DISC[:30]).encode()) == [(47, 30, "cut", "whole", "cut")]
    assert looks(table(DISC[15:35, 10:35]).encode()) == [(25, 20, "unsure", "whole", "cut")]
    frame = npy(np.arange(1, 241, dtype=np.uint8).repeat(10).reshape(40, 60))
    stack = bundle(b"FLATDST1", frame, frame[:-900] + bytes(900))
    assert daemon.request("POST", "/v1/examine", stack, profile="absent").status == 400
    assert [
        each[2] for each in looks(stack, interferogram="stack", step_deg=90, wavelength_nm=633)
    ] == ["whole", "cut"]
    assert daemon.history(source="examined") == []
