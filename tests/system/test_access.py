"""Tokens, HTTPS, CURVE, and web pages."""

import contextlib
import json
import os
import shutil
import socket
import subprocess

import pytest

from support.daemon import FLATCTL, FLATD, MEASUREMENTS, Daemon, StartError, wait_until
from support.files import flat, npy

FRAME = npy(flat())
READ, WRITE = "reader-0123456789abcdef", "writer-0123456789abcdef"


@pytest.fixture
def tokens(tmp_path):
    path = tmp_path / "tokens"
    path.write_text(f"\ufeff# lab\r\nread {READ} the wall display\r\n\r\n  WRITE\t{WRITE}\r\n")
    return path


def bearing(client, token):
    return client.sending(authorization=f"bearer {token}")


def flatctl(*words, **env):
    return subprocess.run(
        [FLATCTL, *words], env=os.environ | env, capture_output=True, text=True, timeout=60
    )


def test_every_route_checks_its_role(tokens, over):
    with Daemon(tokens_file=tokens) as daemon:
        client = over(daemon)
        open_to_all = {"/", "/web/main.js", "/v1", "/healthz", "/readyz", "/openapi.json"}
        for route in client.get("/v1").ok()["routes"]:
            method, path = route["method"], route["path"].replace("{", "").replace("}", "")
            path = path.replace("/web/name", "/web/main.js")
            if path in open_to_all:
                assert client.request(method, path).status == 200
                continue
            for stranger in (
                client,
                bearing(client, WRITE[:-1]),
                bearing(client, WRITE + "x"),
                bearing(client, ""),
            ):
                reply = stranger.request(method, path)
                reply.problem(401, "unauthorized")
                assert reply.headers["WWW-Authenticate"].startswith("Bearer")
            # Past the check, the unknown option is what gets them refused.
            assert bearing(client, READ).request(method, path, zzz=1).status == (
                400 if method == "GET" or path.endswith("/match") else 403
            )
            assert bearing(client, WRITE).request(method, path, zzz=1).status == 400
        result = bearing(client, WRITE).measure(FRAME)
        assert bearing(client, READ).history() == [result]
        everything = daemon.log + bearing(daemon, READ).get("/metrics").body.decode()
        assert "0123456789abcdef" not in everything + json.dumps(result)


def test_tokens_come_from_credentials_and_change_on_reload(tokens):
    with Daemon(env={"CREDENTIALS_DIRECTORY": str(tokens.parent)}) as daemon:
        bearing(daemon, WRITE).measure(FRAME)
        tokens.write_text(f"write {READ}\n")
        daemon.reload()
        bearing(daemon, WRITE).post(FRAME).problem(401, "unauthorized")
        bearing(daemon, READ).measure(FRAME)
        for spoil in (lambda: tokens.write_text(f"{WRITE} write\n"), tokens.unlink):
            spoil()
            daemon.reload()
            daemon.post(FRAME).problem(401, "unauthorized")
            bearing(daemon, READ).measure(FRAME)
        assert "tokens:1: expected read or write" in daemon.log
        assert WRITE not in daemon.log


def test_a_short_token_is_refused_and_an_empty_file_admits_nobody(tokens):
    tokens.write_text("write hunter2\n")
    with pytest.raises(StartError, match="at least 16") as refusal:
        Daemon(tokens_file=tokens)
    assert "hunter2" not in str(refusal.value)
    tokens.write_text("")
    with Daemon(tokens_file=tokens) as daemon:
        bearing(daemon, "").post(FRAME).problem(401, "unauthorized")


@pytest.mark.parametrize(
    ("key", "address", "tokens_suffice"),
    [
        ("http", "0.0.0.0:6328", True),
        ("http", "[::]:6328", True),
        ("http", "127.0.0.1.example:6328", True),
        ("zmq", "tcp://*:6329", True),
        ("publish", "tcp://eth0:6330", False),
    ],
)
def test_listening_beyond_loopback_needs_a_guard(tokens, key, address, tokens_suffice):
    def check(*flags):
        command = [FLATD, "--check-config", f"--{key}", address, *flags]
        return subprocess.run(command, capture_output=True, text=True)

    assert (check().returncode, "allow_open" in check().stderr) == (2, True)
    assert check("--allow-open").returncode == 0
    assert (check("--tokens-file", tokens).returncode == 0) == tokens_suffice


def test_https(tokens, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=flatd"
    flags = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*make.split(), *flags], check=True, capture_output=True)
    (tmp_path / "token").write_text(WRITE + "\n")
    with Daemon(tokens_file=tokens, tls_cert_file=cert, tls_key_file=key) as daemon:
        assert daemon.url.startswith("https://")
        words = ["--url", daemon.url, "simulate", "--json", "--width", "1024"]
        done = flatctl(*words, "--ca-file", cert, "--token-file", tmp_path / "token")
        assert json.loads(done.stdout)["fit"]["coefficients_nm"][3] == pytest.approx(25, abs=1e-4)
        assert "unauthorized" in flatctl(*words, "--ca-file", cert).stderr
        assert flatctl(*words, FLATD_TOKEN=WRITE).returncode == 3  # an authority it does not know
        assert flatctl("--url", daemon.url.replace("https", "http"), "simulate").returncode == 3
        assert flatctl("--url", daemon.zmq.endpoint, "simulate", FLATD_TOKEN=WRITE).returncode == 0
    with pytest.raises(StartError, match="matching PEM pair"):
        Daemon(tls_cert_file=key, tls_key_file=cert)


@pytest.mark.usefixtures("pyzmq")
def test_curve_admits_only_listed_keys_on_both_sockets(tmp_path):
    import zmq

    public = {
        name: flatctl("keygen", tmp_path / name).stdout.strip()
        for name in ("server", "writer", "reader", "stranger")
    }
    assert (tmp_path / "server").stat().st_mode & 0o077 == 0
    assert flatctl("keygen", tmp_path / "server").returncode == 1
    listed = tmp_path / "clients"
    listed.write_text(f"write {public['writer']}\nread {public['reader']}\n")

    def keyed(client, name):
        client = client.sending()
        client.socket_options = {
            "curve_serverkey": public["server"].encode(),
            "curve_publickey": public[name].encode(),
            "curve_secretkey": (tmp_path / name).read_bytes()[:40],
        }
        return client

    def is_turned_away(client, kind):
        failures = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
        events = failures | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL | zmq.EVENT_HANDSHAKE_SUCCEEDED
        with zmq.Context() as context, context.socket(kind) as peer:
            monitor = peer.get_monitor_socket(events)
            for name, value in (client.socket_options | {"linger": 0, "reconnect_ivl": -1}).items():
                setattr(peer, name, value)
            peer.connect(client.endpoint)
            assert monitor.poll(30000)
            event = int.from_bytes(monitor.recv_multipart()[0][:2], "little")
            peer.disable_monitor()
            monitor.close(0)
            return event != zmq.EVENT_HANDSHAKE_SUCCEEDED

    with Daemon(curve_key_file=tmp_path / "server", curve_clients_file=listed) as daemon:
        for client, kind in ((daemon.zmq, zmq.DEALER), (daemon.publisher, zmq.SUB)):
            assert is_turned_away(client, kind)
            assert is_turned_away(keyed(client, "stranger"), kind)
            assert not is_turned_away(keyed(client, "reader"), kind)
        keyed(daemon.zmq, "reader").post(FRAME).problem(403, "forbidden")
        with keyed(daemon.publisher, "reader").connect("SUB") as subscriber:
            subscriber.subscribe(b"")
            wait_until(
                lambda: keyed(daemon.zmq, "writer").measure(FRAME) and subscriber.poll(20), "heard"
            )
        flags = [f"--curve-server-key={public['server']}", "--curve-key-file", tmp_path / "writer"]
        assert flatctl("--url", daemon.zmq.endpoint, "simulate", *flags).returncode == 0

        with keyed(daemon.zmq, "writer").connect() as connected:
            for status in (200, 401):
                connected.send_multipart([b'{"options": {"unit": "nm"}}', FRAME])
                assert daemon.zmq.read(connected.recv_multipart()).status == status
                listed.write_text("")
                daemon.reload()


def test_web_pages_cannot_use_a_daemon_without_tokens():
    with Daemon(hosts="flatd.lab.example") as daemon:
        here = f"127.0.0.1:{daemon.port}"
        for headers in (
            {"Origin": "https://shop.example"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:8000"},
            {"Host": "shop.example:6328", "Origin": "http://shop.example:6328"},
            {"Host": "localhost.shop.example"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        ):
            for reply in (
                daemon.sending(**headers).post(FRAME),
                daemon.sending(**headers).get(MEASUREMENTS),
            ):
                reply.problem(403, "forbidden")
                assert "Access-Control-Allow-Origin" not in reply.headers
        assert daemon.history() == []
        for headers in (
            {"Origin": f"http://{here}"},
            {"Host": "LOCALHOST:1"},
            {"Host": "[::1]:6328"},
            {"Host": "flatd.lab.example"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
        ):
            daemon.sending(**headers).get("/v1/info").ok()


def test_the_zeromq_port_hangs_up_on_what_is_not_zeromq(daemon):
    """libzmq would read a page's request as its oldest framing, and the body as messages."""
    port = int(daemon.zmq.endpoint.rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", port), timeout=30) as page:
        page.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        received = b""
        with contextlib.suppress(ConnectionResetError):
            while more := page.recv(999):
                received += more
    assert len(received) <= 12  # its greeting alone


def test_a_listed_origin_gets_cors_headers_even_with_a_refusal(tokens):
    with Daemon(
        tokens_file=tokens, cors_origins="http://a.example, https://dash.example:8443/"
    ) as daemon:
        page = daemon.sending(Origin="https://dash.example:8443", Host="any.name.example")
        preflight = page.request("OPTIONS", MEASUREMENTS)
        assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
        replies = [preflight, page.post(FRAME), bearing(page, WRITE).post(FRAME)]
        assert [reply.status for reply in replies] == [204, 401, 200]
        assert {reply.headers["Access-Control-Allow-Origin"] for reply in replies} == {
            "https://dash.example:8443"
        }
        daemon.sending(Origin="https://dash.example").request("OPTIONS", "/").problem(
            403, "forbidden"
        )
