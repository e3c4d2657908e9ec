"""Maps that are derived after the 202: their progress, their retries, and a restart."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.daemon import MEASUREMENTS, Daemon, wait_until
from support.faulty import HOLD_ALL, SYNC, Faulty
from support.flats import Bench, measure_all, result_map
from support.shop import post, stitch_rows

FRAME = Bench().truth("A").astype(np.float32)
ROLES = ("front", "back", "through", "cavity")
REQUESTS = {
    "combinations": lambda ids: {"maps": [{"id": id, "weight": 0.25} for id in ids]},
    "averages": lambda ids: {
        "maps": [{"id": id, "rotate_deg": 90 * i} for i, id in enumerate(ids)]
    },
    "homogeneity": lambda ids: dict(zip(ROLES, ids, strict=True), index=1.5, thickness_mm=10),
    "stitches": lambda ids: {"maps": stitch_rows(ids, [0, 9, 9j, -9], 1)},
}


def four_maps(daemon, **options):
    return measure_all(daemon, [FRAME * (i + 1) ** 2 for i in range(4)], pixel_mm=1, **options)


def accepted(reply):
    assert reply.status == 202, reply.body
    return reply.headers["Location"]


@pytest.mark.parametrize("route", REQUESTS)
def test_a_job_shows_its_progress_holds_its_maps_and_survives_a_kill(state, route):
    with Faulty(state_dir=state) as daemon:
        ids = four_maps(daemon)
        asked = REQUESTS[route](ids) | {"keep": "frame"}
        wanted = post(daemon, route, **asked).ok()
        daemon.control.hold = HOLD_ALL
        path = accepted(post(daemon, route, **asked, wait=False, key="k"))
        wait_until(lambda: daemon.get(path).ok()["status"] == "running", "it runs")
        assert daemon.get(path).ok()["progress"] == {"step": 0, "steps": 5}
        assert accepted(post(daemon, route, **asked, wait=False, key="k")) == path
        post(daemon, route, **REQUESTS[route](ids[::-1]), wait=False, key="k").problem(
            422, "key_reused"
        )
        assert "unfinished job" in daemon.request("DELETE", f"{MEASUREMENTS}/{ids[2]}").problem(
            409, "in_use"
        )
        daemon.kill()
    with Daemon(state_dir=state) as daemon:
        result = daemon.finished(path)
        assert (result["fit"], result["input"]) == (wanted["fit"], wanted["input"])
        assert post(daemon, route, **asked, key="k").ok()["id"] == result["id"]
        assert accepted(post(daemon, route, **asked, wait=False, key="k")) == path
        post(daemon, route, **REQUESTS[route](ids[::-1]), wait=False, key="k").problem(
            422, "key_reused"
        )
        for id in ids:
            assert daemon.request("DELETE", f"{MEASUREMENTS}/{id}").status == 204
    with Daemon(state_dir=state) as daemon:
        np.testing.assert_array_equal(result_map(daemon, result), result_map(daemon, wanted))
        assert accepted(post(daemon, route, **asked, wait=False, key="k")) == path


def test_what_needs_no_frame_is_refused_at_once_and_the_rest_fails_the_job(daemon):
    ids = four_maps(daemon)
    post(
        daemon, "stitches", maps=stitch_rows([ids[0], "lab1-none"], [0, 9], 1), wait=False
    ).problem(404, "not_found")
    asked = {"maps": stitch_rows(ids[:2], [0, 99], 1), "key": "apart"}
    path = accepted(post(daemon, "stitches", **asked, wait=False))
    failed = daemon.finished(path)
    assert (failed["status"], failed["error"]["code"], failed["frame"]) == (
        "failed",
        "no_overlap",
        "gone",
    )
    assert accepted(post(daemon, "stitches", **asked, wait=False)) == path
    assert daemon.request("DELETE", f"{MEASUREMENTS}/{ids[0]}").status == 204


def test_a_map_that_cannot_be_measured_as_asked_is_kept_for_another_try(daemon):
    asked = REQUESTS["combinations"](four_maps(daemon))
    failed = daemon.finished(accepted(post(daemon, "combinations", **asked, trim=99, wait=False)))
    assert (failed["status"], failed["frame"]) == ("failed", "disk")
    again = daemon.request("POST", f"{MEASUREMENTS}/{failed['id']}/reanalyze", trim=0).ok()
    np.testing.assert_allclose(result_map(daemon, again, "input"), FRAME * 7.5, atol=1e-3)


def test_deleting_a_job_stops_it_and_frees_its_maps():
    with Faulty() as daemon, ThreadPoolExecutor() as threads:
        ids = four_maps(daemon)
        daemon.control.hold = HOLD_ALL
        path = accepted(post(daemon, "stitches", **REQUESTS["stitches"](ids), wait=False))
        wait_until(lambda: daemon.get(path).ok()["status"] == "running", "it runs")
        deletion = threads.submit(daemon.request, "DELETE", path)
        daemon.wait_for(jobs=2)
        daemon.control.hold = 0
        assert deletion.result().status == 204
        assert daemon.request("DELETE", f"{MEASUREMENTS}/{ids[0]}").status == 204
        daemon.wait_until_idle()


@pytest.mark.parametrize("after", range(5))
def test_a_kill_while_the_derived_frame_is_being_stored_loses_nothing(state, after):
    with Faulty(state_dir=state) as daemon:
        asked = REQUESTS["combinations"](four_maps(daemon, keep="frame"))
        daemon.control.hold = HOLD_ALL
        path = accepted(post(daemon, "combinations", **asked, keep="frame", wait=False))
        daemon.sabotage(SYNC, after, lasting=True)
        daemon.control.hold = 0
        wait_until(
            lambda: daemon.control.failures or daemon.get(path).ok()["seq"], "the disk fails"
        )
        daemon.kill()
    with Daemon(state_dir=state) as daemon:
        found = result_map(daemon, daemon.finished(path), "input")
        np.testing.assert_allclose(found, FRAME * 7.5, atol=1e-3)
