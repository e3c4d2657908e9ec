"""The PSF and the MTF, against closed forms, a plain autocorrelation, and prysm."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import j0, j1

from support import oracle
from support.daemon import MEASUREMENTS
from support.files import npy
from support.flats import fetch_map, levelled
from support.shop import doubts

WAVE_NM, CLOSE = 550, 0.003
ABERRATED = {(2, 0): 0.04, (2, 2): 0.09, (3, -1): 0.12, (3, 3): -0.05, (4, 0): 0.06, (6, 2): 0.03}


def wavefront(side, waves, aspect=1):
    rows = round(side / aspect)
    circle = ((side - 1) / 2, (rows - 1) / 2, side / 2 - 2)
    return oracle.part(
        (rows, side), circle, {term: WAVE_NM * size for term, size in waves.items()}, aspect
    )


def measure(client, heights, **options):
    asked = {
        "metrics": "psf",
        "quantity": "wavefront",
        "use_wavelength_nm": WAVE_NM,
        "invalid": "none",
    }
    result = client.measure(npy(heights), **asked | options)
    return result, f"{MEASUREMENTS}/{result['id']}"


def perfect_mtf(frequency):
    return 2 / np.pi * (np.arccos(frequency) - frequency * np.sqrt(1 - frequency**2))


def airy_radius(share):
    return brentq(lambda r: 1 - j0(np.pi * r) ** 2 - j1(np.pi * r) ** 2 - share, 0.1, 1.2)


@pytest.mark.parametrize(("side", "aspect"), [(128, 1), (700, 1), (300, 1.5)])
def test_a_perfect_part_gives_airys_pattern(engine, side, aspect):
    tilted = wavefront(side, {(1, 1): 3}, aspect)
    result, path = measure(engine, tilted, pixel_mm=0.1, pixel_aspect=aspect, remove="piston")
    found, diameter_mm = result["metrics"]["psf"], result["aperture"]["diameter_mm"]
    assert found["strehl"] == pytest.approx(1, abs=1e-4)
    for percent in (50, 80):
        assert found[f"radius{percent}_lambda_d"] == pytest.approx(
            airy_radius(percent / 100), abs=CLOSE
        )
        assert found[f"radius{percent}_urad"] == pytest.approx(
            airy_radius(percent / 100) * WAVE_NM / diameter_mm, rel=CLOSE
        )
    curve = engine.get(f"{path}/mtf").ok()
    assert (curve["frequency"][0], curve["frequency"][-1]) == (0, 1)
    for axis in "xy":
        np.testing.assert_allclose(
            curve[axis], perfect_mtf(np.array(curve["frequency"])), atol=CLOSE
        )
    psf = fetch_map(engine, path, view="psf")
    r = np.pi * np.hypot(*np.indices(psf.shape) - len(psf) // 2) / 4 + 1e-9
    np.testing.assert_allclose(psf, (2 * j1(r) / r) ** 2, atol=CLOSE)


@pytest.mark.parametrize("waves", [0.1, 0.25, 0.5, 1, 1.43])
def test_defocus_has_its_closed_form_and_a_surface_counts_twice(engine, waves):
    result, _ = measure(engine, wavefront(200, {(2, 0): waves / 4}), quantity="surface")
    assert result["metrics"]["psf"]["strehl"] == pytest.approx(np.sinc(waves) ** 2, abs=CLOSE)


def field_of(heights):
    return np.nan_to_num(np.exp(2j * np.pi * levelled(heights) / WAVE_NM))


@pytest.mark.parametrize(
    ("side", "gain", "roughness_nm"), [(100, 1, 0), (600, 1, 15), (600, 12, 0)]
)
def test_an_obscured_aberrated_part_agrees_with_a_plain_autocorrelation(
    engine, side, gain, roughness_nm
):
    heights = gain * wavefront(side, ABERRATED) + np.random.default_rng(0).normal(
        0, roughness_nm, (side, side)
    )
    heights[oracle.within(heights.shape, (side / 2, side / 2, side / 7))] = np.nan
    result, path = measure(engine, heights)
    field, diameter = field_of(heights), 2 * result["aperture"]["radius"]
    area = np.count_nonzero(field)
    assert result["metrics"]["psf"]["strehl"] == pytest.approx(
        abs(field.sum() / area) ** 2, abs=1e-4
    )
    curve = engine.get(f"{path}/mtf").ok()
    for axis, lines in (("x", field), ("y", field.T)):
        wanted = abs(np.fft.ifft((abs(np.fft.fft(lines, 2 * side)) ** 2).sum(axis=0))) / area
        np.testing.assert_allclose(
            curve[axis],
            np.interp(np.array(curve["frequency"]) * diameter, np.arange(2 * side), wanted),
            atol=CLOSE,
        )

    angles = np.arange(-40 * 8, 40 * 8 + 1) / 8  # in lambda / D
    kernel = np.exp(-2j * np.pi * np.outer(angles, np.arange(side)) / diameter)
    light = abs(kernel @ field @ kernel.T) ** 2 / area / (8 * diameter) ** 2
    for percent in (50, 80):
        radius = result["metrics"]["psf"][f"radius{percent}_lambda_d"]
        within = np.clip((radius - np.hypot(*np.meshgrid(angles, angles))) * 8 + 0.5, 0, 1)
        assert (light * within).sum() == pytest.approx(percent / 100, abs=0.005)


def test_prysm_agrees(engine):
    propagation = pytest.importorskip("prysm.propagation")
    otf = pytest.importorskip("prysm.otf")
    heights = wavefront(256, ABERRATED)
    result, path = measure(engine, heights)

    def image(opd):
        amplitude = np.isfinite(heights).astype(float)
        wave = propagation.Wavefront.from_amp_and_phase(
            amplitude, np.nan_to_num(opd), WAVE_NM / 1e3, 1
        )
        return wave.focus(1e3, Q=2).intensity

    psf = image(levelled(heights))
    assert result["metrics"]["psf"]["strehl"] == pytest.approx(
        psf.data[256, 256] / image(0 * heights).data.max(), abs=CLOSE
    )
    mtf, curve = otf.mtf_from_psf(psf).data, engine.get(f"{path}/mtf").ok()
    shifts = np.array(curve["frequency"]) * 2 * result["aperture"]["radius"]
    np.testing.assert_allclose(
        curve["x"], np.interp(shifts, np.arange(256), mtf[256, 256:]), atol=CLOSE
    )
    np.testing.assert_allclose(
        curve["y"], np.interp(shifts, np.arange(256), mtf[256:, 256]), atol=CLOSE
    )
    whole = fetch_map(engine, path, view="mtf")
    reach = len(whole) // 2
    np.testing.assert_allclose(
        whole, mtf[256 - reach : 257 + reach, 256 - reach : 257 + reach], atol=0.01
    )


def test_a_dropout_is_no_obstruction(engine):
    heights = wavefront(128, ABERRATED)
    holed = np.where(np.random.default_rng(0).random(heights.shape) < 0.03, np.nan, heights)
    wanted, found = (measure(engine, each)[0]["metrics"]["psf"] for each in (heights, holed))
    assert found["strehl"] == pytest.approx(wanted["strehl"], abs=CLOSE)
    assert found["radius80_lambda_d"] == pytest.approx(wanted["radius80_lambda_d"], rel=0.01)


def test_a_limit_switches_the_psf_on_and_a_high_pass_withholds_it(daemon):
    asked = {"metrics": "none", "limits": "metrics.psf.strehl>0.8"}
    assert measure(daemon, wavefront(64, {(4, 0): 0.1}), **asked)[0]["verdict"]["outcome"] == "pass"
    assert measure(daemon, wavefront(64, {(4, 0): 0.2}), **asked)[0]["verdict"]["outcome"] == "fail"
    assert doubts(measure(daemon, wavefront(64, {(4, 0): 0.2}), highpass_px=9, **asked)[0]) == {
        "form_filtered"
    }


def test_what_the_sampling_cannot_carry_is_refused(daemon):
    asked = {"metrics": "psf", "use_wavelength_nm": WAVE_NM, "quantity": "wavefront"}
    for heights, words in (
        (wavefront(64, {(4, 0): 3}), "over half a wave"),
        (wavefront(30, ABERRATED), "under 32 pixels"),
    ):
        assert words in daemon.post(npy(heights), **asked).problem(422, "undetermined")
    frame = npy(wavefront(64, ABERRATED))
    assert "use_wavelength_nm" in daemon.post(frame, metrics="psf").problem(400, "bad_option")
    assert "use_wavelength_nm" in daemon.get(
        f"{MEASUREMENTS}/{daemon.measure(frame)['id']}/mtf"
    ).problem(400, "bad_option")
    daemon.wait_until_idle()
