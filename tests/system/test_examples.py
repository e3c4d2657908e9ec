"""The recipes in client/examples, wherever their interpreters are installed."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from support import oracle
from support.daemon import BUILD, ROOT, Daemon
from support.files import zygo
from support.flats import levelled

EXAMPLES = ROOT / "client/examples"
pytestmark = pytest.mark.skipif(not EXAMPLES.is_dir(), reason="a bundle has no client/examples")

# Any flip or transposition changes a term.
PLANTED = {(1, 1): 40, (1, -1): -25, (2, 0): 60, (2, -2): 15, (3, 1): -9, (3, -1): 4}
PART = oracle.part((40, 50), (26, 19, 18), PLANTED)
FILE = "a part [1].npy"
TOKEN = "writer-0123456789abcdef"

# Each of these reads the array from text, one pixel at a time, as [row, column].
POWERSHELL_ARRAY = """
$heights = [double[,]]::new(40, 50); $row = 0
foreach ($line in Get-Content part.csv) {
    $column = 0
    foreach ($text in $line.Split(',')) { $heights[$row, $column++] = [double]$text }
    $row++
}
"""
CSHARP_ARRAY = """
class FromArray {
    static int Main(string[] args) {
        var lines = System.IO.File.ReadAllLines("part.csv");
        var heights = new double[40, 50];
        for (int row = 0; row < 40; row++)
            for (int column = 0; column < 50; column++)
                heights[row, column] = double.Parse(lines[row].Split(',')[column]);
        var result = Flatd.Measure(heights, args[0]).Result;
        Flatd.Print(result);
        return Flatd.ExitStatus(result);
    }
}
"""


def needs(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def curl(folder, array, query):
    needs("curl", "jq")
    if array:
        PART.astype("<f8").tofile(folder / "part.raw")
        return [EXAMPLES / "measure.sh", "part.raw", f"width=50&height=40&dtype=f64&{query}"]
    return [EXAMPLES / "measure.sh", FILE, query]


def powershell(folder, array, query):
    needs("pwsh")
    prelude, frame = (POWERSHELL_ARRAY, "$heights") if array else ("", f"'{FILE}'")
    script = f"{prelude}$result = & '{EXAMPLES}/Measure-Frame.ps1' {frame} '{query}'"
    script += "; exit $LASTEXITCODE"
    return ["pwsh", "-NoProfile", "-NonInteractive", "-Command", script]


def octave(folder, array, query):
    needs("octave-cli", "curl")
    frame = "csvread('part.csv')" if array else f"'{FILE}'"
    script = f"""try, result = flatd_measure({frame}, '{query}');
        catch problem, disp(problem.message);
            raised = strcmp(problem.identifier, {{'flatd:fail'; 'flatd:undecided'}});
            exit(1 + [3 4] * raised);
        end"""
    return ["octave-cli", "--norc", "--no-history", "--path", EXAMPLES, "--eval", script]


def csharp(folder, array, query):
    needs("mcs", "mono")
    (folder / "FromArray.cs").write_text(CSHARP_ARRAY)
    build = ["mcs", "-r:System.Net.Http", "-r:System.Runtime.Serialization", "-out:Flatd.exe"]
    build += [f"-main:{'FromArray' if array else 'Flatd'}", EXAMPLES / "Flatd.cs", "FromArray.cs"]
    subprocess.run(build, cwd=folder, check=True, timeout=120)
    return ["mono", "Flatd.exe", *([] if array else [FILE]), query]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    tokens = tmp_path_factory.mktemp("access") / "tokens"
    tokens.write_text(f"write {TOKEN}\n")
    with Daemon(tokens_file=tokens) as daemon:
        yield daemon.sending(Authorization=f"Bearer {TOKEN}")


@pytest.fixture(params=[curl, powershell, octave, csharp])
def recipe(request, tmp_path):
    np.save(tmp_path / FILE, PART)
    (tmp_path / "part.csv").write_text(
        "".join(",".join(map(str, row)).replace("nan", "NaN") + "\n" for row in PART.tolist())
    )

    def run(daemon, query, array=False, token=""):
        env = os.environ | {"FLATD_URL": daemon.url, "FLATD_TOKEN": token, "LC_ALL": "C.UTF-8"}
        env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
        command = request.param(tmp_path, array, query)
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120
        )
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.mark.parametrize("array", [False, True], ids=["file", "array"])
def test_it_prints_the_figures_and_the_warnings(recipe, guarded, array, request):
    source = re.sub(r"\W", "_", request.node.name)
    status, output = recipe(guarded, f"source={source}&unit=nm&skip_rows=1", array, TOKEN)
    assert status == 0, output
    printed = re.search(r"PV (\S+) nm, RMS (\S+) nm", output).groups()
    truth = oracle.figures(levelled(PART)[~np.isnan(PART)])
    assert [*map(float, printed)] == pytest.approx([truth["pv_nm"], truth["rms_nm"]], abs=1e-3)
    assert "note: skip_rows is for csv" in output
    assert "verdict" not in output

    (result,) = guarded.history(source=source)
    expected = [PLANTED.get(tuple(term), 0) for term in result["fit"]["terms"]]
    assert result["fit"]["coefficients_nm"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("query", "status", "shown"),
    [
        ("limits=surface.pv_nm<900", 0, ["surface PV", "verdict: PASS"]),
        ("limits=surface.pv_nm<900,surface.rms_nm<2", 4, ["fail: surface.rms_nm", "verdict: FAIL"]),
        (
            "limits=surface.pv_nm<900&uncertainty=surface.pv_nm:899",
            5,
            ["undecided: surface.pv_nm", "within its uncertainty of 899", "verdict: UNDECIDED"],
        ),
        (
            "limits=surface.pv_nm<900&wavelength_nm=532",
            5,
            ["doubt: wavelength_nm=532", "cure: Leave it out", "verdict: UNDECIDED"],
        ),
        (
            "limits=surface.pv_nm<900&wavelength_nm=532&accept=wavelength_replaced&skip_rows=1"
            "&quantity=wavefront",
            0,
            ["wavefront PV", "accepted: wavelength_nm=532", "note: skip_rows", "verdict: PASS"],
        ),
    ],
    ids=["pass", "fail", "near", "undecided", "accepted"],
)
def test_it_shows_the_verdict_and_ends_with_it(recipe, daemon, tmp_path, query, status, shown):
    (tmp_path / FILE).write_bytes(zygo(np.round(PART * 50)))
    found, output = recipe(daemon, query)
    assert (found, [text for text in shown if text not in output]) == (status, []), output


@pytest.mark.parametrize(
    ("options", "status", "shown"),
    [
        (["limits", "surface.pv_nm<41"], 0, "verdict: PASS"),
        (["limits", "surface.pv_nm<39"], 4, "verdict: FAIL"),
        (["limits", "surface.pv_nm<41", "uncertainty", "surface.pv_nm:2"], 5, "uncertainty of 2"),
        (["limits", "metrics.iso.a_nm<90", "highpass_px", "12"], 5, "verdict: UNDECIDED"),
        (["trims", "1"], 1, "no option"),
    ],
)
def test_the_librarys_example_ends_with_the_verdict(daemon, options, status, shown):
    words = [BUILD / "client/example", daemon.url, *options]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60)
    assert (done.returncode, shown in done.stdout + done.stderr) == (status, True)
    assert ("cure: Judge form" in done.stderr) == ("highpass_px" in options)


@pytest.mark.parametrize("recipe", [curl, octave], indirect=True)
def test_the_token_is_on_no_command_line(recipe, guarded, tmp_path, monkeypatch):
    needs("curl")
    spy = tmp_path / "bin/curl"
    spy.parent.mkdir()
    note = "cat /proc/$$/cmdline /proc/$PPID/cmdline >seen"
    spy.write_text(f'#!/bin/sh\n{note}\nexec {shutil.which("curl")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", f"{spy.parent}:{os.environ['PATH']}")
    assert recipe(guarded, "unit=nm", token=TOKEN)[0] == 0
    seen = (tmp_path / "seen").read_text()
    assert ("/v1/measurements" in seen, TOKEN in seen) == (True, False)


def test_it_shows_a_refusal_and_no_figures(recipe, daemon):
    status, output = recipe(daemon, "trims=5")
    assert status != 0
    assert 'there is no option "trims"' in output
    assert "RMS" not in output
