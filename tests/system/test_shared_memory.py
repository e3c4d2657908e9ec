"""The Unix socket and its shared buffers: the protocol, careless clients, and flatd's own."""

import fcntl
import os
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import flatd
import numpy as np
import pytest

from support import oracle
from support.daemon import (
    BUILD,
    MEASUREMENTS,
    ROOT,
    Daemon,
    StartError,
    flatctl,
    wait_until,
)
from support.faulty import HOLD_ALL, Faulty
from support.files import from_npy, npy
from support.local import PREFIX, Peer

pytestmark = pytest.mark.concurrency
MIB = 1 << 20
PLANTED = {(1, 1): 40, (1, -1): -25, (2, 0): 60, (2, -2): 15, (3, 1): -9}
CIRCLE = (26, 19, 18)
PART = oracle.part((40, 50), CIRCLE, PLANTED).astype("f4")
FRAME = npy(PART)
ON_CIRCLE = {"unit": "nm", "aperture": ",".join(map(str, CIRCLE))}
READ, WRITE = "reader-0123456789abcdef", "writer-0123456789abcdef"


def assert_planted(result, scale=1):
    expected = [scale * PLANTED.get(tuple(term), 0) for term in result["fit"]["terms"]]
    assert result["fit"]["coefficients_nm"] == pytest.approx(expected, abs=1e-3)


def borrowed_bytes(daemon):
    load = daemon.load()
    return load["pool_used_bytes"] - load["recent_bytes"]


@contextmanager
def raises(code, cause=""):
    with pytest.raises(flatd.Error) as caught:
        yield
    assert (caught.value.code, cause in caught.value.detail) == (code, True), caught.value


@contextmanager
def socket_path():
    """pytest's own folders can be too deep for a socket."""
    with tempfile.TemporaryDirectory(prefix="flatd-") as folder:
        yield Path(folder, "socket")


@pytest.fixture
def path():
    with socket_path() as path:
        yield path


@pytest.fixture(scope="module")
def lab(backend):
    with socket_path() as path, Daemon(backend=backend, socket=path, pool_mib=64) as daemon:
        daemon.path, daemon.local_url = path, f"unix://{path}"
        yield daemon


@pytest.fixture
def peer(lab):
    with Peer(lab.path) as peer:
        yield peer
    lab.wait_until_idle()


# The protocol


@pytest.mark.parametrize("borrows", [True, False], ids=["shared", "inline"])
def test_frames_and_other_routes(lab, peer, borrows):
    if borrows:
        assert peer.borrow(MIB).status == 204
        assert borrowed_bytes(lab) == MIB
    results = [peer.measure(npy(scale * PART), **ON_CIRCLE) for scale in (1, 3)]
    assert_planted(results[0])
    assert_planted(results[1], 3)
    held = peer.get(f"{MEASUREMENTS}/{results[0]['id']}/map", view="input")
    assert np.array_equal(from_npy(held.body), PART, equal_nan=True)
    assert peer.request("PUT", "/v1/profiles/p", b'{"unit": "um"}').status == 200
    assert_planted(peer.measure(npy(PART / 1000), profile="p", aperture=ON_CIRCLE["aperture"]))
    assert "nearest" in peer.post(FRAME, trin=1).problem(400, "unknown_option")
    peer.post(FRAME[:-4], width=50, height=40).problem(422, "length_mismatch")
    peer.get("/v1/events").problem(400, "bad_request")
    assert peer.ask({"method": "GET", "path": "/healthz", "tag": [7]}).ok()
    assert peer.head["tag"] == [7]


def test_a_key_belongs_to_the_bytes_whichever_way_they_came(lab, peer):
    peer.borrow(MIB)
    first = peer.measure(FRAME, key="once")
    assert (
        lab.measure(FRAME, key="once")["id"] == peer.measure(FRAME, key="once")["id"] == first["id"]
    )
    peer.post(npy(2 * PART), key="once").problem(422, "key_reused")


@pytest.mark.parametrize(
    ("head", "body", "cause"),
    [
        (b"[1]", b"", "object"),
        (b"", FRAME, "not JSON"),
        ({"width": 50}, bytes(MIB), 'inside "options"'),
        ({"borrow": 0}, b"", "above 0"),
        ({"shared": -1}, b"", "above 0"),
        ({"shared": "all"}, b"", "whole number"),
        ({"borrow": 8}, b"", "has a buffer already"),
        ({"shared": 20_001}, b"", "only 20000"),
        ({"shared": 8}, FRAME, "just one of"),
        ({"shared": 8, "method": "GET", "path": "/healthz"}, b"", "takes no body"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_leaves_the_connection_usable(peer, head, body, cause):
    assert "borrow one first" in peer.ask({"shared": 8}).problem(400, "bad_request")
    peer.borrow(20_000)
    assert cause in peer.ask(head, body).problem(400, "bad_request")
    assert_planted(peer.measure(FRAME, **ON_CIRCLE))


@pytest.mark.parametrize(
    "start", [b"GET /healthz HTTP/1.1\r\n\r\n", PREFIX.pack(b"FLT1", MIB, 0)], ids=["http", "long"]
)
def test_another_protocol_is_named_and_cut_off(peer, start):
    peer.socket.sendall(start)
    assert "does not speak HTTP" in peer.reply().problem(400, "bad_request")
    assert peer.is_closed()


# Careless clients


def test_a_buffer_cannot_change_its_size(lab, peer):
    peer.borrow(MIB)
    for size in (0, 2 * MIB):
        with pytest.raises(PermissionError):
            os.ftruncate(peer.files[0], size)
    unsealed = os.memfd_create("own", os.MFD_ALLOW_SEALING)
    os.ftruncate(unsealed, MIB)
    with Peer(lab.path) as other, tempfile.TemporaryFile() as plain:
        other.files.append(unsealed)
        plain.truncate(MIB)
        fcntl.fcntl(unsealed, fcntl.F_ADD_SEALS, fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
        for size, file in ((MIB, unsealed), (MIB, plain.fileno()), (2 * MIB, peer.files[0])):
            reply = other.ask({"borrow": size}, files=(file,))
            assert "not of a buffer that flatd lent" in reply.problem(400, "bad_request")
    assert borrowed_bytes(lab) == MIB


def test_a_buffer_that_changes_in_flight_gives_the_result_of_the_frame_that_is_stored(lab, peer):
    side, done = 1024, threading.Event()
    options = {"width": side, "unit": "nm", "keep": "frame", "remove": "piston", "invalid": "none"}
    peer.borrow(4 * side * side)
    heights = np.frombuffer(peer.memory, "f4")
    versions = np.random.default_rng(1).normal(size=(3, side * side)).astype("f4")
    heights[:] = versions[0]

    def scribble():
        while not done.is_set():
            for gain, version in enumerate(versions, 1):
                np.multiply(version, gain, out=heights)

    with ThreadPoolExecutor(1) as background:
        background.submit(scribble)
        try:
            results = [
                peer.ask({"shared": heights.nbytes, "options": options}).ok() for _ in "abcd"
            ]
        finally:
            done.set()
    for result in results:
        (file,) = lab.state.rglob(result["id"])
        stored = np.fromfile(file, "f4").astype(float)
        assert result["surface"]["rms_nm"] == pytest.approx(stored.std(), rel=1e-5)
        assert (
            result["input"]["xxh128"]
            == lab.measure(file.read_bytes(), **options)["input"]["xxh128"]
        )


def test_a_frame_is_not_taken_from_a_client_that_gave_up_and_went_on(lab, peer):
    peer.borrow(MIB)
    peer.memory[: len(FRAME)] = FRAME
    lab.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, lab.process.pid, os.WSTOPPED)
        peer.send({"shared": len(FRAME), "options": {"unit": "nm", "part": "given up"}})
        peer.socket.close()
        peer.memory[: len(FRAME)] = npy(2 * PART)
    finally:
        lab.process.send_signal(signal.SIGCONT)
    lab.wait_until_idle()
    assert lab.history(part="given up") == []


def test_work_outlasts_its_buffer_and_its_client(path):
    with Faulty(hold=HOLD_ALL, socket=path, lanes=1) as daemon:
        with Peer(path) as waiting, Peer(path) as leaving:
            leaving.borrow(MIB)
            job = leaving.submit(FRAME, **ON_CIRCLE)
            daemon.wait_for(running=1)
            leaving.memory[:] = bytes(MIB)
            waiting.borrow(MIB)
            waiting.memory[: len(FRAME)] = FRAME
            waiting.send({"shared": len(FRAME), "options": ON_CIRCLE})
            daemon.wait_for(queued=1)
        daemon.wait_for(queued=0)
        daemon.control.hold = 0
        assert_planted(daemon.finished(job))
        daemon.wait_until_idle()
        assert len(daemon.history()) == 1


def test_buffers_leave_half_of_the_pool(lab, peer):
    assert "half of pool_mib" in peer.borrow(32 * MIB + 1).problem(413, "too_large")
    assert peer.borrow(32 * MIB).status == 204
    with Peer(lab.path) as second:
        assert "32 MiB already" in second.borrow(1).problem(429, "busy")
        assert not second.files
        assert_planted(lab.measure(FRAME, **ON_CIRCLE))
        peer.socket.shutdown(socket.SHUT_WR)
        assert peer.is_closed()
        assert second.borrow(32 * MIB).status == 204


def test_a_frame_that_a_buffer_crowds_out_is_told_so(lab, peer):
    assert peer.borrow(32 * MIB).status == 204
    with Peer(lab.path) as second:
        assert "shared buffers hold 32 MiB" in second.post(bytes(33 * MIB)).problem(429, "busy")


def test_stalled_peers_are_cut_off_but_an_idle_grabber_is_not(path):
    with (
        Daemon(socket=path, idle_timeout_s=1, transfer_timeout_s=1) as daemon,
        Peer(path) as grabber,
    ):
        grabber.borrow(MIB)
        large = grabber.measure(npy(oracle.part((500, 500), (250, 250, 240), PLANTED).astype("f4")))
        with Peer(path) as deaf, Peer(path) as in_head, Peer(path) as in_body, Peer(path) as silent:
            deaf.send({"method": "GET", "path": f"{MEASUREMENTS}/{large['id']}/map"})
            in_head.socket.sendall(b"FLT")
            in_body.send({}, MIB)
            assert silent.is_closed()
            assert in_head.is_closed()
            assert "stopped before its end" in in_body.reply().problem(499, "cancelled")
            assert in_body.is_closed()
            wait_until(lambda: borrowed_bytes(daemon) == MIB, "the map and the body have gone")
        assert_planted(grabber.measure(FRAME, **ON_CIRCLE))


# The operator's side


def test_only_a_writer_borrows_and_a_buffer_does_not_outlast_its_token(path, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"read {READ}\nwrite {WRITE}\n")
    with (
        Daemon(socket=path, tokens_file=tokens) as daemon,
        Peer(path) as peer,
        flatd.Client(f"unix://{path}", token=WRITE, retry_s=0) as client,
    ):
        daemon.headers = {"Authorization": f"Bearer {READ}"}
        reader = peer.sending(**daemon.headers)
        peer.borrow(MIB).problem(401, "unauthorized")
        reader.borrow(MIB).problem(403, "forbidden")
        reader.get("/v1/info").ok()
        assert peer.sending(Authorization=f"Bearer {WRITE}").borrow(MIB).status == 204
        reader.ask({"shared": 8, "headers": daemon.headers}).problem(403, "forbidden")

        buffer = client.borrow_array(PART.shape)
        buffer.array[:] = PART
        daemon.reload()
        assert peer.is_closed()
        daemon.wait_until_idle()
        assert_planted(client.measure(buffer, **ON_CIRCLE))
        tokens.write_text(f"read {READ}\n")
        daemon.reload()
        daemon.wait_until_idle()
        with raises("unauthorized"):
            client.measure(buffer, **ON_CIRCLE)
        assert borrowed_bytes(daemon) == 0


def test_the_sockets_file(path):
    with Daemon(socket=path, http="off", zmq="off") as first:
        assert stat.S_IMODE(path.stat().st_mode) == 0o660
        with pytest.raises(StartError, match="already in use; choose another with --socket"):
            Daemon(socket=path)
        assert flatctl("simulate", url=f"unix://{path}")[0] == 0
        first.kill()
    with Daemon(socket=path), Peer(path) as peer:
        peer.get("/readyz").ok()
    assert not path.exists()
    path.write_text("notes")
    with pytest.raises(StartError, match="already in use"):
        Daemon(socket=path)
    assert path.read_text() == "notes"
    for wrong in ("socket", "/" + "x" * 107):
        with pytest.raises(StartError, match="must begin with / and have at most 107 bytes"):
            Daemon(socket=wrong)


def test_a_shutdown_answers_what_is_in_flight(path):
    with Faulty(hold=HOLD_ALL, socket=path) as daemon, Peer(path) as busy, Peer(path) as late:
        for peer in (busy, late):
            peer.borrow(MIB)
        busy.memory[: len(FRAME)] = FRAME
        busy.send({"shared": len(FRAME), "options": ON_CIRCLE})
        daemon.wait_for(running=1)
        daemon.process.terminate()
        wait_until(lambda: late.get("/readyz").status == 503, "it is stopping")
        late.post(FRAME).problem(503, "stopping")
        daemon.control.hold = 0
        assert_planted(busy.reply().ok())
        daemon.ends_with(0)


# flatd's own clients


def test_python_measures_arrays_files_and_raw_samples(lab):
    with flatd.Client(lab.local_url, retry_s=0) as client:
        for dtype in ("f4", ">f8"):
            with client.borrow_array(PART.shape, dtype) as buffer:
                for scale in (1, -2):
                    buffer.array[:] = scale * PART
                    assert_planted(client.measure(buffer, **ON_CIRCLE), scale)
        assert buffer.array.ctypes.data % 4096 == 0
        assert borrowed_bytes(lab) == 0
        with raises("bad_buffer"):
            client.measure(buffer)

        buffer = client.borrow(32 * MIB)
        for body, options in ((FRAME, {}), (PART.tobytes(), {"width": 50, "height": 40})):
            buffer.memory[: len(body)], buffer.size = body, len(body)
            assert_planted(client.measure(buffer, **options, **ON_CIRCLE))
        with raises("busy", "give one back"):
            client.borrow(1)
        with flatd.Client(lab.local_url) as other, raises("bad_buffer", "another client"):
            other.measure(buffer)

        large = oracle.part((700, 600), (300, 350, 290), PLANTED).astype("f4")
        result = client.measure(large, unit="nm", part="100% é")
        assert result["part"] == "100% é"
        assert np.array_equal(client.map(result["id"], view="input"), large, equal_nan=True)
        with raises("bad_array"):
            client.borrow_array(PART.shape, complex)
        with raises("bad_url", "event stream"):
            client.events()
    assert borrowed_bytes(lab) == 0
    with flatd.Client(lab.url) as client, raises("bad_url", "unix:///PATH"):
        client.borrow(MIB)


def test_python_refuses_a_frame_that_would_replace_the_buffers_array(lab):
    with flatd.Client(lab.local_url) as client:
        buffer = client.borrow_array(PART.shape)
        buffer.array[:] = PART
        with raises("bad_buffer", "buffer.array[:]"):
            buffer.array = 2 * PART
        with raises("bad_buffer", "buffer.memory[:]"):
            buffer.memory = (2 * PART).tobytes()
        buffer.array *= 3
        assert_planted(client.measure(buffer, **ON_CIRCLE), 3)


def test_a_forked_child_must_borrow_a_buffer_of_its_own(lab):
    script = f"""
import flatd, os, sys
def measure(buffer):
    buffer.memory[:] = frame
    try:
        print(round(client.measure(buffer, **{ON_CIRCLE})["fit"]["coefficients_nm"][1]))
    except flatd.Error as error:
        print(error.code)
frame = sys.stdin.buffer.read()
client = flatd.Client("{lab.local_url}")
buffer = client.borrow(len(frame))
if os.fork() == 0:
    measure(buffer)
    measure(client.borrow(len(frame)))
else:
    os.wait()
    measure(buffer)
"""
    env = os.environ | {"PYTHONPATH": str(ROOT / "client/python")}
    output = subprocess.check_output([sys.executable, "-c", script], input=FRAME, env=env)
    assert output.split() == [b"bad_buffer", b"40", b"40"]


def test_python_takes_no_late_answer_for_its_next_frame(path):
    with (
        Faulty(hold=HOLD_ALL, socket=path) as daemon,
        flatd.Client(f"unix://{path}", timeout_s=0.5, retry_s=60) as client,
    ):
        buffer = client.borrow_array(PART.shape)
        buffer.array[:] = PART
        client._transport.retry_s = 0
        with raises("no_answer", "timed out"):
            client.measure(buffer, **ON_CIRCLE)
        client._transport.retry_s = 60
        daemon.control.hold = 0
        buffer.array[:] = 2 * PART
        assert_planted(client.measure(buffer, **ON_CIRCLE), 2)


def test_python_needs_no_numpy_and_imports_without_unix_sockets(lab):
    script = f"""
import mmap, socket, sys
sys.modules["numpy"] = None
lacking = [(socket, "AF_UNIX"), (socket, "send_fds"), (mmap, "MAP_SHARED")]
removed = [(module, name, vars(module).pop(name)) for module, name in lacking]
import flatd
try:
    flatd.Client("{lab.local_url}")
except flatd.Error as error:
    print(error.code)
for each in removed:
    setattr(*each)
client = flatd.Client("{lab.local_url}")
buffer = client.borrow({len(FRAME)})
sys.stdin.buffer.readinto(buffer.memory)
print(round(client.measure(buffer, **{ON_CIRCLE})["fit"]["coefficients_nm"][1]))
"""
    env = os.environ | {"PYTHONPATH": str(ROOT / "client/python")}
    output = subprocess.check_output([sys.executable, "-c", script], input=FRAME, env=env)
    assert output.split() == [b"bad_url", b"40"]


def grabber(url, side):
    command = [BUILD / "tests/grabber", url, str(side)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_both_clients_keep_their_buffers_across_a_restart(path):
    def grab(slope):
        print(slope, file=program.stdin, flush=True)
        return program.stdout.readline()

    url = f"unix://{path}"
    # Half of this pool holds Python's buffer and one of the program's, but not two.
    with (
        Daemon(socket=path, pool_mib=16) as first,
        flatd.Client(url) as client,
        grabber(url, 1024) as program,
    ):
        buffer = client.borrow_array(PART.shape)
        buffer.array[:] = PART
        assert float(grab(1)) == pytest.approx(1023, abs=0.01)
        first.kill()
        assert "is flatd running with that socket?" in grab(2)
        with Daemon(socket=path) as second:
            assert float(grab(0.5)) == pytest.approx(511.5, abs=0.01)
            assert_planted(client.measure(buffer, **ON_CIRCLE))
            assert borrowed_bytes(second) == 4 * MIB + 64 * 1024
            program.kill()
            client.close()
            second.wait_until_idle()


def test_libflatd_says_why_it_cannot_borrow(lab):
    for url, side, cause in ((lab.url, 64, "unix:///PATH"), (lab.local_url, 4096, "half of pool")):
        with grabber(url, side) as program:
            assert cause in program.communicate()[0]
        assert program.returncode == 1
