"""The recipes that drive an instrument, against a mock of 4Sight Focus and a stub of Mx."""

import importlib.util
import json
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from support import oracle, writers
from support.daemon import ROOT
from support.flats import result_map
from support.writers import WAVELENGTH_NM, foursight_json

EXAMPLES = ROOT / "client/examples"
pytestmark = pytest.mark.skipif(not EXAMPLES.is_dir(), reason="a bundle has no client/examples")

# Any flip or transposition changes a term.
PLANTED = {(2, 0): 30, (2, 2): 12, (2, -2): 15, (3, 1): -9, (3, -1): 4, (4, 0): 5}
PART = oracle.part((40, 50), (26, 19, 18), PLANTED)
SQUARE = PART[:, 6:46]
PV = np.nanmax(PART) - np.nanmin(PART)
PASSING = f"remove=none&limits=surface.pv_nm<{PV + 1}"
VERDICTS = [
    ("", 0, "NO LIMITS"),
    (PASSING, 0, "PASS"),
    (f"remove=none&limits=surface.pv_nm<{PV - 1}", 4, "FAIL"),
    (f"{PASSING}&uncertainty=surface.pv_nm:2", 5, "UNDECIDED"),
]
PAGE = b'\xef\xbb\xbf<?xml version="1.0"?><html><style>p {color: red}</style>Request Error</html>'
TRIGGER = "/SystemService/TakeSingleMeasurement/"
INFO, TERMS = "/DataService/GetMeasurementInfo", "/DataService/GetFirstNineZernikeTerms"


@pytest.fixture
def recipe(daemon, monkeypatch, capsys):
    """Runs one, and gives its exit status, what it printed, and the results that it stored."""
    monkeypatch.setenv("FLATD_URL", daemon.url)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(name, place, query, *flags):
        spec = importlib.util.spec_from_file_location(name, EXAMPLES / f"{name}.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        module.SETTLE_S = 0.01
        monkeypatch.setattr(sys, "argv", [name, str(place), query, *flags])
        before = daemon.get("/v1/measurements", limit=1).ok()["measurements"]
        status = module.main()
        stored = daemon.get("/v1/measurements", after=before[0]["seq"] if before else 0).ok()
        return status, "".join(capsys.readouterr()), stored["measurements"]

    return run


def assert_measured(daemon, ending, heights):
    status, printed, (result,) = ending
    assert (status, printed.split()[-2:]) == (0, ["verdict", "PASS"])
    np.testing.assert_allclose(result_map(daemon, result, "input"), heights, atol=1e-4)


def assert_refused(ending, cause):
    status, printed, stored = ending
    assert (status, stored) == (1, []), printed
    assert cause in printed
    assert "PASS" not in printed


def info(**changes):
    figures = {"WavelengthInNM": WAVELENGTH_NM, "Wedge": 0.5, "RMSInNM": np.nanstd(PART)}
    figures["NumberOfValidPixels"] = int(np.isfinite(PART).sum())
    return json.dumps(figures | changes).encode()


@pytest.fixture(scope="module")
def server():
    class Focus(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = self.server.replies.get(self.path, (404, PAGE))
            if callable(reply):
                return reply(self)
            self.begin(*reply)
            self.wfile.write(reply[1])

        def begin(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Focus) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def focus(server, recipe):
    """Runs the recipe against an instrument that measures PART, but for these replies."""

    def run(replies, query=PASSING, *flags):
        terms = [PLANTED.get(term, 0) / WAVELENGTH_NM for term in oracle.terms_of("fringe")[:9]]
        server.replies = {
            TRIGGER: (200, foursight_json(PART)),
            INFO: (200, info()),
            TERMS: (200, json.dumps(terms).encode()),
            "/DataService/GetSurfaceData": (200, foursight_json(PART)),  # the last part's
        } | replies
        return recipe("measure_4sight", f"http://127.0.0.1:{server.server_port}/", query, *flags)

    return run


@pytest.mark.parametrize("gap", ["NaN", '"NaN"', "null"])
def test_4sight_with_each_spelling_of_no_data(daemon, focus, gap):
    ending = focus({TRIGGER: (200, b"\xef\xbb\xbf" + foursight_json(PART, gap))})
    assert_measured(daemon, ending, PART)
    assert ending[2][0]["input"]["wavelength_nm"] == WAVELENGTH_NM


@pytest.mark.parametrize(("query", "status", "word"), VERDICTS)
def test_4sight_shows_the_verdict(focus, query, status, word):
    ended, printed, _ = focus({}, query)
    assert (ended, f"verdict      {word}" in printed) == (status, True), printed


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ({TRIGGER: (500, PAGE)}, "500"),
        ({TRIGGER: (200, PAGE)}, "error page"),
        ({TRIGGER: (200, b"")}, "nothing"),
        ({TRIGGER: (200, foursight_json(PART, Height=39))}, "2000 values"),
        ({INFO: (400, PAGE)}, "400"),
        ({INFO: (200, b"{}")}, "WavelengthInNM"),
        ({TERMS: (200, b"[0, 0]")}, "unreadable"),
        ({TERMS: (200, b"[" + b'"NaN",' * 8 + b"0]")}, "terms 5 to 9"),
        ({INFO: (200, info(RMSInNM="NaN"))}, "RMS disagrees"),
        ({INFO: (200, info(RMSInNM=np.nanstd(PART) * 1.02))}, "RMS disagrees"),
        ({INFO: (200, info(NumberOfValidPixels=1200))}, "counted 1200"),
        ({TRIGGER: (200, foursight_json(PART / 2))}, "RMS disagrees"),  # as of another part
        # These have the instrument's RMS.
        ({TRIGGER: (200, foursight_json(PART.T, Width=50, Height=40))}, "layout=columns"),
        ({TRIGGER: (200, foursight_json(SQUARE.T))}, "terms 5 to 9"),
        ({TRIGGER: (200, foursight_json(PART[::-1]))}, "terms 5 to 9"),
        ({TRIGGER: (200, foursight_json(-PART))}, "terms 5 to 9"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_4sight_gives_no_pass_on_an_error_or_a_disagreement(focus, replies, cause):
    assert_refused(focus(replies), cause)


def test_4sight_checks_the_order_that_the_query_or_its_profile_gives(daemon, focus):
    columns = {TRIGGER: (200, foursight_json(PART.T, Width=50, Height=40))}
    assert_measured(daemon, focus(columns, f"{PASSING}&layout=columns"), PART)
    daemon.request("PUT", "/v1/profiles/upside-down", b'{"origin": "bottom"}')
    assert_refused(focus({}, f"{PASSING}&profile=upside-down"), "terms 5 to 9")
    daemon.request("DELETE", "/v1/profiles/upside-down")


def test_4sight_with_a_wavefront_and_terms_removed(daemon, focus):
    tilted = PART + np.arange(50)
    replies = {TRIGGER: (200, foursight_json(tilted)), INFO: (200, info(Wedge=1))}
    status, printed, (result,) = focus(replies, "", "--removed", "piston,tilt")
    assert (status, result["input"]["quantity"]) == (0, "wavefront"), printed


def test_4sight_with_a_map_that_arrives_late_or_never_ends(daemon, focus):
    body, given_up = foursight_json(PART), threading.Event()

    def slowly(handler, finish):
        time.sleep(0.1)
        handler.begin(200, body)
        handler.wfile.write(body[:999])
        finish(handler)

    late = {TRIGGER: lambda h: slowly(h, lambda h: (time.sleep(0.1), h.wfile.write(body[999:])))}
    assert_measured(daemon, focus(late), PART)
    assert_refused(focus({TRIGGER: lambda h: slowly(h, lambda h: None)}), "IncompleteRead")
    stalled = {TRIGGER: lambda h: slowly(h, lambda h: given_up.wait(60))}
    assert_refused(focus(stalled, PASSING, "--timeout-s", "0.2"), "timed out")
    given_up.set()


def datx(heights):
    return writers.hdf5(lambda file: writers.fill_datx(file, heights))


@pytest.fixture
def mx(recipe, tmp_path, monkeypatch):
    """Runs the recipe with a stub whose save_data is `save`, beside a good part's file."""
    (tmp_path / "20200101-000000-00000000.datx").write_bytes(datx(PART / 2))

    def run(save, query=PASSING, *flags, measure=lambda: None):
        calls = []
        stub = SimpleNamespace(
            connectionmanager=SimpleNamespace(connect=lambda: calls.append("connect")),
            instrument=SimpleNamespace(measure=lambda wait: (calls.append(wait), measure())),
            mx=SimpleNamespace(save_data=lambda path: (calls.append("save"), save(Path(path)))),
        )
        monkeypatch.setitem(sys.modules, "zygo", stub)
        ending = recipe("measure_mx", tmp_path, query, *flags)
        assert calls in (["connect", True, "save"], ["connect", True])
        return ending

    return run


def saving(content):
    return lambda file: file.write_bytes(content)


@pytest.mark.parametrize("gap", [np.finfo(float).max, np.nan, -np.inf])
def test_mx_with_each_spelling_of_no_data(daemon, mx, gap):
    def fill(file):
        surface = writers.fill_datx(file, PART)
        surface[...] = np.where(np.isnan(PART), gap, surface[...])

    assert_measured(daemon, mx(saving(writers.hdf5(fill))), PART)


@pytest.mark.parametrize(("query", "status", "word"), VERDICTS)
def test_mx_shows_the_verdict(mx, query, status, word):
    ended, printed, _ = mx(saving(datx(PART)), query)
    assert (ended, f"verdict      {word}" in printed) == (status, True), printed


def test_mx_with_a_file_that_arrives_late_and_in_pieces(daemon, mx):
    whole = datx(PART)

    def write(file):
        for size in (0, len(whole) // 2, len(whole)):
            time.sleep(0.1)
            file.write_bytes(whole[:size])

    assert_measured(
        daemon, mx(lambda file: threading.Thread(target=write, args=[file]).start()), PART
    )


def test_mx_never_measures_an_earlier_part_in_its_place(daemon, mx):
    def fail():
        raise RuntimeError("no fringes")

    brief = (PASSING, "--timeout-s", "0.1")
    assert_refused(mx(lambda file: None, *brief), "no whole file")
    assert_refused(mx(saving(PAGE), *brief), "no whole file")
    assert_refused(mx(saving(datx(PART)[:-9]), *brief), "no whole file")
    assert_refused(mx(saving(datx(PART)), measure=fail), "no fringes")
    assert_measured(daemon, mx(saving(datx(PART))), PART)
    resaved = writers.hdf5(lambda file: (writers.fill_datx(file, PART), file.create_group("New")))
    assert_refused(mx(saving(resaved)), "same heights")
    assert_measured(daemon, mx(saving(datx(PART * 0.99))), PART * 0.99)


def test_mx_imports_the_package_from_the_given_folder(daemon, recipe, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "zygo", raising=False)
    assert_refused(recipe("measure_mx", tmp_path, PASSING), "--zygo")
    package = tmp_path / "Scripting/zygo"
    package.mkdir(parents=True)
    (package / "part").write_bytes(datx(PART))
    copy = f"import shutil\ndef save_data(path): shutil.copy({str(package / 'part')!r}, path)"
    for name, text in {
        "__init__": "",
        "connectionmanager": "def connect(): pass",
        "instrument": "def measure(wait): pass",
        "mx": copy,
    }.items():
        (package / f"{name}.py").write_text(text)
    ending = recipe("measure_mx", tmp_path, PASSING, "--zygo", str(package.parent))
    assert_measured(daemon, ending, PART)


def test_both_exit_as_flatctl_does_when_nothing_is_judged(focus, mx, monkeypatch):
    runs = [lambda *words: focus({}, *words), lambda *words: mx(saving(datx(PART)), *words)]
    for run in runs:
        assert_refused(run("trim=many"), "trim")
        with pytest.raises(SystemExit, match="2"):
            run(f"limits=surface.rms_nm<0.1&{PASSING}")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("FLATD_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert [run(PASSING, "--retry-s", "0")[0] for run in runs] == [3, 3]
