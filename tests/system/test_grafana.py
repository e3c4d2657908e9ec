"""The Grafana dashboard's queries, filled in as Grafana would, against a forwarded database."""

import json
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from support.daemon import MEASUREMENTS, ROOT, Daemon, wait_until
from support.files import flat, npy
from support.forwarding import catch_up

DASHBOARD = ROOT / "deploy/grafana/site-history.json"
pytestmark = pytest.mark.skipif(not DASHBOARD.exists(), reason="a bundle has no deploy folder")

# Grafana's sqlstring alone would spoil the double quote, and let the macro close the string.
ODD = "6\" flat'; DROP TABLE flatd.results; --\\ $__timeFilter(x) ${lot} =SUM(A1) µ"
HEIGHTS = np.random.default_rng(2).normal(size=(16, 16))
HEIGHTS -= HEIGHTS.mean()
HEIGHTS /= np.ptp(HEIGHTS)
RMS = HEIGHTS.std()
LIMIT = {"limits": "surface.pv_nm<50"}


class Grafana:
    """Follows sqlStringFormatter in @grafana/scenes, and the PostgreSQL plug-in's macros.go."""

    def __init__(self, site, role, since):
        dashboard = json.loads(DASHBOARD.read_text())
        variables = dashboard["templating"]["list"]
        self.queries = {
            each["name"]: each["query"] for each in variables if each["type"] == "query"
        }
        self.values = {each["name"]: each["current"]["value"] for each in variables[1:]}
        for panel in dashboard["panels"]:
            (target,) = panel["targets"]
            self.queries[panel["title"]] = target["rawSql"]
        self.site, self.role, self.since = site, role, since

    def rows(self, name):
        def quoted(found):
            return "'" + self.values[found[1]].replace("'", "''").replace('"', '\\"') + "'"

        def macro(found):
            assert found[1] == "__timeFilter"
            return f"{found[2]} BETWEEN '{self.since}' AND '2999-01-01T00:00:00Z'"

        sql = re.sub(r"\$\{(\w+):sqlstring\}", quoted, self.queries[name])
        sql = re.sub(r"\$(\w+)\(([^)]*)\)", macro, sql)
        return self.site.rows(f"SET ROLE {self.role}; {sql}")

    def choose(self, variable, text):
        self.values[variable] = dict(self.rows(variable))[text]

    def answers(self):
        """Every query's, with only the text of a variable's options."""
        found = {name: self.rows(name) for name in self.queries}
        return found | {name: [text for text, _ in found[name]] for name in self.values}


def near(value):
    return pytest.approx(value, rel=1e-5)


def at(result):
    return datetime.fromisoformat(result["received_at"])


def test_every_query_gives_what_was_planted(site):
    def measure(node, pv_nm, **options):
        result = node.measure(npy((pv_nm * HEIGHTS).astype(np.float32)), remove="piston", **options)
        # So that no two have the same time.
        wait_until(
            lambda: datetime.now(UTC) - at(result) > timedelta(milliseconds=2), "time passes"
        )
        return result

    with Daemon(node="east") as east, Daemon(node="west") as west:
        measure(east, 99, source="gpi", lot="old", part="old", **LIMIT)
        a = measure(
            east, 10, source="gpi", lot="L1", part="A", operator="A", drawing="D-7", **LIMIT
        )
        b = measure(east, 60, source="gpi", lot="L1", part="B", **LIMIT)
        c = measure(west, 80, source=ODD, lot=ODD, part=ODD, quantity="wavefront", **LIMIT)
        d = measure(west, 20, source="gpi", lot="L1", part="D", aperture="7.5,7.5,14", **LIMIT)
        e = measure(west, 30)
        west.finished(west.submit(npy(HEIGHTS), source="gpi", lot="L1", part="F", trim=40))
        path = f"{MEASUREMENTS}/{b['id']}/reanalyze"
        b["id"] = east.request("POST", path, limits="surface.pv_nm<70").ok()["id"]
        stores = [node.get("/v1/info").ok()["store"]["id"] for node in (east, west)]
        catch_up(east, site)
        catch_up(west, site)

    role = "grafana"
    site.rows(
        f"CREATE ROLE {role}; GRANT USAGE ON SCHEMA flatd TO {role};"
        f"GRANT SELECT ON ALL TABLES IN SCHEMA flatd TO {role};"
        "INSERT INTO flatd.set_aside VALUES ('east-1', 'a reason', '{}')"
    )
    grafana = Grafana(site, role, a["received_at"])
    points = [
        (a, "gpi, surface", 10),
        (b, "gpi, surface", 60),
        (c, f"{ODD}, wavefront", 80),
        (d, "gpi, surface, doubted", 20),
        (e, "west, surface", 30),
    ]

    def line(result, labels, quantity, pv_nm, verdict, doubts=""):
        figures = quantity, near(pv_nm), near(pv_nm * RMS)
        return at(result), *labels[:3], None, *labels[3:], *figures, verdict, doubts, result["id"]

    lines = [
        line(e, [None] * 5, "surface", 30, None),
        line(d, ["gpi", "L1", "D", None, None], "surface", 20, "undecided", "aperture_unfilled"),
        line(c, [ODD, ODD, ODD, None, None], "wavefront", 80, "fail"),
        line(b, ["gpi", "L1", "B", None, None], "surface", 60, "pass"),
        line(a, ["gpi", "L1", "A", "A", "D-7"], "surface", 10, "pass"),
    ]
    answers = grafana.answers()
    forwarders = answers.pop("Forwarders")
    assert [row[:3] for row in forwarders] == [("east", stores[0], 4), ("west", stores[1], 4)]
    assert all(row[3] > at(e) for row in forwarders)
    assert answers == {
        "source": ["(all)", ODD, "gpi"],
        "lot": ["(all)", ODD, "L1", "old"],
        "part": ["(all)", ODD, "A", "B", "D", "F"],
        "Yield": [(2 / 4,)],
        "Verdicts": [(2, 1, 1, 1)],
        "Not counted": [(1, 1)],
        "PV of the last 5,000": [(at(of), name, near(pv)) for of, name, pv in points],
        "RMS of the last 5,000": [(at(of), name, near(pv * RMS)) for of, name, pv in points],
        "Lots": [("L1", 3, 2, 0, 1, 2 / 3, at(d)), (ODD, 1, 0, 1, 0, 0, at(c))],
        "The last 200 measurements": lines,
    }

    for variable in ("source", "lot", "part"):
        grafana.choose(variable, ODD)
        answers = grafana.answers()
        assert answers["Yield"] == [(0,)]
        assert answers["Verdicts"] == [(0, 1, 0, 0)]
        assert answers["Not counted"] == [(0, 1)]
        assert answers["PV of the last 5,000"] == [(at(c), f"{ODD}, wavefront", near(80))]
        assert answers["RMS of the last 5,000"] == [(at(c), f"{ODD}, wavefront", near(80 * RMS))]
        assert [row[0] for row in answers["Lots"]] == [ODD]
        assert answers["The last 200 measurements"] == [lines[2]]
        assert variable == "part" or answers["part"] == ["(all)", ODD]
        grafana.choose(variable, "(all)")

    grafana.values["lot"] = "x') OR true; --"  # as if typed into the page's address
    assert grafana.rows("Yield") == [(None,)]


def test_each_part_of_a_tray_counts_and_has_its_own_line(site):
    tray = np.hstack([np.pad(flat(40, 40) * k, 4, constant_values=np.nan) for k in (1, 3, 1.5)])
    with Daemon(node="east") as node:
        result = node.measure(npy(tray), parts="each", limits="surface.pv_nm<300")
        catch_up(node, site)
    grafana = Grafana(site, "admin", result["received_at"])
    assert grafana.rows("Yield") == [(2 / 3,)]
    assert {name: pv for _, name, pv in grafana.rows("PV of the last 5,000")} == {
        f"east, part {part['number']}, surface": part["surface"]["pv_nm"]
        for part in result["parts"]
    }
