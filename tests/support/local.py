"""The daemon's Unix socket, spoken as the manual describes it, without flatd's own clients."""

import json
import mmap
import os
import socket
import struct
from pathlib import Path
from typing import Any

from support.daemon import PATIENCE_S, Client, Reply

PREFIX = struct.Struct("=4sIQ")


class Peer(Client):
    """One connection. Once it has borrowed, each body goes through the buffer."""

    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE_S)
        self.socket.connect(str(path))
        self.files: list[int] = []
        self.memory: mmap.mmap | None = None

    def send(self, head: Any, body_size: int = 0, files: tuple[int, ...] = ()) -> None:
        text = head if isinstance(head, bytes) else json.dumps(head).encode()
        socket.send_fds(self.socket, [PREFIX.pack(b"FLT1", len(text), body_size) + text], files)

    def read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            piece, files, _, _ = socket.recv_fds(self.socket, size - len(data), 1)
            assert piece, "the daemon closed the connection"
            data += piece
            self.files += files
        return data

    def reply(self) -> Reply:
        signature, head_size, body_size = PREFIX.unpack(self.read(PREFIX.size))
        assert signature == b"FLT1"
        self.head = head = json.loads(self.read(head_size))
        return Reply(head["status"], head["content_type"], head["headers"], self.read(body_size))

    def ask(self, head: Any, body: bytes = b"", files: tuple[int, ...] = ()) -> Reply:
        self.send(head, len(body), files)
        if body:
            self.socket.sendall(body)
        return self.reply()

    def borrow(self, size: int) -> Reply:
        reply = self.ask({"borrow": size, "headers": dict(self.headers)})
        if reply.status == 204:
            self.memory = mmap.mmap(self.files[0], size)
        return reply

    def request(self, method: str, path: str, body: bytes | None = None, **options: Any) -> Reply:
        head = {"method": method, "path": path, "options": options, "headers": dict(self.headers)}
        if not (body and self.memory):
            return self.ask(head, body or b"")
        self.memory[: len(body)] = body
        return self.ask(head | {"shared": len(body)})

    def is_closed(self) -> bool:
        """Waits for the daemon's next byte."""
        try:
            return not self.socket.recv(1)
        except ConnectionResetError:
            return True

    def __enter__(self) -> "Peer":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()
        while self.files:
            os.close(self.files.pop())
