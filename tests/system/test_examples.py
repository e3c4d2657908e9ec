"""The recipes in client/examples, wherever their interpreters are installed."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from support import oracle
from support.daemon import ROOT, Daemon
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
    static void Main(string[] args) {
        var lines = System.IO.File.ReadAllLines("part.csv");
        var heights = new double[40, 50];
        for (int row = 0; row < 40; row++)
            for (int column = 0; column < 50; column++)
                heights[row, column] = double.Parse(lines[row].Split(',')[column]);
        Flatd.Print(Flatd.Measure(heights, args[0]).Result);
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
    return ["pwsh", "-NoProfile", "-NonInteractive", "-Command", script]


def octave(folder, array, query):
    needs("octave-cli", "curl")
    frame = "csvread('part.csv')" if array else f"'{FILE}'"
    script = f"result = flatd_measure({frame}, '{query}');"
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
    status, output = recipe(guarded, f"source={source}&remove=piston,tilt", array, TOKEN)
    assert status == 0, output
    printed = re.search(r"PV (\S+) nm, RMS (\S+) nm", output).groups()
    truth = oracle.figures(levelled(PART)[~np.isnan(PART)])
    assert [*map(float, printed)] == pytest.approx([truth["pv_nm"], truth["rms_nm"]], abs=1e-3)
    assert "names no unit" in output

    (result,) = guarded.history(source=source)
    expected = [PLANTED.get(tuple(term), 0) for term in result["fit"]["terms"]]
    assert result["fit"]["coefficients_nm"] == pytest.approx(expected, abs=1e-3)


def test_it_shows_a_refusal_and_no_figures(recipe, daemon):
    status, output = recipe(daemon, "trims=5")
    assert status != 0
    assert 'there is no option "trims"' in output
    assert "RMS" not in output
