"""Large ZeroMQ frames: in several parts, and in the pool's own memory."""

import json
import socket
import struct
from pathlib import Path

import numpy as np
import pytest

from support import oracle
from support.daemon import MEASUREMENTS, SANITIZED, Daemon, wait_until
from support.files import from_npy, npy, zygo

pytestmark = [pytest.mark.concurrency, pytest.mark.usefixtures("pyzmq")]
MIB = 1 << 20
PART = oracle.part((500, 600), (310, 240, 230), {(1, 1): 40, (2, 0): 60, (3, -1): 9}).astype("f4")
FRAME = npy(PART)


def send(peer, parts, **options):
    peer.send_multipart([json.dumps({"options": options}).encode(), *parts], copy=False)
    return peer.recv_multipart()


@pytest.mark.parametrize(
    "cuts",
    [[], [3], [0, 200, 200, 600_001, len(FRAME)], range(128, len(FRAME), 75)],
    ids=["whole", "in the signature", "uneven", "16000 parts"],
)
def test_the_parts_are_one_body(engine, cuts):
    parts = [FRAME[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    with engine.zmq.connect() as peer:
        result = engine.zmq.read(send(peer, parts, unit="nm")).ok()
        send(peer, [npy(-PART)], unit="nm")  # which must not land on the first
    held = engine.get(f"{MEASUREMENTS}/{result['id']}/map", view="input")
    assert np.array_equal(from_npy(held.body), PART, equal_nan=True)


def test_whole_files_are_not_parts_and_the_length_is_of_them_all(daemon):
    file = zygo(np.round(PART))
    with daemon.zmq.connect() as peer:
        reply = daemon.zmq.read(send(peer, [file, file]))
        assert "two of them begin a file (zygo" in reply.problem(400, "bad_request")
        reply = daemon.zmq.read(send(peer, [PART.tobytes(), bytes(4)], width=600, height=500))
        assert str(PART.nbytes + 4) in reply.problem(422, "length_mismatch")


def test_a_large_frame_lands_in_memory_that_is_used_again():
    """Past 32 MiB, malloc would map each anew."""
    body = bytes(40 * MIB)
    with Daemon(recent_mib=0) as daemon, daemon.zmq.connect() as peer:

        def faults():
            daemon.zmq.read(send(peer, [body], trin=1)).problem(400, "unknown_option")
            wait_until(lambda: daemon.load()["pool_idle_bytes"] >= len(body), "it is idle")
            return int(Path(f"/proc/{daemon.process.pid}/stat").read_text().split()[9])

        first, _, third = faults(), faults(), faults()
        assert daemon.load()["pool_idle_bytes"] < 2 * len(body)
        assert SANITIZED or third - first < len(body) / 4096 / 4


def test_a_frame_counts_against_the_pool_once_it_is_admitted_and_not_before():
    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"NULL".ljust(52, b"\0")
    ready = b"\x05READY\x0bSocket-Type" + struct.pack(">I", 3) + b"REQ"
    with Daemon(pool_mib=8) as daemon, daemon.zmq.connect() as peer:
        daemon.zmq.read(send(peer, [bytes(7 * MIB)], trin=1)).problem(400, "unknown_option")
        wait_until(lambda: daemon.load()["pool_idle_bytes"] >= 7 * MIB, "it is idle")
        port = int(daemon.zmq.endpoint.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port)) as stalled:
            stalled.sendall(greeting)
            with stalled.makefile("rb") as replies:
                replies.read(len(greeting))
            stalled.sendall(bytes([4, len(ready)]) + ready + b"\x02" + struct.pack(">Q", 7 * MIB))
            wait_until(lambda: daemon.load()["pool_idle_bytes"] < MIB, "libzmq has taken it")
            assert daemon.load()["pool_used_bytes"] == 0
            daemon.zmq.read(send(peer, [FRAME], unit="nm")).ok()
            daemon.wait_until_idle()
            assert daemon.load()["pool_used_bytes"] >= len(FRAME)
        for parts in ([bytes(9 * MIB)], [bytes(3 * MIB)] * 3):
            daemon.zmq.read(send(peer, parts)).problem(413, "too_large")
        daemon.wait_until_idle()
        load = daemon.load()
        assert load["pool_used_bytes"] + load["pool_idle_bytes"] <= 8 * MIB
