"""flatctl watch."""

import os
import random
import subprocess
import time
from contextlib import contextmanager

import pytest

from support.daemon import FLATCTL, Daemon, flatctl, wait_until
from support.files import flat, npy, numbers
from support.proxy import Proxy, drop, successor
from support.writers import table

FRAME = npy(flat())


class Bench:
    """A folder, and watchers of it that share one journal and one source."""

    def __init__(self, daemon, tmp_path):
        self.daemon, self.source = daemon, tmp_path.name
        self.folder, self.journal, self.log = (tmp_path / name for name in ("in", "journal", "log"))
        self.folder.mkdir()

    def words(self, *more, url=None):
        own = ["--journal", self.journal, "--source", self.source, "--interval-s", "0.02"]
        settle = [] if "--settle-s" in more else ["--settle-s", "0"]
        return ["--url", url or self.daemon.url, "watch", self.folder, *own, *settle, *more]

    def once(self, *more, url=None):
        return flatctl(*self.words("--once", *more, url=url))

    @contextmanager
    def running(self, *more):
        with self.log.open("ab") as log:
            process = subprocess.Popen([FLATCTL, *self.words(*more)], stdout=log, stderr=log)
        try:
            yield
            assert process.poll() is None, self.log.read_text()
        finally:
            process.kill()
            process.wait()

    def put(self, name, content=FRAME):
        (self.folder / ".new").write_bytes(content)
        (self.folder / ".new").rename(self.folder / name)

    def parts(self):
        return [result["part"] for result in self.daemon.history(source=self.source)]

    def wait_for(self, part):
        wait_until(lambda: part in self.parts(), f"{part} is measured")


@pytest.fixture
def bench(daemon, tmp_path):
    return Bench(daemon, tmp_path)


@pytest.mark.parametrize("transport", ["http", "zmq"])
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
    for name in (
        "new.DAT",
        "b.txt",
        "day 1/c.dat",
        os.fsdecode(b"\xb5\n%.dat"),
        "é" * 120 + ".dat",
    ):
        bench.put(name)
    bench.put("empty.dat", b"")
    os.mkfifo(bench.folder / "pipe.dat")
    (bench.folder / "loop").symlink_to(bench.folder)
    assert bench.once("--skip-existing", "--pattern", "*.h5, *.dat")[0] == 0
    assert sorted(bench.parts()) == ["%B5%0A%25.dat", "new.DAT", "é" * 120 + ".dat"]
    assert bench.once("--recursive")[0] == 0
    assert sorted(bench.parts()[3:]) == ["b.txt", "day 1/c.dat"]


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
    status, _, errors = bench.once("--profile", "for-the-watcher")
    assert (status, "for-the-watcher" in errors) == (1, True)
    daemon.request("PUT", "/v1/profiles/for-the-watcher", b"{}").ok()
    assert bench.once("--profile", "for-the-watcher")[0] == 0
    assert bench.parts() == ["a.npy"]


def test_a_lost_answer_or_a_lost_journal_measures_nothing_twice(bench, daemon):
    bench.put("a.npy")
    with Proxy(daemon, drop) as proxy:
        assert bench.once(url=proxy.url)[0] == 3
    assert bench.parts() == ["a.npy"]
    assert bench.once()[0] == 0
    bench.journal.write_bytes(bench.journal.read_bytes()[:-9])
    assert bench.once()[0] == 0
    assert bench.once() == (0, "", "")
    bench.journal.unlink()
    status, _, errors = bench.once("--trim", "1")
    assert (status, "measured before" in errors, bench.parts()) == (0, True, ["a.npy"])


def test_exactly_once_through_kills_of_both(tmp_path, state):
    rng, names = random.Random(1), [f"{i}.npy" for i in range(60)]
    bench = Bench(Daemon(state_dir=state), tmp_path)
    try:
        for batch in range(10):
            with bench.running():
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
        assert sorted(bench.parts()) == sorted(names)
    finally:
        bench.daemon.__exit__()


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
    assert flatctl("watch", bench.folder / "absent")[0] == 1
    bench.journal.write_bytes(FRAME)
    assert "not a watcher's journal" in bench.once()[2]
    assert bench.journal.read_bytes() == FRAME
