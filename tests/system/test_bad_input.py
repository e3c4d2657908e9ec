"""Bad input gets a problem that names the cause, leaks nothing, and harms no later frame."""

import json

import numpy as np
import pytest

from support.daemon import MEASUREMENTS, Daemon, wait_until
from support.files import bundle, flat, npy, numbers, zygo

GOOD = npy(flat())
COUNTS = np.round(flat() * 100)
RAW = flat().tobytes()


@pytest.fixture(autouse=True)
def _unharmed(daemon):
    before = numbers(daemon.measure(GOOD))
    yield
    daemon.wait_until_idle()
    assert numbers(daemon.measure(GOOD)) == before


def npy_claiming(shape, descr="<f4"):
    text = repr({"descr": descr, "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text + RAW


BAD_FRAMES = {
    "empty": (b"", 400, "empty_body", "empty"),
    "text": (b"one,two\nthree\n", 415, "unknown_format", "width"),
    "small table": (b"1,2\n4,5\n", 422, "bad_shape", "at least 8"),
    "raw without a width": (RAW, 415, "unknown_format", "width"),
    "npy cut in its signature": (GOOD[:8], 422, "damaged_frame", "truncated"),
    "npy cut in its header": (GOOD[:60], 422, "damaged_frame", "truncated"),
    "npy cut in its data": (GOOD[:-1], 422, "damaged_frame", "truncated"),
    "npy with more data": (GOOD + b"\0" * 4, 422, "damaged_frame", "longer"),
    "npy of a later version": (GOOD[:6] + b"\4" + GOOD[7:], 415, "unknown_format", "4.0"),
    "npy of garbage": (GOOD[:10] + b"\xff" * 118 + RAW, 422, "damaged_frame", "header"),
    "npy claiming more": (npy_claiming((16384, 16384)), 422, "damaged_frame", "truncated"),
    "npy past the limit": (npy_claiming((16385, 8)), 413, "too_large", "16384"),
    "npy overflowing": (npy_claiming((2**62, 2**70)), 413, "too_large", "16384"),
    "npy of negative size": (npy_claiming((-60, -70)), 422, "damaged_frame", "shape"),
    "npy of one axis": (npy(np.ones(100)), 422, "bad_shape", "1-dimensional"),
    "npy of three axes": (npy(np.ones((9, 9, 3))), 422, "bad_shape", "3-dimensional"),
    "npy of no rows": (npy(np.ones((0, 9))), 422, "bad_shape", "9 x 0"),
    "npy of complex": (npy(np.ones((9, 9), "c8")), 415, "unknown_format", "<c8"),
    "npy of objects": (npy_claiming((9, 9), "|O"), 415, "unknown_format", "|O"),
    "npy of records": (npy(np.ones((9, 9), "f4,f4")), 422, "damaged_frame", "plain array"),
    "no valid pixels": (npy(flat() * np.nan), 422, "no_valid_pixels", "no data"),
    "zygo cut in its header": (zygo(COUNTS)[:500], 422, "damaged_frame", "truncated"),
    "zygo cut in its phase": (zygo(COUNTS)[:-4], 422, "damaged_frame", "truncated"),
    "zygo of a later format": (zygo(COUNTS, 4), 415, "unknown_format", "format 4"),
    "zygo lying of its header": (zygo(COUNTS, header_size=830), 422, "damaged_frame", "830"),
    "zygo lying of its width": (zygo(COUNTS, width=69), 422, "damaged_frame", "69 x 60"),
    "zygo with less intensity": (
        zygo(COUNTS, intensity_size=56),
        422,
        "damaged_frame",
        "intensity",
    ),
    "zygo with more intensity": (
        zygo(COUNTS, intensity_size=2**32 - 1),
        422,
        "damaged_frame",
        "truncated",
    ),
    "zygo shifted": (zygo(COUNTS, intensity_size=64) + bytes(4), 422, "damaged_frame", "intensity"),
    "zygo past the limit": (zygo(COUNTS, width=65535), 413, "too_large", "16384"),
    "zygo without phase": (zygo(COUNTS, width=0), 422, "damaged_frame", "no phase"),
    "zygo without wavelength": (zygo(COUNTS, wavelength_m=0), 422, "damaged_frame", "wavelength"),
    "zygo scaled by NaN": (zygo(COUNTS, scale=np.nan), 422, "damaged_frame", "scale"),
    "zygo of unknown resolution": (zygo(COUNTS, resolution=3), 422, "damaged_frame", "resolution"),
}


@pytest.mark.parametrize("name", BAD_FRAMES)
def test_bad_frames(daemon, over, name):
    body, status, code, cause = BAD_FRAMES[name]
    assert cause in over(daemon).post(body).problem(status, code)


@pytest.mark.parametrize(
    ("options", "status", "code", "cause"),
    [
        ({"width": 70, "height": 61}, 422, "length_mismatch", "16800"),
        ({"width": 70}, 422, "length_mismatch", "height=70"),
        ({"width": 70, "height": 60, "dtype": "f64"}, 422, "length_mismatch", "33600"),
        ({"height": 60}, 400, "bad_option", "width"),
        ({"width": 16385, "height": 8}, 413, "too_large", "16384"),
        ({"width": 7, "height": 600}, 422, "bad_shape", "8"),
        ({"width": 2**40}, 400, "bad_option", "whole number"),
        ({"trims": 1}, 400, "unknown_option", '"trim"'),
        ({"wavelength": 633}, 400, "unknown_option", '"wavelength_nm"'),
        ({"normalisation": "rms"}, 400, "unknown_option", '"normalization"'),
        ({"trim": -1}, 400, "bad_option", "from 0"),
        ({"trim": 1.5}, 400, "bad_option", "whole number"),
        ({"trim": "5px"}, 400, "bad_option", "5px"),
        ({"trim": ""}, 400, "bad_option", "trim"),
        ({"trim": 1, "TRIM": 2}, 400, "bad_option", "twice"),
        ({"terms": 0}, 400, "bad_option", "auto"),
        ({"wavelength_nm": "nan"}, 400, "bad_option", "number"),
        ({"wavelength_nm": "632,8"}, 400, "bad_option", "number"),
        ({"basis": "zernike"}, 400, "bad_option", "noll"),
        ({"remove": "piston,focus"}, 400, "bad_option", "power"),
        ({"remove": "none,tilt"}, 400, "bad_option", "none"),
        ({"aperture": "1,2"}, 400, "bad_option", "CX,CY,RADIUS"),
        ({"aperture": "1,2,3,4"}, 400, "bad_option", "CX,CY,RADIUS"),
        ({"aperture": "1,2,0"}, 400, "bad_option", "radius"),
        ({"clear_aperture": 80}, 400, "bad_option", "to 1"),
        ({"clear_aperture": 0.5, "obscuration": 0.5}, 400, "bad_option", "smaller"),
        ({"invert": "maybe"}, 400, "bad_option", "true or false"),
        ({"source": "two\nlines"}, 400, "bad_option", "one line"),
        ({"part": "x" * 256}, 400, "bad_option", "255"),
        ({"node": "lab2"}, 421, "wrong_node", "lab1"),
    ],
)
def test_bad_options(daemon, over, options, status, code, cause):
    assert cause in over(daemon).post(RAW, **options).problem(status, code)


@pytest.mark.parametrize(
    ("query", "cause"),
    [("trim=1%002", "NUL"), ("source=%B5m", "UTF-8"), ("invalid=1e+5", "%2B"), ("trim", "trim")],
)
def test_queries_that_the_http_library_lets_through(daemon, query, cause):
    assert cause in daemon.request("POST", f"{MEASUREMENTS}?{query}", GOOD).problem(
        400, "bad_option"
    )


def test_options_sent_as_a_body_are_not_passed_over(daemon, over):
    path = f"{MEASUREMENTS}/{daemon.measure(GOOD)['id']}/reanalyze"
    assert "query" in over(daemon).request("POST", path, b'{"trim": 5}').problem(400, "bad_request")


def test_unknown_routes_and_methods(daemon, over):
    client = over(daemon)
    for path in ("/v1/measure", f"{MEASUREMENTS}/lab1-0", f"{MEASUREMENTS}/x/map", "/" + "x" * 600):
        client.get(path).problem(404, "not_found")
    reply = client.request("PUT", "/healthz")
    reply.problem(405, "method_not_allowed")
    assert reply.headers["Allow"] == "GET, HEAD"
    allowed = client.request("POST", "/v1/masks/x").headers["Allow"]
    assert allowed == "GET, HEAD, PUT, DELETE"
    client.get("/v1/info", verbose=1).problem(400, "unknown_option")


@pytest.mark.parametrize(
    ("headers", "query", "status", "code"),
    [
        (["Content-Length: 9000000000"], "", 413, "too_large"),
        (["Content-Length: 1600000000"], "?width=20000", 413, "too_large"),
        (["Content-Length: 2147483648"], "?width=64", 422, "length_mismatch"),
        (["Content-Length: 5000", "Expect: 100-continue"], "?trims=1", 400, "unknown_option"),
        (["Content-Length: 0", "Content-Encoding: br"], "", 415, "unknown_format"),
    ],
)
def test_refused_without_waiting_for_the_body(daemon, headers, query, status, code):
    with daemon.send_head(*headers, query=query) as connection:
        daemon.read_socket(connection).problem(status, code)


@pytest.mark.parametrize(
    "headers", [["Content-Length: 5", "Content-Length: 6"], ["Transfer-Encoding: chunked"] * 2]
)
def test_a_body_of_no_sure_length(daemon, headers):
    with daemon.send_head(*headers) as connection:
        reply = daemon.read_socket(connection)
    assert reply.status == 400
    # From version 1.0, libmicrohttpd refuses these itself, with a page of its own.
    assert reply.body.startswith(b"<html>") or "twice" in reply.problem(400, "bad_request")


def test_a_refusal_reaches_a_client_that_sends_its_whole_body_first(daemon):
    daemon.post(bytes(32 << 20), trims=1).problem(400, "unknown_option")


@pytest.mark.parametrize("framing", ["Content-Length: 8000000", "Transfer-Encoding: chunked"])
def test_clients_that_leave_mid_upload(daemon, framing):
    connections = [daemon.send_head(framing) for _ in range(20)]
    for connection in connections:
        connection.sendall(b"7A120\r\n" + bytes(100_000))
    wait_until(lambda: daemon.load()["requests"] == 20, "the uploads have begun")
    for connection in connections:
        connection.close()


def test_clients_that_leave_before_their_answer(daemon):
    query = "?unit=nm&source=impatient"
    for _ in range(20):
        with daemon.send_head(f"Content-Length: {len(GOOD)}", query=query) as connection:
            connection.sendall(GOOD)
    wait_until(lambda: len(daemon.history(source="impatient")) == 20, "each has been measured")
    expected = numbers(daemon.measure(GOOD))
    assert all(numbers(result) == expected for result in daemon.history(source="impatient"))


def test_a_silent_upload_is_dropped():
    with Daemon(idle_timeout_s=1) as daemon, daemon.send_head("Content-Length: 5000") as silent:
        assert silent.recv(1) == b""
        daemon.wait_until_idle()


def test_a_frame_past_the_pool(over):
    with Daemon(pool_mib=4) as daemon:
        for body in (npy(flat(1100, 1100)), npy(flat(700, 700).astype("f8"))):
            assert "pool_mib" in over(daemon).post(body).problem(413, "too_large")
        rounded_past = npy(flat(590, 592).astype("f8"))
        over(daemon).post(rounded_past).problem(413, "too_large")
        path = f"{MEASUREMENTS}/{over(daemon).measure(npy(flat(700, 700)))['id']}"
        over(daemon).get(f"{path}/map").problem(413, "too_large")
        assert over(daemon).get(path).ok()["frame"] == "memory"
        over(daemon).measure(npy(flat(1000, 1000)))
        daemon.wait_until_idle()


@pytest.mark.usefixtures("pyzmq")
@pytest.mark.parametrize(
    ("parts", "code", "cause"),
    [
        ([b"{}", GOOD], "bad_request", "no empty part"),
        ([b""], "bad_request", "0 parts"),
        ([b"", b""], "bad_request", "not JSON"),
        ([b"", GOOD], "bad_request", "not JSON"),
        ([b"", bytes(1 << 20)], "bad_request", "limit for JSON"),
        ([b"", b"[1]", GOOD], "bad_request", "object"),
        ([b"", b"[" * 5000, GOOD], "bad_request", "32 levels"),
        ([b"", b"{}", GOOD, GOOD], "bad_request", "3 parts"),
        ([b"", *[b"x"] * 20_000], "bad_request", "20002 parts, and may have 20000"),
        ([b"", b'{"width": 70}', RAW], "bad_request", 'inside "options"'),
        ([b"", b'{"path": "/v1/measurements?trim=1"}', GOOD], "bad_request", 'inside "options"'),
        ([b"", b'{"method": 5}', GOOD], "bad_request", "string"),
        ([b"", b'{"options": []}', GOOD], "bad_request", "object"),
        ([b"", b'{"options": {"trim": 1, "trim": 2}}', GOOD], "bad_request", "duplicate"),
        ([b"", b'{"options": {"trim": {}}}', GOOD], "bad_option", "trim"),
        ([b"", b"{}"], "empty_body", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_zeromq_messages(daemon, parts, code, cause):
    with daemon.zmq.connect("DEALER") as dealer:
        dealer.send_multipart(parts)
        assert cause in daemon.zmq.read(dealer.recv_multipart()).problem(400, code)
        dealer.send_multipart([b"", json.dumps({"options": {"unit": "nm"}}).encode(), GOOD])
        daemon.zmq.read(dealer.recv_multipart()).ok()


@pytest.mark.parametrize("original", [GOOD, zygo(COUNTS)], ids=["npy", "zygo"])
def test_randomly_damaged_headers(daemon, original):
    rng = np.random.default_rng(8)
    statuses = set()
    for _ in range(300):
        body = bytearray(original)
        for place in rng.integers(230 if original[0] == 0x88 else 80, size=rng.integers(1, 4)):
            body[place] = rng.integers(256)
        reply = daemon.post(bytes(body), keep="none")
        statuses.add(reply.status)
        if reply.status == 200:
            assert np.isfinite(numbers(reply.json())).all()
    assert 422 in statuses
    assert statuses <= {200, 413, 415, 422}


@pytest.mark.parametrize("levels", [32, 33, 2048, 2049])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_json_may_nest_32_deep(daemon, levels, opening, closing):
    notes = {"summary": {"deep": 0}, "kind": "stitch", "located": False, "offset_px": [0, 0]}
    notes |= {"pixel_mm": None, "pixel_aspect": 1, "wavelength_nm": None}
    deep = opening * (levels - 2) + "1" + closing * (levels - 2)
    text = json.dumps(notes).replace('"deep": 0', f'"deep": {deep}')
    reply = daemon.post(bundle(b"FLATDMP1", text.encode(), npy(flat())))
    if levels == 32:
        assert reply.ok()["stitch"]["deep"] == json.loads(deep)
    else:
        assert "the limit for JSON is 32 levels" in reply.problem(422, "damaged_frame")
