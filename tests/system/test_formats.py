"""Raw pixels, .npy and Zygo files give the heights that they hold."""

import numpy as np
import pytest

from support.daemon import MEASUREMENTS
from support.files import ZYGO_NO_DATA, flat, from_npy, npy, numbers, warnings, zygo
from support.flats import result_map

INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]


def decoded(client, body, **options):
    result = client.measure(body, **options)
    reply = client.get(f"{MEASUREMENTS}/{result['id']}/map", view="input", format="npy")
    assert (reply.status, reply.content_type) == (200, "application/x-npy")
    return from_npy(reply.body)


def sample(dtype, shape=(300, 21)):
    """Values from all over the type's range that float32 holds exactly."""
    rng = np.random.default_rng(7)
    if np.dtype(dtype).kind == "f":
        values = rng.normal(size=shape) * 10.0 ** rng.integers(-6, 3, shape)
        return values.astype("f4").astype(dtype)
    bits = 8 * np.dtype(dtype).itemsize
    least = -128 if np.dtype(dtype).kind == "i" else 0
    return (rng.integers(least, least + 256, shape) * 2.0 ** (bits - 8)).astype(dtype)


@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize("byte_order", ["little", "big"])
@pytest.mark.parametrize("dtype", ["f32", "f64", "i16", "u16", "i32"])
def test_raw(daemon, over, dtype, byte_order, layout):
    array = sample(f"{'<' if byte_order == 'little' else '>'}{dtype[0]}{int(dtype[1:]) // 8}")
    body = array.tobytes("C" if layout == "rows" else "F")
    options = {"dtype": dtype, "byte_order": byte_order, "layout": layout}
    assert np.array_equal(decoded(over(daemon), body, width=21, height=300, **options), array)


def test_raw_defaults_to_a_square_of_float32(daemon, over):
    for side in (8, 9, 50):  # small ZeroMQ messages are not aligned
        array = sample("f4", (side, side))
        assert np.array_equal(decoded(over(daemon), array.tobytes(), width=side), array)


def test_with_width_the_body_is_raw_whatever_it_looks_like(daemon):
    body = npy(np.ones((14, 16), "f4"))
    assert daemon.measure(body, width=32, height=16, dtype="u16")["input"]["format"] == "raw"


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", *INTEGERS])
def test_npy(daemon, dtype, byte_order, order):
    array = np.asarray(sample(byte_order + dtype), order=order)
    for version in ((1, 0), (2, 0), (3, 0)):
        assert np.array_equal(decoded(daemon, npy(array, version)), array)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", *INTEGERS])
def test_the_back_end_decodes_each_type_in_each_order(engine, dtype):
    for byte_order, order in ("<C", "<F", ">C", ">F"):
        array = np.asarray(sample(byte_order + dtype), order=order)
        result = engine.measure(npy(array), remove="none", invalid="none", terms=1)
        assert np.allclose(result_map(engine, result), array, 0, 1e-6 * np.ptp(array.astype(float)))


def test_npy_headers_from_other_writers(daemon):
    array = sample("<f4", (9, 10))
    for text in (
        b'{"shape":(9,10),"fortran_order":False,"descr":"<f4"}',
        b"{'descr': '<f4', 'fortran_order': False, 'shape': (9L, 10L), } \n",
        b"{'descr': '<f4', 'fortran_order': False, 'shape': (1, 9, 10, 1)}\n",
    ):
        body = b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text + array.tobytes()
        assert np.array_equal(decoded(daemon, body), array)


@pytest.mark.parametrize("dtype", ["f2", "i2", "u2", "i8"])
def test_invalid_is_compared_as_the_type_stores_it(daemon, dtype):
    array = np.nan_to_num(flat() + 200, nan=9999).astype(dtype)
    assert np.array_equal(np.isnan(decoded(daemon, npy(array), invalid=9999)), np.isnan(flat()))


@pytest.mark.parametrize(
    ("version", "resolution", "counts"), [(1, 0, 4096), (2, 1, 32768), (3, 2, 131072)]
)
def test_zygo_scaling(daemon, version, resolution, counts):
    phase = np.round(flat() * 100).astype(float)
    body = zygo(
        phase,
        version,
        resolution=resolution,
        scale=0.25,
        obliquity=1.5,
        wavelength_m=1e-6,
        pixel_m=2e-4,
    )
    np.testing.assert_allclose(decoded(daemon, body), phase * 1000 * 0.25 * 1.5 / counts, rtol=2e-7)
    source = daemon.measure(body)["input"]
    assert (source["format"], source["offset_px"]) == ("zygo-dat", [90, 13])
    assert (source["wavelength_nm"], source["pixel_mm"]) == pytest.approx((1000, 0.2))


def test_zygo_no_data_begins_at_its_marker(daemon):
    phase = np.ones((8, 8))
    phase[0, :3] = ZYGO_NO_DATA - 1, ZYGO_NO_DATA, 2**31 - 1
    assert daemon.measure(zygo(phase))["input"]["valid_pixels"] == 62


def test_given_values_win_over_the_files(daemon):
    body = zygo(np.round(flat() * 100))
    result = daemon.measure(body, wavelength_nm=2 * 632.8, wedge=1.5, pixel_mm=0.1)
    assert result["surface"]["pv_nm"] == pytest.approx(6 * daemon.measure(body)["surface"]["pv_nm"])
    assert (result["input"]["pixel_mm"], list(warnings(result))) == (0.1, ["wavelength_replaced"])


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("zygo", {"dtype": "f64", "byte_order": "big", "layout": "columns"}),
        ("npy", {"axes": "mirrored"}),
        ("npy", {"invalid": -1}),
    ],
)
def test_options_that_cannot_apply_are_named(daemon, kind, options):
    body, usual = (
        (zygo(np.round(flat())), {}) if kind == "zygo" else (npy(sample("u2")), {"unit": "nm"})
    )
    result = daemon.measure(body, **usual, **options)
    assert all(name in warnings(result)["option_ignored"] for name in options)
    assert not set(options) & set(result["options"])
    assert numbers(result) == numbers(daemon.measure(body, **usual))


def test_a_scale_is_neither_guessed_nor_ignored(daemon):
    assert "add unit" in daemon.post(npy(flat()), default_unit=None).problem(422, "ambiguous")
    assert "contradicts" in daemon.post(zygo(flat()), unit="um").problem(400, "bad_option")
    assert "fringes" in daemon.post(npy(flat()), wedge=1).problem(400, "bad_option")


@pytest.mark.parametrize("dtype", ["<f4", ">f8"])
def test_orientation_and_sign(engine, dtype):
    heights = flat().astype(dtype)
    wanted = numbers(engine.measure(npy(heights)))
    assert numbers(engine.measure(npy(heights[::-1]), origin="bottom")) == wanted
    assert numbers(engine.measure(npy(-heights), invert=True)) == wanted
    turned = decoded(engine, npy(-heights[::-1]), origin="bottom", invert=True)
    assert np.array_equal(turned, heights, equal_nan=True)


def test_y_runs_up_and_a_bump_is_positive(engine):
    row, column = np.indices((41, 41))
    result = engine.measure(npy(2.0 * column - 3.0 * row), aperture="inscribed", terms=3)
    assert result["fit"]["coefficients_nm"] == pytest.approx([-20, 40, 60], abs=1e-4)


def test_a_map_on_a_large_offset_comes_back_in_float64(daemon):
    heights = flat().astype(float) + 1e9
    np.testing.assert_allclose(decoded(daemon, npy(heights)), heights, rtol=0, atol=1e-4)
    heights[0, :4] = 0, 5, 17, 100  # outside the aperture
    assert np.array_equal(
        decoded(daemon, npy(heights), aperture="37,29,20"), heights, equal_nan=True
    )
    assert decoded(daemon, npy(flat())).dtype == np.float32
