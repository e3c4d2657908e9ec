"""What flatctl forward copies, from real daemons to a PostgreSQL server of the tests' own."""

import json
import random
import re
import shutil
import sqlite3
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from http.client import HTTPException

import numpy as np
import pytest

from support.daemon import FLATD, MEASUREMENTS, ROOT, THOROUGH, Daemon, wait_until
from support.files import flat, npy
from support.forwarding import (
    FRAME,
    Forwarder,
    catch_up,
    check_holds,
    measure,
    once,
    wait_for_rows,
)
from support.lots import STATISTICS, with_pv
from support.proxy import Proxy

SQL = "x'); DROP TABLE flatd.results; -- \"\\ $1 \\u0000 µ☃𝄞"


@pytest.fixture
def node():
    with Daemon(node="lab-1") as daemon:
        yield daemon


def delete(daemon, result):
    assert daemon.request("DELETE", f"{MEASUREMENTS}/{result['id']}").status == 204


def reanalyse(daemon, result, **options):
    return daemon.request("POST", f"{MEASUREMENTS}/{result['id']}/reanalyze", **options).ok()


def counted(site):
    return set(site.column("SELECT id FROM flatd.measurements"))


def test_results_arrive_whole_with_their_columns(node, site):
    labels = dict.fromkeys(("source", "part", "lot", "operator", "drawing"), SQL)
    labels = {name: f"{name} {text}" for name, text in labels.items()}
    good = node.measure(FRAME, limits="surface.pv_nm<1e6", quantity="wavefront", **labels)
    unsure = node.measure(FRAME, limits="surface.pv_nm<1e6", aperture="15,12,14")
    failed = node.finished(node.submit(FRAME, trim=40))
    node.measure(FRAME, keep="none")
    said = "lab-1: caught up, with 3 results forwarded\n"
    assert once(node, site.address()) == (0, said, "")
    assert json.loads(once(node, site.address(), "--json")[1]) == {"node": "lab-1", "forwarded": 0}
    check_holds(site, node.history())

    def row(result, columns):
        tables = "flatd.results LEFT JOIN flatd.parts USING (id)"
        return site.rows(f"SELECT {columns} FROM {tables} WHERE id = %s", result["id"])[0]

    assert row(good, ", ".join(labels)) == tuple(labels.values())
    store, time = node.get("/v1/info").ok()["store"]["id"], good["received_at"]
    assert row(good, "node, store, seq") == ("lab-1", store, 1)
    assert row(good, "received_at") == (datetime.fromisoformat(time),)
    assert row(good, "pv_nm, rms_nm") == (good["surface"]["pv_nm"], good["surface"]["rms_nm"])
    judged = "status, quantity, verdict, doubts"
    assert row(good, judged) == ("done", "wavefront", "pass", [])
    assert row(unsure, judged) == ("done", "surface", "undecided", ["aperture_unfilled"])
    assert row(failed, f"{judged}, pv_nm") == ("failed", None, None, None, None)


def test_the_results_of_the_first_release_arrive_with_their_verdicts(site, tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/released-0.1.0.tar.xz") as archive:
        for member in (each for each in archive if each.isfile()):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    with Daemon(state_dir=tmp_path / "state") as node:
        catch_up(node, site)
        check_holds(site, node.history())
        for verdict in ("pass", "fail"):
            ids = site.column("SELECT id FROM flatd.parts WHERE verdict = %s", verdict)
            assert set(ids) == {result["id"] for result in node.history(verdict=verdict)} != set()


class Bench:
    """A node that is killed and started again on one socket, while frames are sent to it."""

    def __init__(self, folder):
        self.keys = {"node": "twin", "state_dir": folder, "socket": folder.with_suffix(".sock")}
        self.daemon, self.url = Daemon(**self.keys), f"unix://{self.keys['socket']}"
        self.sent, self.mistakes = 0, []

    def ask(self, question):
        answers = []

        def answered():
            if self.daemon.process.poll() is None:  # or another program may have its port by now
                with suppress(OSError, HTTPException):
                    answers.append(question(self.daemon))
            return answers

        wait_until(answered, "the node answers")
        return answers[0]

    def measure(self, part):
        return self.ask(lambda node: node.measure(FRAME, key=part, part=part, keep="result"))

    def send(self, count):
        """Beside every 20 results goes a mistake, which is deleted after the last of them."""
        while self.sent < count:
            if self.sent % 20 == 0:
                self.mistakes.append(self.measure(f"mistake {self.sent}")["id"])
            self.measure(self.sent)
            self.sent += 1
            if self.sent % 20 == 0:
                self.ask(lambda node: node.request("DELETE", f"{MEASUREMENTS}/{self.mistakes[-1]}"))

    def kill(self):
        with self.daemon:
            self.daemon.kill()

    def start(self):
        self.daemon = Daemon(**self.keys)


@pytest.mark.lengthy
def test_each_result_arrives_once_through_kills_of_everything(site, tmp_path_factory):
    """The nodes have one name, and the first has two forwarders."""
    each, rounds = (5000, 15) if THOROUGH else (300, 2)
    chance, folder = random.Random(21), tmp_path_factory.mktemp("kills")
    with ExitStack() as stack:
        benches = [Bench(folder / name) for name in "ab"]
        for bench in benches:
            stack.callback(lambda bench=bench: bench.daemon.__exit__())
        forwarders = [
            stack.enter_context(Forwarder(bench.url, site.address()))
            for bench in (*benches, benches[0])
        ]
        for forwarder in forwarders:
            forwarder.says("caught up")
        victims = [*benches, *forwarders, site.server] * rounds
        chance.shuffle(victims)
        senders = stack.enter_context(ThreadPoolExecutor(2))
        for turn, victim in enumerate(victims):
            start, end = (each * step // len(victims) for step in (turn, turn + 1))
            sending = [senders.submit(bench.send, end) for bench in benches]
            moment = chance.randrange(start, end)
            wait_until(lambda moment=moment: benches[0].sent >= moment, "it is time to kill")
            victim.kill()
            victim.start()
            for sender in sending:
                sender.result()
        mistakes = {id for bench in benches for id in bench.mistakes}
        deleted = "SELECT id FROM flatd.deletions"
        wait_until(lambda: set(site.column(deleted)) == mistakes, "the deletions have arrived")
        site.rows("DELETE FROM flatd.results WHERE withdrawn")
        wait_for_rows(site, 2 * each)
        histories = [bench.daemon.history() for bench in benches]
    for history in histories:
        assert [result["part"] for result in history] == [str(number) for number in range(each)]
    check_holds(site, histories[0] + histories[1])
    assert site.column("SELECT count(*) FROM flatd.measurements") == [2 * each]


def test_a_page_and_its_place_are_kept_together_or_not_at_all(node, site):
    catch_up(node, site)
    results = measure(node, 220)
    site.rows(
        """
        CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON flatd.results INITIALLY DEFERRED
        FOR EACH ROW WHEN (new.seq = 210) EXECUTE FUNCTION full_disk()
        """
    )
    full = "the database cannot take results now: No space left on device"
    assert once(node, site.address()) == (3, "", f"flatctl: {full}\n")
    check_holds(site, results[:200])
    assert site.column("SELECT last_seq FROM flatd.places") == [200]
    with Forwarder(node.url, site.address()) as forwarder:
        forwarder.says(f"waiting, because {full}")
        site.rows("DROP FUNCTION full_disk CASCADE")
        forwarder.says("caught up, with 20 results")
        assert forwarder.log.count("waiting") == 1
    check_holds(site, results)


def test_forwarders_that_start_together_make_one_schema_and_share_the_work(node, site):
    results = measure(node, 30)
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda _: once(node, site.address(), "--json"), range(4)))
    assert [(status, said) for status, _, said in runs] == [(0, "")] * 4
    assert sum(json.loads(out)["forwarded"] for _, out, _ in runs) == 30
    check_holds(site, results)


def back_up(state, target):
    subprocess.run([FLATD, "--state-dir", state, "--backup", target], check=True)


def test_restored_copied_and_new_stores_lose_and_double_nothing(site, tmp_path):
    with Daemon(state_dir=tmp_path / "first") as node:
        results = measure(node, 2)
        back_up(node.state, tmp_path / "second")
        results += measure(node, 3)
        catch_up(node, site)
    # The forwarder never sees the second store, whose began_after is the one that matters.
    with Daemon(state_dir=tmp_path / "second") as node:
        results += measure(node, 4)
    shutil.copytree(tmp_path / "second", tmp_path / "third")
    for name in ("third", "second", "new", "first"):
        with Daemon(state_dir=tmp_path / name) as node:
            results += measure(node, 1)
            assert catch_up(node, site) == ""
        check_holds(site, results)


@pytest.mark.parametrize(("since", "deleted"), [(1, False), (3, False), (5, False), (5, True)])
def test_a_store_that_is_rolled_back_under_its_old_id_loses_nothing(site, state, since, deleted):
    with Daemon(state_dir=state) as node:
        results = measure(node, 2)
    snapshot = (state / "flatd.db").read_bytes()
    with Daemon(state_dir=state) as node:
        results += measure(node, 3)
        catch_up(node, site)
    (state / "flatd.db").write_bytes(snapshot)
    with Daemon(state_dir=state) as node:
        results += measure(node, since)
        if deleted:  # the one that now has the forwarder's last seq
            delete(node, results.pop(-3))
        assert "reading it from its start" in catch_up(node, site)
        assert catch_up(node, site) == ""
    assert len(site.rows("SELECT * FROM flatd.places")) == 1
    check_holds(site, results)


def test_a_database_that_is_restored_under_a_running_forwarder_is_filled_again(node, site):
    results = measure(node, 5)
    with Forwarder(node.url, site.address()) as forwarder:
        forwarder.says("caught up")
        site.rows(
            "UPDATE flatd.places SET last_seq = 2, last_id = %s;"
            "DELETE FROM flatd.results WHERE seq > 2",
            results[1]["id"],
        )
        wait_for_rows(site, 5)
    check_holds(site, results)


def test_a_proxy_that_turns_from_one_node_to_another_is_found_out(node, site):
    info = node.get("/v1/info").body
    with Daemon() as other:
        measure(other, 1)
        head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(info)
        with Proxy(other, head + info) as proxy:
            status, _, said = once(proxy, site.address())
    assert (status, "give each node a forwarder of its own" in said) == (3, True), said
    assert site.column("SELECT last_seq FROM flatd.places") == [0]


def test_deletions_are_told_if_they_come_first_and_remove_no_row_afterwards(node, site):
    results = measure(node, 5)
    delete(node, results.pop(0))
    delete(node, results.pop(1))
    said = "flatctl: lab-1 has deleted 2 results, which cannot be forwarded\n"
    assert catch_up(node, site) == said
    delete(node, results[-1])
    site.rows("DELETE FROM flatd.results WHERE id = %s", results.pop(0)["id"])
    results += measure(node, 1)
    assert catch_up(node, site) == ""
    check_holds(site, results)


def test_a_deletion_withdraws_a_result_but_retention_does_not(site, state):
    with Daemon(state_dir=state) as node:
        sound, mistaken, pardoned = measure(node, 3)
        catch_up(node, site)
        for result in (mistaken, pardoned, node.measure(FRAME, keep="none")):
            delete(node, result)
        catch_up(node, site)
        assert counted(site) == {sound["id"]}
        site.rows("UPDATE flatd.results SET withdrawn = false WHERE id = %s", pardoned["id"])
    with Daemon(state_dir=state, retain_days=1e-5) as node:
        wait_until(lambda: not node.history(), "retention has removed the last result")
        listed = node.get("/v1/deletions").ok()["deletions"]
        assert [(each["number"], each["id"]) for each in listed] == [
            (1, mistaken["id"]),
            (2, pardoned["id"]),
        ]
        assert node.get("/v1/deletions", after=1).ok()["deletions"] == listed[1:]
        site.rows("DELETE FROM flatd.places")
        catch_up(node, site)
    assert counted(site) == {sound["id"], pardoned["id"]}


def test_more_deletions_than_fit_on_a_page_all_arrive(node, site):
    sound, *mistaken = measure(node, 203)
    catch_up(node, site)
    for result in mistaken:
        delete(node, result)
    catch_up(node, site)
    assert counted(site) == {sound["id"]}


@pytest.mark.parametrize("since", [1, 2, 3])
def test_deletions_outlast_a_rollback_and_so_do_those_that_take_their_numbers(site, state, since):
    with Daemon(state_dir=state) as node:
        results = measure(node, 7)
        catch_up(node, site)
    snapshot = (state / "flatd.db").read_bytes()
    for count in (2, since):
        (state / "flatd.db").write_bytes(snapshot)
        with Daemon(state_dir=state) as node:
            for _ in range(count):
                delete(node, results.pop())
            catch_up(node, site)
        assert counted(site) == {result["id"] for result in results}
    with Daemon(state_dir=state) as node:
        site.rows("DELETE FROM flatd.results; DELETE FROM flatd.places")
        catch_up(node, site)
    assert counted(site) == {result["id"] for result in results}


def test_the_site_counts_what_the_nodes_own_statistics_count(node, site):
    def check(passed, failed, undecided, unjudged=0):
        catch_up(node, site)
        own = node.get(STATISTICS, lot="L", points=True).ok()
        rows = site.rows(
            "SELECT id, number, pv_nm, verdict, (result #>> '{surface,pv_nm}')::float8"
            " FROM flatd.measurements WHERE lot = 'L'"
        )
        verdicts = [row[3] for row in rows]
        counts = [verdicts.count(each) for each in ("pass", "fail", "undecided", None)]
        assert counts == [passed, failed, undecided, unjudged]
        assert counts == [*map(own["outcomes"].get, ("pass", "fail", "undecided")), own["unjudged"]]
        assert {(id, number): (pv, same) for id, number, pv, _, same in rows} == {
            (each["id"], each.get("number")): (each["value"],) * 2 for each in own["points"]
        }

    judged = {"lot": "L", "limits": "surface.pv_nm<300"}
    tray = np.hstack([np.pad(flat(40, 40) * k, 4, constant_values=np.nan) for k in (1, 3, 1.5)])
    node.measure(npy(tray), parts="each", **judged)
    check(2, 1, 0)
    node.measure(with_pv(298), uncertainty="surface.pv_nm:4", **judged)
    node.measure(with_pv(10), lot="L")
    node.finished(node.submit(FRAME, trim=40, **judged))
    first, repeat = (node.measure(with_pv(350), part="A", **judged) for _ in range(2))
    check(2, 3, 1, 1)

    loose = {"limits": "surface.pv_nm<400"}
    draft = reanalyse(node, first, draft=True)
    renamed = reanalyse(node, draft, part="B", **loose)
    check(3, 2, 1, 1)
    kept = reanalyse(node, reanalyse(node, repeat, draft=True), draft=True, **loose)
    node.request("POST", f"{MEASUREMENTS}/{kept['id']}/keep").ok()
    path = f"{MEASUREMENTS}/{first['id']}/reanalyze"
    node.finished(node.request("POST", path, trim=40, wait=False).headers["Location"])
    check(4, 1, 1, 1)
    assert [each.get("original") for each in (first, draft, renamed)] == [None, *[first["id"]] * 2]

    site.rows("DELETE FROM flatd.results WHERE id = %s; DELETE FROM flatd.places", first["id"])
    check(4, 1, 1, 1)
    delete(node, renamed)
    check(3, 2, 1, 1)
    reanalyse(node, repeat, lot="other")
    check(2, 2, 1, 1)


def test_reanalyses_by_an_earlier_flatd_count_once(site, state):
    with Daemon(state_dir=state) as node:
        first = node.measure(FRAME, part="A")
        again = reanalyse(node, reanalyse(node, first, trim=1), trim=2)
        last = reanalyse(node, reanalyse(node, again, draft=True), part="B")
    with closing(sqlite3.connect(state / "flatd.db")) as store, store:
        store.execute("UPDATE results SET body = json_remove(body, '$.original')")
    with Daemon(state_dir=state) as node:
        catch_up(node, site)
    assert counted(site) == {last["id"]}


def test_the_view_does_not_compare_every_pair_of_rows_before_postgres_has_statistics(node, site):
    measure(node, 1)
    catch_up(node, site)
    site.rows(
        "SELECT flatd.add_result(store, result || jsonb_build_object('id', 'copy-' || number))"
        " FROM flatd.results, generate_series(1, 999) AS number"
    )
    query = "SELECT count(verdict) FROM flatd.measurements WHERE first_received_at > '2000-01-01'"
    plan = "\n".join(site.column(f"EXPLAIN ANALYZE {query}"))
    assert sum(map(int, re.findall(r"Rows Removed by .*: (\d+)", plan))) == 0, plan


def test_what_postgres_refuses_is_set_aside_and_holds_up_nothing(site, state):
    with Daemon(state_dir=state) as node:
        results = [node.measure(FRAME, part=part) for part in ("plain", "huge", "barred", "sound")]
    with closing(sqlite3.connect(state / "flatd.db")) as store, store:
        change = "UPDATE results SET body = replace(body, ?, ?) WHERE seq = ?"
        store.execute(
            change, (f'"pv_nm":{str(results[1]["surface"]["pv_nm"])[:4]}', '"pv_nm":1e9', 2)
        )
    with Daemon() as empty:
        catch_up(empty, site)
    site.rows("ALTER TABLE flatd.results ADD CONSTRAINT house_rule CHECK (part <> 'barred')")
    with Daemon(state_dir=state) as node:
        status, _, said = once(node, site.address())
        assert (status, "would not take 2 results" in said) == (1, True)
        parts = site.column("SELECT part FROM flatd.results ORDER BY seq")
        assert parts == ["plain", "sound"]
        ((reason, text),) = site.rows(
            "SELECT reason, result FROM flatd.set_aside WHERE id = %s", results[2]["id"]
        )
        assert "house_rule" in reason
        assert json.loads(text)["fit"] == results[2]["fit"]

        site.rows("ALTER TABLE flatd.results DROP CONSTRAINT house_rule; DELETE FROM flatd.places")
        once(node, site.address())
    assert site.column("SELECT id FROM flatd.set_aside") == [results[1]["id"]]
    assert "barred" in site.column("SELECT part FROM flatd.results")
