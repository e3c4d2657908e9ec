"""The watcher, in flatctl and in Python."""

import json
import os
import random
import time

import numpy as np
import pytest

from support import oracle
from support.commands import NATIVE, ON_LINUX, PROGRAMS, WINDOWS
from support.daemon import Daemon, wait_until
from support.files import flat, npy, numbers, zygo
from support.proxy import Proxy, drop, successor
from support.watching import FRAME, POLL_S, TRANSPORTS, Bench
from support.writers import table

DISC = oracle.part((52, 47), (23, 26, 21.5), {(2, 0): 35, (2, 2): 12, (1, 1): 20})
SLAB = np.add.outer(np.linspace(0, 6, 36) ** 2, np.linspace(3, 9, 44) ** 1.5)


def lines_of(heights):
    return table(heights).encode().splitlines(keepends=True)


def points_of(heights, by_columns=False):
    places = sorted(np.argwhere(np.isfinite(heights)).tolist(), key=lambda at: at[by_columns])
    points = [f"{c / 4},{-r / 4},{heights[r, c]:.5f}\n".encode() for r, c in places]
    return [b"x (mm),y (mm),z (nm)\n", *points]


@pytest.fixture(params=PROGRAMS)
def bench(request, daemon, tmp_path):
    return Bench(daemon, tmp_path, request.param)


@pytest.mark.parametrize(("bench", "transport"), TRANSPORTS, indirect=["bench"])
def test_each_file_once_oldest_first_and_untouched(bench, daemon, transport):
    url = daemon.url if transport == "http" else daemon.zmq.endpoint
    names = ["z.npy", "a b&c=µ.npy", "m.npy"]
    for age, name in enumerate(names):
        bench.put(name)
        os.utime(bench.folder / name, (0, 1000 + age))

    def state():
        return {f: (f.read_bytes(), f.stat().st_ctime_ns) for f in bench.folder.iterdir()}

    before = state()
    status, out, _ = bench.once("--trim", "2", url=url)
    assert (status, out.count("PV")) == (0, 3)
    assert bench.once(url=url) == (0, "", "")
    assert (bench.parts(), state()) == (names, before)
    assert numbers(daemon.history(source=bench.source)[0]) == numbers(daemon.measure(FRAME, trim=2))


def test_what_counts_as_a_new_file(bench):
    bench.put("a.npy")
    bench.once()
    os.utime(bench.folder / "a.npy", (5, 5))
    bench.once()
    (bench.folder / "a.npy").rename(bench.folder / "b.npy")
    bench.once()
    assert bench.parts() == ["a.npy"]
    bench.put("b.npy", npy(flat() * 2))
    os.utime(bench.folder / "b.npy", (5, 5))
    bench.once()
    bench.put("c.npy")
    bench.once()
    assert bench.parts() == ["a.npy", "b.npy", "c.npy"]
    for time_s, content in enumerate((npy(flat() * 3), FRAME)):
        bench.put("c.npy", content)
        os.utime(bench.folder / "c.npy", (0, time_s))
        bench.once()
    assert bench.parts()[2:] == ["c.npy"] * 3


def test_which_files_are_looked_at(bench):
    (bench.folder / "day 1").mkdir()
    for name in ("old.dat", "x.tmp", ".hidden.dat", "~$a.dat"):
        bench.put(name)
    assert bench.once("--skip-existing")[0] == 0
    odd, escaped = (
        (b"%.dat", "%25.dat") if bench.program is WINDOWS else (b"\xb5\n%.dat", "%B5%0A%25.dat")
    )
    for name in (
        "new.DAT",
        "b.txt",
        "day 1/c.dat",
        os.fsdecode(odd),
        "é" * 120 + ".dat",
    ):
        bench.put(name)
    bench.put("empty.dat", b"")
    os.mkfifo(bench.folder / "pipe.dat")
    if bench.program is not WINDOWS:  # to which Wine would show a folder
        (bench.folder / "loop").symlink_to(bench.folder)
    assert bench.once("--skip-existing", "--pattern", "*.h5, *.dat")[0] == 0
    assert sorted(bench.parts()) == [escaped, "new.DAT", "é" * 120 + ".dat"]
    assert bench.once("--recursive")[0] == 0
    assert sorted(bench.parts()[3:]) == ["b.txt", "day 1/c.dat"]


@pytest.mark.parametrize("bench", ON_LINUX, indirect=True)
def test_a_file_that_is_open_for_writing_waits(bench):
    """Half of a table is a table, so only the watcher can know."""
    rows = table(flat()).encode().splitlines(keepends=True)
    with bench.running():
        with (bench.folder / "slow.csv").open("wb", buffering=0) as file:
            file.writelines(rows[:30])
            bench.put("later.npy")
            bench.wait_for("later.npy")
            file.writelines(rows[30:])
        bench.wait_for("slow.csv")
    assert [r["input"]["height"] for r in bench.daemon.history(source=bench.source)] == [60, 60]


def test_a_file_that_keeps_growing_waits(bench):
    """Here it is closed between the pieces, as one on a network folder seems to be."""
    rows = table(flat()).encode().splitlines(keepends=True)
    with bench.running("--settle-s", "2"):
        for start in range(0, 60, 10):
            with (bench.folder / "slow.csv").open("ab") as file:
                file.writelines(rows[start : start + 10])
            time.sleep(0.05)
        bench.wait_for("slow.csv")
    assert [r["input"]["height"] for r in bench.daemon.history(source=bench.source)] == [60]


@pytest.mark.parametrize(
    "lines",
    [
        lines_of(DISC),
        lines_of(DISC[5:48, 2:45]),
        lines_of(np.nan_to_num(DISC, nan=-9999)),
        lines_of(np.pad(SLAB, 3, constant_values=np.nan)),
        points_of(DISC),
        points_of(DISC, by_columns=True),
    ],
    ids=["disc", "cropped", "padded", "rectangle", "list", "list by columns"],
)
def test_a_table_that_stops_within_its_part_is_never_sent(bench, lines):
    """The writer closes the file between its pieces, and may have died."""
    for done, share in ((0, 0.3), (0.3, 0.5), (0.5, 0.8)):
        bench.append("slow.csv", lines[int(done * len(lines)) : int(share * len(lines))])
        status, _, errors = bench.once()
        assert (status, "slow.csv is passed over" in errors, bench.parts()) == (1, True, [])
    bench.append("slow.csv", lines[int(0.8 * len(lines)) :])
    assert bench.once()[0] == 0
    assert bench.sizes() == [bench.daemon.measure(b"".join(lines))["input"]["valid_pixels"]]


def test_a_table_is_examined_with_its_profiles_options(bench, daemon):
    daemon.request("PUT", "/v1/profiles/labelled", b'{"skip_columns": 1}').ok()
    bench.append("a.csv", [b"line," + line for line in lines_of(DISC[:30])])
    status, _, errors = bench.once("--profile", "labelled")
    assert (status, "cuts through the part" in errors, bench.parts()) == (1, True, [])


def test_a_part_that_runs_off_the_frame_can_be_accepted_and_is_then_the_usual(bench):
    bench.append("a.csv", lines_of(DISC[:40]))
    assert "--accept-cut" in bench.once()[2]
    assert bench.once("--accept-cut")[0] == 0
    bench.append("b.csv", lines_of(2 * DISC[:40]))
    assert bench.once()[0] == 0
    assert bench.parts() == ["a.csv", "b.csv"]


def test_a_pause_longer_than_the_settling_time_is_waited_out(bench):
    """Nothing in a full field shows where it ends."""
    bench.append("slow.csv", lines_of(SLAB[:20]))
    os.utime(bench.folder / "slow.csv", (0, 1000))
    bench.append("round.csv", lines_of(DISC))
    assert bench.first_told("--settle-s", "0.5") == "round.csv"
    bench.append("slow.csv", lines_of(SLAB[20:]))
    with bench.running("--settle-s", "0.05"):
        wait_until(lambda: SLAB.size in bench.sizes(), "the longer wait is over", POLL_S)
    assert bench.sizes() == [np.isfinite(DISC).sum(), SLAB.size]


def test_a_table_of_the_usual_shape_needs_no_longer_wait(bench):
    bench.append("a.csv", lines_of(SLAB))
    assert bench.once()[0] == 0
    bench.append("short.csv", lines_of(SLAB[:20]))
    bench.append("b.csv", lines_of(2 * SLAB))
    with bench.running("--settle-s", "0.5"):
        bench.wait_for("b.csv")
    assert bench.parts() == ["a.csv", "b.csv"]


def test_a_table_of_the_usual_shape_waits_for_the_end_of_its_last_row(bench):
    bench.append("a.csv", lines_of(SLAB))
    assert bench.once()[0] == 0
    text = "".join(",".join(map(repr, row)) + "\n" for row in (np.pi * SLAB).tolist()).encode()
    bench.append("slow.csv", [text[:-4]])
    os.utime(bench.folder / "slow.csv", (0, 1000))
    bench.append("b.csv", lines_of(2 * SLAB))
    assert bench.first_told("--settle-s", "0.5") == "b.csv"
    bench.append("slow.csv", [text[-4:]])
    assert (bench.once()[0], bench.parts()) == (0, ["a.csv", "b.csv", "slow.csv"])


def test_a_full_field_that_is_shorter_than_usual_is_not_taken_for_whole(bench):
    bench.append("a.csv", lines_of(SLAB))
    assert bench.once()[0] == 0
    bench.append("slow.csv", lines_of(2 * SLAB[:17]))
    status, _, errors = bench.once()
    assert (status, "fewer rows" in errors, bench.parts()) == (1, True, ["a.csv"])
    bench.append("slow.csv", lines_of(2 * SLAB[17:]))
    bench.append("small.csv", lines_of(SLAB[:24]))
    assert bench.once("--accept-cut")[0] == 0
    assert bench.sizes() == [SLAB.size, SLAB.size, SLAB[:24].size]


def test_the_result_for_a_file_that_grows_is_withdrawn(bench, daemon):
    bench.append("a.csv", lines_of(SLAB[:15]))
    bench.once()
    (bench.folder / "a.csv").rename(bench.folder / "b.csv")
    bench.once()
    (partial,) = daemon.history(source=bench.source)
    bench.append("b.csv", lines_of(SLAB[15:]))
    with Proxy(daemon, drop) as proxy:
        assert bench.once(url=proxy.url)[0] == 3
    status, _, errors = bench.once()
    assert (status, f"{partial['id']} is withdrawn" in errors) == (0, True)
    assert bench.once() == (0, "", "")
    assert bench.sizes() == [SLAB.size]
    bench.put("b.csv", table(np.vstack([-SLAB, -SLAB[::-1]])).encode())  # longer, but another part
    bench.once()
    assert bench.sizes() == [SLAB.size, 2 * SLAB.size]


@pytest.mark.parametrize(
    "content",
    [npy(DISC), npy(SLAB), zygo(np.round(DISC * 50)), table(DISC).encode()],
    ids=["disc", "full field", "zygo", "table"],
)
def test_a_file_that_is_given_its_size_before_it_is_filled(bench, content):
    bench.put("a", content[: len(content) // 2].ljust(len(content), b"\0"))
    assert (bench.once()[0], bench.parts()) == (1, [])
    with (bench.folder / "a").open("r+b") as file:
        file.write(content)
    assert (bench.once()[0], bench.parts()) == (0, ["a"])


def test_a_map_that_is_padded_with_zeros_is_whole_once_its_part_closes(bench):
    content = npy(np.nan_to_num(DISC))
    bench.put("half.npy", content[: len(content) // 2].ljust(len(content), b"\0"))
    bench.put("whole.npy", content)
    with bench.running("--settle-s", "0.5"):
        bench.wait_for("whole.npy")
    assert bench.parts() == ["whole.npy"]


def test_once_exits_with_the_worst(bench):
    """The file's own wavelength is 632.8 nm, so to replace it is a doubt."""
    kinds = {0: npy(DISC), 5: zygo(np.round(DISC * 50)), 4: npy(9 * DISC), 1: FRAME[:-9]}
    for count, worst in enumerate(kinds, 1):
        for status in list(kinds)[:count]:
            bench.put(f"{count}-{status}", kinds[status])
        assert bench.once("--limits", "surface.pv_nm<200", "--wavelength-nm", "532")[0] == worst


@pytest.mark.parametrize("bench", ON_LINUX, indirect=True)
def test_once_names_what_it_passed_over(bench, daemon):
    bench.put("old.dat")
    assert "old.dat is passed over" in bench.once("--skip-existing")[2]
    (bench.folder / "monday").mkdir()
    (bench.folder / "link.dat").symlink_to(bench.folder / "old.dat")
    for name, content in {
        "lens.part": FRAME,
        ".h.dat": FRAME,
        "e.dat": b"",
        "a.dat": FRAME,
    }.items():
        bench.put(name, content)

    def named(**keywords):
        status, _, errors = bench.once(**keywords)
        return status, {line.split()[1] for line in errors.splitlines() if "passed over" in line}

    always = {"monday", "link.dat", "lens.part", ".h.dat", "e.dat"}
    with Proxy(daemon, drop) as proxy:
        assert named(url=proxy.url) == (3, always | {"a.dat"})
    assert named() == (0, always)


@pytest.mark.lengthy
@pytest.mark.parametrize("bench", ON_LINUX, indirect=True)
def test_once_does_not_wait_for_ever_on_an_open_file(bench):
    with (bench.folder / "open.npy").open("wb", buffering=0) as file:
        file.write(FRAME)
        status, _, errors = bench.once()
    assert (status, "open.npy is still being written" in errors, bench.parts()) == (1, True, [])


@pytest.mark.parametrize("bench", [NATIVE], indirect=True)
def test_a_journal_without_receipts_still_serves(bench):
    """As version 0.1.0 wrote it. Nothing has the keys of these files, so only it can know them."""
    bench.put("a.npy")
    bench.put("touched.npy", b"abc")
    now = (bench.folder / "a.npy").stat()
    written, changed = (f"{t // 10**9}.{t % 10**9:09}" for t in (now.st_mtime_ns, now.st_ctime_ns))
    entries = [
        ["flatctl watch", 1],
        ["watching"],
        ["a.npy", f"{written} {len(FRAME)} {changed}", "0" * 32],
        ["touched.npy", "5.000000000 3 5.000000000", "d380c92529d147467ae2616614f6bbca"],
    ]
    bench.journal.write_text("".join(json.dumps(e, separators=(",", ":")) + "\n" for e in entries))
    bench.put("b.npy")
    status, _, errors = bench.once("--skip-existing")
    assert (status, errors, bench.parts()) == (0, "", ["b.npy"])


def test_a_refused_file_is_told_once_and_sent_again_when_it_changes(bench):
    bench.put("a.npy", FRAME[:-9])
    assert bench.once()[0] == 1
    with bench.running():
        for name in ("b.npy", "c.npy"):
            bench.put(name)
            bench.wait_for(name)
        bench.put("a.npy")
        bench.wait_for("a.npy")
    assert bench.log.read_text().count("truncated") == 1


def test_a_refusal_that_is_not_the_files_fault_loses_nothing(bench, daemon):
    bench.put("a.npy")
    profile = f"for-{bench.program.name}"
    status, _, errors = bench.once("--profile", profile)
    assert (status, profile in errors) == (1, True)
    daemon.request("PUT", f"/v1/profiles/{profile}", b"{}").ok()
    assert bench.once("--profile", profile)[0] == 0
    assert bench.parts() == ["a.npy"]


def test_a_profile_for_drafts_loses_nothing(bench, daemon):
    daemon.request("PUT", "/v1/profiles/drafts", b'{"draft": true}').ok()
    bench.put("a.npy")
    assert (bench.once("--profile", "drafts")[0], bench.parts()) == (0, ["a.npy"])


def drop_result(answer):
    return answer.rindex(b"HTTP/1.1 200") if b'"received_at":"' in answer else None


def test_a_lost_answer_or_a_lost_journal_measures_nothing_twice(bench, daemon):
    bench.put("a.npy")
    with Proxy(daemon, *[drop_result] * 9) as proxy:
        assert bench.once("--retry-s", "0", url=proxy.url)[0] == 3
    assert bench.parts() == ["a.npy"]
    assert bench.once()[0] == 0
    bench.journal.write_bytes(bench.journal.read_bytes()[:-9])
    assert bench.once()[0] == 0
    assert bench.once() == (0, "", "")
    bench.journal.unlink()
    status, _, errors = bench.once("--trim", "1")
    assert (status, "measured before" in errors, bench.parts()) == (0, True, ["a.npy"])


def test_one_outage_is_told_once(bench, daemon):
    """The daemon answers everything but the measurement."""
    bench.put("a.npy")
    with Proxy(daemon, *[drop_result] * 6) as proxy, bench.running("--retry-s=0", url=proxy.url):
        wait_until(lambda: " PV " in bench.log.read_text(), "the result is shown")
    assert (len(bench.log.read_text().splitlines()), bench.parts()) == (2, ["a.npy"])


@pytest.mark.parametrize("program", PROGRAMS)
def test_exactly_once_through_kills_of_both(tmp_path, state, program):
    rng, names = random.Random(1), [f"{i}.npy" for i in range(60)]
    bench = Bench(Daemon(state_dir=state), tmp_path, program)
    try:
        for batch in range(10):
            with bench.running():
                bench.put(started := f"started-{batch}.npy")
                bench.wait_for(started)
                if batch % 3 == 1:
                    with bench.daemon:
                        bench.daemon.kill()
                for name in names[batch::10]:
                    bench.put(name)
                    time.sleep(rng.random() / 80)
                if batch % 3 == 1:
                    bench.daemon = successor(bench.daemon)
                if batch == 4:
                    bench.wait_for(names[-6])
        assert bench.once()[0] == 0
        assert sorted(bench.parts()) == sorted(names + [f"started-{i}.npy" for i in range(10)])
    finally:
        bench.daemon.__exit__()


def test_a_start_before_the_daemons_skips_only_what_was_there(bench, state):
    """As at log-on. --invert takes no value, which only the daemon can tell the Python watcher."""
    with Daemon(state_dir=state) as bench.daemon:
        bench.put("old.npy")
    words = bench.words("--skip-existing")
    words.insert(words.index(bench.folder), "--invert")
    bench.words = lambda url: words
    with bench.running():
        wait_until(
            lambda: bench.journal.exists() and b"watching" in bench.journal.read_bytes(), "it began"
        )
        bench.put("new.npy")
        wait_until(lambda: str(bench.daemon.port) in bench.log.read_text(), "the daemon is missed")
        with successor(bench.daemon) as bench.daemon:
            bench.wait_for("new.npy")
            (result,) = bench.daemon.history()
    assert (result["options"]["invert"], bench.log.read_text().count(str(bench.daemon.port))) == (
        True,
        1,
    )


@pytest.mark.parametrize("bench", ON_LINUX, indirect=True)
def test_a_source_may_have_the_name_of_a_folder(bench, daemon, tmp_path):
    """With the daemon away, the Python watcher must guess which word is the folder."""
    bench.put("a.npy")
    words = ["watch", "--invert", "in", "--source", "in", "--once", "--settle-s=0", "--unit=nm"]
    env = {"STATE_DIRECTORY": str(tmp_path / "state")}
    with Proxy(daemon, drop) as proxy:
        for status in (3, 0):
            assert bench.program.run("--url", proxy.url, *words, cwd=tmp_path, env=env)[0] == status
    assert len(list(tmp_path.glob("state/*"))) == 1


def test_a_folder_that_goes_and_comes_back(bench):
    bench.put("a.npy")
    with bench.running():
        bench.wait_for("a.npy")
        assert "another watcher" in bench.once()[2]
        away = bench.folder.rename(bench.folder.with_name("away"))
        wait_until(lambda: "waiting for it" in bench.log.read_text(), "it is missed")
        (away / "b.npy").write_bytes(FRAME)
        away.rename(bench.folder)
        bench.wait_for("b.npy")
    assert bench.parts() == ["a.npy", "b.npy"]


def test_mistakes(bench):
    assert bench.once("--key", "k")[0] == bench.once("--wait=false")[0] == 2
    assert bench.once("--draft")[0] == 2
    assert bench.once("--trimm", "1")[0] == bench.once("--trim", "x")[0] == 2
    assert bench.program.run("--url", bench.daemon.url, "watch", bench.folder / "absent")[0] == 1
    bench.journal.write_bytes(FRAME)
    assert "not a watcher's journal" in bench.once()[2]
    assert bench.journal.read_bytes() == FRAME
