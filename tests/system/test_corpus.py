"""Real instrument files, against their vendors' figures and the corpus's dense fits."""

import numpy as np
import pytest

from support.daemon import MEASUREMENTS
from support.files import from_npy

ZYGO_FILES = [
    "gpi-flat-70a.dat",
    "metropro-round-50mm.dat",
    "mx-flat01.dat",
    "mx-flat04-format3.dat",
]


def test_metropro_printed_figures(engine, over, corpus):
    data, entry = corpus("gpi-flat-70a.dat")
    printed = entry["vendor"]["values"]
    result = over(engine).measure(data, trim=5)
    surface, wave = result["surface"], result["input"]["wavelength_nm"]
    assert round(surface["pv_nm"], 2) == printed["pv_nm"] == 180.67
    assert surface["peak_nm"] / wave == pytest.approx(printed["peak_waves"], abs=1e-5)
    assert surface["valley_nm"] / wave == pytest.approx(printed["valley_waves"], abs=1e-5)
    assert round(surface["rms_nm"] / wave, 3) == printed["rms_waves"]
    coma = 3 * np.hypot(*result["fit"]["coefficients_nm"][6:8]) / wave
    assert round(coma, 3) == printed["coma_mag_waves"]
    assert result["input"]["offset_px"] == [90, 13]


@pytest.mark.parametrize("precision", ["auto", "double"])
@pytest.mark.parametrize("name", ZYGO_FILES)
def test_default_options(engine, backend, over, corpus, name, precision):
    data, entry = corpus(name)
    wanted, span = entry["default_options"], entry["max_nm"] - entry["min_nm"]
    result = over(engine).measure(data, precision=precision)
    aperture, source = result["aperture"], result["input"]

    assert result["timing"]["backend"] == backend
    assert result["warnings"] == []
    assert (source["height"], source["width"]) == (entry["rows"], entry["cols"])
    assert (source["valid_pixels"], aperture["pixels"]) == (entry["valid"], wanted["pixels"])
    assert source["wavelength_nm"] == pytest.approx(entry["wavelength_nm"], rel=1e-12)
    assert source["pixel_mm"] == pytest.approx(entry["pixel_size_mm"], rel=1e-12)
    circle = [aperture["cx"], aperture["cy"], aperture["radius"]]
    assert circle == pytest.approx(wanted["circle"], abs=1e-9)
    assert result["fit"]["condition"] == pytest.approx(wanted["condition"], rel=1e-9)
    tolerance = (1e-9 if precision == "double" else 2e-6) * span
    assert result["fit"]["coefficients_nm"] == pytest.approx(
        wanted["coefficients_nm"], abs=tolerance
    )
    for group in ("surface", "residual"):
        for figure, value in wanted[group].items():
            assert result[group][figure] == pytest.approx(value, abs=2e-6 * span)


@pytest.mark.parametrize("name", ZYGO_FILES)
def test_heights_as_decoded(daemon, corpus, name):
    data, entry = corpus(name)
    heights = from_npy(
        daemon.get(f"{MEASUREMENTS}/{daemon.measure(data)['id']}/map", view="input").body
    )
    found = [np.nanmin(heights), np.nanmax(heights)]
    found += [heights[row, column] for row, column, _ in entry["probes"]]
    wanted = [entry["min_nm"], entry["max_nm"], *(probe[2] for probe in entry["probes"])]
    assert found == pytest.approx(wanted, rel=2e-7, abs=1e-6)
