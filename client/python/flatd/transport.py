"""Retries, and HTTP with kept-alive connections. It always connects directly, with no proxy."""

from __future__ import annotations

import json
import logging
import os
import random
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection, InvalidURL
from typing import TypeVar
from urllib.parse import urlsplit

from flatd.encoding import query
from flatd.error import Error

T = TypeVar("T")
log = logging.getLogger("flatd")

RETRIED = (429, 502, 503)
BROKEN = (OSError, HTTPException)
HUNG_UP = (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 5.0
FIRST_CONNECT_S = 3.0
PIECE = 1 << 20


class Unavailable(Exception):
    """A refusal that may pass."""

    def __init__(self, error: Error, retry_after: str) -> None:
        self.error = error
        self.retry_after_s = int(retry_after) if retry_after.isdecimal() else 0


def refusal(status: int, body: bytes, retry_after: str) -> Error | Unavailable:
    try:
        problem = json.loads(body)
        error = Error(problem["code"], problem["detail"], status)
        error.problem = problem
    except (ValueError, KeyError, TypeError):
        error = Error("bad_reply", f"{status} came with {body[:200]!r}", status)
    if status in RETRIED:
        return Unavailable(error, retry_after)
    return error


class Transport(ABC):
    def __init__(self, url: str, token: str, timeout_s: float, retry_s: float) -> None:
        self.url = url
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.timeout_s = timeout_s
        self.retry_s = retry_s
        self.answered = False
        self.warned = False

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def request(self, method: str, path: str, options: Mapping[str, str], body: bytes) -> bytes: ...

    @abstractmethod
    def events(
        self, path: str, options: Mapping[str, str], last_id: str
    ) -> Generator[bytes, None, None]:
        """Yields b"" whenever it has connected, and the data of each Server-Sent Event."""

    def persist(self, attempt: Callable[[], T]) -> T:
        """Repeats an attempt for up to retry_s after its first failure."""
        deadline, pause_s = None, FIRST_PAUSE_S
        while True:
            try:
                return attempt()
            except Unavailable as refused:
                error, least_s = refused.error, refused.retry_after_s
            except InvalidURL as invalid:
                raise Error("bad_url", f"{self.url}: {invalid}") from invalid
            except BROKEN as broken:
                if isinstance(broken, ssl.SSLError) and not isinstance(broken, HUNG_UP):
                    raise Error("tls_failure", f"{self.url}: {broken}") from broken
                error, least_s = Error("no_answer", f"{self.url}: {broken}"), 0
            deadline = deadline or time.monotonic() + self.retry_s
            left_s = deadline - time.monotonic()
            if left_s <= least_s:
                raise error
            if not self.answered and not self.warned:  # more likely a wrong URL than a restart
                self.warned = True
                log.warning(
                    "no answer from %s; is flatd running there? Trying again for %g s",
                    error.detail,
                    self.retry_s,
                )
            time.sleep(min(least_s + pause_s * random.uniform(0.5, 1), left_s))
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)


class HttpTransport(Transport):
    def __init__(
        self,
        url: str,
        token: str,
        ca_file: str | os.PathLike[str] | None,
        timeout_s: float,
        retry_s: float,
    ) -> None:
        super().__init__(url, token, timeout_s, retry_s)
        parts = urlsplit(url)
        self.connect: Callable[[], HTTPConnection]
        if parts.scheme == "https" and parts.hostname:
            context = ssl.create_default_context(cafile=ca_file)
            self.connect = partial(
                HTTPSConnection, parts.netloc, timeout=timeout_s, context=context
            )
        elif parts.scheme == "http" and parts.hostname and not ca_file:
            self.connect = partial(HTTPConnection, parts.netloc, timeout=timeout_s)
        else:
            wanted = "https" if ca_file else "http or https"
            raise Error("bad_url", f"{url!r} is not an {wanted} URL")
        self.prefix = parts.path.rstrip("/")
        # By process, since a forked child on its parent's socket could read the parent's answer.
        self.pools: dict[int, list[HTTPConnection]] = {}

    @property
    def idle(self) -> list[HTTPConnection]:
        return self.pools.setdefault(os.getpid(), [])

    def close(self) -> None:
        for connection in self.pools.pop(os.getpid(), []):
            connection.close()

    def request(self, method: str, path: str, options: Mapping[str, str], body: bytes) -> bytes:
        target = path + query(options)

        def exchange(connection: HTTPConnection) -> bytes:
            with ExitStack() as on_failure:
                on_failure.callback(connection.close)
                answer = self.send(connection, method, target, body, {}).read()
                on_failure.pop_all()
            self.idle.append(connection)
            return answer

        def attempt() -> bytes:
            # That the daemon has closed an idle connection does not count as a failure.
            with suppress(IndexError, *HUNG_UP):
                return exchange(self.idle.pop())
            return exchange(self.connect())

        return self.persist(attempt)

    def events(
        self, path: str, options: Mapping[str, str], last_id: str
    ) -> Generator[bytes, None, None]:
        target = path + query(options)

        def attempt() -> tuple[HTTPConnection, HTTPResponse]:
            connection = self.connect()
            with ExitStack() as on_failure:
                on_failure.callback(connection.close)
                response = self.send(connection, "GET", target, b"", {"Last-Event-ID": last_id})
                on_failure.pop_all()
            return connection, response

        store = None
        while True:
            connection, response = self.persist(attempt)
            with closing(connection), response, suppress(*BROKEN):
                earlier, store = store, response.getheader("Flatd-Store")
                began_after = response.getheader("Flatd-Store-Began-After", last_id)
                if earlier not in (None, store) and int(began_after) < int(last_id):
                    last_id = began_after  # a restored store gives those seqs to other results
                    continue
                yield b""
                fields: dict[bytes, bytes] = {}
                for line in response:
                    if line not in (b"\n", b"\r\n"):
                        name, _, value = line.partition(b":")
                        fields[name] = value.strip()
                    elif b"data" in fields:  # an event that was cut short never gets here
                        last_id = fields.get(b"id", b"").decode() or last_id
                        yield fields[b"data"]
                        fields = {}
            time.sleep(FIRST_PAUSE_S)

    def open(self, connection: HTTPConnection) -> None:
        """The first try is brief, so that a host which is switched off is reported soon."""
        if not self.answered and not self.warned and self.retry_s > 0:
            connection.timeout = min(self.timeout_s, FIRST_CONNECT_S)
        connection.connect()
        connection.sock.settimeout(self.timeout_s)

    def send(
        self,
        connection: HTTPConnection,
        method: str,
        target: str,
        body: bytes,
        headers: dict[str, str],
    ) -> HTTPResponse:
        headers = {**self.headers, **headers, "Content-Length": str(len(body))}
        # In pieces, so that the timeout bounds a silence and not the whole upload.
        pieces = (memoryview(body)[at : at + PIECE] for at in range(0, len(body), PIECE))
        if not connection.sock:
            self.open(connection)
        with suppress(*HUNG_UP):  # the daemon refuses a huge body without reading it
            connection.request(method, self.prefix + target, pieces, headers)
        response = connection.getresponse()
        self.answered = True
        if response.length is None and not response.chunked:
            response.close()
            raise ConnectionError("the answer was cut short in its headers")
        if response.status >= 300:
            raise refusal(response.status, response.read(), response.getheader("Retry-After", ""))
        return response
