"""The promise: a dense float64 solve to 2e-6 of the height range, and always the same bits."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage

from support import oracle
from support.daemon import MEASUREMENTS, Daemon
from support.files import flat, from_npy, npy, numbers

PROMISE, PROMISE_IN_DOUBLE = 2e-6, 1e-9


def random_case(seed):
    """A frame and options. Every eighth is of high order, and so on a nearly whole disc."""
    rng = np.random.default_rng(seed)
    high = seed % 8 == 0
    side = int(rng.integers(150, 170) if high else np.exp(rng.uniform(np.log(24), np.log(400))))
    shape = side + rng.integers(0, side // 2, 2)
    aspect = 1 if high else rng.choice([1, 1, 1.1667, 0.9])
    radius = side * (0.48 if high else rng.uniform(0.35, 0.62))
    circle = (*((shape[::-1] - 1) / 2 + rng.uniform(-0.2, 0.2, 2) * (shape[::-1] - side)), radius)

    amounts = {t: rng.normal() * 100 / (1 + t[0]) ** 2 for t in oracle.terms_of("noll")[:45]}
    heights = oracle.part(tuple(shape), circle, amounts, aspect)
    heights += rng.normal(size=shape) * rng.choice([0, 0.1, 30]) + rng.choice([0, 1e4])
    heights[rng.random(shape) < rng.choice([0, 0.001, 0.05])] = np.nan
    x, y = oracle.coordinates(tuple(shape), circle, aspect)
    if not high:
        cuts = [x > 2, x > 0.75, np.abs(x - y) < 0.05, np.hypot(x - 0.3, y) < 0.15]
        heights[cuts[rng.integers(4)]] = np.nan

    basis = str(rng.choice(["noll", "ansi", "fringe-extended", "fringe"][: 3 if high else 4]))
    most = len(oracle.terms_of(basis))
    remove = [name for name in oracle.REMOVABLE if rng.random() < 0.6]
    options = {
        "unit": "nm",
        "basis": basis,
        "terms": int(rng.choice([most, rng.integers(200, most)]))
        if high
        else int(rng.integers(1, min(most, side) + 1)),
        "normalization": str(rng.choice(["peak", "rms"])),
        "remove": ",".join(remove) or "none",
        "pixel_aspect": float(aspect),
    }
    if not high:
        options |= {
            "trim": int(rng.choice([0, 0, 1])),
            "aperture": str(rng.choice(["auto", "inscribed", ",".join(map(str, circle))])),
            "clear_aperture": float(rng.choice([1, 0.9])),
            "obscuration": float(rng.choice([0, 0, 0.25])),
        }
    return heights.astype(np.float32), options


def pixels_taking_part(heights, options, circle):
    """Works them out afresh, having checked the daemon's circle."""
    aspect, scale = options["pixel_aspect"], options.get("clear_aperture", 1)
    mask = ~np.isnan(heights)
    if options.get("trim"):
        mask = ndimage.binary_erosion(mask, iterations=options["trim"])
    whole = (circle[0], circle[1], circle[2] / scale)
    kind = options.get("aperture", "auto")
    if kind == "auto":
        assert oracle.is_smallest_circle(mask, whole, aspect)
    elif kind == "inscribed":
        cy, cx = (np.array(heights.shape) - 1) / 2
        assert whole == pytest.approx((cx, cy, min(cx, cy * aspect)))
    else:
        assert whole == pytest.approx([float(number) for number in kind.split(",")])
    distance = np.hypot(*oracle.coordinates(heights.shape, whole, aspect)) * whole[2]
    hole = options.get("obscuration", 0) * whole[2]
    return mask & (distance <= circle[2] + 1e-6) & (distance >= hole - 1e-6)


def check_promise(daemon, heights, options):
    """Returns the precision that `auto` chose, or None where no promise is made."""
    replies = [daemon.post(npy(heights), **options, precision=p) for p in ("auto", "double")]
    if replies[0].status == 422:
        assert "would work" in replies[0].problem(422, "ill_conditioned")
        return None
    auto, double = (reply.ok() for reply in replies)
    circle = tuple(auto["aperture"][name] for name in ("cx", "cy", "radius"))
    inside = pixels_taking_part(heights, options, circle)
    x, y = oracle.coordinates(heights.shape, circle, options["pixel_aspect"])
    terms = oracle.terms_of(options["basis"])[: options["terms"]]
    remove = [name for name in options["remove"].split(",") if name != "none"]
    dense = oracle.dense_fit(heights[inside], x[inside], y[inside], terms, remove)
    assert auto["aperture"]["pixels"] == inside.sum()
    assert auto["fit"]["terms"] == [list(term) for term in terms]
    assert auto["fit"]["condition"] == pytest.approx(dense.condition, rel=1e-5)
    if dense.condition > 100:
        return None

    span = float(np.ptp(heights[inside].astype(float)))
    peak = options["normalization"] == "peak"
    wanted = dense.coefficients * [oracle.peak_of_unit_rms(t) if peak else 1 for t in terms]
    for result, promise in ((auto, PROMISE), (double, PROMISE_IN_DOUBLE)):
        assert result["fit"]["coefficients_nm"] == pytest.approx(wanted, abs=promise * span)
        for group, values in (("surface", dense.surface), ("residual", dense.residual)):
            for name, value in oracle.figures(values).items():
                if group == "surface" or name in ("pv_nm", "rms_nm"):
                    assert result[group][name] == pytest.approx(value, abs=PROMISE * span)
    for view, values in {
        "surface": dense.surface,
        "fit": dense.fitted,
        "residual": dense.residual,
    }.items():
        drawn = from_npy(daemon.get(f"{MEASUREMENTS}/{double['id']}/map", view=view).body)
        assert np.array_equal(~np.isnan(drawn), inside)
        assert np.abs(drawn[inside] - values).max() <= PROMISE * span + 1e-7 * np.abs(values).max()
    assert double["fit"]["precision"] == "double"
    return auto["fit"]["precision"]


@pytest.mark.parametrize(
    "first_seed", [0, *(pytest.param(i, marks=pytest.mark.lengthy) for i in range(16, 96, 16))]
)
def test_random_frames(engine, first_seed):
    chosen = []
    for seed in range(first_seed, first_seed + 16):
        print("seed", seed)
        chosen.append(check_promise(engine, *random_case(seed)))
    assert len(chosen) - chosen.count(None) >= 10


DEFAULTS = {
    "unit": "nm",
    "basis": "fringe",
    "terms": 36,
    "normalization": "peak",
    "remove": "piston,tilt",
    "pixel_aspect": 1,
}


@pytest.mark.parametrize(
    ("shape", "terms"),
    [((8, 8), 15), ((9, 8), 9), ((480, 640), 36), ((8, 16384), 2), ((16384, 8), 1)],
)
def test_whole_rectangles(engine, shape, terms):
    rng = np.random.default_rng(1)
    heights = (rng.normal(size=shape) + np.linspace(0, 50, shape[1])).astype(np.float32)
    assert check_promise(engine, heights, DEFAULTS | {"terms": terms})


@pytest.mark.parametrize("scale", [1e-30, 1e-15, 1e15, 1e30])
def test_heights_near_the_ends_of_float32(engine, scale):
    assert check_promise(engine, flat(200, 200) * np.float32(scale), DEFAULTS) == "double"


def test_a_round_part_takes_the_fast_path(engine):
    if engine.get("/v1/info").ok()["device"].startswith("plain"):
        pytest.skip("plain C has only double precision")
    assert check_promise(engine, flat(500, 500), DEFAULTS) == "mixed"


def test_mixed_precision_gives_way_rather_than_miss_the_promise(engine):
    heights = flat(200, 200)
    heights[:, :90] = np.nan
    result = engine.measure(npy(heights), unit="nm", precision="mixed", terms=16)
    assert result["fit"]["precision"] == "double"
    assert [warning["code"] for warning in result["warnings"]] == ["precision_raised"]


@pytest.mark.concurrency
def test_the_same_bits_whatever_the_load_threads_or_history(backend):
    rng = np.random.default_rng(2)
    frames = []
    for side in (1100, 1100, 1100, 300, 300):
        heights = flat(side, side + 3)
        heights[rng.random(heights.shape) < 0.001] = np.nan
        frames.append(npy(heights))
    with Daemon(backend=backend, threads=1, lanes=1, cache_mib=0) as alone:
        wanted = [numbers(alone.measure(frame)) for frame in frames]
    order = rng.integers(len(frames), size=60)
    with Daemon(backend=backend, threads=5, lanes=4) as busy, ThreadPoolExecutor(6) as clients:
        results = list(clients.map(lambda i: busy.measure(frames[i]), order))
    assert [numbers(result) for result in results] == [wanted[i] for i in order]
    assert {result["timing"]["plan"] for result in results} == {"cold", "warm"}
