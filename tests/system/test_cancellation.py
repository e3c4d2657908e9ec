"""Long work stops when its client has gone, its job is deleted, or the drain ends."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pytest

from support.daemon import MEASUREMENTS, SANITIZED, Daemon, wait_until
from support.faulty import CANCEL, HOLD_ALL, HOLD_SOLVES, WRITE, Faulty
from support.files import flat, npy, numbers
from support.flats import CALIBRATIONS, USUAL, Bench, fetch_map, measure_all, post_average, post_set

FRAME = npy(flat())
SET = Bench().frames(USUAL, 0.1)
LAB = f"{CALIBRATIONS}/lab"
WIDE_MEDIAN = {"filter": "median", "lowpass_px": 63}


def send(daemon, body, **options):
    """The connection of a request that has been sent whole."""
    query = urlencode({"unit": "nm"} | options)
    connection = daemon.send_head(f"Content-Length: {len(body)}", query=f"?{query}")
    connection.sendall(body)
    return connection


def frames_on_disk(daemon):
    return [file for place in ("frames", "incoming") for file in (daemon.state / place).iterdir()]


def test_a_request_leaves_the_queue_when_its_client_goes():
    with Faulty(hold=HOLD_ALL, lanes=1) as daemon:
        job = daemon.submit(FRAME)
        daemon.wait_for(running=1)
        with send(daemon, FRAME, key="k"):
            daemon.wait_for(queued=1)
        daemon.wait_for(queued=0, jobs=1)
        daemon.control.hold = 0
        assert [daemon.finished(job)] == daemon.history()
        assert daemon.measure(FRAME, key="k", trim=1)["status"] == "done"  # the key is not spent


def test_a_request_on_a_lane_has_no_result_when_its_client_goes(backend):
    with Faulty(hold=HOLD_ALL, backend=backend) as daemon:
        with send(daemon, FRAME):
            daemon.wait_for(running=1)
        time.sleep(0.3)  # only work that lasts is cancelled
        daemon.control.hold = 0
        daemon.wait_until_idle()
        assert daemon.history() == []
        assert b'flatd_problems_total{code="cancelled"} 1' in daemon.get("/metrics").body


def test_a_job_outlives_its_client_but_a_retry_that_waits_for_it_does_not():
    with Faulty(hold=HOLD_ALL) as daemon:
        job = daemon.submit(FRAME, key="k")
        with send(daemon, FRAME, key="k"):
            daemon.wait_for(jobs=2)
        daemon.wait_for(jobs=1)
        daemon.control.hold = 0
        assert daemon.finished(job)["status"] == "done"


def test_a_queued_job_can_be_deleted_for_good(state, over):
    with Faulty(state_dir=state, hold=HOLD_ALL, lanes=1) as daemon:
        client = over(daemon)
        kept = client.submit(FRAME)
        daemon.wait_for(running=1)
        deleted = client.submit(FRAME, key="k", keep="frame")
        assert client.request("DELETE", deleted).status == 204
        client.request("DELETE", deleted).problem(404, "not_found")
        daemon.wait_for(jobs=1, queued=0)
        daemon.kill()
    with Daemon(state_dir=state) as daemon:
        assert [daemon.finished(kept)] == daemon.history()
        daemon.get(deleted).problem(404, "not_found")
        wait_until(lambda: not frames_on_disk(daemon), "its frame has gone")
        assert daemon.measure(FRAME, key="k", trim=1)["status"] == "done"


def test_jobs_from_an_earlier_run_can_be_deleted_before_their_turn(state):
    with Faulty(state_dir=state, hold=HOLD_ALL) as daemon:
        first, deleted, last = (daemon.submit(FRAME) for _ in range(3))
        daemon.kill()
    with Faulty(state_dir=state, hold=HOLD_ALL) as daemon:
        assert daemon.request("DELETE", deleted).status == 204
        daemon.control.hold = 0
        assert [daemon.finished(first), daemon.finished(last)] == daemon.history()


def test_a_job_whose_deletion_fails_is_finished_after_all():
    with Faulty(hold=HOLD_ALL, lanes=1) as daemon:
        daemon.submit(FRAME)
        daemon.wait_for(running=1)
        job = daemon.submit(FRAME)
        daemon.sabotage(WRITE, lasting=True)
        daemon.request("DELETE", job).problem(503, "storage_failure")
        daemon.mend()
        daemon.control.hold = 0
        assert daemon.finished(job)["status"] == "done"


@pytest.mark.parametrize("heights", [flat(), flat() * np.nan], ids=["done", "failed"])
def test_a_job_whose_outcome_and_deletion_both_fail_to_be_stored_starts_afresh(heights):
    def outcome(job):
        found = daemon.finished(job)
        return [found.get(name) for name in ("status", "error", "options", "verdict", "warnings")]

    body, options = npy(heights), {"limits": "surface.pv_nm<1"}
    with Faulty() as daemon:
        wanted = outcome(daemon.submit(body, **options))
        daemon.control.hold = HOLD_ALL
        job = daemon.submit(body, **options)
        daemon.wait_for(running=1)
        daemon.sabotage(WRITE, lasting=True)
        daemon.control.hold = 0
        wait_until(lambda: daemon.control.failures, "its outcome cannot be stored")
        daemon.request("DELETE", job).problem(503, "storage_failure")
        daemon.mend()
        assert outcome(job) == wanted


@pytest.mark.concurrency
def test_a_deletion_that_races_the_end_of_its_job_leaves_nothing(backend):
    def submit_and_delete(turn):
        job = daemon.submit(FRAME, keep="frame")
        time.sleep(turn % 10 / 2000)
        return daemon.request("DELETE", job).status

    with Daemon(backend=backend) as daemon, ThreadPoolExecutor(4) as clients:
        assert set(clients.map(submit_and_delete, range(100))) == {204}
        daemon.wait_until_idle()
        assert (daemon.history(), frames_on_disk(daemon)) == ([], [])


@pytest.mark.concurrency
def test_solves_can_be_deleted_whether_queued_or_running(state, backend):
    with Faulty(state_dir=state, backend=backend) as daemon, ThreadPoolExecutor(1) as client:
        ids = measure_all(daemon, SET)
        daemon.control.hold = HOLD_SOLVES
        assert post_set(daemon, ids, USUAL, name="lab", method="pixel", wait=False).status == 202
        wait_until(lambda: daemon.get(LAB).ok()["status"] == "running", "it runs")
        assert post_set(daemon, ids, USUAL, name="next", method="pixel", wait=False).status == 202
        assert daemon.request("DELETE", f"{CALIBRATIONS}/next").status == 204
        daemon.wait_for(jobs=1)
        deletion = client.submit(daemon.request, "DELETE", LAB)
        daemon.wait_for(jobs=2)
        daemon.control.hold = 0
        assert deletion.result().status == 204
        daemon.wait_until_idle()
        assert (daemon.get(CALIBRATIONS).ok()["calibrations"], frames_on_disk(daemon)) == ([], [])
        post_set(daemon, ids, USUAL, name="lab", method="pixel").ok()


def test_deleting_an_unfinished_solve_frees_what_its_maps_subtracted(state, backend):
    with Faulty(state_dir=state, backend=backend) as daemon:
        (zero,) = measure_all(daemon, [np.zeros_like(SET[0])])
        plain, corrected = measure_all(daemon, SET), measure_all(daemon, SET, subtract=zero)
        daemon.control.hold = HOLD_SOLVES
        assert post_set(daemon, plain, USUAL, name="lab", method="pixel", wait=False).status == 202
        wait_until(lambda: daemon.get(LAB).ok()["status"] == "running", "it runs")
        assert (
            post_set(daemon, corrected, USUAL, name="next", method="pixel", wait=False).status
            == 202
        )
        for id in corrected:
            assert daemon.request("DELETE", f"{MEASUREMENTS}/{id}").status == 204
        daemon.request("DELETE", f"{MEASUREMENTS}/{zero}").problem(409, "in_use")
        assert daemon.request("DELETE", f"{CALIBRATIONS}/next").status == 204
        assert daemon.request("DELETE", f"{MEASUREMENTS}/{zero}").status == 204
        daemon.control.hold = 0


def test_a_job_that_the_drain_stops_is_finished_later_and_counts_as_no_crash(state, backend):
    keys = {"state_dir": state, "backend": backend}
    job = None
    for _ in range(3):
        with Faulty(hold=HOLD_ALL, drain_timeout_s=0, lanes=1, **keys) as daemon:
            job = job or daemon.submit(FRAME)
            daemon.wait_for(running=1)
            with send(daemon, FRAME) as waiting:
                daemon.wait_for(queued=1)
                daemon.process.terminate()
                daemon.read_socket(waiting).problem(503, "stopping")
        assert (state / "faults").read_bytes() == b""
    with Daemon(**keys) as daemon:
        assert numbers(daemon.finished(job)) == numbers(daemon.measure(FRAME))


def processor_s(daemon):
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.lengthy
@pytest.mark.parametrize("cause", ["client", "deletion", "drain"])
def test_long_work_is_given_up_in_the_middle(cause):
    """Thousands of test fields, each with its own fits, would take well over 20 s of a core."""
    body = npy(np.kron(flat(512, 512), np.ones((8, 8), np.float32)))
    options = {"pixel_mm": 1, "callout": "3/1(1/1) PVr<9 nm all \u00d8 200", "invalid": "none"}
    with Daemon(drain_timeout_s=0, threads=1, simd="plain") as daemon:
        with send(daemon, body, wait=cause != "deletion", **options) as connection:
            wait_until(lambda: processor_s(daemon) > 2, "it is well under way")
            if cause == "deletion":
                job = daemon.read_socket(connection).headers["Location"]
                assert daemon.request("DELETE", job).status == 204
            elif cause == "drain":
                daemon.process.terminate()
                daemon.read_socket(connection).problem(503, "stopping")
                return
        daemon.wait_until_idle()
        assert daemon.history() == []
        assert processor_s(daemon) < 6


def measuring(body, **options):
    return lambda daemon: lambda: daemon.post(body, **options)


def scattered():
    x, y, z = np.random.default_rng(1).uniform(-1, 1, (3, 2000))
    rows = "".join(f"{a},{b},{c}\n" for a, b, c in zip(x, y, z, strict=True) if a * a + b * b < 1)
    return f"x (mm),y (mm),z (nm)\n{rows}".encode()


def averaging(daemon):
    ids = measure_all(daemon, [flat() + shift for shift in range(5)])
    return lambda: post_average(daemon, ids, reject_sigma=3)


def solving(daemon):
    ids = measure_all(daemon, SET)
    return lambda: post_set(daemon, ids, USUAL, method="pixel", name="lab", refine="angle")


def correcting(daemon):
    post_set(daemon, measure_all(daemon, SET), USUAL, method="pixel", name="lab").ok()
    return lambda: daemon.post(npy(SET[0]), reference="lab/A")


def drawing(route, **options):
    def prepare(daemon):
        path = f"{MEASUREMENTS}/{daemon.measure(FRAME, pixel_mm=1)['id']}/{route}"
        return lambda: daemon.get(path, **options)

    return prepare


SMALL, SHARED = npy(flat(150, 160)), npy(flat(730, 740))  # two threads share the second
WORKS = {
    "high order": measuring(SHARED, basis="ansi", terms=231),
    "dense": measuring(SMALL, solver="dense", precision="mixed"),
    "dense double": measuring(SMALL, solver="dense", precision="double"),
    "median": measuring(SMALL, filter="median", lowpass_px=9, clip_sigma=3),
    "gaussian": measuring(SMALL, lowpass_px=100, fill_px=4),
    "metrics": measuring(SMALL, metrics="all", pixel_mm=1),
    "test fields": measuring(FRAME, callout="3/1(1) all \u00d8 45", pixel_mm=1),
    "scattered": measuring(scattered()),
    "average": averaging,
    "pixel solve": solving,
    "reference": correcting,
    "map": drawing("map"),
    "input map": drawing("map", view="input"),
    "picture": drawing("map", format="png"),
    "input picture": drawing("map", view="input", format="png"),
    "histogram": drawing("histogram", format="csv"),
    "psd": drawing("psd", format="csv"),
}


def substance(reply):
    if reply.status == 200 and reply.content_type != "application/json":
        return reply.body
    found = reply.ok()
    return found.get("flats") or (numbers(found), found.get("metrics"), found["warnings"])


@pytest.mark.concurrency
@pytest.mark.parametrize("work", WORKS)
def test_work_that_is_cancelled_at_any_point_leaves_nothing_half_made(backend, work):
    """Each try gets a little further, with whatever the earlier ones left warm."""
    with Daemon(backend=backend, threads=2) as daemon:
        wanted = substance(WORKS[work](daemon)())
    with Faulty(backend=backend, threads=2, lanes=1) as daemon:
        attempt, after = WORKS[work](daemon), 0
        while True:
            daemon.sabotage(CANCEL, after, lasting=True)
            reply = attempt()
            if not daemon.mend():
                break
            reply.problem(499, "cancelled")
            after += 1 + after // (10 if SANITIZED else 30)
        assert after >= 2
        assert substance(reply) == wanted
        daemon.wait_until_idle()


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("precision", ["mixed", "double"])
def test_a_gram_matrix_in_many_bands(precision):
    body, options = npy(flat(1100, 1100)), {"basis": "ansi", "terms": 861}
    with Daemon(backend="cuda", cache_mib=10000) as daemon:
        wanted = daemon.measure(body, precision="double", **options)["fit"]
        found = daemon.measure(body, solver="dense", precision=precision, **options)["fit"]
    promise = {"mixed": 2e-6, "double": 1e-9}[precision] * np.ptp(flat()[~np.isnan(flat())])
    assert found["precision"] == precision
    assert found["condition"] == pytest.approx(wanted["condition"], rel=1e-3)
    assert found["coefficients_nm"] == pytest.approx(wanted["coefficients_nm"], abs=2 * promise)


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(
    ("shape", "options"), [((1500, 2100), WIDE_MEDIAN), ((4300, 4200), {"lowpass_px": 21})]
)
def test_a_filter_in_many_bands(shape, options):
    heights = np.random.default_rng(1).normal(size=shape).astype(np.float32)
    with Daemon(backend="cuda") as on_gpu, Daemon() as on_cpu:
        found, wanted = (
            fetch_map(side, f"{MEASUREMENTS}/{side.measure(npy(heights), **options)['id']}")
            for side in (on_gpu, on_cpu)
        )
    np.testing.assert_allclose(found, wanted, rtol=0, atol=2e-6 * np.ptp(heights))
