"""Finding the conventions of another program, which is NumPy or a real one."""

import json

import numpy as np
import pytest

from support import conventions, oracle
from support.conventions import WAVELENGTH_NM, Program
from support.daemon import MEASUREMENTS, THOROUGH, flatctl
from support.files import npy
from support.flats import measure_all
from support.shop import post

PART = conventions.part(96, 0)
PLAIN = Program("fringe", 36, 0, 36, True, 1, False, 0, 0, "auto")
USUAL_OPTIONS = {
    "basis": "fringe",
    "normalization": "peak",
    "invert": False,
    "trim": 0,
    "aperture": "auto",
    "clear_aperture": 1,
}


def match(client, result, table):
    return post(client, f"measurements/{result['id']}/match", coefficients=table)


def reproduced(client, result, found, count):
    """The table that the options give, in the match's unit."""
    again = client.request(
        "POST", f"{MEASUREMENTS}/{result['id']}/reanalyze", keep="none", **found["options"]
    ).ok()
    first = found["first_term"] - (found["options"]["basis"] != "ansi")
    return np.array(again["fit"]["coefficients_nm"][first : first + count]) / found["unit_nm"]


@pytest.mark.parametrize("seed", range(100 if THOROUGH else 12))
@pytest.mark.lengthy
def test_seeded_conventions_are_found(engine, seed):
    program, result = Program.random(seed), engine.measure(npy(PART), wavelength_nm=WAVELENGTH_NM)
    table = program.table(PART)
    answer = match(engine, result, table).ok()
    (found,) = answer["matches"]
    options = found["options"]
    assert (answer["outcome"], found["exact"], found["not_compared"]) == ("one", True, [])
    assert (options["basis"], options["normalization"] == "peak") == (
        program.basis,
        program.is_peak,
    )
    assert (found["unit_nm"], options["invert"]) == (abs(program.unit_nm), program.unit_nm < 0)
    assert options["terms"] == program.terms or "terms" in found["undetermined"]
    assert found["rms_error_nm"] < 1e-3
    errors_nm = (reproduced(engine, result, found, len(table)) - table) * found["unit_nm"]
    assert max(abs(errors_nm[3 - program.first :])) < 2e-3


@pytest.mark.lengthy
def test_a_4sight_worksheet_needs_25_terms(engine, corpus):
    data, entry = corpus("4sight-mirror-pounding.h5")
    table, result = entry["vendor"]["values"]["fringe_terms_1_to_18_waves"], engine.measure(data)
    (found,) = match(engine, result, table).ok()["matches"]
    assert found["options"] == USUAL_OPTIONS | {"terms": 25}
    assert (found["unit"], found["exact"], found["tilt_agrees"]) == ("waves", True, True)
    np.testing.assert_allclose(reproduced(engine, result, found, 18)[1:], table[1:], atol=6e-5)


@pytest.mark.parametrize(("null", "left_out"), [({}, ["spherical"]), ({"conic": -1.33}, ["power"])])
@pytest.mark.lengthy
def test_dftfringes_screen_is_in_fringes_and_nulled(engine, corpus, null, left_out):
    data, entry = corpus("bath-203mm.wft")
    (found,) = match(
        engine, engine.measure(data, **null), list(entry["vendor"]["values"].values())
    ).ok()["matches"]
    assert found["options"] == USUAL_OPTIONS | {"terms": 36}
    assert (found["unit"], found["unit_nm"], found["not_compared"]) == ("fringes", 259, left_out)
    assert found["rms_error_nm"] < 0.003 * 259
    assert not found["exact"]
    assert "terms" in found["undetermined"]


@pytest.mark.parametrize("printed", [9, 11, 15, 36])
@pytest.mark.lengthy
def test_nothing_fits_the_table_of_another_part(daemon, printed):
    """They share their power and their rolled edge, as parts of one batch do."""
    power = oracle.part(PART.shape, (49, 47.5, 46), {(2, 0): 500})
    result = daemon.measure(npy(PART + power), wavelength_nm=WAVELENGTH_NM)
    for seed in range(1, 50 if THOROUGH else 4):
        answer = match(
            daemon, result, PLAIN.table(conventions.part(96, seed) + power)[:printed]
        ).ok()
        assert (answer["outcome"], answer["matches"]) == ("none", [])
        assert "Nothing fits" in answer["message"]
        assert answer["nearest"]["rms_error_nm"] > 0.5


def test_a_symmetric_part_fits_in_several_ways_unless_its_tilt_tells(daemon):
    terms = {(2, 0): 31.7, (2, 2): 12.3, (4, 0): -8.9, (4, 2): 5.1, (6, 0): 2.2}
    heights = oracle.part((97, 97), (48, 48, 45), terms | {(1, 1): 70, (1, -1): -20})
    result, table = daemon.measure(npy(heights)), PLAIN.table(heights)
    answer = match(daemon, result, [None, 0, 0, *table[3:]]).ok()
    assert answer["outcome"] == "several"
    assert "Several" in answer["message"]
    turns = [
        (each["options"].get("flip"), each["options"].get("rotate_deg"))
        for each in answer["matches"]
    ]
    assert turns[0] == (None, None)
    assert set(turns[1:]) == {(None, 180), ("left-right", None), ("top-bottom", None)}
    assert match(daemon, result, table).ok()["outcome"] == "one"


def test_the_options_undo_the_measurements_own_and_serve_as_a_profile(daemon):
    own = {
        "flip": "left-right",
        "trim": 4,
        "pixel_mm": 1,
        "clear_aperture_mm": 60,
        "basis": "noll",
        "invert": True,
    }
    result, table = daemon.measure(npy(PART), **own), PLAIN.table(PART)
    (found,) = match(daemon, result, table).ok()["matches"]
    np.testing.assert_allclose(reproduced(daemon, result, found, 36), table, atol=1e-3)
    assert (
        daemon.request("PUT", "/v1/profiles/theirs", json.dumps(found["options"]).encode()).status
        == 200
    )
    np.testing.assert_allclose(
        daemon.measure(npy(PART), profile="theirs", unit="nm")["fit"]["coefficients_nm"],
        table,
        atol=1e-3,
    )


def test_a_given_circle_follows_the_turn_and_a_difference_keeps_its_sign(daemon):
    oblong = PART[:, :90]
    (nothing,) = measure_all(daemon, [0 * oblong], invalid="none")
    result = daemon.measure(npy(oblong), aperture="44,50,35", subtract=nothing)
    turned = daemon.measure(npy(np.rot90(oblong)), aperture="50,45,35")
    table = [-round(value, 3) for value in turned["fit"]["coefficients_nm"]]
    (found,) = match(daemon, result, table).ok()["matches"]
    assert (found["unit_nm"], found["options"]["invert"], found["options"]["rotate_deg"]) == (
        -1,
        False,
        90,
    )
    np.testing.assert_allclose(reproduced(daemon, result, found, 36), table, atol=1e-3)


def test_a_table_that_cannot_tell_is_refused(daemon):
    result, table = daemon.measure(npy(PART)), PLAIN.table(PART)
    for body, status, code, words in (
        (table[:3], 422, "undetermined", "too few terms"),
        ([0, 3, 1, 1, 0, 0, 1, 0, 0], 422, "undetermined", "too few digits"),
        ([], 422, "undetermined", "too few terms"),
        (["0.1"], 400, "bad_request", "the table's numbers"),
        (None, 400, "bad_request", "the body must be"),
        ([1e30], 400, "bad_request", "entry 1, 1e+30, is too large"),
        ([1.5] * 232, 413, "too_large", "the limit is 231"),
    ):
        assert words in match(daemon, result, body).problem(status, code)
    for members, status, code, words in (
        ({"text": "no numbers"}, 422, "undetermined", "too few terms"),
        ({"text": "1.5," * 15_000}, 413, "too_large", "the limit is 231"),
        ({"text": table}, 400, "bad_request", "the body must be"),
        ({"text": "1.5", "coefficients": table}, 400, "bad_request", "the body must be"),
    ):
        reply = post(daemon, f"measurements/{result['id']}/match", **members)
        assert words in reply.problem(status, code)
    in_waves = [value / WAVELENGTH_NM for value in table]
    assert "for want of a wavelength" in match(daemon, result, in_waves).ok()["message"]


@pytest.mark.parametrize(
    "own",
    [
        {"bin": 2, "trim": 2},
        {"clip_sigma": 3},
        {"lowpass_px": 9, "trim": 3},
        {"highpass_px": 30, "remove": "piston,tilt,power"},
        {"conic": -1, "radius_mm": 300, "aperture": "47,49,42"},
        {"rotate_deg": 90, "aperture": "44,50,35"},
        {"flip": "left-right", "rotate_deg": 90, "clear_rectangle": "40,50,44,52"},
    ],
)
@pytest.mark.lengthy
def test_a_measurements_own_table_is_found_however_it_was_conditioned(daemon, own):
    dusty = PART[:, :92].copy()
    dusty[40, 40] += 300
    result = daemon.measure(npy(dusty), pixel_mm=1, terms=16, **own)
    table = [round(value, 3) for value in result["fit"]["coefficients_nm"]]
    (found,) = match(daemon, result, table).ok()["matches"]
    assert (found["exact"], found["not_compared"]) == (True, [])
    np.testing.assert_allclose(reproduced(daemon, result, found, 16)[1:], table[1:], atol=1e-3)


def test_flatctl_and_the_route_read_a_table_as_it_is_pasted(daemon):
    id = daemon.measure(npy(conventions.part(12, 1)))["id"]
    values = [0, *np.round(np.random.default_rng(0).normal(0, 9, 13), 3).tolist(), 0]

    def rows(form, without=()):
        return "".join(
            form.format(i=i, v=v, n=i // 3, sign="-+"[v >= 0], size=abs(v)) + "\n"
            for i, v in enumerate(values, 1)
            if i not in without
        )

    def read(text):
        out = flatctl("match", id, "-", url=daemon.url, stdin=text.encode())[1]
        words = out.partition("terms:")[2].split()
        entries = post(daemon, f"measurements/{id}/match", text=text).ok()["coefficients"]
        assert entries == [None if word == "none" else float(word) for word in words]
        return entries

    heading, summary = "Part 7 of lot 2.1\nWavelength: 632.8 nm\n", "PV 0.31\nRMS 0.05\n"
    for text in (
        heading + rows("Z{i}\t{v}") + summary,
        heading + rows("{i};Astig.;{v}").replace(".", ",").replace("g,", "g."),
        "Term,n,Value\r\n" + rows("{i},{n},{v}\r"),
        rows("{n} -{n} {v}"),
        rows("Z {i} {v:.8f} : 3^(1/2) (2p^2 - 1)"),
        rows("{i}. {v:.4E}  Astig 45"),
        rows("Coma X = {v}nm") + summary,
        rows("Z{i}\u00a0{v}\u03bb").replace("-", "\u2013"),
        rows("| {i} | {sign} {size} |"),
        rows("Z{i} - {v}"),
        rows("{i}: {v},").replace("\n", " "),
        "Zernikes\n" + ",".join(map(str, range(15))) + "\n" + ",".join(map(str, values)),
        np.array2string(np.array(values), max_line_width=40),
        "; ".join(map(str, values)).replace(".", ","),
    ):
        assert read(text) == values, text
    lacking = [*values[:3], None, *values[4:]]
    assert read(rows("{i} {v}", without=[4])) == lacking
    assert read(rows("{i} Name {v}").replace(str(values[3]), "N/A")) == lacking
