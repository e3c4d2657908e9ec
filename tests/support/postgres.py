"""A PostgreSQL server of the tests' own, on loopback and a Unix socket in a scratch folder."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

import psycopg2

from support.daemon import PATIENCE_S, wait_until

# Its superuser needs no password. Every other role does.
ADMIN = "admin"
ACCESS = f"local all {ADMIN} trust\nlocal all all scram-sha-256\n"
ACCESS += "host all all 127.0.0.1/32 scram-sha-256\n"
# A kill does not lose what the kernel holds, so nothing needs to reach the disk.
SETTINGS = ("fsync=off", "jit=off", "shared_buffers=16MB", "autovacuum=off")


def find_programs() -> Path | None:
    """The server's bin folder, which Debian keeps off the path."""
    search = [*os.get_exec_path(), *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    initdb = shutil.which("initdb", path=os.pathsep.join(search))
    return Path(initdb).resolve().parent if initdb else None


def within_reach(programs: Path, folder: Path) -> Path:
    """Copies a server that ./dev unpacked, since `nobody` may not be able to enter the checkout."""
    if ".tools" not in programs.parts:
        return programs
    usr = programs.parents[3]
    for part in ("lib/postgresql", "share/postgresql"):
        unused = shutil.ignore_patterns("bitcode", "man")
        shutil.copytree(usr / part, folder / part, symlinks=True, ignore=unused)
    return folder / programs.relative_to(usr)


class Postgres:
    """PostgreSQL will not run as root, so there it runs as `nobody`."""

    def __init__(self, programs: Path) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="flatd-postgres-")
        self.folder = Path(self.scratch.name)
        self.data = self.folder / "data"
        self.launch: dict[str, Any] = {"cwd": self.folder, "env": {"LC_ALL": "C"}}
        if os.geteuid() == 0:
            programs = within_reach(programs, self.folder)
            shutil.chown(self.folder, "nobody")
            self.launch |= {"user": "nobody", "group": 65534, "extra_groups": []}
        self.programs = programs
        initdb: list[Any] = [
            programs / "initdb",
            "--no-sync",
            "--auth=reject",
            "-E",
            "UTF8",
            "-U",
            ADMIN,
        ]
        subprocess.run([*initdb, self.data], check=True, stdout=subprocess.DEVNULL, **self.launch)
        (self.data / "pg_hba.conf").write_text(ACCESS)
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port: int = spare.getsockname()[1]
        self.start()

    def start(self) -> None:
        """It exits at once while a killed server's processes linger, and is then started again."""
        command: list[Any] = [self.programs / "postgres", "-D", self.data, "-k", self.folder]
        command += ["-h", "127.0.0.1", "-p", str(self.port)]
        command += [f"--{setting}" for setting in SETTINGS]

        def spawn() -> subprocess.Popen[Any]:
            with (self.folder / "log").open("a") as log:
                return subprocess.Popen(command, stderr=log, **self.launch)

        self.process: subprocess.Popen[Any] = spawn()

        def answers() -> bool:
            if self.process.poll() is not None:
                self.process = spawn()
            with suppress(psycopg2.OperationalError):
                return bool(Database(self, "postgres").rows("SELECT 1"))
            return False

        wait_until(answers, "PostgreSQL answers")

    def signal(self, number: int) -> None:
        """To the server and its processes. It is stopped first, so that it starts no more."""
        self.process.send_signal(signal.SIGSTOP)
        children = subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True)
        for pid in (*map(int, children.stdout.split()), self.process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.process.wait(PATIENCE_S)

    def create(self, name: str, clauses: str = "") -> "Database":
        Database(self, "postgres").rows(f"CREATE DATABASE {name} {clauses}")
        return Database(self, name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(PATIENCE_S)
        self.scratch.cleanup()


class Database:
    def __init__(self, server: Postgres, name: str) -> None:
        self.server, self.name = server, name

    def address(self, user: str = ADMIN) -> str:
        return f"host={self.server.folder} port={self.server.port} dbname={self.name} user={user}"

    def connect(self) -> Any:
        return psycopg2.connect(self.address(), client_encoding="UTF8")

    def rows(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        with closing(self.connect()) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(sql, values or None)
            return list(cursor) if cursor.description else []

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]
