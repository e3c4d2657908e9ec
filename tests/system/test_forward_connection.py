"""How flatctl forward reaches its database and its node, and what it says when it cannot."""

import itertools
import signal
from contextlib import closing

import pytest

from support.daemon import Daemon, wait_until
from support.forwarding import (
    Forwarder,
    catch_up,
    check_holds,
    forward,
    measure,
    once,
    wait_for_rows,
)

PASSWORD = "s3cret/pass"
ROLES = itertools.count()


@pytest.fixture
def node():
    with Daemon(node="lab-1") as daemon:
        yield daemon


def add_owner(site):
    """A role with a password, which owns the database and is no superuser."""
    role = f"forwarder{next(ROLES)}"
    site.rows(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
    site.rows(f"ALTER DATABASE {site.name} OWNER TO {role}")
    return role


def passfile(path, password):
    path.touch(0o600)
    path.write_text(f"*:*:*:*:{password}\n")
    return path


def test_a_database_that_is_away_is_waited_for(node, site):
    results = measure(node, 2)
    site.server.kill()
    try:
        status, _, said = once(node, site.address())
        forwarder = Forwarder(node.url, site.address())
        forwarder.says("waiting, because the database cannot be reached")
    finally:
        site.server.start()
    with forwarder:
        forwarder.says("caught up, with 2 results")
    assert (status, said.count("\n")) == (3, 1)
    assert said.startswith("flatctl: the database cannot be reached: connection to server on")
    check_holds(site, results)


@pytest.mark.lengthy
def test_a_connection_that_falls_silent_is_given_up(node, site):
    catch_up(node, site)
    with Forwarder(node.url, site.address(), "--timeout-s", "0.5") as forwarder:
        forwarder.says("caught up")
        site.server.signal(signal.SIGSTOP)
        try:
            before = len(forwarder.log)
            wait_until(
                lambda: "waiting, because the database" in forwarder.log[before:], "it tells"
            )
            results = measure(node, 1)
        finally:
            site.server.signal(signal.SIGCONT)
        wait_for_rows(site, 1)
    check_holds(site, results)


def test_a_lock_is_not_waited_for_past_the_limit_or_past_sigterm(node, site):
    catch_up(node, site)
    waiting = "SELECT pid FROM pg_locks WHERE NOT granted AND relation = 'flatd.places'::regclass"
    with closing(site.connect()) as holder:
        holder.cursor().execute("LOCK flatd.places")
        status, _, said = once(node, site.address(), "--timeout-s", "0.3")
        assert status == 3, said
        wait_until(lambda: not site.rows(waiting), "the server has given up too")
        with Forwarder(node.url, site.address()):
            wait_until(lambda: site.rows(waiting), "the forwarder is held up")


def test_a_wrong_password_ends_a_new_forwarder_but_not_one_that_has_worked(node, site, tmp_path):
    role, path = add_owner(site), tmp_path / "pgpass"
    words = ["--url", node.url, "--database", site.address(role)]
    for env, cause in [
        ({}, "no password supplied"),
        ({"PGPASSFILE": passfile(path, "n0t-it")}, "password authentication failed"),
    ]:
        status, _, said = forward(*words, **env)
        assert (status, cause in said, "n0t-it" in said) == (1, True, False), said
        assert said.startswith("flatctl: the database refuses the connection: ")

    with Forwarder(node.url, site.address(role), PGPASSFILE=passfile(path, PASSWORD)) as forwarder:
        forwarder.says("caught up")
        site.rows(f"ALTER ROLE {role} PASSWORD 'an0ther'")
        site.rows("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = %s", role)
        forwarder.says("password authentication failed")
        results = measure(node, 1)
        passfile(path, "an0ther")
        wait_for_rows(site, 1)
        assert PASSWORD not in forwarder.log
    check_holds(site, results)


def test_the_manuals_set_up_works_over_tcp_with_a_password(node, site, tmp_path):
    role, port, path = add_owner(site), site.server.port, tmp_path / "pgpass"
    path.touch(0o600)
    path.write_text(f"127.0.0.1:{port}:site:{role}:{PASSWORD}\n")
    results = []
    as_unit = {"PGHOST": "127.0.0.1", "PGPORT": str(port), "PGDATABASE": "site", "PGUSER": role}
    for words, env in [
        (["--database", f"host=127.0.0.1 port={port} dbname=site user={role}"], {}),
        (["--database", f"postgresql://{role}@127.0.0.1:{port}/site"], {}),
        ([], as_unit),
    ]:
        results += measure(node, 1)
        done = forward("--once", "--url", node.url, *words, PGPASSFILE=path, **env)
        assert done == (0, "lab-1: caught up, with 1 result forwarded\n", "")
    check_holds(site, results)


def test_a_service_file_names_the_database_and_a_schema_may_be_made_beforehand(
    node, site, tmp_path
):
    role = add_owner(site)
    site.rows(f"ALTER DATABASE {site.name} OWNER TO admin")
    lines = ["[site]", *site.address(role).split(), f"password={PASSWORD}"]
    (tmp_path / "services").write_text("\n".join(lines))
    env = {"PGSERVICEFILE": tmp_path / "services", "PGSERVICE": "site"}
    results = measure(node, 1)
    status, _, said = forward("--url", node.url, **env)
    assert (status, "refuses the forwarder: permission denied" in said) == (1, True), said
    status, _, said = forward("--url", node.url, **env | {"PGSERVICE": "other"})
    assert (status, 'service "other" not found' in said) == (1, True), said
    site.rows(f"CREATE SCHEMA flatd AUTHORIZATION {role}")
    assert forward("--once", "--url", node.url, **env)[0] == 0
    check_holds(site, results)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--database", "host=/nonexistent password=s3cret"], "holds a password"),
        (["--database", "host=/nonexistent sslpassword='s3cret'\n"], "holds a password"),
        (["--database", "postgresql://me:s3cret@%2Fnonexistent/site"], "holds a password"),
        (["--database", "postgresql://me:s3cret/x@%2Fnonexistent/site"], "holds a password"),
        (["--database", "postgresql://%2Fnonexistent/site?password=s3cret"], "holds a password"),
        (["--database", "host=/nonexistent password=my s3cret"], "cannot be read"),
        (["postgresql://me:s3cret@%2Fnonexistent/site"], "name the database with --database"),
        ([], "name the database with --database"),
    ],
)
def test_a_mistake_in_naming_the_database_is_refused_and_not_repeated(daemon, words, cause):
    status, out, said = forward("--once", "--url", daemon.url, *words, PGHOST="/nonexistent")
    assert (status, cause in said, "s3cret" in out + said) == (2, True, False), said


def test_an_address_in_place_of_a_name_in_pgdatabase_is_refused_and_not_repeated(daemon, site):
    env = {"PGHOST": site.server.folder, "PGPORT": str(site.server.port), "PGUSER": "admin"}
    for address in ("postgresql://me:s3cret@%2Fnonexistent/site", "dbname=site password=s3cret"):
        status, _, said = forward("--once", "--url", daemon.url, PGDATABASE=address, **env)
        assert (status, "only a database's name" in said, "s3cret" in said) == (2, True, False), (
            said
        )


def test_a_database_that_does_not_suit_is_refused_and_left_alone(node, site):
    latin = site.server.create("latin", "ENCODING 'LATIN1' TEMPLATE template0")
    catch_up(node, site)
    site.rows("UPDATE flatd.schema_version SET version = 99")
    measure(node, 1)
    for address, cause in [
        (latin.address(), "encoding is LATIN1"),
        (site.address(), "version 99 of the schema, from a newer flatctl"),
        (site.address() + " dbname=typo", 'database "typo" does not exist'),
    ]:
        status, _, said = forward("--url", node.url, "--database", address)
        assert (status, cause in said) == (1, True), said
    assert latin.column("SELECT to_regnamespace('flatd')") == [None]
    check_holds(site, [])


def test_a_guarded_node_needs_a_token_to_read_over_any_transport(site, tmp_path):
    read, write = "reader-0123456789abcdef", "writer-0123456789abcdef"
    (tmp_path / "tokens").write_text(f"read {read}\nwrite {write}\n")
    (tmp_path / "token").write_text(read)
    with Daemon(tokens_file=tmp_path / "tokens") as node:
        results = []
        status, _, said = forward("--url", node.url, "--database", site.address())
        assert (status, "the node refuses the forwarder" in said) == (1, True), said
        for url in (node.url, node.zmq.endpoint):
            results += measure(node.sending(authorization=f"Bearer {write}"), 1)
            flags = ["--database", site.address(), "--token-file", tmp_path / "token"]
            assert forward("--once", "--url", url, *flags)[0] == 0
            check_holds(site, results)
    gone = f"unix://{tmp_path}/none"
    status, _, said = forward("--once", "--url", gone, "--database", site.address())
    assert (status, "the node cannot be read" in said) == (3, True), said
