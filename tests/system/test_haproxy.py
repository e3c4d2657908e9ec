"""Two nodes behind a real HAProxy, with the shipped configuration on loopback addresses."""

import contextlib
import http.client
import http.server
import json
import re
import shutil
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.daemon import FLATCTL, MEASUREMENTS, ROOT, Daemon, HttpClient, Reply, wait_until
from support.faulty import HOLD_ALL, Faulty
from support.files import flat, npy

CONFIG = ROOT / "deploy/haproxy/haproxy.cfg"
HAPROXY = shutil.which("haproxy") or shutil.which("haproxy", path="/usr/sbin")
# One name begins the other, and the longer one looks like an id.
NAMES = ("lab", "lab-0123456789ab")
SOURCES = [f"bench {number}" for number in range(16)]
FRAME = npy(flat())

pytestmark = [
    pytest.mark.skipif(not CONFIG.exists(), reason="a bundle has no deploy folder"),
    pytest.mark.skipif(not HAPROXY, reason="needs haproxy"),
]


class Proxy(HttpClient):
    @staticmethod
    def read(response):
        # HAProxy writes header names in lower case.
        headers = {name.title(): value for name, value in response.getheaders()}
        return Reply(response.status, headers.get("Content-Type", ""), headers, response.read())


def node_of(result):
    return result["id"].rpartition("-")[0]


def shipped_config():
    # The haproxy account exists only where HAProxy's package is installed.
    return re.sub(r"(?m)^ +(user|group) .*\n", "", CONFIG.read_text())


@contextlib.contextmanager
def haproxy(text, ports, folder):
    """Runs that configuration on a free port, with these servers in place of its own."""
    config, log_path = folder / "haproxy.cfg", folder / "log"
    text = re.sub(r"(?m)^ +server .*\n", "", text)
    for number, (name, port) in enumerate(ports.items(), 1):
        text += f"    server {name} 127.0.0.1:{port} id {number}\n"
    with socket.create_server(("127.0.0.1", 0)) as listener, log_path.open("w") as log:
        config.write_text(re.sub(r"(?m)^( +bind) .*", rf"\1 fd@{listener.fileno()}", text))
        process = subprocess.Popen(
            [HAPROXY, "-db", "-f", config], pass_fds=[listener.fileno()], stdout=log, stderr=log
        )
        client = Proxy(listener.getsockname()[1])
    client.log = log_path.read_text
    try:
        yield client
    finally:
        process.kill()
        process.wait()
        print(client.log())


def discard(node):
    node.process.kill()
    node.process.wait()
    node.folder.cleanup()


@pytest.fixture
def nodes():
    with contextlib.ExitStack() as stack:
        nodes = {}
        for name in NAMES:
            nodes[name] = Daemon(node=name, threads=1)
            stack.callback(discard, nodes[name])
        yield nodes


@pytest.fixture
def proxy(nodes, tmp_path):
    ports = {name: node.port for name, node in nodes.items()}
    with haproxy(shipped_config(), ports, tmp_path) as client:
        client.get("/readyz").ok()
        yield client


def test_the_shipped_file_is_valid(tmp_path):
    config = tmp_path / "haproxy.cfg"
    config.write_text(shipped_config())
    done = subprocess.run([HAPROXY, "-c", "-dW", "-f", config], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_source_stays_on_one_node(proxy):
    homes = {source: node_of(proxy.measure(FRAME, source=source)) for source in SOURCES}
    assert set(homes.values()) == set(NAMES)
    for source, home in homes.items():
        result = proxy.measure(FRAME, source=source)
        assert node_of(result) == home
        # The same source, encoded another way.
        latest = proxy.get(f"{MEASUREMENTS}/latest?source={source.replace(' ', '%20')}").ok()
        assert latest["id"] == result["id"]


@pytest.mark.parametrize("name", NAMES)
def test_the_id_comes_before_the_node_and_the_node_before_the_source(proxy, name):
    (other,) = set(NAMES) - {name}
    for source in SOURCES:
        result = proxy.measure(FRAME, source=source, node=name)
        assert node_of(result) == name
        assert node_of(proxy.measure(FRAME, node=name, source=source)) == name
        path = f"{MEASUREMENTS}/{result['id']}"
        assert proxy.get(path).ok()["id"] == result["id"]
        assert proxy.get(f"{path}/map").status == 200
        assert f"this is node {name}," in proxy.get(path, node=other).problem(421, "wrong_node")


def test_flatctl_sends_a_large_frame_through(proxy):
    command = [FLATCTL, "--url", f"http://127.0.0.1:{proxy.port}", "--json", "simulate"]
    command += ["--width", "1024", "--coefficients", "power=25"]
    result = json.loads(subprocess.check_output(command))
    assert result["fit"]["coefficients_nm"][3] == pytest.approx(25, abs=1e-3)


def test_requests_without_a_source_are_shared_out(proxy):
    assert {node_of(proxy.measure(FRAME)) for _ in range(20)} == set(NAMES)


def test_an_event_stream_outlasts_the_other_timeouts(tmp_path):
    class SlowStream(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            if self.path != "/readyz":
                self.wfile.write(b"data: first\n\n")
                time.sleep(1.5)
                self.wfile.write(b"data: second\n\n")

    text = re.sub(r"(?m)^( +timeout (client|server)) .*", r"\1 500ms", shipped_config())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), SlowStream) as node:
        threading.Thread(target=node.serve_forever, daemon=True).start()
        try:
            with haproxy(text, {"lab": node.server_port}, tmp_path) as proxy:
                assert b"second" in proxy.get("/v1/events", node="lab").body
                assert b"second" not in proxy.get("/v1/other").body
        finally:
            node.shutdown()


def test_a_node_sees_that_a_client_has_gone(tmp_path):
    with (
        Faulty(node="lab", hold=HOLD_ALL, lanes=1) as node,
        haproxy(shipped_config(), {"lab": node.port}, tmp_path) as proxy,
    ):
        node.submit(FRAME)
        node.wait_for(running=1)
        with proxy.send_head(f"Content-Length: {len(FRAME)}", query="?unit=nm") as connection:
            connection.sendall(FRAME)
            node.wait_for(queued=1)
        node.wait_for(queued=0, running=1)


def test_an_unknown_node_is_refused(proxy):
    proxy.post(FRAME, node="nowhere").problem(421, "wrong_node")
    proxy.get(f"{MEASUREMENTS}/nowhere-0123456789ab").problem(404, "not_found")


@pytest.mark.parametrize("victim", NAMES)
@pytest.mark.lengthy
def test_every_frame_is_answered_when_a_node_is_killed(proxy, nodes, victim):
    (survivor,) = set(NAMES) - {victim}
    frames, killed, answers = 12, threading.Event(), []

    def post_until_answered(source, part):
        for _ in range(100):
            with contextlib.suppress(OSError, http.client.HTTPException):
                reply = proxy.post(FRAME, source=source, part=part)
                if reply.status not in (502, 503):
                    return reply.ok()
            time.sleep(0.1)
        raise TimeoutError(f"{source} got no answer for frame {part}")

    def instrument(source):
        for number in range(frames):
            if number == frames - 1:
                assert killed.wait(60)
            answers.append(post_until_answered(source, number))

    with ThreadPoolExecutor(len(SOURCES)) as pool:
        runs = pool.map(instrument, SOURCES)
        wait_until(lambda: sum(node_of(a) == victim for a in answers) >= 8, "the victim is busy")
        nodes[victim].process.kill()
        nodes[victim].process.wait()
        killed.set()
        list(runs)

    sent = [(source, str(number)) for source in SOURCES for number in range(frames)]
    assert sorted((answer["source"], answer["part"]) for answer in answers) == sorted(sent)
    assert len({answer["surface"]["rms_nm"] for answer in answers}) == 1
    for answer in answers:
        if node_of(answer) == survivor:
            assert proxy.get(f"{MEASUREMENTS}/{answer['id']}").ok()["part"] == answer["part"]

    # The dead node's results are unavailable, never missing, before and after it is marked down.
    lost = next(f"{MEASUREMENTS}/{a['id']}" for a in answers if node_of(a) == victim)
    proxy.get(lost).problem(503, "node_unavailable")
    wait_until(lambda: f"nodes/{victim} is DOWN" in proxy.log(), "the check fails")
    reply = proxy.get(lost)
    reply.problem(503, "node_unavailable")
    assert reply.headers["Retry-After"] == "1"
