"""Instruments' formats, from files written here."""

import gzip
import struct
import subprocess
import zlib

import numpy as np
import pytest

from support import containers, oracle, profilers, writers
from support.daemon import MEASUREMENTS, Daemon
from support.files import flat, npy, numbers, warnings
from support.flats import result_map

FLAT = flat()
CIRCLE = (70 * 0.53, 60 * 0.48, 27)
FORMATS = writers.every_format(CIRCLE)
QUANTUM_NM = {
    "zygo-dat": writers.COUNT_NM,
    "zygo-asc": writers.COUNT_NM,
    "wyko-opd i16": 532 / 30000,
    "codev-int": 532 / 50000,
    "fits i16": 0.01,
    **dict.fromkeys(("sur", "sur i16", "sur compressed", "sdf i16"), profilers.STEP_NM),
}
UNITLESS = {"npy", "csv", "json"}


def heights(client, file, **options):
    return result_map(client, client.measure(file, **options), "input")


def in_pixels(result):
    """Its figures, less those that depend on the pixels' size or on their place on the camera."""
    aperture = {
        key: result["aperture"][key] for key in ("cx", "cy", "radius", "pixels", "coverage")
    }
    return numbers(result | {"aperture": aperture})


def test_the_writers_cover_every_reader(daemon):
    written = {name.split()[0] for name in FORMATS | containers.every_format()} | {
        "raw",
        "average",
        "derived",
    }
    cameras = {"png", "jpeg", "bmp", "stack"}  # these hold no heights
    assert written | cameras == set(daemon.get("/v1/info").ok()["formats"])


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "zemax-wavefront"])
def test_each_format_gives_its_heights_and_settings(engine, name):
    result, kind = engine.measure(FORMATS[name](FLAT)), name.split()[0]
    error = QUANTUM_NM.get(name, 0) / 2 + 1e-4
    np.testing.assert_allclose(result_map(engine, result, "input"), FLAT, atol=error, rtol=0)
    assert in_pixels(result) == pytest.approx(in_pixels(engine.measure(npy(FLAT))), abs=4 * error)
    source = result["input"]
    assert source["format"] == kind
    assert result["warnings"] == []
    knows_light = kind not in {*UNITLESS, "fits", "zemax-sag", "sur", "sdf"}
    assert source["wavelength_nm"] == (pytest.approx(532) if knows_light else None)
    knows_pitch = name not in {*UNITLESS, "4d", "codev-int", "fits i16"}
    assert source["pixel_mm"] == (pytest.approx(0.25) if knows_pitch else None)
    assert source["offset_px"] == ([90, 13] if kind.startswith("zygo") else [0, 0])
    assert numbers(engine.measure(FORMATS[name](FLAT), **sendable(result))) == numbers(result)


def sendable(result):
    return {k: ",".join(v) if isinstance(v, list) else v for k, v in result["options"].items()}


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "csv"])
def test_a_file_cut_short_is_refused_or_right(daemon, name):
    file = FORMATS[name](FLAT)
    whole = numbers(daemon.measure(file, keep="none"))
    for size in [*np.linspace(1, len(file) - 30, 26, dtype=int), *range(len(file) - 24, len(file))]:
        reply = daemon.post(file[:size], keep="none")
        assert reply.status in (415, 422) or numbers(reply.ok()) == whole, size


@pytest.mark.parametrize(
    "name", ["zygo-asc", "zygo-xyz", "codev-int", "zemax-sag", "dftfringe-wft", "json", "4d-json"]
)
def test_text_formats_as_windows_saves_them(daemon, name):
    file = FORMATS[name](FLAT)
    text, wanted = file.decode().replace("\n", "\r\n"), numbers(daemon.measure(file))
    for encoding in ("ascii", "utf-8-sig", "utf-16", "utf-16-be"):
        assert numbers(daemon.measure(text.encode(encoding))) == wanted


def test_pixels_that_are_not_square(daemon):
    def tall(file):
        writers.fill_4sight(file, FLAT).attrs["aspect"] = 1.25

    wanted = in_pixels(daemon.measure(npy(FLAT), pixel_aspect=1.25))
    for file in (
        writers.wyko(FLAT, Aspect=1.25),
        writers.zemax(FLAT, aspect=1.25),
        writers.fits(FLAT, CDELT1=2, CDELT2=2500, CUNIT1="mm", CUNIT2="um"),
        writers.hdf5(tall),
    ):
        assert in_pixels(daemon.measure(file)) == pytest.approx(wanted, abs=1e-3)


def test_options_against_a_files_own_settings(daemon):
    file = FORMATS["4d-h5"](FLAT)
    result = daemon.measure(file, default_unit="um", image=1, decimal="comma")
    assert "decimal" in warnings(result)["option_ignored"]
    for name, value in {"wedge": 0.25, "unit": "um"}.items():
        assert name in daemon.post(file, **{name: value}).problem(400, "bad_option")
    np.testing.assert_allclose(result_map(daemon, result, "input"), FLAT, atol=1e-4)
    np.testing.assert_allclose(heights(daemon, file, wavelength_nm=1064), 2 * FLAT, atol=1e-4)
    np.testing.assert_array_equal(heights(daemon, writers.fits(FLAT), origin="top"), FLAT[::-1])
    for keys in ({"ROWORDER": "TOP-DOWN"}, {"CDELT1": 1, "CDELT2": -1}):
        np.testing.assert_array_equal(heights(daemon, writers.fits(FLAT, **keys)), FLAT[::-1])
    assert daemon.measure(b"a\nb\n" + writers.codev(FLAT))["input"]["format"] == "codev-int"
    unsigned = np.nan_to_num(np.round(FLAT) + 32768, nan=0)
    file = writers.fits((unsigned - 32768).astype("i2"), BZERO=32768)
    np.testing.assert_array_equal(heights(daemon, file, invalid=0), np.round(FLAT) + 32768)


def test_what_a_file_leaves_open_is_said(daemon):
    wavefront = writers.codev(FLAT, "WFR")
    assert "wedge=0.5" in warnings(daemon.measure(wavefront))["wedge_assumed"]
    assert daemon.measure(wavefront, wedge=1)["warnings"] == []
    np.testing.assert_allclose(heights(daemon, wavefront), FLAT / 2, atol=0.01)
    assert (
        "wedge of 0.5" in warnings(daemon.measure(writers.wyko(FLAT, Wedge=0.5)))["wedge_assumed"]
    )
    in_waves = writers.fits(FLAT, BUNIT="waves", LAMBDA=1064)
    assert "wavelength_nm" in daemon.post(in_waves).problem(422, "ambiguous")
    for file, option in [
        (writers.fits(FLAT, BUNIT="ADU"), {"unit": "nm"}),
        (writers.wyko(FLAT, Wavelength=np.nan), {"wavelength_nm": 532}),
    ]:
        assert next(iter(option)) in daemon.post(file).problem(422, "ambiguous")
        np.testing.assert_allclose(heights(daemon, file, **option), FLAT, atol=0.01)


def test_a_grid_that_ends_in_a_number_with_no_line_break(daemon):
    field = oracle.part((20, 26), (12, 9, 30), {(0, 0): 90, (1, 1): 20, (2, 0): 5})
    sags = ("26 20 1 1 0\n" + writers.table(field.reshape(-1, 1) / 1e6, style="%.6e")).encode()
    for whole in (writers.codev(field).rstrip(), sags.rstrip()):
        assert "maybe_truncated" not in warnings(daemon.measure(whole))
        for lost in (1, 2, 3):
            assert "truncated" in daemon.post(whole[:-lost]).problem(422, "damaged_frame")


@pytest.mark.parametrize(
    "name", ["zygo-asc", "zygo-xyz", "codev-int", "zemax-sag", "dftfringe-wft"]
)
def test_no_break_spaces_are_spaces(daemon, name):
    file = FORMATS[name](FLAT)
    text, wanted = file.decode(), numbers(daemon.measure(file))
    for start in (0, text.index("\n"), len(text) // 2):
        pasted = text[:start] + text[start:].replace(" ", "\N{NO-BREAK SPACE}")
        for encoding in ("utf-8", "cp1252", "utf-16"):
            assert numbers(daemon.measure(pasted.encode(encoding))) == wanted, (start, encoding)


def test_a_unit_in_windows_own_encoding_within_a_binary_file(daemon):
    file = writers.fits(FLAT, BUNIT="um").replace(b"'um", "'µm".encode("cp1252"))
    np.testing.assert_allclose(heights(daemon, file), FLAT * 1e3, rtol=1e-6)

    def in_micrometres(file):
        writers.fill_4sight(file, FLAT).attrs["xpix"] = np.bytes_("7.5 µm".encode("cp1252"))

    assert daemon.measure(writers.hdf5(in_micrometres))["input"]["pixel_mm"] == pytest.approx(
        0.0075
    )


def test_dftfringes_outlines_are_its_mask(daemon):
    file = (
        writers.dftfringe(FLAT, CIRCLE, "obstruction ellipse 30 39 5.5 5.5\n")
        + b"Do Not use null1\n"
    )
    wanted = np.where(oracle.within(FLAT.shape, (30, 20, 5.5)), np.nan, FLAT)
    np.testing.assert_allclose(heights(daemon, file), wanted, atol=1e-4)
    file = writers.dftfringe(FLAT, CIRCLE) + b"ellipse_vertical_axis 6.75"
    assert np.array_equal(~np.isnan(heights(daemon, file)), oracle.within(FLAT.shape, CIRCLE, 2))


@pytest.mark.parametrize(
    ("file", "status", "word"),
    [
        (writers.codev(FLAT, "FIL"), 415, "heights"),
        (b"title\nZRN 3 SUR WVL 0.6328 SSZ 1\n0 1 2\n", 415, "coefficients"),
        (writers.codev(FLAT) + b"1 2\n", 422, "after the last"),
        (writers.codev(FLAT).replace(b"SSZ 50000.0", b"SSZ 0"), 422, "SSZ"),
        (writers.codev(FLAT).replace(b"GRD 70 60", b"GRD 16000 16000"), 422, "too short"),
        (writers.codev(FLAT).replace(b"GRD 70 60", b"GRD 70 1e9"), 413, "16384"),
        (writers.zemax(FLAT) + b"1 0 0 0 0\n", 422, "goes on"),
        (writers.zygo_asc(FLAT).replace(b"90 13 70 60", b"90 13 69 60"), 422, "in place of #"),
        (writers.zygo_xyz(FLAT).replace(b"\n91 13 ", b"\n90 13 "), 422, "pixel 2"),
        (writers.dftfringe(FLAT, CIRCLE).replace(b"70\n60", b"69\n60", 1), 422, "out of place"),
        (writers.wyko(FLAT).replace(b"RAW_DATA", b"SecArr_0"), 422, "no heights"),
        (writers.wyko(FLAT, Aspect=0), 422, "aspect"),
        (writers.fits(np.zeros((2, 9, 9), "f4")), 422, "3-dimensional"),
        (writers.hdf5(lambda file: file.create_dataset("a", data=FLAT)), 415, ".npy"),
        (b'{"data": [[1, 2]]}', 415, "bare array"),
        (writers.json_matrix(FLAT).replace(b"[null, ", b"[", 1), 422, "row 2"),
        (writers.json_matrix(np.zeros((9, 9, 9))), 422, "dimensions"),
        (npy(np.arange(81).reshape(9, 9) + 2**58), 413, "lose digits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(daemon, file, status, word):
    reply = daemon.post(file, wait=word == "lose digits")
    assert (reply.status, word in reply.json()["detail"]) == (status, True), reply.body


def test_numbers_are_rounded_as_python_rounds_them(daemon):
    """A pedestal makes the map float64, so that every bit shows."""
    rng = np.random.default_rng(2)
    for power in (-30, -9, 0, 12, 29):
        values = (1 + rng.random((40, 40)) * 1e-6) * 10.0**power
        for style in ("%r", "%.18e", "%.16e", "%.30e", "%.12g"):
            text = writers.table(values, style=style)
            wanted = [list(map(float, line.split(","))) for line in text.splitlines()]
            np.testing.assert_array_equal(heights(daemon, text.encode()), wanted)


def test_a_mask_and_a_kept_frame_may_be_in_any_format(state):
    mask = np.indices(FLAT.shape).sum(axis=0) > 50
    with Daemon(state_dir=state) as daemon:
        daemon.request(
            "PUT", "/v1/masks/m", writers.fits((mask - 32768).astype("i2"), BZERO=32768)
        ).ok()
        first = daemon.measure(FORMATS["4d-h5 gzip"](FLAT), mask="m", keep="frame")
        assert first["aperture"]["pixels"] == (mask & ~np.isnan(FLAT)).sum()
        job = daemon.finished(daemon.submit(writers.zygo_xyz(FLAT), mask="m"))
        assert in_pixels(job) == pytest.approx(in_pixels(first), abs=1e-2)
        daemon.wait_until_idle()
    with Daemon(state_dir=state) as daemon:
        again = daemon.request("POST", f"{MEASUREMENTS}/{first['id']}/reanalyze").ok()
        assert numbers(again) == numbers(first)


def test_gzip(daemon, over):
    client, raw = over(daemon), FLAT.tobytes()
    wanted, encoded = numbers(client.measure(npy(FLAT))), client.sending(Content_Encoding="gzip")
    assert numbers(encoded.measure(gzip.compress(raw), width=70, height=60)) == wanted
    members = gzip.compress(npy(FLAT)[:999]) + gzip.compress(npy(FLAT)[999:])
    for file in (members, gzip.compress(writers.fits(FLAT))):
        assert numbers(client.measure(file)) == numbers(encoded.measure(file)) == wanted
    encoded.request("PUT", "/v1/profiles/zipped", gzip.compress(b'{"trim": 2}')).ok()
    assert client.get("/v1/profiles/zipped").ok() == {"trim": 2}
    encoded.post(gzip.compress(raw), width=70).problem(422, "length_mismatch")
    assert "damaged" in encoded.post(bytes(99)).problem(422, "damaged_frame")
    assert "truncated" in encoded.post(gzip.compress(bytes(9999), 0)[:-99]).problem(
        422, "damaged_frame"
    )
    client.sending(Content_Encoding="br").post(raw).problem(415, "unknown_format")


def test_inflation_is_bounded():
    packer = zlib.compressobj(wbits=31)
    bomb = b"".join(packer.compress(bytes(1 << 20)) for _ in range(64)) + packer.flush()
    with Daemon(pool_mib=16, recent_mib=0) as daemon:
        for body in (bomb, bomb[:-4] + struct.pack("<I", 100)):
            for client in (daemon, daemon.sending(Content_Encoding="gzip")):
                client.post(body).problem(413, "too_large")
        profile = gzip.compress(b"{}" + b" " * 70000)
        daemon.sending(Content_Encoding="gzip").request("PUT", "/v1/profiles/p", profile).problem(
            413, "too_large"
        )
        daemon.wait_until_idle()


def test_a_form(daemon, tmp_path):
    wanted = numbers(daemon.measure(npy(FLAT), trim=2))
    (tmp_path / "a.raw").write_bytes(FLAT.tobytes())
    url = f"{daemon.url}{MEASUREMENTS}?width=70&height=60&key=form"
    command = ["curl", "-sS", "--noproxy", "*", "-F", f"f=@{tmp_path}/a.raw", "-F", "trim=2", url]
    first, again = (subprocess.run(command, capture_output=True, check=True).stdout for _ in "ab")
    assert first == again
    assert numbers(daemon.get(f"{MEASUREMENTS}/latest").ok()) == wanted

    client = daemon.sending(Content_Type='multipart/form-data; charset=utf-8; boundary="b"')
    form = writers.form(npy(FLAT), part="a b;c", trim="2")
    for result in (
        client.measure(form),
        client.sending(Content_Encoding="gzip").measure(gzip.compress(form)),
    ):
        assert (numbers(result), result["part"]) == (wanted, "a b;c")
    assert numbers(client.measure(npy(FLAT), trim=2)) == wanted
    client.post(form, trim=3).problem(400, "bad_option")
    client.post(writers.form(npy(FLAT), trims="2")).problem(400, "unknown_option")
    assert "truncated" in client.post(form[:-9]).problem(400, "bad_request")
    assert "2 files" in client.post(form[:-7] + form[form.rindex(b"--b\r\nC") :]).problem(
        400, "bad_request"
    )
    assert "0 files" in client.post(b"--b--\r\n").problem(400, "bad_request")
    client.post(writers.form(b"")).problem(400, "empty_body")
