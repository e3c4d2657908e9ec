"""A real flatd on loopback, and the two ways of talking to it."""

import copy
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self
from urllib.parse import urlencode

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FLATD_BUILD", ROOT / "build"))
FLATD = BUILD / "daemon/flatd"
FLATCTL = BUILD / "client/flatctl"
MEASUREMENTS = "/v1/measurements"
PATIENCE_S = 120
SANITIZED = "san" in BUILD.name
THOROUGH = bool(os.environ.get("FLATD_THOROUGH"))  # the long form of the endurance tests

Json = dict[str, Any]


class StartError(Exception):
    """The daemon exited before it was ready; the message is its log."""


def wait_until(condition: Callable[[], object], what: str, every_s: float = 0.005) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(every_s)


def flatctl(
    *words: Any, url: str | None = None, stdin: bytes | None = None
) -> tuple[int, str, str]:
    env = os.environ | ({"FLATD_URL": url} if url else {})
    done = subprocess.run([FLATCTL, *words], input=stdin, env=env, capture_output=True, timeout=60)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


@dataclass
class Reply:
    status: int
    content_type: str
    headers: dict[str, str]
    body: bytes

    def json(self) -> Json:
        document: Json = json.loads(self.body)
        return document

    def ok(self) -> Json:
        assert (self.status, self.content_type) == (200, "application/json"), self.body
        return self.json()

    def problem(self, status: int, code: str) -> str:
        """Checks that this is that problem document, and returns its detail."""
        assert self.content_type == "application/problem+json", self.body[:300]
        document = self.json()
        assert (self.status, document["status"], document["code"]) == (status, status, code), (
            document
        )
        return str(document["detail"])


class Client:
    headers: Mapping[str, str] = MappingProxyType({})

    def sending(self, **headers: str) -> Self:
        """The same client with more headers, written with _ for -."""
        other = copy.copy(self)
        other.headers = {**self.headers, **{k.replace("_", "-"): v for k, v in headers.items()}}
        return other

    def request(self, method: str, path: str, body: bytes | None = None, **options: Any) -> Reply:
        raise NotImplementedError

    def get(self, path: str, **options: Any) -> Reply:
        return self.request("GET", path, **options)

    def post(self, body: bytes, **options: Any) -> Reply:
        """A frame that names no unit is in nanometres, unless default_unit is None."""
        if options.setdefault("default_unit", "nm") is None or "profile" in options:
            del options["default_unit"]
        return self.request("POST", MEASUREMENTS, body, **options)

    def measure(self, body: bytes, **options: Any) -> Json:
        return self.post(body, **options).ok()

    def submit(self, body: bytes, **options: Any) -> str:
        """Posts with wait=false, and returns the measurement's path."""
        reply = self.post(body, wait=False, **options)
        assert reply.status == 202, reply.body
        return reply.headers["Location"]

    def finished(self, path: str) -> Json:
        wait_until(lambda: self.get(path).ok()["seq"], f"{path} has finished")
        return self.get(path).ok()

    def history(self, **filters: Any) -> list[Json]:
        """All of it, oldest first."""
        results, after = [], 0
        while after is not None:
            page = self.get(MEASUREMENTS, after=after, limit=500, **filters).ok()
            results += page["measurements"]
            after = page["next"]
        return results


class HttpClient(Client):
    def __init__(self, port: int) -> None:
        self.port = port

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)

    def await_answer(self, connection: http.client.HTTPConnection) -> http.client.HTTPResponse:
        return connection.getresponse()

    def send_head(self, *headers: str, query: str = "", line: str = "") -> socket.socket:
        """A request whose body, and whose answer, are left to the caller."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=30)
        first = f"{line or f'POST {MEASUREMENTS}'}{query} HTTP/1.1"
        connection.sendall("\r\n".join([first, "Host: localhost", *headers, "", ""]).encode())
        return connection

    @classmethod
    def read_socket(cls, connection: socket.socket) -> Reply:
        response = http.client.HTTPResponse(connection)
        response.begin()
        return cls.read(response)

    @staticmethod
    def read(response: http.client.HTTPResponse) -> Reply:
        headers = dict(response.getheaders())
        return Reply(response.status, headers.get("Content-Type", ""), headers, response.read())

    def request(self, method: str, path: str, body: bytes | None = None, **options: Any) -> Reply:
        connection = self.connect()
        try:
            target = f"{path}?{urlencode(options)}" if options else path
            connection.request(method, target, body, self.headers)
            return self.read(self.await_answer(connection))
        finally:
            connection.close()


class ZmqClient(Client):
    def __init__(self, endpoint: str) -> None:
        self.endpoint = endpoint
        self.socket_options: dict[str, Any] = {}

    def connect(self, kind: str = "REQ") -> Any:
        import zmq

        peer = zmq.Context.instance().socket(getattr(zmq, kind))
        peer.linger = 0
        peer.rcvtimeo = PATIENCE_S * 1000
        for name, value in self.socket_options.items():
            setattr(peer, name, value)
        peer.connect(self.endpoint)
        return peer

    @staticmethod
    def read(parts: list[bytes]) -> Reply:
        head = json.loads(parts[-2])
        return Reply(head["status"], head["content_type"], head.get("headers", {}), parts[-1])

    def request(self, method: str, path: str, body: bytes | None = None, **options: Any) -> Reply:
        fields = {"method": method, "path": path, "options": options, "headers": dict(self.headers)}
        head = json.dumps(fields).encode()
        with self.connect() as peer:
            peer.send_multipart([head] if body is None else [head, body], copy=False)
            return self.read(peer.recv_multipart())


class Daemon(HttpClient):
    """Keyword arguments are configuration keys. On leaving, it must shut down cleanly."""

    program = FLATD

    def __init__(
        self, wrapper: tuple[str, ...] = (), env: dict[str, str] | None = None, **keys: Any
    ) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="flatd-test-")
        self.log_path = Path(self.folder.name, "log")
        anywhere = "tcp://127.0.0.1:*"
        keys = {
            "http": "127.0.0.1:0",
            "zmq": anywhere,
            "publish": anywhere,
            "backend": "cpu",
            "state_dir": Path(self.folder.name, "state"),
        } | keys
        self.state = Path(str(keys["state_dir"]))
        self.exit_status = 0  # the one that is expected
        flags = [f"--{key}={value}" for key, value in keys.items() if value is not None]
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                [*wrapper, self.program, *flags], stderr=log, env=os.environ | (env or {})
            )
        wait_until(lambda: "flatd: ready" in self.log or self.process.poll() is not None, "ready")
        if "flatd: ready" not in self.log:
            raise StartError(self.log)
        self.url = self._logged(r"listening on (https?://\S+)")
        super().__init__(int(self.url.rpartition(":")[2] or 0))
        self.zmq = ZmqClient(self._logged(r"listening on ((?:tcp|ipc)://\S+)"))
        self.publisher = ZmqClient(self._logged(r"publishing on (\S+)"))

    def _logged(self, pattern: str) -> str:
        found = re.search(pattern, self.log)
        return found[1] if found else ""

    @property
    def log(self) -> str:
        return self.log_path.read_text()

    def load(self) -> Json:
        figures: Json = self.get("/v1/info").ok()["load"]
        return figures

    def maps_served(self) -> int:
        found = re.search(rb'/map",status="200"} (\d+)', self.get("/metrics").body)
        return int(found[1]) if found else 0

    def memory_mib(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) / 1024

    def wait_until_idle(self) -> None:
        """Until no request is open, and the only buffers in use are recent frames."""

        def idle() -> bool:
            load = self.load()
            return bool(
                load["requests"] == load["jobs"] == 0
                and load["pool_used_bytes"] == load["recent_bytes"]
            )

        wait_until(idle, "every buffer is back")

    def ends_with(self, status: int) -> None:
        self.exit_status = status
        assert self.process.wait(PATIENCE_S) == status, self.log

    def kill(self) -> None:
        self.process.kill()
        self.ends_with(-signal.SIGKILL)

    def reload(self) -> None:
        before = self.log.count("reload")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.log.count("reload") > before, "it has reloaded")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(PATIENCE_S) == self.exit_status, self.log
            assert "WARNING: ThreadSanitizer" not in self.log, self.log
        finally:
            self.process.kill()
            self.folder.cleanup()
