"""Frames that are large enough to be hashed on another thread while they arrive."""

import gzip
import shutil
import subprocess
import time
from itertools import pairwise

import numpy as np
import pytest

from support.daemon import Daemon, wait_until
from support.files import flat, npy

MIB = 1 << 20
FRAME = npy(flat(1301, 1303).astype(np.float32))  # 6.5 MiB, and no whole number of anything
QUERY = "?unit=nm&keep=result"
LENGTH = f"Content-Length: {len(FRAME)}"


def pieces():
    """From one byte to over 2 MiB, so that the hashing both waits and falls behind."""
    cuts = [0, 1, MIB - 1, MIB, MIB + 7, 3 * MIB + 333, 4 * MIB + 334, len(FRAME) - 1, len(FRAME)]
    return [FRAME[start:end] for start, end in pairwise(cuts)]


def whole(daemon):
    return daemon.measure(FRAME, keep="result")


def slowly(daemon):
    with daemon.send_head(LENGTH, query=QUERY) as connection:
        for piece in pieces():
            connection.sendall(piece)
            time.sleep(0.01)
        return daemon.read_socket(connection).ok()


def chunked(daemon):
    with daemon.send_head("Transfer-Encoding: chunked", query=QUERY) as connection:
        for piece in [*pieces(), b""]:
            connection.sendall(b"%x\r\n%b\r\n" % (len(piece), piece))
        return daemon.read_socket(connection).ok()


def gzipped(daemon):
    body = gzip.compress(FRAME, compresslevel=0)  # so that what arrives is large too
    return daemon.sending(Content_Encoding="gzip").measure(body, keep="result")


def keyed_but_not_kept(daemon):
    return daemon.measure(FRAME, keep="none", key="large upload")


@pytest.mark.concurrency
@pytest.mark.skipif(not shutil.which("xxhsum"), reason="needs xxhsum")
@pytest.mark.parametrize("send", [whole, slowly, chunked, gzipped, keyed_but_not_kept])
def test_the_checksum_is_the_files_however_it_is_sent(engine, send):
    summed = subprocess.run(["xxhsum", "-H2"], input=FRAME, capture_output=True, check=True)
    assert send(engine)["input"]["xxh128"] == summed.stdout.split()[0].decode()


@pytest.mark.concurrency
def test_an_upload_that_is_cut_off_gives_its_memory_back(backend):
    with Daemon(backend=backend, recent_mib=0) as daemon:
        first = whole(daemon)
        for sent in (0, MIB + 1, 5 * MIB, len(FRAME) - 1):
            daemon.wait_until_idle()
            with daemon.send_head(LENGTH, query=QUERY) as connection:
                wait_until(lambda: daemon.load()["pool_used_bytes"] >= len(FRAME), "it has room")
                connection.sendall(bytes(sent))
        daemon.wait_until_idle()
        assert daemon.load()["pool_used_bytes"] == 0
        again = whole(daemon)
        assert (again["input"], again["fit"]) == (first["input"], first["fit"])
        assert len(daemon.history()) == 2
