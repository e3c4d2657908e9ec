"""The dashboard, in Chromium against the real daemon."""

import csv
import io
import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from support import oracle
from support.daemon import MEASUREMENTS, Daemon, wait_until
from support.files import flat, npy, zygo
from support.flats import (
    USUAL,
    Bench,
    Setup,
    calibrate,
    levelled,
    post_average,
    result_map,
    rms,
    standard,
)
from support.inspection import inspect
from support.proxy import successor

pytest.importorskip("selenium")
Image = pytest.importorskip("PIL.Image")

from selenium.webdriver import ActionChains, Keys  # noqa: E402

from support import dashboard  # noqa: E402
from support.dashboard import (  # noqa: E402
    HOSTILE,
    choose,
    enter,
    only_failed_requests,
    shows_pv,
    tick,
    value_of,
)

pytestmark = dashboard.MARKS
page, lab = dashboard.page, dashboard.lab

# Its PV is 140 nm, and 40 without power.
PART = oracle.part((201, 201), (100, 100, 100), {(1, 1): 300, (2, 0): -60, (2, 2): 20})
# Another wavelength than this file's own is a doubt.
ZYGO, DOUBT = zygo(np.round(100 * PART)), {"wavelength_nm": 1064}
CURE = "Cure: Leave it out; the light in which the part will work is use_wavelength_nm."
READ, WRITE = "r" * 20, "w" * 20


def test_the_page_is_under_a_strict_policy_and_needs_nothing_else(daemon):
    reply = daemon.get("/")
    assert reply.content_type.startswith("text/html")
    policy = dict(
        rule.split(" ", 1) for rule in reply.headers["Content-Security-Policy"].split("; ")
    )
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    for name in ("openapi.json", "..", "main"):
        daemon.get(f"/web/{name}").problem(404, "not_found")


def test_an_empty_daemon_offers_a_simulated_flat(page, lab):
    page.open(lab.url)
    page.shows(f"curl --data-binary @part.dat '{lab.url}/v1/measurements")
    page.press("Measure a simulated flat")
    page.shows("Simulated flat")
    assert float(page.text("[data-figure=PV]")) == pytest.approx(
        lab.history()[0]["surface"]["pv_nm"], abs=0.006
    )


def test_a_dropped_file_shows_the_pv_that_metropro_printed(page, lab, corpus, tmp_path):
    file = tmp_path / "70a.dat"
    file.write_bytes(corpus("gpi-flat-70a.dat")[0])
    page.open(f"{lab.url}/#/status")
    page.drop(file)
    page.shows("70a.dat", "h1")
    enter(page, "trim", "5")
    shows_pv(page, "180.7")
    choose(page, "units", "waves")
    shows_pv(page, "0.2855")
    choose(page, "units", "fringes")
    shows_pv(page, "0.5710")


def test_a_refused_file_is_explained_and_can_be_sent_again(page, lab, tmp_path):
    raw, good = tmp_path / "part.bin", tmp_path / "good.npy"
    raw.write_bytes(PART.astype("<f4").tobytes())
    good.write_bytes(npy(PART))
    page.open(f"{lab.url}/#/measure")
    choose(page, "default_unit", "nm")
    page.drop(raw, good)
    page.shows("PV 140.0 nm")
    page.shows("unknown_format")
    choose(page, "default_unit", "um")
    page.press("Try again with the settings")
    enter(page, "width", "201")
    page.shows("PV 140000 nm")
    only_failed_requests(page, "415")


def test_live_follows_one_source_and_never_falls_behind(page, lab):
    inspect(lab, PART, source="gpi", limits="surface.pv_nm<150")
    page.open(f"{lab.url}/#/live?source=gpi&stale=10")
    shows_pv(page, "140.0")
    assert "PASS" in page.text(".verdict")
    assert re.search(r"astigmatism 0\s+20.00", page.text(".bars"))
    for scale in np.linspace(1, 2, 200):
        inspect(lab, PART * scale, source="gpi", limits="surface.pv_nm<150", keep="none")
    inspect(lab, PART * 3, source="other")
    shows_pv(page, "280.0")
    assert "FAIL" in page.text(".verdict")
    page.shows("limit 150")
    assert 0 < lab.maps_served() < 100
    page.driver.execute_script("const now = Date.now; Date.now = () => now() + 60e3")
    page.shows("Stale", "#state")
    lab.finished(lab.submit(npy(PART), source="gpi", trim=200))
    page.shows("Not measured")
    assert not page.all("[data-figure=PV]")


def test_modes_are_named_and_piston_and_tilt_stay_off_the_bars(page, lab):
    x, y = oracle.coordinates(PART.shape, (100, 100, 100))
    modes = np.stack([np.cos(5 * x), 1e6 * np.sin(4 * x * y)])
    lab.request("PUT", "/v1/bases/mount", npy(modes)).ok()
    options = {"basis": "mount", "zernike_terms": 6, "limits": "abs(fit.coefficients_nm[0])<20"}
    result = inspect(lab, PART + 12 * modes[0] + 3e-5 * modes[1], **options)
    page.open(f"{lab.url}/#/live")
    page.shows("2 modes of mount as stored and 6 fringe terms")
    assert re.match(
        r"mode 1\s+12.00\s+mode 2\s+3.00e\u22125\s+power\s+\u221260.00", page.text(".bars")
    )
    for address in ("measurement", "report"):
        page.open(f"{lab.url}/#/{address}/{result['id']}")
        page.shows("Mode 1")
        assert re.search(r"mode 1\s+12.000.*tilt x\s+300.000", page.text(), re.DOTALL)


def test_live_says_when_it_is_cut_off_and_comes_back(page, state):
    with Daemon(state_dir=state) as daemon:
        inspect(daemon, PART, keep="frame")
        page.open(daemon.url)
        shows_pv(page, "140.0")
    page.shows("Disconnected", "#state")
    with successor(daemon) as daemon:
        inspect(daemon, PART * 2)
        shows_pv(page, "280.0")
        page.shows("Live", "#state")
        only_failed_requests(page, "ERR_", "503")


def test_live_names_a_failure_that_it_passed_over(page, state):
    def measure(daemon, *parts, source="gpi"):
        for part in parts:
            options = {"source": source, "part": part, "limits": "surface.pv_nm<150"}
            if part == "unsure":
                daemon.measure(ZYGO, **options, **DOUBT)
            else:
                inspect(daemon, PART * (2 if "bad" in part else 1), **options)

    with Daemon(state_dir=state) as first:
        measure(first, "bad, but older", "good 1")
        page.open(f"{first.url}/#/live?source=gpi")
        page.shows("good 1", ".part")
        measure(first, "bad, but another's", source="other")
        measure(first, "good 2")
        page.shows("good 2", ".part")
        measure(first, "bad, and shown")
        page.shows("bad, and shown", ".part")
        measure(first, "good 3", "good 4")
        page.shows("good 4", ".part")
        assert not page.all(".unseen")
    with Daemon(state_dir=state) as out_of_sight:
        measure(out_of_sight, "bad 1", f"bad 2 {HOSTILE}", "unsure", "good 5")
    with successor(first) as again:
        page.shows(f"Failed, and not shown: bad 2 {HOSTILE}", ".unseen")
        measure(again, "good 6")
        page.shows("good 6", ".part")
        page.press("Dismiss")
        page.shows("Undecided, and not shown: unsure", ".unseen")
        page.press("Dismiss")
        assert not page.all(".unseen")
        only_failed_requests(page, "ERR_", "503")


def test_a_bump_at_the_top_left_is_there_in_the_colour_for_high(page, lab):
    row, column = np.indices((90, 120))
    result = inspect(
        lab, 50 * np.clip(3 - np.hypot(row - 15, column - 20) / 4, 0, 1), remove="none"
    )
    for address in ("live", f"measurement/{result['id']}", f"report/{result['id']}"):
        page.open(f"{lab.url}/#/{address}")
        page.shows("50.0", ".scale span:first-child")
        picture, bar = (
            np.asarray(
                Image.open(io.BytesIO(page.find(selector).screenshot_as_png)).convert("RGB"), int
            )
            for selector in (".picture", ".scale canvas")
        )
        high, low = bar[1, bar.shape[1] // 2], bar[-3, bar.shape[1] // 2]
        rows, columns = np.nonzero(np.abs(picture - high).max(axis=2) < 9)
        assert (rows.mean() / picture.shape[0], columns.mean() / picture.shape[1]) == pytest.approx(
            (15.5 / 90, 20.5 / 120), abs=0.01
        )
        assert np.abs(picture[-20, -20] - low).max() < 9
        assert high.sum() > low.sum() + 200


def test_the_cursor_and_the_profile_read_the_map(page, lab):
    result = inspect(lab, PART, pixel_mm=0.5)
    page.open(f"{lab.url}/#/measurement/{result['id']}")
    ActionChains(page.driver).move_to_element_with_offset(
        page.find(".overlay"), -90, -130
    ).perform()
    page.shows("Column", "#readout")
    page.settle()
    column, row, value = re.findall(r"[-\d.]+", page.text("#readout").replace("\u2212", "-"))
    assert int(row) < int(column) < 100
    assert float(value) == pytest.approx(levelled(PART)[int(row), int(column)], abs=0.006)
    page.find("[data-handle=B]").send_keys(
        Keys.SHIFT, Keys.ARROW_LEFT * 10, Keys.NULL, Keys.ARROW_UP
    )
    page.until(lambda: "line=0,100,100,99" in page.driver.current_url, "the link has the line")
    page.until(
        lambda: "50" in page.text("#profile") and "100" not in page.text("#profile"),
        "it is 50 mm long",
    )
    assert all(page.all(f"#{chart} svg") for chart in ("histogram", "psd"))
    page.press("Slope")
    page.shows("µrad", "figcaption")
    assert " nm" not in page.text("#readout")


def test_trials_are_shown_and_linked_but_only_saved_when_asked(page, lab):
    first = inspect(lab, PART, limits="surface.pv_nm<63.3", part="p")
    page.open(f"{lab.url}/#/measurement/{first['id']}")
    tick(page, "remove", "power")
    shows_pv(page, "40.00")
    assert re.search(r"PASS\s+Trial, not saved", page.text(".verdict"))
    page.settle()
    rim, step = (
        page.find("[data-handle=rim]"),
        page.find(".overlay").size["width"] / 201 * 50 / 2**0.5,
    )
    ActionChains(page.driver).drag_and_drop_by_offset(rim, -round(step), round(step)).perform()
    page.until(
        lambda: float(page.text("[data-figure=PV]")) == pytest.approx(10, abs=0.4),
        "the circle is halved",
    )
    halved = page.text("[data-figure=PV]")
    page.open(page.driver.current_url)
    shows_pv(page, halved)
    assert lab.history() == [lab.get(f"{MEASUREMENTS}/latest").ok()] == [first]

    enter(page, "trim", "0,5")
    page.shows('trim cannot be "0,5"', "#outcome")
    shows_pv(page, "140.0")
    enter(page, "trim", Keys.DELETE)
    shows_pv(page, halved)
    page.settle()
    ActionChains(page.driver).double_click(page.find(".trial .primary")).perform()
    page.shows("analysed again")
    _, saved = lab.history()
    assert (saved["frame"], saved["surface"]["pv_nm"]) == (
        "disk",
        pytest.approx(float(halved), abs=0.006),
    )
    only_failed_requests(page, "400")


def test_exports_are_downloaded(page, lab, tmp_path):
    id = inspect(lab, PART)["id"]
    page.command("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    page.open(f"{lab.url}/#/measurement/{id}")
    for choice, name in {"npy": f"{id}-surface.npy", "coefficients": f"{id}.csv"}.items():
        choose(page, "export", choice)
        page.press("Download")
        wait_until((tmp_path / name).exists, f"{name} has come")
    np.testing.assert_allclose(np.load(tmp_path / f"{id}-surface.npy"), levelled(PART), atol=1e-3)
    power = list(csv.DictReader((tmp_path / name).open()))[3]
    assert float(power["coefficient_nm"]) == pytest.approx(-60)


def test_history_is_filtered_paged_and_compared(page, lab):
    for i in range(1, 61):
        inspect(lab, PART * i / 50, part=f"p{i}", source="ab"[i % 2], limits="surface.pv_nm<141")

    def parts(first, last):
        page.until(
            lambda: (
                [cell.text for cell in page.all("tr:is(:first-child, :last-child) td:nth-child(2)")]
                == [first, last]
            ),
            f"it runs from {first} to {last}",
        )

    page.open(f"{lab.url}/#/history")
    for button, first, last in [
        ("Older →", "p35", "p11"),
        ("Older →", "p10", "p1"),
        ("← Newer", "p35", "p11"),
        ("← Newer", "p60", "p36"),
    ]:
        page.press(button)
        parts(first, last)
    choose(page, "verdict", "fail")
    enter(page, "source", "a")
    parts("p60", "p52")
    for box in page.all("td input")[::4]:
        box.send_keys(Keys.SPACE)
    page.press("Compare the two")
    shows_pv(page, "22.40", "#difference")
    assert len(page.all(".picture")) == 3
    assert len(lab.history()) == 60


@pytest.mark.parametrize(
    "cuts", [({"trim": 10}, {"trim": 10}), ({"clear_aperture": 0.8}, {"trim": 2})]
)
def test_a_difference_is_over_all_the_pixels_that_both_have(page, lab, cuts):
    rho = np.hypot(*np.indices(PART.shape) - 100)
    a, b = (
        inspect(lab, PART + rise * (rho / 80) ** 8, **cut)
        for rise, cut in zip((50, 0), cuts, strict=True)
    )
    wanted = levelled(result_map(lab, a) - result_map(lab, b))
    page.open(f"{lab.url}/#/compare?a={a['id']}&b={b['id']}")
    assert float(page.text("#difference [data-figure=PV]")) == pytest.approx(
        np.nanmax(wanted) - np.nanmin(wanted), rel=1e-3
    )


def test_the_page_says_how_a_result_was_treated_and_names_what_is_limited(page, lab):
    options = {"lowpass_px": 5, "limits": "fit.coefficients_nm[3]>0", "callout": "3/1(0.5)"}
    id = inspect(lab, PART, wavelength_nm=632.8, **options)["id"]
    page.open(f"{lab.url}/#/measurement/{id}?units=fringes")
    for words in ("piston, tilt removed; lowpass_px=5", "Term (2, 0)", "fringes at 546.07 nm"):
        page.shows(words)
    assert float(re.search(r"ISO A\s+([\d.]+) fringes", page.text())[1]) == pytest.approx(
        120 / 273.035, abs=2e-3
    )
    average = post_average(lab, [inspect(lab, PART + i, trim=7)["id"] for i in range(2)]).ok()
    page.open(f"{lab.url}/#/report/{average['id']}")
    assert all(words in page.text() for words in ("2 maps averaged", "trim=7"))
    idle = inspect(lab, PART, trim=0, islands="all", clear_aperture=1, bin=2)["id"]
    page.open(f"{lab.url}/#/measurement/{idle}")
    page.shows("with piston, tilt removed; bin=2.")


def test_a_failed_job_can_be_measured_again_and_options_last_from_file_to_file(page, lab, tmp_path):
    failed = lab.finished(lab.submit(npy(PART), trim=150))
    page.open(f"{lab.url}/#/measurement/{failed['id']}")
    page.shows("trim=150 leaves none")
    assert value_of(page, "trim") == "150"
    enter(page, "trim", "0")
    page.press("Measure it again")
    shows_pv(page, "140.0")
    page.press("Measure")
    choose(page, "default_unit", "um")
    for name in ("one.npy", "two.npy"):
        (tmp_path / name).write_bytes(npy(PART))
        page.drop(tmp_path / name)
        page.shows(name, "h1")
        shows_pv(page, "140000")


def test_live_ends_on_the_newest_over_a_slow_link_and_drops_what_is_deleted(page, lab):
    inspect(lab, PART, part="old", wavelength_nm=632.8)
    page.open(f"{lab.url}/#/live?stale=300")
    shows_pv(page, "140.0")
    assert page.find("[name=stale]").get_property("value") == "300"
    page.driver.execute_script(
        """const quick = fetch, held = new Promise((resolve) => window.release = resolve);
        fetch = async (...call) => (window.asked = true, await held, quick(...call))"""
    )
    new = inspect(lab, PART * 2, part="new", wavelength_nm=632.8)
    page.until(lambda: page.driver.execute_script("return window.asked"), "it asks for the map")
    choose(page, "units", "waves")
    page.driver.execute_script("release()")
    shows_pv(page, "0.4425")
    lab.request("DELETE", f"{MEASUREMENTS}/{new['id']}")
    shows_pv(page, "0.2212")


def test_the_three_flat_flow(page, lab, tmp_path):
    bench = Bench(96)
    frames = bench.frames(USUAL, 0.05)
    picked = inspect(lab, frames[0])["id"]
    page.open(f"{lab.url}/#/three-flat")
    page.shows("5. B against A, turned 153°")
    choose(page, "default_unit", "nm")
    choose(page, "step-1", picked)
    enter(page, "name", "jan")
    page.shows("no measurement yet for step")
    for step, frame in enumerate(frames[1:], 2):
        (tmp_path / f"m{step}.npy").write_bytes(npy(frame))
        page.drop(tmp_path / f"m{step}.npy", on=f".steps > :nth-child({step}) h2")
        page.shows("✓ PV", f".steps > :nth-child({step})")
    page.open(page.driver.current_url)
    enter(page, "name", "jan")
    page.shows("PASS")
    found = [float(figure.text) for figure in page.all("[data-figure=RMS]")]
    assert found == pytest.approx([rms(levelled(bench.truth(name))) for name in "ABC"], abs=0.03)
    assert len(page.all(".picture")) == 3


def follow_words(steps):
    """The set-ups that someone measures who does just what each sentence says."""
    mounts, angle, setups = {"reference": None, "test": None}, None, []

    def degrees(amount, sense):
        return float(amount) * (1 if sense else -1)

    for sentences in steps:
        for words in sentences:
            if words.startswith("Take"):
                for name, mount in re.findall(r"(\w) out of the (\w+) mount", words):
                    assert mounts[mount] == name
                    mounts[mount] = None
            elif found := re.match(r"Put (\w) in the (\w+) mount.* with its mark up", words):
                assert not mounts[found[2]]
                assert found[1] not in mounts.values()
                assert found[2] == "test" or not setups or "about the vertical axis" in words
                mounts[found[2]], angle = found[1], 0 if found[2] == "test" else angle
            elif found := re.match(r"Leave (\w) in the (\w+) mount", words):
                assert mounts[found[2]] == found[1]
            else:
                turn = r"([\d.]+)° (counter-)?clockwise"
                found = re.match(
                    rf"Turn (\w) .* mark is {turn} from straight up, as the map", words
                )
                assert found[1] == mounts["test"]
                further = re.search(rf"That is {turn} from where it is", words)
                goal = degrees(found[2], found[3])
                assert (angle + degrees(*further.groups()) if further else angle + goal) == goal
                angle = goal
        setups.append(Setup(mounts["reference"], mounts["test"], angle))
    return setups


@pytest.mark.parametrize("angles", [(132, 153), (90, 45), (-40, 72.5)])
def test_the_words_of_the_three_flat_steps_lead_to_the_planned_set(page, lab, angles):
    page.open(f"{lab.url}/#/three-flat?angles={angles[0]},{angles[1]}")
    page.find(".mounting")
    assert follow_words(step.text.splitlines() for step in page.all(".mounting")) == standard(
        *angles
    )


def test_blind_terms_are_named_before_and_after_the_solve(page, lab):
    page.open(f"{lab.url}/#/three-flat?angles=90&order=4")
    page.shows("blind to terms with m = 4")
    calibrate(lab, Bench().frames(standard(90)), standard(90), name="square", order=4)
    page.open(f"{lab.url}/#/calibration/square")
    assert re.search(r"Blind terms \(n, m\)\s+\(4, -4\)", page.text())


def test_reports_hold_everything_on_one_sheet(page, lab):
    limits = ",".join(f"abs(fit.coefficients_nm[{i}])<50" for i in range(3, 30))
    result = inspect(
        lab,
        PART,
        part="A17",
        metrics="all",
        pixel_mm=1,
        limits=limits,
        callout="3/1(1/1)",
        terms=37,
        filter="box",
        key="a retry key",
    )
    calibration = calibrate(lab, Bench().frames(USUAL, 0.1), USUAL, name="jan")
    settings = [f"{name}=" for name in result["options"] if name != "key"]
    for address, words in {
        f"report/{result['id']}": [
            "A17",
            "FAIL",
            "140.0",
            "546.07",
            "Note",
            result["received_at"][11:19],
            result["input"]["xxh128"],
            f"flatd {result['version']}",
            *settings,
        ],
        "calibration-report/jan": [
            "PASS",
            calibration["sha256"],
            calibration["version"],
            *calibration["files"],
        ],
    }.items():
        page.open(f"{lab.url}/#/{address}")
        assert [word for word in words if word not in page.text(".report")] == []
        assert "retry key" not in page.text(".report")
        for inches in ((8.27, 11.69), (8.5, 11)):
            assert len(re.findall(rb"/Type /Page\b", page.pdf(inches))) == 1


def test_users_text_stays_text_on_every_page_and_none_overflows_a_phone(page, lab):
    a, b = (inspect(lab, PART, part=HOSTILE, source=HOSTILE, callout="3/1")["id"] for _ in range(2))
    calibrate(lab, Bench().frames(USUAL), USUAL, name="jan")
    inspect(lab, PART, part=HOSTILE, source=HOSTILE)
    page.look(390, 844, "dark")
    named = ["live", "history", f"measurement/{a}", f"report/{a}", f"compare?a={a}&b={b}"]
    for address in [*named, "three-flat", "measure", "status", "calibration/jan"]:
        page.open(f"{lab.url}/#/{address}")
        if address in named:
            page.shows(HOSTILE)
        assert not page.all("main img")
        assert page.driver.execute_script("return document.documentElement.scrollWidth") == 390, (
            address
        )
    page.open(f"{lab.url}/#/measurement/%3Cimg%20src=x%3E")
    page.shows('no measurement "<img src=x>"')
    only_failed_requests(page, "404")


def test_what_cannot_be_drawn_is_explained_in_place(page):
    with Daemon(recent_mib=1) as daemon:
        gone = inspect(daemon, PART)["id"]
        held = inspect(daemon, flat(450, 450))["id"]
        page.open(f"{daemon.url}/#/measurement/{gone}")
        shows_pv(page, "140.0")
        page.shows("no longer holds this frame", "#stage")
        page.open(f"{daemon.url}/#/measurement/{held}?view=slope")
        page.shows("needs the size of a pixel", "#stage")
        enter(page, "pixel_mm", "0.2")
        page.shows("µrad", "#stage")
        page.settle()
        inspect(daemon, flat(450, 450))
        page.press("Residual")
        page.shows("no longer holds this frame", "#stage")
        only_failed_requests(page, "410")


def test_scattered_points_and_the_files_own_date(page, lab):
    x, y = np.random.default_rng(1).uniform(-20, 20, (2, 900))
    rows = "".join(f"{a},{b},{a * b}\n" for a, b in zip(x, y, strict=True))
    id = lab.measure(f"Date: 2008-03-14 09:30\nx,y,z\n{rows}".encode(), part="A17")["id"]
    for address in ("history", f"report/{id}", f"measurement/{id}"):
        page.open(f"{lab.url}/#/{address}")
        page.shows("2008-03-14 09:30:00", "main")
    page.shows("900 scattered points", "main")
    page.shows("This needs a grid", "#profile")


def test_a_report_has_a_map_after_its_frame_has_gone(page):
    with Daemon(recent_mib=0, auto_frames_mib=1) as daemon:
        a, b = (inspect(daemon, np.kron(PART, np.ones((2, 2))), part=name)["id"] for name in "ab")
        for address in ("live", f"report/{a}", f"measurement/{a}", f"compare?a={a}&b={b}"):
            page.open(f"{daemon.url}/#/{address}")
            page.shows("A small copy", ".map")
            assert not page.all(".overlay")
        page.driver.get("about:blank")


def test_a_withheld_verdict_is_never_shown_as_a_pass_and_names_its_cure(page, lab):
    sure = lab.measure(ZYGO, part="sure", limits="surface.pv_nm<1")["id"]
    id = lab.measure(ZYGO, part="unsure", limits="surface.pv_nm<1e5", **DOUBT)["id"]
    for address in (
        "live",
        f"measurement/{id}",
        f"report/{id}",
        f"compare?a={id}&b={sure}",
        "history",
    ):
        page.open(f"{lab.url}/#/{address}")
        page.shows("? UNDECIDED")
        page.shows(CURE)
        assert not page.all(".badge.pass")
    choose(page, "verdict", "undecided")
    page.press("Filter")
    page.until(lambda: [a.text for a in page.all("td a")] == ["unsure"], "only it is listed")
    page.open(f"{lab.url}/#/compare?a={id}&b={sure}")
    page.shows(CURE, "#difference")
    page.open(f"{lab.url}/#/live")
    assert page.find(".chart .ring").get_attribute("d").count("M") == 1
    assert page.find(".chart .cross").get_attribute("d").count("M") == 1
    page.open(f"{lab.url}/#/status")
    assert re.search(r"Passed\s+0\s+Failed\s+1\s+Undecided\s+1", page.text())

    page.open(f"{lab.url}/#/measurement/{id}")
    page.press("Accept the doubt")
    page.shows("PASS", ".verdict")
    page.settle()
    page.press("Save")
    page.shows("analysed again")
    page.press("Certificate")
    page.shows("with 1 accepted doubt", ".report .verdict")
    assert re.search(r"Accepted doubt: .*1064.*wavelength_replaced", page.text(".report"))


def test_each_of_several_dropped_files_shows_its_doubts_or_is_asked_its_scale(page, lab, tmp_path):
    files = {"zygo.dat": ZYGO, "bare.npy": npy(PART / 500)}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    page.open(f"{lab.url}/#/measure")
    page.drop(*(tmp_path / name for name in files))
    page.shows("does not name the unit")
    assert value_of(page, "unit") == ""
    choose(page, "unit", "waves")
    page.press("Measure it")
    page.shows("Wavelength, nm", ".cure")
    enter(page, "wavelength_nm", "500")
    page.shows("PV 140.0 nm", ".files > :nth-child(2)")

    choose(page, "default_unit", "um")  # which the Zygo file's own overrides
    enter(page, "wavelength_nm", "1064")
    page.drop(*(tmp_path / name for name in files))
    page.shows(CURE, ".files > :nth-child(3)")
    page.shows("PV 280.0 nm", ".files > :nth-child(4)")
    assert "Doubt" not in page.text(".files > :nth-child(4)")
    only_failed_requests(page, "422")


def test_the_controls_hold_the_limits_in_force(page, lab):
    saved = {"limits": "surface.pv_nm<100,surface.rms_nm<900", "callout": "3/2(0.5)"}
    page.open(f"{lab.url}/#/measurement/{inspect(lab, PART, **saved)['id']}")

    def judges(*names):
        page.until(
            lambda: (
                sorted(cell.text for cell in page.all(".limits td:nth-child(2)")) == list(names)
            ),
            f"the limits are on {names}",
        )

    judges("ISO A", "ISO B", "Surface PV", "Surface RMS")
    assert re.search(r"120.0\s+0.4395\s+≤.546.07 nm\s+≤.2 fringes", page.text(".limits"))
    page.press("✕")
    judges("ISO A", "ISO B", "Surface RMS")
    enter(page, "callout", "3/2")
    judges("ISO A", "Surface RMS")
    enter(page, "callout", Keys.DELETE)
    judges("Surface RMS")
    page.open(f"{page.driver.current_url}&more=limits=residual.rms_nm<1")
    judges("Residual RMS", "Surface RMS")


def test_a_clear_aperture_in_millimetres_replaces_a_share_and_back(page, lab):
    result = inspect(lab, PART, pixel_mm=0.5, clear_aperture=0.8)
    page.open(f"{lab.url}/#/measurement/{result['id']}")
    enter(page, "clear_aperture_mm", "50")
    shows_pv(page, "35.00")
    enter(page, "clear_aperture", "0.9")
    shows_pv(page, "113.4")
    assert page.find("[name=clear_aperture_mm]").get_property("value") == ""


def test_labels_follow_the_quantity_and_waves_need_a_wavelength(page, lab):
    id = inspect(lab, PART, quantity="wavefront", limits="surface.pv_nm<200")["id"]
    for address in (f"measurement/{id}", f"report/{id}", "live", "history"):
        page.open(f"{lab.url}/#/{address}?units=waves")
        page.shows("nm (no wavelength)")
        assert "140.0" in page.text()
        assert "wavefront" in page.text()
        assert not re.search(r"[Ss]urface(?!\.pv_nm)", page.text())


def test_the_wall_plots_one_definition_of_power(page, lab):
    """On a square field, the coefficient of a 36-term fit is another figure."""
    x, y = oracle.coordinates((90, 90), (44.5, 44.5, 44.5 * 2**0.5))
    square = 30 * (x * x + y * y) ** 2
    for scale, metrics in ((1, "power"), (2, "power"), (2, "none")):
        inspect(lab, scale * square, metrics=metrics, keep="frame")
    page.open(f"{lab.url}/#/live")
    dots = page.find("[aria-label='The trend of Power'] .dot").get_attribute("d")
    heights = [float(y) for y in re.findall(r",([\d.]+)h", dots)]
    assert heights[0] > heights[1]
    assert heights[2:] == pytest.approx([heights[1]])


def test_a_result_from_before_there_were_doubts_is_shown_as_it_was(page, state):
    with Daemon(state_dir=state) as daemon:
        id = inspect(daemon, PART, limits="surface.pv_nm<150", keep="frame")["id"]
    with closing(sqlite3.connect(state / "flatd.db")) as database, database:
        database.execute(
            """UPDATE results SET body = json_set(json_remove(body, '$.verdict.outcome',
                '$.verdict.doubts', '$.verdict.accepted', '$.verdict.limits[0].outcome',
                '$.input.quantity', '$.input.wedge', '$.aperture.diameter_mm',
                '$.fit.power_nm'),
                '$.warnings', json('[{"code": "unit_assumed", "message": "it names no unit"}]')
            ) || char(10)"""
        )
    with Daemon(state_dir=state) as daemon:
        for address in (f"measurement/{id}", f"report/{id}", "live"):
            page.open(f"{daemon.url}/#/{address}")
            page.shows("Warning: It names no unit.")
            assert re.fullmatch(r"✓ PASS\s+with 1 warning", page.text(".verdict"))
        assert page.find("[aria-label='The trend of Power'] .dot").get_attribute("d") == ""
        page.driver.get("about:blank")


def test_status_counts_what_is_measured(page, lab):
    page.open(f"{lab.url}/#/status")
    assert re.search(r"Ready\s+Node\s+lab1.*Back end\s+cpu", page.text(), re.S)
    inspect(lab, PART, limits="surface.pv_nm<1")
    page.until(
        lambda: re.search(r"since the start\s+1\s.*Failed\s+1\s", page.text(), re.S),
        "it is counted",
    )


def test_signing_in_by_keyboard(page, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"read {READ}\nwrite {WRITE}\n")
    with Daemon(tokens_file=tokens) as daemon:
        inspect(daemon.sending(Authorization=f"Bearer {WRITE}"), PART, part="A17")
        page.open(daemon.url)
        assert (page.text("h1"), page.errors()) == ("Sign in", [])
        ActionChains(page.driver).send_keys("wrong", Keys.ENTER).perform()
        page.shows("does not know that token")
        enter(page, "token", READ)
        shows_pv(page, "140.0")
        ActionChains(page.driver).send_keys(Keys.TAB * 6, Keys.ENTER).perform()
        page.shows("A17", "h1")
        page.find(".picture")
        tick(page, "remove", "power")
        page.shows("may only read", "#outcome")
        page.press("Live")
        page.shows("Live", "#state")
        tokens.write_text(f"write {WRITE}\n")
        daemon.reload()
        page.shows("Sign in", "h1")
        enter(page, "token", WRITE)
        shows_pv(page, "140.0")
        page.press("Sign out")
        page.shows("Sign in", "h1")
        assert page.driver.execute_script("return localStorage.length + sessionStorage.length") == 0
        only_failed_requests(page, "401", "403")
