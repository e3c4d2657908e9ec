"""The Python package, against a real daemon and through a proxy that loses things."""

import importlib.metadata
import json
import os
import pickle
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime, timedelta, timezone
from itertools import islice

import flatd
import numpy as np
import pytest

from support import oracle
from support.daemon import ROOT, Daemon, wait_until
from support.files import from_npy, npy
from support.flats import USUAL, Bench, levelled, rms
from support.fringes import FRINGE_NM, WAVELENGTH_NM, camera, error_mf, mirror, mosaic
from support.proxy import Proxy, canned, cut_after, drop, successor

PACKAGE = ROOT / "client/python"

# Any flip or transposition changes a term.
PLANTED = {(1, 1): 40, (1, -1): -25, (2, 0): 60, (2, -2): 15, (3, 1): -9, (3, -1): 4}
CIRCLE = (26, 19, 18)
PART = oracle.part((40, 50), CIRCLE, PLANTED)
OUTSIDE = np.isnan(PART)
COUNTS = np.round(np.nan_to_num(PART) / 2 + 50)  # fits every integer type
TOKEN = "writer-0123456789abcdef"


def assert_planted(result, scale=1):
    expected = [scale * PLANTED.get(tuple(term), 0) for term in result["fit"]["terms"]]
    assert result["fit"]["coefficients_nm"] == pytest.approx(expected, abs=1e-3)


@contextmanager
def raises(code, status=None):
    with pytest.raises(flatd.Error) as caught:
        yield caught
    assert (caught.value.code, caught.value.status) == (code, status), caught.value


def run(*words, **keywords):
    done = subprocess.run(words, capture_output=True, text=True, timeout=120, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def lab():
    with Daemon(node="lab1") as daemon:
        yield daemon


@pytest.fixture
def client(lab):
    with flatd.Client(lab.url) as client:
        yield client


@pytest.fixture
def source(request):
    return request.node.name


@pytest.fixture
def pauses(monkeypatch):
    """Gives the retries a clock that moves only when they sleep."""

    class Clock(list):
        sleep = list.append

        def monotonic(self):
            return sum(self)

    monkeypatch.setattr(flatd.transport, "time", Clock())
    return flatd.transport.time


@pytest.mark.parametrize("origin", ["wheel", "git"])
@pytest.mark.lengthy
def test_it_installs_and_measures(lab, tmp_path, origin):
    for module in ("pip", "setuptools", "wheel"):
        if not any(importlib.metadata.distributions(name=module)):
            pytest.skip(f"needs {module}")
    if origin == "git" and not shutil.which("git"):
        pytest.skip("needs git")
    repository, venv = tmp_path / "repository", tmp_path / "venv"
    products = shutil.ignore_patterns("build", "dist", "*.egg-info", "__pycache__")
    shutil.copytree(PACKAGE, repository / "client/python", ignore=products)
    run(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", venv)
    python = venv / "bin/python"
    pip = [python, "-m", "pip", "--isolated", "--no-cache-dir", "--disable-pip-version-check"]
    offline = ["--no-index", "--no-build-isolation"]
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    if origin == "wheel":
        run(*pip, "wheel", *offline, "-w", tmp_path, repository / "client/python", env=env)
        (wanted,) = tmp_path.glob("flatd-*-py3-none-any.whl")
    else:
        git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test"]
        for words in (["init"], ["add", "."], ["commit", "-m", "Add the client"]):
            run(*git, *words, env=env)
        wanted = f"git+{repository.as_uri()}#subdirectory=client/python"
    run(*pip, "install", *offline, wanted, env=env)
    shutil.rmtree(repository)

    np.save(tmp_path / "part.npy", PART)
    script = (
        "import flatd, json, numpy; frame = numpy.load(input());"
        "print(json.dumps(flatd.Client().measure(frame, unit='nm')))"
    )
    env["FLATD_URL"] = lab.url
    assert_planted(json.loads(run(python, "-c", script, input="part.npy", env=env, cwd=tmp_path)))
    (marker,) = venv.glob("lib/*/site-packages/flatd/py.typed")
    assert (
        marker.parent.parent / f"flatd-{lab.get('/v1/info').ok()['version']}.dist-info"
    ).exists()


def test_files_and_bytes_need_no_numpy(lab, client, tmp_path):
    path = tmp_path / "pièce 1.npy"
    np.save(path, PART)
    for frame in (path, str(path), npy(PART), bytearray(npy(PART)), memoryview(npy(PART))):
        assert_planted(client.measure(frame, unit="nm"))
    assert_planted(client.measure(PART.tobytes(), unit="nm", width=50, height=40, dtype="f64"))
    script = (
        f"import flatd, json; client = flatd.Client({lab.url!r});"
        f"print(json.dumps(client.measure({str(path)!r}, unit='nm')))"
    )
    assert_planted(json.loads(run(sys.executable, "-S", "-c", script, cwd=PACKAGE)))


@pytest.mark.parametrize(
    "frame",
    [
        np.asfortranarray(PART),
        PART[::-1, ::-1].copy()[::-1, ::-1],
        np.dstack([PART, -PART])[:, :, 0],
        np.asfortranarray(PART.repeat(2, axis=0))[::2],
        PART.astype(">f4"),
        PART.astype(np.longdouble),
        PART.tolist(),
        memoryview(PART),
        list(np.ma.array(np.nan_to_num(PART), mask=OUTSIDE)),
        np.ma.array(PART),
    ],
    ids=lambda frame: type(frame).__name__,
)
def test_any_layout_keeps_its_orientation(client, frame):
    assert_planted(client.measure(frame, unit="nm"))


@pytest.mark.parametrize(
    ("dtype", "offset"),
    [
        *((dtype, 0) for dtype in ("i1", "u1", ">i2", "f2", "f4", "g")),
        *(("u2", 65000), ("i4", -(2**30)), (">u4", 2**31), ("i8", 2**40), ("f8", 1e12)),
    ],
)
def test_a_masked_array_keeps_its_mask_and_every_digit(client, dtype, offset):
    holes = OUTSIDE.copy()
    holes[10:14, 20:30] = True
    frame = np.ma.array(np.asfortranarray(COUNTS + offset, dtype), mask=holes)
    frame.data.flags.writeable = frame.mask.flags.writeable = False
    result = client.measure(frame, unit="nm", aperture=CIRCLE)

    sent = client.map(result["id"], view="input")
    np.testing.assert_array_equal(sent, np.where(holes, np.nan, COUNTS + offset))
    x, y = (axis[~holes] for axis in oracle.coordinates(PART.shape, CIRCLE))
    surface = oracle.dense_fit(COUNTS[~holes], x, y, [(0, 0)], ["piston", "tilt"]).surface
    for name, value in oracle.figures(surface).items():
        assert result["surface"][name] == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize("dtype", ["i2", "i8", "f2", "f4"])
def test_invalid_applies_beside_a_mask(client, dtype):
    frame = np.ma.array(COUNTS.astype(dtype), mask=OUTSIDE)
    frame[19, 26] = -9999
    assert (
        client.measure(frame, unit="nm", invalid=-9999)["input"]["valid_pixels"]
        == (~OUTSIDE).sum() - 1
    )


def test_an_array_that_cannot_go_exactly_is_refused(client):
    huge = np.ma.array(COUNTS.astype("i8") + 2**60, mask=OUTSIDE)
    for frame in (huge, PART.astype(complex), PART.astype(object), None):
        with raises("bad_array"):
            client.measure(frame, unit="nm")
    with raises("bad_shape", 422):
        client.measure(np.stack([PART, PART]), unit="nm")
    hidden = np.ma.array(np.where(OUTSIDE, 2**63 - 1, COUNTS.astype("i8")), mask=OUTSIDE)
    assert client.measure(hidden, unit="nm")["input"]["valid_pixels"] == (~OUTSIDE).sum()


@pytest.mark.parametrize(
    ("name", "given", "echo"),
    [
        ("invert", True, True),
        ("invert", np.False_, False),
        ("trim", np.int64(2), 2),
        ("trim", None, 0),
        ("wavelength_nm", 1e5, 1e5),
        ("wavelength_nm", "1e+5", 1e5),
        ("invalid", -1.25e30, -1.25e30),
        ("pixel_mm", 0.1 + 0.2, 0.30000000000000004),
        ("pixel_mm", np.float32(0.1), 0.10000000149011612),
        ("remove", ["piston", "power"], "piston,power"),
        ("remove", (), "none"),
        ("aperture", (26, np.float64(19.25), 17), "26,19.25,17"),
        ("aperture", np.array([26, 19.25, 17]), "26,19.25,17"),
        ("part", "λ/20 a+b&c=d #5 100%25", "λ/20 a+b&c=d #5 100%25"),
    ],
)
def test_options_arrive_exactly(client, name, given, echo):
    client.put_profile("one", **{name: given})
    assert client.measure(PART, unit="nm", **{name: given})["options"][name] == echo
    assert client.measure(PART, unit="nm", profile="one")["options"][name] == echo


def test_problems_are_one_exception(lab, client):
    with raises("unknown_option", 400) as caught:
        client.measure(PART, unit="nm", trims=5)
    assert 'the nearest is "trim"' in str(caught.value)
    assert pickle.loads(pickle.dumps(caught.value)).detail == caught.value.detail
    with raises("unknown_option", 400):  # refused while it is still being sent
        client.measure(bytes(513 << 20), unit="nm", trims=5)
    with raises("bad_option"):
        client.measure(PART, unit="nm", aperture={26, 19, 18})
    with raises("not_found", 404):
        client.get("what? this")
    with raises("wrong_node", 421):
        flatd.Client(lab.url, node="lab2").info()
    for url in (f"127.0.0.1:{lab.port}", f"{lab.url}x"):
        with raises("bad_url"):
            flatd.Client(url).info()
    with Proxy(lab, canned(404), canned(200)) as proxy:
        for status in (404, None):
            with raises("bad_reply", status), flatd.Client(proxy.url) as stray:
                stray.info()


def test_history_pages_in_both_directions(client, source):
    ids = [client.measure(PART, unit="nm", source=source, terms=3)["id"] for _ in range(103)]

    def found(**filters):
        return [result["id"] for result in client.history(source=source, **filters)]

    assert found() == ids[::-1]
    assert found(after=0) == ids
    assert found(after=0, before=client.get(ids[-1])["seq"]) == ids[:-1]
    assert found(limit=101) == ids[:1:-1]
    hour_ago = datetime.now(timezone(timedelta(hours=9))) - timedelta(hours=1)
    assert (len(found(since=hour_ago)), found(until=hour_ago)) == (103, [])
    assert client.latest(source=source)["id"] == ids[-1]


def test_maps_reanalysis_keeping_and_deleting(client):
    id = client.measure(PART, unit="nm")["id"]
    np.testing.assert_allclose(client.map(id), levelled(PART), atol=1e-3)
    file = client.map_file(id, view="fit", format="npy")
    np.testing.assert_allclose(from_npy(file), PART, atol=1e-3)
    assert_planted(client.reanalyze(id, invert=True), -1)
    assert client.keep(id)["frame"] == "disk"
    client.delete(id)
    with raises("not_found", 404):
        client.get(id)


def test_verdicts_and_curves(client):
    limits = ["surface.pv_nm<1", "metrics.pvr_nm<1e3"]
    result = client.measure(PART, unit="nm", limits=limits, pixel_mm=1)
    id, surface = result["id"], levelled(PART)
    assert [line["pass"] for line in result["verdict"]["limits"]] == [False, True]
    assert next(client.history(verdict="fail"))["id"] == id
    line = np.array(client.line(id, (30, 10), (30, 30))["value"], float)
    np.testing.assert_allclose(line, surface[10:31, 30], atol=1e-3)
    assert sum(client.histogram(id, bins=5)["pixels"]) == np.isfinite(surface).sum()
    assert client.psd(id)["unit"] == "nm2 mm2"


def test_only_a_pass_has_passed(client):
    def judged(**options):
        result = client.measure(PART, unit="nm", **options)
        return flatd.outcome(result), flatd.passed(result), flatd.doubts(result)

    assert judged() == (None, False, [])
    assert judged(limits="surface.pv_nm<500") == ("pass", True, [])
    assert judged(limits="surface.pv_nm<5") == ("fail", False, [])
    outcome, passed, (doubt,) = judged(limits="metrics.iso.a_nm<500", highpass_px=9)
    assert (outcome, passed, doubt["code"]) == ("undecided", False, "form_filtered")
    assert "separate analyses" in doubt["cure"]
    assert next(client.history(verdict="undecided"))["verdict"]["doubts"] == ["form_filtered"]


@pytest.mark.parametrize(("passed", "outcome"), [(True, "pass"), (False, "fail")])
def test_a_stored_verdict_with_no_outcome(passed, outcome):
    stored = {"verdict": {"pass": passed}, "warnings": [{"code": "unit_assumed", "message": "nm"}]}
    assert (flatd.outcome(stored), flatd.passed(stored)) == (outcome, passed)
    assert flatd.doubts(stored) == []


def test_no_unit_is_guessed(client):
    with pytest.raises(flatd.Error, match="does not name the unit"):
        client.measure(PART)


def test_jobs(lab, client):
    assert_planted(client.wait(client.measure(PART, unit="nm", wait=False)["id"]))
    with raises("no_valid_pixels", 422):
        client.wait(client.measure(PART, unit="nm", wait=False, trim=99)["id"])
    queued = canned(200, b'{"status": "queued"}')
    with Proxy(lab, queued) as proxy, flatd.Client(proxy.url) as slow, raises("not_finished"):
        slow.wait("any", timeout_s=0)


def test_averages(client):
    ids = [client.measure(PART * scale, unit="nm")["id"] for scale in (1, 2, 6)]
    result = client.average(iter(ids), reject_sigma=100, remove=["piston", "tilt"])
    assert (result["average"]["ids"], result["average"]["reject_sigma"]) == (ids, 100)
    assert result["surface"]["rms_nm"] == pytest.approx(3 * rms(levelled(PART)), abs=1e-3)


def test_calibrations(client):
    bench = Bench()
    rows = [
        {
            "id": client.measure(frame, unit="nm")["id"],
            "reference": setup.reference,
            "test": setup.test,
        }
        | {"angle_deg": np.int64(setup.angle_deg)}
        for frame, setup in zip(bench.frames(USUAL), USUAL, strict=True)
    ]
    client.calibrate("set1", rows, aperture=bench.circle, wait=False)
    solved = client.wait_for_calibration("set1")
    assert solved["closure"]["verdict"] == "pass"
    assert client.get_calibration("set1") == solved
    bundle = client.get_bundle("set1")
    client.delete_calibration("set1")
    assert client.calibrations() == []
    assert client.put_bundle("set1", bundle)["sha256"] == solved["sha256"]
    assert rms(levelled(client.flat_map("set1", "B") - bench.truth("B"))) < 1e-3


def test_bases(client):
    rng = np.random.default_rng(3)
    modes = [np.ma.masked_array(rng.normal(size=PART.shape), OUTSIDE) for _ in range(2)]
    stored = client.put_basis("mount", modes)
    assert client.bases() == [stored]
    np.testing.assert_array_equal(client.get_basis("mount"), [m.filled(np.nan) for m in modes])
    result = client.measure(7 * modes[0] - 2 * modes[1], unit="nm", basis="mount")
    assert result["fit"]["coefficients_nm"] == pytest.approx([7, -2], abs=1e-4)
    client.delete_basis("mount")
    with raises("not_found", 404):
        client.get_basis("mount")


def test_masks_and_profiles(client):
    wanted = np.ma.array(np.ones(PART.shape, bool), mask=False)
    wanted[15, 20], wanted[16, 21] = False, np.ma.masked
    mask = client.put_mask("spots", wanted)
    profile = client.put_profile("gpi", mask="spots", unit="um")
    result = client.measure(PART / 1000, profile="gpi")
    assert_planted(result)
    assert result["aperture"]["pixels"] == (~OUTSIDE).sum() - 2
    assert result["resources"] == {"mask": mask, "profile": profile}
    assert client.get_profile("gpi") == {"mask": "spots", "unit": "um"}
    client.put_mask("spots", ~OUTSIDE)
    np.testing.assert_array_equal(from_npy(client.get_mask("spots")), ~OUTSIDE)
    client.delete_mask("spots")
    client.delete_profile("gpi")
    assert not {"spots", "gpi"} & {each["name"] for each in client.masks() + client.profiles()}


@pytest.mark.parametrize("fault", [drop, cut_after(b"Date:"), cut_after(b'"status"')])
@pytest.mark.parametrize("verb", ["measure", "job", "reanalyze", "average"])
def test_a_lost_reply_leaves_one_measurement(lab, client, source, verb, fault):
    ids = [client.measure(PART, unit="nm")["id"] for _ in range(2)]
    with Proxy(lab, fault) as proxy, flatd.Client(proxy.url) as lossy:
        result = {
            "measure": lambda: lossy.measure(PART, unit="nm", source=source),
            "job": lambda: lossy.wait(
                lossy.measure(PART, unit="nm", source=source, wait=False)["id"]
            ),
            "reanalyze": lambda: lossy.reanalyze(ids[0], source=source),
            "average": lambda: lossy.average(ids, source=source),
        }[verb]()
    assert proxy.connections == 2
    assert [stored["id"] for stored in lab.history(source=source)] == [result["id"]]
    assert result["surface"]["rms_nm"] == pytest.approx(rms(levelled(PART)), abs=1e-3)


def test_a_crash_before_the_reply_leaves_one_measurement(state):
    def crash(answer):
        first.kill()
        return drop(answer)

    with (
        Daemon(state_dir=state) as first,
        Proxy(first, crash) as proxy,
        flatd.Client(proxy.url) as client,
        ThreadPoolExecutor() as pool,
    ):
        pending = pool.submit(client.measure, PART, unit="nm")
        wait_until(lambda: proxy.connections > 1, "it has tried the dead daemon")
        with successor(first) as second:
            assert_planted(pending.result())
            assert [stored["id"] for stored in second.history()] == [pending.result()["id"]]


def test_keys(client):
    assert client.measure(PART, unit="nm")["id"] != client.measure(PART, unit="nm")["id"]
    assert (
        client.measure(PART, unit="nm", key="mine")["id"]
        == client.measure(PART, unit="nm", key="mine")["id"]
    )
    assert "key" not in client.measure(PART, unit="nm", keep="none")["options"]
    assert client.measure(PART, unit="nm", keep="none", key="live")["options"]["key"] == "live"


def test_it_backs_off_and_heeds_retry_after(lab, pauses):
    faults = [canned(502), canned(503), drop, canned(429, retry_after=7)]
    with Proxy(lab, *faults) as proxy, flatd.Client(proxy.url) as client:
        assert_planted(client.measure(PART, unit="nm"))
    assert len(pauses) == 4
    assert 0 < pauses[0] <= pauses[1] <= pauses[2] < 7 <= pauses[3]


def test_it_gives_up_with_the_last_error(lab, pauses):
    busy = canned(429, b'{"code": "busy", "detail": "full"}', retry_after=4)
    for fault, code, status, tries in ((busy, "busy", 429, 3), (canned(500), "bad_reply", 500, 1)):
        with Proxy(lab, *[fault] * 9) as proxy, raises(code, status):
            flatd.Client(proxy.url, retry_s=10).measure(PART, unit="nm")
        assert proxy.connections == tries
    pauses.clear()
    with Proxy(lab, *[drop] * 99) as proxy, raises("no_answer"):
        flatd.Client(proxy.url, retry_s=10).info()
    assert sum(pauses) == pytest.approx(10)
    with Proxy(lab, b"") as silent, raises("no_answer"):
        flatd.Client(silent.url, timeout_s=0.05, retry_s=0).info()


def test_it_says_at_once_that_a_daemon_has_never_answered():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        script = f"import flatd; flatd.Client('{url}').info()"
        command = [sys.executable, "-c", script]
        with subprocess.Popen(command, cwd=PACKAGE, stderr=subprocess.PIPE, text=True) as program:
            said, still_trying = program.stderr.readline(), program.poll() is None
            program.kill()
    assert (url in said, "is flatd running there?" in said, still_trying) == (True, True, True)


def test_it_warns_once_and_not_of_a_daemon_that_has_answered(lab, pauses, caplog):
    with Proxy(lab, drop, drop) as proxy, flatd.Client(proxy.url) as client:
        client.info()
    assert (len(pauses), len(caplog.records)) == (2, 1)
    with Proxy(lab, canned(503), drop) as proxy, flatd.Client(proxy.url) as client:
        client.info()
    assert (len(pauses), len(caplog.records)) == (4, 1)


def test_its_version_is_the_daemons(client):
    assert flatd.__version__ == client.info()["version"]


def test_one_connection_serves_until_it_is_closed(state):
    with (
        Daemon(state_dir=state) as first,
        Proxy(first) as proxy,
        flatd.Client(proxy.url, retry_s=0) as client,
    ):
        for _ in range(3):
            client.measure(PART, unit="nm")
        assert proxy.connections == 1
        first.kill()
        with successor(first):
            assert client.measure(PART, unit="nm")["seq"] == 4


def test_threads_get_their_own_answers(client):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda scale: client.measure(PART * scale, unit="nm"), range(12))
        for scale, result in enumerate(results):
            assert_planted(result, scale)


def test_a_forked_child_has_its_own_connection(lab):
    script = (
        "import flatd, os; client = flatd.Client(input()); client.info()\n"
        "if os.fork(): os.wait()\n"
        "client.info()"
    )
    with Proxy(lab) as proxy:
        run(sys.executable, "-c", script, input=proxy.url, cwd=PACKAGE)
    assert proxy.connections == 2


def test_no_web_proxy_is_used(lab, monkeypatch):
    with Proxy(lab) as proxy:
        for name in ("http_proxy", "all_proxy", "no_proxy"):
            for spelling in (name, name.upper()):
                monkeypatch.setenv(spelling, "" if name == "no_proxy" else proxy.url)
        with flatd.Client(lab.url) as client:
            assert_planted(client.measure(PART, unit="nm"))
    assert proxy.connections == 0


def test_https_with_a_private_authority_and_a_token(tmp_path, pauses):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for flags in (
        "-subj /CN=lab -out ca -keyout ca.key -addext keyUsage=keyCertSign",
        "-subj /CN=flatd -out cert -keyout key -CA ca -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        run(*make.split(), *flags.split(), cwd=tmp_path)
    ca, cert, key, tokens = (tmp_path / name for name in ("ca", "cert", "key", "tokens"))
    tokens.write_text(f"write {TOKEN}\n")
    with Daemon(tokens_file=tokens, tls_cert_file=cert, tls_key_file=key) as daemon:
        client = flatd.Client(daemon.url, token=TOKEN + "\n", ca_file=ca)
        with client, closing(client.events()) as events:
            assert_planted(client.measure(PART, unit="nm"))
            assert_planted(next(events))
        with raises("unauthorized", 401):
            flatd.Client(daemon.url, token="", ca_file=ca).measure(PART, unit="nm")
        with raises("tls_failure"):
            flatd.Client(daemon.url, token=TOKEN).info()
        with raises("tls_failure"):
            flatd.Client(daemon.url.replace("127.0.0.1", "localhost"), ca_file=ca).info()
        with raises("bad_url"):
            flatd.Client(daemon.url.replace("https", "http"), ca_file=ca)
    assert pauses == []


def test_events_resume_after_a_cut_in_the_middle_of_one(lab, client, source):
    before = client.measure(PART, unit="nm", source=source)["seq"]
    with (
        Proxy(lab, cut_after(b'"part":"b"'), cut_after(b'"part":"d"')) as proxy,
        closing(flatd.Client(proxy.url).events(source=source, after=before)) as events,
    ):
        for part in "abcde":
            client.measure(PART, unit="nm", source="another")
            client.measure(PART, unit="nm", source=source, part=part)
        assert [event["part"] for event in islice(events, 5)] == list("abcde")
    assert proxy.connections == 3


@pytest.mark.parametrize("earlier", [0, 2])
def test_events_resume_after_a_restart_with_no_event_before_it(state, earlier):
    with Daemon(state_dir=state) as first, flatd.Client(first.url) as client:
        for _ in range(earlier):
            client.measure(PART, unit="nm")
        with closing(client.events()) as events:
            client.measure(PART, unit="nm", keep="none", part="live")
            assert next(events)["part"] == "live"
            first.kill()
            with successor(first):
                missed = [client.measure(PART, unit="nm")["id"] for _ in range(2)]
                assert next(events)["id"] == missed[0]
                new = client.measure(PART, unit="nm")["id"]
                assert [event["id"] for event in islice(events, 2)] == [missed[1], new]


MIRROR = mirror(96, 100, 4)
FRINGES = camera(MIRROR, 30.0 * np.arange(12))
STACK = {"interferogram": "stack", "wavelength_nm": WAVELENGTH_NM, "step_deg": 30}


def assert_mirror(client, result, most_mf=2):
    assert error_mf(client.map(result["id"], view="input") / FRINGE_NM, MIRROR) < most_mf


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_a_stack_is_an_array_in_any_order_or_a_list(client, dtype):
    frames = FRINGES.astype(dtype)
    last = np.moveaxis(np.dstack(list(frames)), 2, 0)
    for stack in (frames, np.asfortranarray(frames), last, list(frames), tuple(last)):
        result = client.measure(stack, **STACK)
        assert len(result["phase"]["frames"]) == 12
        assert_mirror(client, result)
    with raises("bad_shape", 422):
        client.measure([*frames[1:], frames[0].astype(np.int16)], **STACK)


def test_a_mosaic_keeps_its_type(client):
    options = STACK | {"interferogram": "mosaic", "step_deg": None, "mosaic_deg": (180, 90, 270, 0)}
    result = client.measure(mosaic(MIRROR), **options)
    assert result["phase"]["full_scale"] == 255
    assert_mirror(client, result, 3)


def test_a_stack_of_files_must_be_in_order(client, tmp_path):
    paths = [tmp_path / f"lot7_{i}.npy" for i in range(12)]
    for path, frame in zip(paths, FRINGES, strict=True):
        np.save(path, frame)
    for stack in (paths, [str(path) for path in paths], [path.read_bytes() for path in paths]):
        assert_mirror(client, client.measure(stack, **STACK))
    strays = ([*paths, tmp_path / name] for name in ("lot8_12.npy", "dark7_12.npy"))
    for stack in (sorted(paths), paths[::-1], paths[:3] + paths[4:], *strays):
        with raises("bad_order"):
            client.measure(stack, **STACK)
    for path in paths[8:]:
        os.utime(path, (0, path.stat().st_mtime - 60))
    with raises("bad_order"):
        client.measure(paths, **STACK)
