"""What the Python commands do for Windows: on a stand-in, and on $FLATD_WINDOWS_PYTHON."""

import importlib
import json
import ntpath
import os
import stat
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from support.commands import AS_WINDOWS, WINDOWS, WINDOWS_PYTHON, Program
from support.watching import FRAME, Bench

pytestmark = pytest.mark.lengthy
needs_windows = pytest.mark.skipif(not WINDOWS_PYTHON, reason="needs $FLATD_WINDOWS_PYTHON")
only_windows = pytest.mark.parametrize("bench", [WINDOWS], indirect=True, ids=["windows"])
SCRIPT = Program("script", [*WINDOWS_PYTHON, "-S", "-c"])

HOLD = """
import sys
from flatd.commands.system import win32
win32.create_file(sys.argv[1], 0x40000000, int(sys.argv[2]))  # to write
print(flush=True)
sys.stdin.read()
"""
MEANWHILE = """
import os, sys
from flatd.commands import system
for opener in (system.open_to_read, lambda path: open(path, "rb")):
    open("a", "wb").close()
    with opener("a"):
        try:
            open("a", "wb").close(), os.rename("a", "b"), os.remove("b")
            print("free")
        except PermissionError:
            print("hindered")
"""


@pytest.fixture(params=[AS_WINDOWS] + [WINDOWS] * bool(WINDOWS_PYTHON), ids=lambda each: each.name)
def bench(request, daemon, tmp_path):
    return Bench(daemon, tmp_path, request.param)


@pytest.fixture
def windows(monkeypatch):
    importlib.import_module("flatd.commands.system")
    monkeypatch.setitem(sys.modules, "flatd.commands.system.win32", SimpleNamespace())
    return importlib.import_module("flatd.commands.system.windows")


@contextmanager
def held_by_a_writer(bench, name, share):
    if bench.program is AS_WINDOWS:
        bench.put(f".held-{name}", b"%d" % share)
        yield
        (bench.folder / f".held-{name}").unlink()
        return
    pipe = subprocess.PIPE
    with SCRIPT.open(
        HOLD, bench.folder / name, str(share), stdin=pipe, stdout=pipe, stderr=pipe
    ) as writer:
        assert writer.stdout.readline()
        yield


@pytest.mark.parametrize("share", [0, 1, 7], ids=["nothing", "reading", "all"])
def test_a_file_that_its_writer_holds_is_waited_for(bench, share):
    """Whatever the writer lets others do. The file looks whole, so only its lock can tell."""
    bench.put("held.npy")
    with held_by_a_writer(bench, "held.npy", share), bench.running():
        bench.put("later.npy")
        bench.wait_for("later.npy")
        assert (bench.parts(), "held" in bench.log.read_text()) == (["later.npy"], False)
        assert "another watcher" in bench.once()[2]
    assert (bench.once()[0], bench.parts()) == (0, ["later.npy", "held.npy"])


@needs_windows
def test_reading_does_not_hinder_the_instrument(tmp_path):
    assert SCRIPT.run(MEANWHILE, cwd=tmp_path)[1].split() == ["free", "hindered"]


def test_what_cmd_leaves_to_the_program(bench):
    for name in ("[a]10.npy", "[a]9.npy", "a1.npy", "B.DAT"):
        bench.put(name)
    words = ["--url", bench.daemon.url, "--json", "measure", "--unit=nm", "[a]*.npy", "no?.npy"]
    status, out, errors = bench.program.run(*words, cwd=bench.folder)
    assert [json.loads(line)["part"] for line in out.splitlines()] == ["[a]9.npy", "[a]10.npy"]
    assert (status, "cannot read no?.npy" in errors) == (1, True)
    assert (bench.once("--pattern", "'*.dat'")[0], bench.parts()) == (0, ["B.DAT"])


def test_the_journal_is_in_the_users_local_data(bench, tmp_path):
    bench.put("a.npy")
    words = [word for word in bench.words("--once") if word not in ("--journal", bench.journal)]
    # Wine sets the variable anew for each program, unless another of its programs starts that.
    start = "import os, sys; os.environ['LOCALAPPDATA'] = sys.argv.pop(1); import flatd.__main__"
    before = [] if bench.program is AS_WINDOWS else [start, tmp_path]
    program = SCRIPT if before else AS_WINDOWS
    assert program.run(*before, *words, env={"LOCALAPPDATA": str(tmp_path)})[0] == 0
    (journal,) = tmp_path.glob("flatd/watch-*.jsonl")
    assert "a.npy" in journal.read_text()


@needs_windows
@only_windows
def test_a_long_path_in_any_spelling_is_one_folder(bench):
    below = "/".join(["λ" + "x" * 99] * 3)
    (bench.folder / below).mkdir(parents=True)
    bench.put(f"{below}/a.npy", FRAME)
    drive = "Z:" + str(bench.folder).replace("/", "\\")
    for bench.folder in (drive, drive.upper() + "\\", "\\\\?\\" + drive):
        assert bench.once("--recursive")[0] == 0
        bench.journal.unlink()
    assert bench.parts() == [f"{below}/a.npy".encode()[-255:].decode()]


@pytest.mark.parametrize(
    ("path", "long"),
    [
        ("D:/data/../lot 7\\", r"\\?\D:\lot 7"),
        ("D:\\", "\\\\?\\D:\\"),
        (r"\\gpi\data\lot", r"\\?\UNC\gpi\data\lot"),
        (r"\\?\UNC\gpi\data", r"\\?\UNC\gpi\data"),
    ],
)
def test_the_long_form_of_a_path(windows, monkeypatch, path, long):
    monkeypatch.setattr(windows, "os", SimpleNamespace(path=ntpath))
    assert windows.long_form(path) == long


def test_hidden_files_and_junctions_are_known_and_a_clouds_file_is_a_file(windows):
    def seen(attributes, tag):
        status = SimpleNamespace(
            st_mode=os.stat(".").st_mode, st_file_attributes=attributes, st_reparse_tag=tag
        )
        return windows.is_hidden(status), windows.is_link(status)

    junction, cloud = 0xA0000003, 0x9000001A
    assert seen(stat.FILE_ATTRIBUTE_HIDDEN | stat.FILE_ATTRIBUTE_ARCHIVE, 0) == (True, False)
    assert seen(stat.FILE_ATTRIBUTE_REPARSE_POINT, junction) == (False, True)
    assert seen(stat.FILE_ATTRIBUTE_REPARSE_POINT, cloud) == (False, False)
