"""A network that loses answers, and a daemon that restarts."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from support.daemon import Daemon

Cut = Callable[[bytes], int | None]


class Proxy(ThreadingTCPServer):
    """Relays to a daemon. Each new connection takes the next of `faults`, which is one of:

    - bytes, to answer in the daemon's place;
    - a function of the daemon's answer so far, which gives None, or the length to cut it off at.
    """

    daemon_threads = True

    def __init__(self, daemon: Daemon, *faults: bytes | Cut) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.port, self.faults, self.connections = daemon.port, list(faults), 0
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class Relay(BaseRequestHandler):
    server: Proxy

    def handle(self) -> None:
        self.server.connections += 1
        fault = self.server.faults.pop(0) if self.server.faults else lambda answer: None
        if isinstance(fault, bytes):
            self.request.sendall(fault)
            while self.request.recv(65536):
                pass
            return
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as daemon:
            threading.Thread(target=self.upload, args=[daemon], daemon=True).start()
            answer, cut = b"", None
            while cut is None and (more := daemon.recv(65536)):
                sent, answer = len(answer), answer + more
                cut = fault(answer)
                self.request.sendall(answer[sent:cut])
            self.request.shutdown(socket.SHUT_RDWR)

    def upload(self, daemon: socket.socket) -> None:
        with suppress(OSError):
            while more := self.request.recv(65536):
                daemon.sendall(more)
            daemon.shutdown(socket.SHUT_RDWR)


def drop(answer: bytes) -> int:
    return 0


def cut_after(text: bytes) -> Cut:
    return lambda answer: answer.index(text) + len(text) if text in answer else None


def canned(status: int, body: bytes = b"<html>", retry_after: int = 0) -> bytes:
    head = f"HTTP/1.1 {status} X\r\nRetry-After: {retry_after}\r\nContent-Length: {len(body)}"
    return head.encode() + b"\r\n\r\n" + body


def successor(daemon: Daemon) -> Daemon:
    return Daemon(state_dir=daemon.state, http=f"127.0.0.1:{daemon.port}")
