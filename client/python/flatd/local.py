"""The daemon's Unix socket, and the frame buffers that it shares with programs on its host."""

from __future__ import annotations

import json
import mmap
import os
import socket
import struct
import threading
import weakref
from collections.abc import Generator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from flatd.error import Error
from flatd.transport import PIECE, Transport, refusal

if TYPE_CHECKING:
    from numpy.typing import NDArray

SCHEME = "unix://"
SIGNATURE = b"FLT1"
PREFIX = struct.Struct("=4sIQ")  # the signature, and the sizes of the head and the body
FIRST_READ = 1 << 16  # which holds all of a usual reply
FAREWELL_S = 1.0


class Connection:
    """It connects when it is first used, and again after any failure."""

    def __init__(self, transport: LocalTransport) -> None:
        self.transport = transport
        self.socket: socket.socket | None = None
        self.process = os.getpid()

    def close(self) -> None:
        if self.socket:
            # The daemon must see this before a buffer is refilled, even if a child has the socket.
            if self.process == os.getpid():
                with suppress(OSError):
                    self.socket.shutdown(socket.SHUT_RDWR)
            self.socket.close()
        self.socket = None

    def open(self) -> None:
        self.socket, self.process = socket.socket(socket.AF_UNIX), os.getpid()
        self.socket.settimeout(self.transport.timeout_s)
        self.socket.connect(self.transport.path)

    def ensure_open(self) -> None:
        if self.process != os.getpid():  # a forked child could read its parent's answer
            self.close()
        if not self.socket:
            try:
                self.open()
            except BaseException:
                self.close()
                raise

    def request(self, head: dict[str, Any], body: bytes = b"") -> bytes:
        if self.socket:
            # That the daemon has closed an idle connection does not count as a failure.
            with suppress(ConnectionError):
                self.ensure_open()
                return self.exchange(head, body)
        self.ensure_open()
        return self.exchange(head, body)

    def exchange(
        self, head: dict[str, Any], body: bytes = b"", files: list[int] | None = None
    ) -> bytes:
        """The descriptors in `files` go with the request, and one that comes back is added."""
        text = json.dumps({**head, "headers": self.transport.headers}).encode()
        try:
            self.send(PREFIX.pack(SIGNATURE, len(text), len(body)) + text, body, files)
            status, retry_after, answer = self.receive(files)
        except BaseException:  # or the next request would get this one's answer
            self.close()
            raise
        self.transport.answered = True
        if status >= 300:
            raise refusal(status, answer, retry_after)
        return answer

    def send(self, start: bytes, body: bytes, files: list[int] | None) -> None:
        assert self.socket
        sent = socket.send_fds(self.socket, [start], files) if files else 0
        if sent < len(start):
            self.socket.sendall(start[sent:])
        # In pieces, so that the timeout bounds a silence and not the whole upload.
        for at in range(0, len(body), PIECE):
            self.socket.sendall(memoryview(body)[at : at + PIECE])

    def receive(self, files: list[int] | None) -> tuple[int, str, bytes]:
        assert self.socket
        if files is None:
            data = self.socket.recv(FIRST_READ)
        else:
            data, came, _, _ = socket.recv_fds(self.socket, FIRST_READ, 1)
            for file in came:
                os.set_inheritable(file, False)
            files += came
        data = self.extend(data, PREFIX.size)
        signature, head_size, body_size = PREFIX.unpack_from(data)
        if signature == SIGNATURE:
            body_at = PREFIX.size + head_size
            data = self.extend(data, body_at + body_size)
            with suppress(ValueError, KeyError, TypeError):
                head = json.loads(data[PREFIX.size : body_at])
                return head["status"], head["headers"].get("Retry-After", ""), data[body_at:]
        raise Error("bad_reply", f"{self.transport.url} answered with {data[:200]!r}")

    def extend(self, data: bytes, size: int) -> bytes:
        assert self.socket
        pieces, left = [data], size - len(data)
        while left > 0:
            pieces.append(self.socket.recv(min(left, PIECE)))
            if not pieces[-1]:
                raise ConnectionResetError("the daemon closed the connection")
            left -= len(pieces[-1])
        return b"".join(pieces)


class Loan(Connection):
    """A connection with a buffer, which each new socket has the daemon take up again."""

    def __init__(self, transport: LocalTransport, size: int) -> None:
        super().__init__(transport)
        self.size = size
        self.files: list[int] = []  # the buffer's descriptor, once it has come

    def open(self) -> None:
        super().open()
        self.exchange({"borrow": self.size}, files=self.files)
        if not self.files:
            raise OSError("the buffer's descriptor was lost; are too many files open?")

    def end(self) -> None:
        """Once the daemon has closed its end, the buffer's room can be borrowed again."""
        if self.socket and self.process == os.getpid():
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)
                self.socket.settimeout(FAREWELL_S)
                self.socket.recv(1)
        self.close()
        while self.files:
            os.close(self.files.pop())


class Buffer:
    """Memory that the daemon reads where it lies. Fill it, and give it to `measure` as the frame.

    `memory` is its bytes, of which the first `size` are sent. From borrow_array it has `array` too.
    """

    array: NDArray[Any]

    def __init__(self, transport: LocalTransport, size: int, npy_header: bytes = b"") -> None:
        self._loan = loan = Loan(transport, len(npy_header) + size)
        self._lock = threading.Lock()
        self._process = os.getpid()
        self._end = weakref.finalize(self, loan.end)
        try:
            transport.persist(loan.ensure_open)
            populate = getattr(mmap, "MAP_POPULATE", 0)  # which Python 3.9 lacks
            whole = memoryview(mmap.mmap(loan.files[0], loan.size, mmap.MAP_SHARED | populate))
        except BaseException:
            self._end()
            raise
        self._start = len(npy_header)
        whole[: self._start] = npy_header
        self.memory = whole[self._start :]
        self.size = size

    def __setattr__(self, name: str, value: object) -> None:
        # Or the last frame would be measured again. `+=` assigns the same object, and may.
        if name in ("array", "memory") and getattr(self, name, value) is not value:
            raise Error("bad_buffer", f"fill the buffer in place, as with buffer.{name}[:] = frame")
        super().__setattr__(name, value)

    def close(self) -> None:
        """Gives it back. Its memory stays valid for as long as anything refers to it."""
        with self._lock:
            self._end()

    def __enter__(self) -> Buffer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _submit(self, head: dict[str, Any]) -> bytes:
        # A fork does not copy this memory, so children would measure each other's frames.
        if self._process != os.getpid():
            raise Error("bad_buffer", "another process borrowed the buffer; borrow one in this one")
        with self._lock:
            if not self._end.alive:
                raise Error("bad_buffer", "the buffer has been given back; borrow another")
            return self._loan.request({**head, "shared": self._start + int(self.size)})


class LocalTransport(Transport):
    def __init__(self, url: str, token: str, timeout_s: float, retry_s: float) -> None:
        super().__init__(url, token, timeout_s, retry_s)
        self.path = url.removeprefix(SCHEME)
        if not self.path.startswith("/") or not hasattr(socket, "send_fds"):
            raise Error("bad_url", f"{url!r} is not unix:///PATH, or this is not Linux")
        self.idle: list[Connection] = []
        self.buffers: weakref.WeakSet[Buffer] = weakref.WeakSet()

    def close(self) -> None:
        while self.idle:
            self.idle.pop().close()
        for buffer in list(self.buffers):
            buffer.close()

    def borrow(self, size: int, npy_header: bytes) -> Buffer:
        buffer = Buffer(self, size, npy_header)
        self.buffers.add(buffer)
        return buffer

    def submit(self, method: str, path: str, options: Mapping[str, str], buffer: Buffer) -> bytes:
        if buffer not in self.buffers:
            raise Error("bad_buffer", "the buffer was borrowed through another client")
        head = {"method": method, "path": unquote(path), "options": options}
        return self.persist(lambda: buffer._submit(head))

    def request(self, method: str, path: str, options: Mapping[str, str], body: bytes) -> bytes:
        head = {"method": method, "path": unquote(path), "options": options}
        try:
            connection = self.idle.pop()
        except IndexError:
            connection = Connection(self)
        try:
            return self.persist(lambda: connection.request(head, body))
        finally:
            self.idle.append(connection)

    def events(
        self, path: str, options: Mapping[str, str], last_id: str
    ) -> Generator[bytes, None, None]:
        raise Error("bad_url", "the event stream needs a client with an http or https URL")
