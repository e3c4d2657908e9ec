"""A part that is taken out and put back, and one that is turned on the bench."""

import numpy as np
import pytest

from support.flats import (
    USUAL,
    Bench,
    Flat,
    Setup,
    calibrate,
    levelled,
    measure_all,
    polished_flat,
    result_map,
    rms,
)
from support.shop import doubts, places, post, with_plane

SIDE = 200
FIGURE = polished_flat(np.random.default_rng(3))
MARKS = (58 + 9j, -14 + 55j, -18 - 57j, -59 + 2j)
SHAPES = {
    "round": lambda z: abs(z) < 75,
    "square": lambda z: np.maximum(abs(z.real), abs(z.imag)) < 58,
    "chamfered": lambda z: (
        (abs(z.real) < 70) & (abs(z.imag) < 40) & (abs(z.real) + abs(z.imag) < 104)
    ),
    "triangle": lambda z: (z.imag > -40) & (abs(z.real) < (70 - z.imag) / 2),
}


def seen(shape, shift=0j, turn_deg=0.0, marks=(), mirrored=False):
    """The part is turned counter-clockwise, and then moved."""
    z = (places(SIDE) - shift) * np.exp(-1j * np.radians(turn_deg))
    z = -z.conj() if mirrored else z
    has_data = SHAPES[shape](z)
    for mark in marks:
        has_data &= abs(z - mark) > 7.3
    heights = np.full(z.shape, np.nan)
    heights[has_data] = 5 * FIGURE(z.real[has_data] / 90, z.imag[has_data] / 90)
    return heights


def difference(client, before, after, align, options=None, **row):
    rng = np.random.default_rng(0)
    ids = measure_all(client, [with_plane(before, rng), with_plane(after, rng)], **options or {})
    return post(
        client,
        "combinations",
        maps=[{"id": ids[0]}, {"id": ids[1], "weight": -1} | row],
        align=align,
    )


def misplacement(client, shape, first, second, align, **more):
    """How far from its true place a pixel of the second map lands, seen through maps of x and y."""
    worst = 0
    for axis in (np.real, np.imag):
        frames = []
        for at, angle in (first, second):
            own = (places(SIDE) - at) * np.exp(-1j * np.radians(angle))
            frames.append(axis(own) + 0 * seen(shape, at, angle, more.get("marks", ())))
        ids = measure_all(client, frames, terms=3)
        rows = [{"id": ids[0]}, {"id": ids[1], "weight": -1} | more.get("row", {})]
        result = post(client, "combinations", maps=rows, align=align, terms=3).ok()
        worst = worst + result_map(client, result, "input") ** 2
    return np.sqrt(np.nanmax(worst)), result


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", ["square", "chamfered"])
def test_corners_align_to_a_tenth_of_a_pixel(engine, shape, seed):
    """At a slope of 1 in 4 or 1 in 3, edges a quarter of a pixel apart have the same pixels."""
    rng = np.random.default_rng(seed)
    first, second = ((complex(*rng.uniform(-8, 8, 2)), rng.uniform(3, 13)) for _ in "ab")
    error_px, result = misplacement(engine, shape, first, second, "outline")
    assert error_px < 0.1
    assert result["combination"]["residual_px"] < 0.1
    assert result["combination"]["maps"][1]["turned_deg"] == pytest.approx(
        first[1] - second[1], abs=0.05
    )
    assert not doubts(result) - {"no_relief"}


@pytest.mark.parametrize("seed", range(4))
def test_fiducials_align_to_a_tenth_of_a_pixel_at_any_turn(engine, seed):
    rng = np.random.default_rng(seed)
    first, second = ((complex(*rng.uniform(-15, 15, 2)), rng.uniform(0, 360)) for _ in "ab")
    error_px, result = misplacement(engine, "round", first, second, "fiducials", marks=MARKS)
    assert error_px < 0.1
    assert 0 < result["combination"]["residual_px"] < 0.2


def test_a_round_part_is_centred_and_takes_its_stated_turn(engine):
    error_px, result = misplacement(
        engine, "round", (3.3 - 2j, 0), (-11.6 + 7.2j, 40), "outline", row={"rotate_deg": -40}
    )
    assert error_px < 0.1
    assert result["combination"]["maps"][1]["moved_px"] == pytest.approx([14.9, 9.2], abs=0.2)


def test_the_same_part_put_back_cancels_despite_a_chip_a_trim_and_a_mirror(engine):
    before = seen("square", 2.3, 7)
    after = seen("square", -5.5 + 4.2j, 99, mirrored=True)
    after[abs(places(SIDE) - 52) < 9] = np.nan
    result = difference(
        engine, before, after, "outline", {"trim": 3}, flip="left-right", rotate_deg=100
    ).ok()
    assert result["surface"]["rms_nm"] < 0.2 < 10 < rms(levelled(before))
    assert not doubts(result)


def test_frames_of_two_sizes_and_oblong_pixels_can_be_aligned(daemon):
    before, after = seen("round", 0, 0, MARKS)[::2], seen("round", 9 - 6j, 120, MARKS)[10:-4:2, 20:]
    result = difference(daemon, before, after, "fiducials", {"pixel_aspect": 2}).ok()
    assert result["combination"]["maps"][1]["turned_deg"] == pytest.approx(-120, abs=0.3)
    assert result["surface"]["rms_nm"] < 0.4


def test_another_zoom_is_a_doubt(daemon):
    larger = np.where(abs(places(SIDE)) < 78, places(SIDE).real, np.nan)
    result = difference(daemon, seen("round"), larger, "outline").ok()
    assert result["combination"]["residual_px"] == pytest.approx(3, abs=0.1)
    assert "misaligned" in doubts(result)


def test_marks_that_fit_in_several_ways_need_a_turn(daemon):
    symmetric = [50 * 1j**k for k in range(4)]
    before = seen("round", marks=symmetric)
    small = difference(daemon, before, seen("round", 2, 9, symmetric), "fiducials").ok()
    assert small["surface"]["rms_nm"] < 0.2
    far = seen("round", 2, 130, symmetric)
    assert "give rotate_deg" in difference(daemon, before, far, "fiducials").problem(
        422, "ambiguous"
    )
    assert (
        difference(daemon, before, far, "fiducials", rotate_deg=-125).ok()["surface"]["rms_nm"]
        < 0.2
    )

    nearly = [52 + 9j, -31 + 44j, -18 - 47j]
    result = difference(
        daemon, seen("round", marks=nearly), seen("round", 0, 125, nearly), "fiducials"
    ).ok()
    assert result["combination"]["maps"][1]["turned_deg"] == pytest.approx(-125, abs=0.2)

    dust = 0 * seen("round", marks=(10, 25j, -30 - 5j, 20 - 30j))
    before, after = seen("round", marks=MARKS) + dust, seen("round", 0, 60, MARKS) + dust
    assert "dust" in difference(daemon, before, after, "fiducials").problem(422, "ambiguous")
    assert (
        difference(daemon, before, after, "fiducials", rotate_deg=-55).ok()["surface"]["rms_nm"]
        < 0.2
    )


def test_refusals_name_the_map_and_the_cause(daemon):
    marked = seen("round", marks=MARKS)
    cases = [
        (
            marked,
            seen("round", marks=MARKS[:2]),
            "fiducials",
            {},
            "undetermined",
            "too few fiducials: 2 of the 3",
        ),
        (
            marked,
            seen("round", marks=MARKS, mirrored=True),
            "fiducials",
            {},
            "undetermined",
            "check flip",
        ),
        (marked, marked, "fiducials", {"rotate_deg": 90}, "undetermined", "at this rotate_deg"),
        (marked, seen("triangle"), "outline", {}, "undetermined", "neither round nor four-sided"),
        (marked, places(SIDE).real, "outline", {}, "undetermined", "outline within the frame"),
        (
            marked,
            seen("square"),
            "outline",
            {},
            "grid_mismatch",
            "only one of it and the first map is round",
        ),
        (seen("square"), seen("square", 0, 40), "outline", {}, "ambiguous", "give rotate_deg"),
    ]
    for before, after, align, row, code, words in cases:
        detail = difference(daemon, before, after, align, **row).problem(422, code)
        assert words in detail
        assert "map 2" in detail
    daemon.wait_until_idle()


BENCH = Bench(128)
TURNS = [0, 60, 120, 180, 240, 300]


def only(flat, keeps):
    return BENCH.spread(
        Flat({term: amount for term, amount in flat.amounts.items() if keeps(term[1])})(
            BENCH.x, BENCH.y
        )
    )


def turned_maps(client, sense=-1, **options):
    frames = BENCH.frames([Setup("A", "B", angle) for angle in TURNS], 0.1)
    ids = measure_all(client, frames, **options)
    return [{"id": id, "rotate_deg": sense * angle} for id, angle in zip(ids, TURNS, strict=True)]


def test_a_rotation_average_gives_the_part_and_the_bench_and_names_what_is_mixed(engine):
    maps, part, facing = turned_maps(engine), BENCH.flats["B"], BENCH.flats["A"]
    truths = {
        "part": BENCH.truth("B") + only(facing, lambda m: m % 6 == 0)[:, ::-1],
        "bench": BENCH.truth("A")[:, ::-1] + only(part, lambda m: m % 6 == 0),
    }
    for of, truth in truths.items():
        result = post(engine, "averages", maps=maps, of=of, limits="surface.pv_nm<1e4").ok()
        assert rms(levelled(result_map(engine, result) - truth)) < 0.07
        assert result["average"]["mixed_orders"] == [0, 6, 12, 18, 24]
        assert (doubts(result), result["verdict"]["outcome"]) == ({"terms_mixed"}, "undecided")
        assert "m = 0, 6, 12, 18, and so on" in result["warnings"][0]["message"]


def test_turns_of_the_wrong_sense_are_a_doubt_of_their_own(daemon):
    result = post(daemon, "averages", maps=turned_maps(daemon, sense=1)).ok()
    assert doubts(result) == {"terms_mixed", "likely_cause"}


def test_maps_with_a_reference_have_nothing_mixed_and_their_mean_takes_no_other(daemon):
    reference = calibrate(daemon, BENCH.frames(USUAL), USUAL)["name"] + "/A"
    result = post(daemon, "averages", maps=turned_maps(daemon, reference=reference)).ok()
    assert rms(levelled(result_map(daemon, result) - BENCH.truth("B"))) < 0.07
    assert not doubts(result)
    twice = post(daemon, "averages", maps=turned_maps(daemon), reference=reference)
    assert "give the option to the maps" in twice.problem(400, "bad_option")


def test_a_part_that_runs_out_as_it_turns_loses_its_rim_unless_it_is_aligned(daemon):
    turns = (0, 120, 240)
    frames = [seen("round", 1.5 * np.exp(1j * np.radians(turn)), turn) for turn in turns]
    ids = measure_all(daemon, frames)
    maps = [{"id": id, "rotate_deg": -turn} for id, turn in zip(ids, turns, strict=True)]
    assert doubts(post(daemon, "averages", maps=maps).ok()) == {"terms_mixed", "part_left_out"}
    assert doubts(post(daemon, "averages", maps=maps, align="outline").ok()) == {"terms_mixed"}


def test_turned_maps_must_still_agree_in_power(daemon):
    bowl = BENCH.spread(BENCH.x**2 + BENCH.y**2)
    frames = BENCH.frames([Setup("A", "B", angle) for angle in TURNS])
    ids = measure_all(daemon, [frame + 12 * i * bowl for i, frame in enumerate(frames)])
    maps = [{"id": id, "rotate_deg": -angle} for id, angle in zip(ids, TURNS, strict=True)]
    assert doubts(post(daemon, "averages", maps=maps).ok()) == {"terms_mixed", "maps_unlike"}


def test_a_part_that_was_put_back_askew_makes_no_rotation_average(daemon):
    ids = measure_all(daemon, [seen("round", 2, turn, MARKS) for turn in (0, 6, -6)])
    assert not doubts(post(daemon, "averages", ids=ids, align="fiducials").ok())


def test_an_average_aligns_its_maps_and_refuses_what_makes_no_sense(daemon):
    ids = measure_all(daemon, [seen("round", shift) for shift in (0, 7.4, -3 + 9.1j)])
    result = post(daemon, "averages", ids=ids, align="outline").ok()
    assert rms(levelled(result_map(daemon, result) - seen("round"))) < 0.1
    assert not doubts(result)
    for members, words in (
        ({"ids": ids, "of": "bench"}, "needs each one's rotate_deg"),
        ({"ids": ids, "maps": ids}, "and not both"),
    ):
        assert words in post(daemon, "averages", **members).problem(400, "bad_request")
    post(daemon, "averages", maps=[{"id": ids[0], "weight": 2}]).problem(400, "unknown_option")
