import ctypes
import functools
import importlib.util
import json
import os
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest

from support.daemon import Daemon, StartError

pytest.register_assert_rewrite("support.promise")


def pytest_configure():
    """NumPy's spinning threads would starve the daemons, which must not inherit the setting."""
    with mock.patch.dict(os.environ, OPENBLAS_NUM_THREADS="1"):
        importlib.import_module("scipy.linalg")
        # The plugins that come with Debian's astropy have loaded it before this.
        with suppress(OSError):
            ctypes.CDLL("libopenblas.so.0").openblas_set_num_threads(1)


@functools.cache
def cuda_trouble():
    """Why the CUDA back end cannot run here, or None."""
    try:
        with Daemon(backend="cuda"):
            return None
    except StartError as error:
        # Any other failure to start is a fault, not a missing GPU.
        if "backend=cuda cannot start" not in str(error) or os.environ.get("FLATD_NEED_GPU"):
            raise
        return str(error).strip().rpartition("cannot start: ")[2]


@pytest.fixture(scope="session")
def gpu():
    if cuda_trouble():
        pytest.skip(f"needs a GPU: {cuda_trouble()}")


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def backend(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture(scope="session")
def engine(backend):
    """A daemon on each back end in turn."""
    with Daemon(backend=backend, recent_mib=64) as daemon:
        yield daemon


@pytest.fixture(scope="session")
def daemon():
    """A daemon for tests in which the back end plays no part."""
    with Daemon(node="lab1", recent_mib=64) as daemon:
        yield daemon


@pytest.fixture(scope="session")
def chromium():
    with pytest.importorskip("support.browser").Browser() as browser:
        yield browser


@pytest.fixture(scope="session")
def pyzmq():
    if not importlib.util.find_spec("zmq"):
        pytest.skip("needs pyzmq")


@pytest.fixture(params=["http", "zmq"])
def over(request):
    """Gives a daemon's client for each transport in turn."""
    if request.param == "http":
        return lambda daemon: daemon
    request.getfixturevalue("pyzmq")
    return lambda daemon: daemon.zmq


@pytest.fixture(scope="session")
def corpus():
    """Real instrument files by name: their bytes and their manifest entry."""
    folder = Path(os.environ.get("FLATD_CORPUS", "/nonexistent"))
    if not (folder / "manifest.json").exists():
        pytest.skip("needs real instrument files in $FLATD_CORPUS")
    entries = {
        prefix + entry["name"]: entry
        for prefix in ("", "more/")
        for entry in json.loads((folder / prefix / "manifest.json").read_text())
    }
    return lambda name: ((folder / name).read_bytes(), entries[name])


@pytest.fixture(scope="session")
def site_database():
    pytest.importorskip("psycopg2")
    from support.postgres import Postgres, find_programs

    if not (programs := find_programs()):
        pytest.skip("needs PostgreSQL's server")
    with Postgres(programs) as server:
        yield server.create("site")


@pytest.fixture
def site(site_database):
    """A PostgreSQL database that no forwarder has used."""
    site_database.rows("DROP SCHEMA IF EXISTS flatd CASCADE; ALTER DATABASE site OWNER TO admin")
    return site_database


@pytest.fixture
def state(tmp_path):
    """A state folder that outlives its daemons."""
    return tmp_path / "state"


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter:
        counts = {name: len(reporter.stats.get(name, [])) for name in reporter.stats}
        passed, skipped = counts.get("passed", 0), counts.get("skipped", 0)
        failed = counts.get("failed", 0) + counts.get("error", 0)
        reporter.write_line(f"{passed} passed, {failed} failed, {skipped} skipped")
