"""Both ends of a round trip on loopback: lean clients, and receivers that do nothing."""

import gzip
import json
import os
import socket
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatd
import numpy as np

from bench import host
from bench.inputs import check_result, frames_of
from support.daemon import MEASUREMENTS, Daemon, Json

LOOPBACK = "127.0.0.1"
Exchange = Callable[[int], Any]  # sends the input with that number, and returns the reply


@dataclass(frozen=True)
class Link:
    connect: Callable[[int, int], Exchange]  # to a port, for frames of a side
    ports: tuple[int, ...]  # the clients take them in turn
    fits: bool  # or else the reply is the size that arrived

    def check(self, reply: Any, side: int, which: int) -> None:
        """A reply is bytes, or a result that the Python package has parsed."""
        if not self.fits:
            assert int(reply) == frames_of(side)[which].nbytes, reply
            return
        check_result(json.loads(reply) if isinstance(reply, bytes) else reply, side, which)


def bodies_of(side: int) -> list[memoryview]:
    return [frame.data.cast("B") for frame in frames_of(side)]


def without_delay(connection: socket.socket) -> socket.socket:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def connected(port: int) -> socket.socket:
    return without_delay(socket.create_connection((LOOPBACK, port)))


class LeanHttp:
    """On a plain socket like the sink's client, since http.client's own time would show."""

    def __init__(self, port: int) -> None:
        self.connection = connected(port)
        self.replies = self.connection.makefile("rb")
        self.connection.sendall(b"GET /v1/info HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert self.read_reply(), "the daemon did not take the connection"

    def read_reply(self) -> bytes:
        length = 0
        while line := self.replies.readline().strip().lower():
            if line.startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
        return self.replies.read(length)

    def measure(self, body: bytes | memoryview, query: str) -> bytes:
        head = f"POST {MEASUREMENTS}?{query} HTTP/1.1\r\nHost: localhost\r\n"
        self.connection.sendall(
            f"{head}Content-Length: {len(body)}\r\n\r\n".encode(), socket.MSG_MORE
        )
        self.connection.sendall(body)
        return self.read_reply()


def connect_http(port: int, side: int) -> Exchange:
    client, bodies = LeanHttp(port), bodies_of(side)
    return lambda which: client.measure(bodies[which], f"width={side}&unit=nm&keep=none")


def connect_tcp(port: int, side: int) -> Exchange:
    connection, bodies = connected(port), bodies_of(side)

    def exchange(which: int) -> bytes:
        connection.sendall(bodies[which])
        return connection.recv(32)

    return exchange


def zmq_head(side: int) -> bytes:
    return json.dumps({"options": {"width": side, "unit": "nm", "keep": "none"}}).encode()


def connect_zmq(port: int, side: int) -> Exchange:
    zmq, bodies = host.need("zmq"), bodies_of(side)
    peer = zmq.Context.instance().socket(zmq.REQ)
    peer.connect(f"tcp://{LOOPBACK}:{port}")
    head = zmq_head(side)

    def exchange(which: int) -> bytes:
        peer.send_multipart([head, bodies[which]], copy=False)
        return bytes(peer.recv_multipart()[-1])

    return exchange


def connect_zmtp(port: int, side: int) -> Exchange:
    """A REQ socket's own bytes, by ZMTP 3.0. It needs no pyzmq, which a bundle does not carry."""
    connection, bodies = connected(port), bodies_of(side)
    replies = connection.makefile("rb")
    more, long, command = 1, 2, 4

    def start_of_part(flags: int, size: int) -> bytes:
        return struct.pack(">BQ", flags | long, size)

    def read_last_part() -> bytes:
        flags = more
        while flags & more:
            flags = replies.read(1)[0]
            part = replies.read(int.from_bytes(replies.read(8 if flags & long else 1), "big"))
        return part

    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"NULL".ljust(52, b"\0")
    ready = b"\x05READY\x0bSocket-Type" + struct.pack(">I", 3) + b"REQ"
    connection.sendall(greeting)
    replies.read(len(greeting))
    connection.sendall(start_of_part(command, len(ready)) + ready)
    assert read_last_part().startswith(b"\x05READY"), "the daemon did not take the connection"
    head = zmq_head(side)
    start = start_of_part(more, 0) + start_of_part(more, len(head)) + head

    def exchange(which: int) -> bytes:
        connection.sendall(start + start_of_part(0, len(bodies[which])), socket.MSG_MORE)
        connection.sendall(bodies[which])
        return read_last_part()

    return exchange


def connect_shared(path: Path, _port: int, side: int) -> Exchange:
    """Each input lies in a buffer of its own, as in a grabber's ring."""
    client = flatd.Client(f"unix://{path}", retry_s=0)
    buffers = [client.borrow_array(frame.shape) for frame in frames_of(side)]
    for buffer, frame in zip(buffers, frames_of(side), strict=True):
        buffer.array[:] = frame
    return lambda which: client.measure(buffers[which], unit="nm", keep="none")


def run_tcp_sink(size: int, announce: Callable[[int], None]) -> None:
    """Serves one client, receiving each frame into the same buffer."""
    listener = socket.create_server((LOOPBACK, 0))
    announce(listener.getsockname()[1])
    connection, buffer = without_delay(listener.accept()[0]), np.zeros(size, np.uint8).data
    while received := connection.recv_into(buffer, size, socket.MSG_WAITALL):
        connection.sendall(b"%d" % received)


def run_zmq_sink(announce: Callable[[int], None]) -> None:
    """One ROUTER for all clients, like flatd's. It leaves each frame where ZeroMQ put it."""
    zmq = host.need("zmq")
    threads = min(max(len(os.sched_getaffinity(0)) // 4, 1), 8)  # as flatd has
    router = zmq.Context(io_threads=threads).socket(zmq.ROUTER)
    announce(router.bind_to_random_port(f"tcp://{LOOPBACK}"))
    while True:
        parts = router.recv_multipart(copy=False)
        router.send_multipart([parts[0], b"", b"%d" % len(parts[-1])])
        del parts


def measure_on_lane(daemon: Daemon, body: bytes | memoryview, **options: object) -> Json:
    """A gzipped frame cannot go to the GPU as it arrives, so its compute_ms has the copy in it."""
    sender = daemon.sending(Content_Encoding="gzip")
    return sender.measure(gzip.compress(body, compresslevel=0), **options)
