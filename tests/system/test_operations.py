"""Metrics, the OpenAPI document, and life under systemd."""

import json
import os
import shutil
import socket
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest

from support.daemon import FLATD, MEASUREMENTS, Daemon, HttpClient, wait_until
from support.faulty import HOLD_ALL, Faulty
from support.files import flat, npy
from support.flats import CALIBRATIONS, USUAL, Bench, measure_all, set_body, standard

FRAME = npy(flat())


def latest_figures(daemon):
    """Each source's flatd_latest_ series, as values under their names and labels."""
    parser = pytest.importorskip("prometheus_client.parser")
    daemon.wait_until_idle()
    found = {}
    for family in parser.text_string_to_metric_families(daemon.get("/metrics").body.decode()):
        for name, labels, value, *_ in family.samples:
            if name.startswith("flatd_latest_"):
                own = found.setdefault(labels.pop("source"), {})
                own[name.removeprefix("flatd_latest_"), *labels.values()] = value
    return found


def time_of(result):
    seconds = datetime.fromisoformat(result["received_at"]).timestamp()
    return {("timestamp_seconds",): pytest.approx(seconds, abs=1e-4, rel=0)}


def figures_of(result, quantity="surface", doubted="false"):
    return {(name, quantity, doubted): result["surface"][name] for name in ("pv_nm", "rms_nm")}


def test_metrics_give_each_sources_latest_figures_and_how_sure_they_are():
    odd, unfilled = 'a"} 1 \\n#µ', {"aperture": "35,30,34"}
    heights = np.random.default_rng(1).normal(size=(16, 16)).astype(np.float32)
    with Daemon() as daemon:
        daemon.measure(FRAME, source=odd)
        known = daemon.measure(npy(heights), source=odd, remove="none", keep="none")
        daemon.measure(FRAME, source=odd, draft=True)
        wave = daemon.measure(FRAME, source="wave", quantity="wavefront")
        unsure = daemon.measure(FRAME, source="unsure", **unfilled)
        taken = daemon.measure(FRAME, source="taken", accept="aperture_unfilled", **unfilled)
        daemon.measure(FRAME, source="failed")
        failed = daemon.finished(daemon.submit(FRAME, source="failed", trim=40))
        gone = daemon.measure(FRAME, source="deleted")
        daemon.request("DELETE", f"{MEASUREMENTS}/{gone['id']}")
        assert known["surface"]["pv_nm"] == pytest.approx(np.ptp(heights), rel=1e-6)
        assert latest_figures(daemon) == {
            odd: figures_of(known) | time_of(known),
            "wave": figures_of(wave, "wavefront") | time_of(wave),
            "unsure": figures_of(unsure, doubted="true") | time_of(unsure),
            "taken": figures_of(taken) | time_of(taken),
            "failed": time_of(failed),
        }
        for source in range(120):
            daemon.measure(npy(heights), source=source, keep="none")
        assert len(latest_figures(daemon)) == 99  # of the first 100, all but the deleted one


def test_an_old_frame_does_not_pass_for_the_latest_in_the_metrics():
    def again(result, trim, **options):
        path = f"{MEASUREMENTS}/{result['id']}/reanalyze"
        return daemon.request("POST", path, trim=trim, **options).ok()

    with Daemon() as daemon:
        early = daemon.send_head(f"Content-Length: {len(FRAME)}", query="?unit=nm&trim=1")
        wait_until(lambda: daemon.load()["jobs"] == 1, "the slow upload has begun")
        old, new = daemon.measure(FRAME, trim=2), daemon.measure(FRAME, trim=3)
        with early:
            early.sendall(FRAME)
            late = daemon.read_socket(early).ok()
        newest = max(late, new, key=lambda result: result["received_at"])
        again(old, 4)
        assert latest_figures(daemon) == {"": figures_of(newest) | time_of(newest)}
        last = again(again(newest, 5), 6)
        assert latest_figures(daemon) == {"": figures_of(last) | time_of(newest)}
        last = again(again(last, 7, draft=True), 8)
        assert latest_figures(daemon) == {"": figures_of(last) | time_of(newest)}


def test_metrics_count_what_happened():
    parser = pytest.importorskip("prometheus_client.parser")
    odd = 'a"} 1 \\n#µ'
    with Daemon() as daemon:
        for source in (odd, odd, *map(str, range(120))):
            daemon.measure(FRAME, source=source, keep="none", reference_circle="30,30,20")
        daemon.finished(daemon.submit(FRAME, source=odd, trim=40))
        daemon.post(b"junk")
        daemon.get("/a-path-of-the-clients-own")
        daemon.wait_until_idle()
        text = daemon.get("/metrics").body.decode()
    families = parser.text_string_to_metric_families(text)
    found = {
        (s.name.removeprefix("flatd_"), *s.labels.values()): s.value
        for f in families
        for s in f.samples
    }
    wanted = {
        ("measurements_total", odd, "done"): 2,
        ("measurements_total", odd, "failed"): 1,
        ("measurements_total", "(other)", "done"): 21,
        ("requests_total", "POST", MEASUREMENTS, "200"): 122,
        ("requests_total", "POST", MEASUREMENTS, "415"): 1,
        ("requests_total", "", "", "404"): 1,
        ("problems_total", "unknown_format"): 1,
        ("warnings_total", "option_ignored"): 122,
        ("compute_seconds_bucket", "+Inf"): 122,
        ("ready",): 1,
        ("jobs",): 0,
        ("pool_budget_bytes",): 2 << 30,
    }
    assert {name: found[name] for name in wanted} == wanted


def test_real_replies_fit_the_openapi_document():
    jsonschema = pytest.importorskip("jsonschema")
    with Faulty() as daemon:
        document, tried = daemon.get("/openapi.json").ok(), set()

        def resolved(item):
            kind, name = item["$ref"].split("/")[2:] if "$ref" in item else (None, None)
            return document["components"][kind][name] if kind else item

        def closed(schema):
            """So that a field which the document lacks is an error too."""
            if not isinstance(schema, dict):
                return schema
            strict = (
                {"additionalProperties": False} if {"properties", "type"} <= set(schema) else {}
            )
            return {name: closed(value) for name, value in schema.items()} | strict

        def call(method, route, status, body=None, client=daemon, name="x", **options):
            operation = document["paths"][route][method.lower()]
            parameters = {p["name"]: p for p in map(resolved, operation["parameters"])}
            for option, value in options.items():
                jsonschema.validate(value, parameters[option]["schema"])
            reply = client.request(
                method, route.format(id=name, name=name, flat="A", number=1), body, **options
            )
            assert reply.status == status, reply.body
            response = resolved(operation["responses"][str(status) if status < 400 else "default"])
            assert bool(reply.body) == ("content" in response)
            if reply.body:
                content = response["content"]
                schema = (content.get("*/*") or content[reply.content_type.split(";")[0]])["schema"]
                if reply.content_type.endswith("json"):
                    jsonschema.validate(
                        reply.json(), closed(schema | {"components": document["components"]})
                    )
                else:
                    assert schema["type"] == "string"
            tried.add((route, method.lower()))
            return reply

        one = MEASUREMENTS + "/{id}"
        for kind, content in (
            ("masks", FRAME),
            ("bases", npy(flat()[None])),
            ("profiles", b'{"mask": "x", "remove": ["tilt"], "unit": "nm"}'),
        ):
            call("PUT", f"/v1/{kind}/{{name}}", 200, content)
            call("GET", f"/v1/{kind}/{{name}}", 200)
            call("GET", f"/v1/{kind}", 200)
        name = call("POST", MEASUREMENTS, 200, FRAME, profile="x", trim=1, basis="noll").json()[
            "id"
        ]
        call("POST", MEASUREMENTS, 415, b"junk")
        call("POST", f"{one}/reanalyze", 200, name=name, keep="none")
        call("POST", f"{one}/keep", 200, name=name)
        call("GET", f"{one}/options", 200, name=name)
        call("GET", f"{one}/map", 200, name=name, view="fit")
        call("GET", f"{one}/map", 200, name=name, format="fits")
        call("GET", f"{one}/map", 200, name=name, format="png", size=20)
        call("GET", f"{one}/coefficients", 200, name=name)
        for format in ("full", "csv"):
            call("GET", f"{one}/report", 200, name=name, format=format)
        call("POST", "/v1/examine", 200, FRAME + bytes(3000), profile="x")
        call("POST", MEASUREMENTS, 200, FRAME, basis="x", zernike_terms=3, keep="none", unit="nm")
        inspection = {
            "unit": "nm",
            "wavelength_nm": 632.8,
            "metrics": "all",
            "pixel_mm": 1,
            "callout": "3/1",
            "lowpass_px": 3,
            "filter": "box",
        }
        for basis in ("annular", "legendre"):
            inspected = call(
                "POST", MEASUREMENTS, 200, FRAME, basis=basis, keep="none", **inspection
            )
        for curve in ("profile", "histogram", "psd"):
            for format in ("json", "csv"):
                call("GET", f"{one}/{curve}", 200, name=inspected.json()["id"], format=format)
        daemon.control.hold = HOLD_ALL
        job = call("POST", MEASUREMENTS, 202, FRAME, unit="nm", wait=False, trim=40).json()["id"]
        call("GET", one, 200, name=job)
        daemon.control.hold = 0
        daemon.finished(f"{MEASUREMENTS}/{job}")
        assert len(call("GET", MEASUREMENTS, 200, after=0).json()["measurements"]) == 2
        for trial in range(8):
            names = {"lot": "L", "part": str(trial % 2), "operator": "AB"[trial // 4]}
            daemon.measure(npy(flat() * (1 + trial)), callout="3/1", keep="result", **names)
        call("GET", "/v1/statistics", 200, points=True)
        call("GET", "/v1/statistics/gauge", 200, lot="L")
        call("GET", "/v1/lots", 200)
        daemon.request("DELETE", f"{MEASUREMENTS}/{daemon.measure(FRAME)['id']}")
        assert call("GET", "/v1/deletions", 200).json()["deletions"]
        call("GET", MEASUREMENTS, 200, format="csv")
        tag = call("GET", f"{MEASUREMENTS}/latest", 200).headers["ETag"]
        call("GET", f"{MEASUREMENTS}/latest", 304, client=daemon.sending(If_None_Match=tag))
        call("GET", "/v1/events", 421, node="elsewhere")
        ids, lab = measure_all(daemon, Bench().frames(USUAL, 0.1)), CALIBRATIONS + "/{name}"
        call("POST", "/v1/averages", 200, json.dumps({"ids": ids[:2]}).encode())
        maps = [{"id": ids[0]}, {"id": ids[1], "weight": -1}]
        call("POST", "/v1/combinations", 200, json.dumps({"maps": maps}).encode())
        turned = [{"id": ids[0]}, {"id": ids[3], "rotate_deg": -132}]
        call("POST", "/v1/averages", 200, json.dumps({"maps": turned, "align": "outline"}).encode())
        blank = dict(zip(("front", "back", "through", "cavity"), ids, strict=False))
        blank |= {"index": 1.5, "thickness_mm": 9, "parts": "each"}
        call("POST", "/v1/homogeneity", 200, json.dumps(blank).encode())
        light = {"pixel_mm": 1, "wavelength_nm": 632.8, "metrics": "psf,parallelism", "index": 1.5}
        sized = [call("POST", MEASUREMENTS, 200, FRAME, unit="nm", **light).json() for _ in "ab"]
        places = [{"id": each["id"], "x_mm": 0, "y_mm": 0} for each in sized]
        stitch = json.dumps({"maps": places, "conic": -1, "radius_mm": 1e4}).encode()
        call("POST", "/v1/stitches", 200, stitch)
        daemon.finished(call("POST", "/v1/stitches", 202, stitch, wait=False).headers["Location"])
        call("GET", f"{one}/mtf", 200, name=sized[0]["id"])
        for table in (sized[0]["fit"]["coefficients_nm"], [1.234, 2.345, -3.456] * 4):
            asked = json.dumps({"coefficients": table}).encode()
            call("POST", f"{one}/match", 200, asked, name=sized[0]["id"])
        refined = set_body(ids, standard(-132, -153), name="x", method="pixel", refine="angle")
        call("POST", CALIBRATIONS, 202, refined, wait=False)
        call("POST", CALIBRATIONS, 200, refined)
        call("POST", CALIBRATIONS, 200, set_body(ids[:3], standard()))
        for route in (CALIBRATIONS, lab, lab + "/flats/{flat}/map", lab + "/frames/{number}"):
            call("GET", route, 200)
        call("GET", lab + "/flats/{flat}/coefficients", 200)
        call("PUT", f"{lab}/bundle", 200, call("GET", f"{lab}/bundle", 200).body)
        call(
            "POST",
            MEASUREMENTS,
            200,
            FRAME,
            unit="nm",
            reference="x/A",
            accept="closure_failed",
            offset_px="0,0",
            reference_circle="9,9,50",
            keep="none",
        )
        call("DELETE", lab, 204)
        call("DELETE", one, 204, name=name)
        for kind in ("masks", "bases", "profiles"):
            call("DELETE", f"/v1/{kind}/{{name}}", 204)
        for route in ("/v1/info", "/metrics", "/healthz", "/readyz", "/openapi.json", "/v1", "/"):
            call("GET", route, 200)
        call("GET", "/web/{name}", 200, name="main.js")
        call("GET", "/v1/calibration-plan", 200, angles="90")
    assert tried == {
        (route, method) for route, item in document["paths"].items() for method in item
    }


@pytest.fixture
def manager(tmp_path):
    """Stands in for systemd's notification socket."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(tmp_path / "notify"))
        listener.settimeout(30)
        yield listener


def test_the_watchdog_follows_the_lanes(manager):
    env = {"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "150000"}

    def pings_within(seconds):
        manager.settimeout(seconds)
        try:
            return manager.recv(999) == b"WATCHDOG=1"
        except TimeoutError:
            return False

    with Faulty(hold=HOLD_ALL, env=env, stall_timeout_s=0.1) as daemon:
        assert manager.recv(999).startswith(b"READY=1")
        assert all(pings_within(30) for _ in range(3))
        daemon.submit(FRAME)
        wait_until(lambda: not pings_within(0.01) and "not being fed" in daemon.log, "it stalls")
        pings_within(0.01)
        assert not pings_within(0.5)
        daemon.control.hold = 0
        assert pings_within(30)
        manager.close()


def test_a_reload_is_announced_and_names_what_it_cannot_take(manager, tmp_path):
    config = tmp_path / "flatd.ini"
    config.write_text("lanes = 2")
    with Daemon(config=config, env={"NOTIFY_SOCKET": manager.getsockname()}) as daemon:
        config.write_text("lanes = 3\nhosts = flatd.example")
        daemon.reload()
        assert [manager.recv(999)[:9] for _ in range(3)] == [
            b"READY=1\nS",
            b"RELOADING",
            b"READY=1",
        ]
        assert daemon.sending(Host="flatd.example").get("/v1/info").ok()["lanes"] == 2
        assert [line for line in daemon.log.splitlines() if "restart" in line] == [
            "flatd: the change to lanes needs a restart"
        ]


ACTIVATE = """
import os, sys
for i, fd in enumerate([os.dup2(int(fd), 100 + int(fd)) for fd in sys.argv[1].split()]):
    os.dup2(fd, 3 + i)
os.execve(sys.argv[2], sys.argv[2:], os.environ | {"LISTEN_PID": str(os.getpid())})
"""


@pytest.mark.parametrize("names", ["publish:http:zmq", "flatd.socket"])
def test_socket_activation(tmp_path, pyzmq, names):
    from support.daemon import ZmqClient

    sockets = {name: socket.create_server(("127.0.0.1", 0)) for name in names.split(":")}
    ports = {name: listener.getsockname()[1] for name, listener in sockets.items()}
    descriptors = [listener.fileno() for listener in sockets.values()]
    flags = ["--state-dir", tmp_path, "--backend", "cpu"]
    flags += [] if "zmq" in ports else ["--zmq", "off", "--publish", "off"]
    command = [sys.executable, "-c", ACTIVATE, " ".join(map(str, descriptors)), FLATD, *flags]
    env = os.environ | {"LISTEN_FDS": str(len(sockets)), "LISTEN_FDNAMES": names}
    with subprocess.Popen(command, env=env, pass_fds=descriptors) as process:
        try:
            client = HttpClient(ports.get("http") or ports[names])
            assert client.measure(FRAME)["seq"] == 1
            if "zmq" in ports:
                assert ZmqClient(f"tcp://127.0.0.1:{ports['zmq']}").measure(FRAME)["seq"] == 2
                with ZmqClient(f"tcp://127.0.0.1:{ports['publish']}").connect("SUB") as subscriber:
                    subscriber.subscribe(b"")
                    wait_until(lambda: client.measure(FRAME) and subscriber.poll(20), "heard")
                    assert json.loads(subscriber.recv_multipart()[1])["status"] == "done"
        finally:
            process.terminate()
            for listener in sockets.values():
                listener.close()
    assert process.returncode == 0


def test_the_journal_gets_fields(tmp_path):
    """The test's own socket stands in for the journal's, in a mount namespace."""
    script = (
        "mount -t tmpfs none /run && mkdir -p /run/systemd"
        f" && ln -s {tmp_path} /run/systemd/journal"
        ' && JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/2) exec "$@"'
    )
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"]).returncode != 0:
        pytest.skip("needs a mount namespace")
    flags = [
        "--http=127.0.0.1:0",
        "--zmq=off",
        "--publish=off",
        "--backend=cpu",
        f"--state-dir={tmp_path}/s",
    ]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as journal:
        journal.bind(str(tmp_path / "socket"))
        journal.settimeout(30)

        def next_entry(words):
            while True:
                entry = dict(
                    line.split("=", 1) for line in journal.recv(9999).decode().splitlines()
                )
                if words in entry["MESSAGE"]:
                    return entry

        with subprocess.Popen([*wrapper, FLATD, *flags], stderr=subprocess.PIPE) as process:
            try:
                client = HttpClient(int(next_entry("listening")["MESSAGE"].rpartition(":")[2]))
                path = client.submit(FRAME, trim=40, source="gpi %s")
                entry = next_entry("failed")
            finally:
                process.terminate()
    assert (entry["PRIORITY"], entry["FLATD_CODE"], entry["FLATD_SOURCE"]) == (
        "3",
        "no_valid_pixels",
        "gpi %s",
    )
    assert path.endswith(entry["FLATD_ID"])
