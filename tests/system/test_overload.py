"""More work than the daemon can take, and clients that stall."""

import re
import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from support.daemon import MEASUREMENTS, SANITIZED, Daemon, wait_until
from support.faulty import HOLD_ALL, Faulty
from support.files import flat, npy

pytestmark = pytest.mark.concurrency
FRAME = npy(flat())


def fill(daemon, body, source):
    """Submits until it is refused, and returns how many got in."""
    count = 0
    while (reply := daemon.post(body, wait=False, source=source)).status == 202:
        count += 1
    reply.problem(429, "busy")
    assert reply.headers["Retry-After"] == "1"
    return count


def test_a_flood_leaves_room_for_others_and_sources_take_turns():
    with Faulty(hold=HOLD_ALL, lanes=1, queue_frames=24) as daemon:
        daemon.submit(FRAME, source="a")
        daemon.wait_for(running=1)
        assert [fill(daemon, FRAME, source) for source in "abcd"] == [19, 4, 1, 0]
        daemon.wait_for(queued=24)
        for left in reversed(range(25)):
            daemon.control.passes = 1
            daemon.wait_for(jobs=left)
        order = [result["source"] for result in daemon.history()]
    rounds = [order[:1], order[1:4], order[4:6], order[6:8], order[8:10], order[10:]]
    assert ["".join(sorted(turns)) for turns in rounds] == ["a", "abc", "ab", "ab", "ab", "a" * 15]


def test_a_flood_of_large_frames_leaves_memory_for_others():
    mebibyte = npy(flat(512, 511))
    with Faulty(hold=HOLD_ALL, pool_mib=25) as daemon:
        assert [fill(daemon, mebibyte, source) for source in "abcd"] == [20, 4, 1, 0]


def test_probes_and_polls_answer_while_the_queue_is_full(over):
    with Faulty(lanes=1, queue_frames=4) as daemon:
        result = daemon.measure(FRAME)
        daemon.control.hold = HOLD_ALL
        assert sum(fill(daemon, FRAME, source) for source in "abc") == 5
        client = over(daemon)
        client.post(bytes(16 << 20), width=2048).problem(429, "busy")
        for path in ("/healthz", "/readyz", "/v1/info", "/metrics", MEASUREMENTS):
            assert client.get(path).status == 200
        assert client.get(f"{MEASUREMENTS}/latest").ok() == result


def test_jobs_wait_for_room_to_decode_rather_than_fail():
    wide = npy(flat(360, 360).astype("f8"))
    with Faulty(hold=HOLD_ALL, pool_mib=4) as daemon:
        assert sum(fill(daemon, wide, source) for source in "abcde") >= 3
        daemon.control.hold = 0
        daemon.wait_until_idle()
        assert {result["status"] for result in daemon.history()} == {"done"}


@pytest.mark.skipif(SANITIZED, reason="sanitizers hold on to memory")
@pytest.mark.parametrize("pool_mib", [512, 2048])
def test_64_clients_with_large_frames_stay_within_the_budget(pool_mib):
    x = np.linspace(-1, 1, 4096, dtype=np.float32)
    body = (x[:, None] ** 2 + x**2).data.cast("B")
    together = threading.Barrier(64)

    def post(i):
        together.wait()
        options = {"width": 4096, "source": i % 8, "aperture": f"2047,2047,{1900 + i}"}
        return [daemon.post(body, **options) for _ in range(2)]

    with Daemon(pool_mib=pool_mib) as daemon, ThreadPoolExecutor(64) as clients:
        posts, probes = [clients.submit(post, i) for i in range(64)], 0
        while not all(post.done() for post in posts):
            probes += daemon.get("/healthz").ok()["status"] == "ok"
            time.sleep(0.01)
        statuses = [reply.status for post in posts for reply in post.result()]
        print(
            statuses.count(200), "results,", probes, "probes; peak MiB", daemon.memory_mib("VmHWM")
        )
        assert (set(statuses), probes > 5) == ({200, 429}, True)
        assert daemon.memory_mib("VmHWM") < pool_mib + 256
        daemon.wait_until_idle()


def drips_until_dropped(connection):
    deadline = time.monotonic() + 30
    try:
        while time.monotonic() < deadline:
            connection.sendall(b"x")
            time.sleep(0.1)
    except OSError:
        return True
    return False


def test_a_dripping_upload_or_head_is_cut_off():
    with Daemon(transfer_timeout_s=1, idle_timeout_s=1) as daemon:
        with daemon.send_head("Content-Length: 5000") as upload:
            assert drips_until_dropped(upload)
        with socket.create_connection(("127.0.0.1", daemon.port)) as head:
            assert drips_until_dropped(head)
        daemon.wait_until_idle()


def begin_large_upload(daemon, body):
    """Only its head, and only once the daemon has set aside the room."""
    upload = daemon.send_head(
        f"Content-Length: {len(body)}", "Expect: 100-continue", query="?unit=nm&source=slow"
    )
    assert upload.recv(100).startswith(b"HTTP/1.1 100")
    return upload


@pytest.mark.parametrize(
    "other", [flat(600, 600), flat(330, 330).astype("f8")], ids=["in", "decoding"]
)
@pytest.mark.lengthy
def test_a_trickling_upload_gives_way_to_a_frame_that_lacks_room(over, other):
    large, sent = npy(flat(880, 880)), 0
    with Daemon(pool_mib=4) as daemon, begin_large_upload(daemon, large) as upload:

        def gets_in():
            nonlocal sent
            sent += upload.send(large[sent : sent + 1])
            time.sleep(0.05)
            return over(daemon).post(npy(other)).status == 200

        wait_until(gets_in, "another source gets in")
        upload.sendall(large[sent:])
        assert "stalled" in daemon.read_socket(upload).problem(429, "busy")
        daemon.wait_until_idle()


def test_stalled_heads_give_up_their_places_in_the_queue():
    with Daemon(queue_frames=1, lanes=1) as daemon, ExitStack() as stack:
        for source in "ab":
            stack.enter_context(daemon.send_head("Content-Length: 999", query=f"?source={source}"))
        wait_until(lambda: daemon.load()["jobs"] == 2, "the queue is full")
        wait_until(lambda: daemon.post(FRAME).status == 200, "another source gets in")


def test_an_upload_may_pause_while_nobody_needs_its_room():
    large = npy(flat(880, 880))
    with Daemon(pool_mib=4) as daemon, begin_large_upload(daemon, large) as upload:
        time.sleep(2.5)
        daemon.measure(FRAME)
        upload.sendall(large)
        assert daemon.read_socket(upload).ok()["status"] == "done"


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("f8", {"metrics": "all"}),
        ("f4", {"metrics": "all", "bands_mm": "5-50", "highpass_px": 200, "fill_px": 3}),
        ("f8", {"metrics": "pvq", "pvq_percent": 50, "rotate_deg": 45}),
        ("f4", {"metrics": "psd", "bands_mm": "5-50", "resize": 2}),
    ],
)
def test_a_413_names_a_pool_that_is_enough(dtype, options):
    frame = npy(flat(500, 500).astype(dtype))
    with Daemon(pool_mib=2) as small:
        detail = small.post(frame, pixel_mm=1, **options).problem(413, "too_large")
    with Daemon(pool_mib=re.search(r"raise pool_mib to (\d+)", detail)[1]) as enough:
        assert enough.measure(frame, pixel_mm=1, **options)["status"] == "done"


def test_a_reader_that_stalls_gives_its_map_back(state):
    with Daemon(state_dir=state) as patient:  # the upload may take longer than the reader gets
        result = patient.measure(npy(np.ones((3000, 3000), np.float32)), keep="frame")
    with Daemon(state_dir=state, transfer_timeout_s=1) as daemon:
        map_request = f"GET {MEASUREMENTS}/{result['id']}/map"
        with daemon.send_head(line=map_request) as reader:
            assert reader.recv(12) == b"HTTP/1.1 200"
            daemon.wait_until_idle()


@pytest.mark.usefixtures("pyzmq")
@pytest.mark.parametrize(
    "endpoint", ["tcp://127.0.0.1:*", "ipc://{folder}/zmq"], ids=["tcp", "ipc"]
)
def test_a_zeromq_peer_that_stalls_gives_its_maps_back(state, endpoint):
    with Daemon(state_dir=state) as patient:
        result = patient.measure(npy(np.ones((2000, 2000), np.float32)), keep="frame")
    endpoint = endpoint.format(folder=state)
    with Daemon(state_dir=state, transfer_timeout_s=1, zmq=endpoint) as daemon:
        daemon.zmq.socket_options = {"rcvhwm": 1}
        with daemon.zmq.connect("DEALER") as reader:
            head = f'{{"method": "GET", "path": "{MEASUREMENTS}/{result["id"]}/map"}}'.encode()
            for _ in range(6):
                reader.send_multipart([b"", head])
            wait_until(lambda: daemon.maps_served() >= 4, "maps have piled up")
            daemon.wait_until_idle()
            assert daemon.zmq.get("/healthz").status == 200


@pytest.mark.usefixtures("pyzmq")
def test_an_ipc_peer_that_has_read_its_replies_may_stay_silent(tmp_path):
    import zmq

    with (
        Daemon(transfer_timeout_s=1, zmq=f"ipc://{tmp_path}/zmq") as daemon,
        daemon.zmq.connect() as peer,
        peer.get_monitor_socket(zmq.EVENT_DISCONNECTED) as hangups,
    ):
        peer.send(b'{"method": "GET"}')
        assert daemon.zmq.read(peer.recv_multipart()).ok()["measurements"] == []
        hung_up = hangups.poll(2500)
        peer.disable_monitor()  # or an event that nobody reads would block every test's sockets
        assert not hung_up


@pytest.mark.usefixtures("pyzmq")
def test_pages_that_are_not_read_cannot_pile_up():
    with Daemon() as daemon:
        for _ in range(100):
            daemon.measure(npy(flat(130, 130)), basis="noll", terms=500)
        daemon.zmq.socket_options = {"rcvhwm": 1}
        with daemon.zmq.connect("DEALER") as reader:
            for _ in range(70):
                reader.send_multipart([b"", b'{"method": "GET"}'])
            wait_until(
                lambda: daemon.get(MEASUREMENTS).status == 429, "the pages fill their budget"
            )
            assert len(daemon.get(MEASUREMENTS, limit=1).ok()["measurements"]) == 1
        wait_until(lambda: daemon.get(MEASUREMENTS).status == 200, "they have been dropped")


def test_a_client_that_waits_long_for_a_lane_is_not_cut_off():
    with (
        Faulty(hold=HOLD_ALL, transfer_timeout_s=1, idle_timeout_s=1) as daemon,
        ThreadPoolExecutor(1) as client,
    ):
        post = client.submit(daemon.measure, FRAME)
        time.sleep(2.6)
        daemon.control.hold = 0
        assert post.result()["status"] == "done"


def test_clients_past_the_connection_limit_wait_their_turn():
    with Daemon(connections=32, queue_frames=4, event_streams=4) as daemon, ExitStack() as stack:
        address = ("127.0.0.1", daemon.port)
        clients = [stack.enter_context(socket.create_connection(address, 10)) for _ in range(40)]
        for client in clients:
            client.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert all(b" 200 " in client.recv(1000) for client in clients[:32])
        assert select.select(clients[32:], [], [], 0.3)[0] == []
        for client in clients[:8]:
            client.close()
        assert all(b" 200 " in client.recv(1000) for client in clients[32:])
