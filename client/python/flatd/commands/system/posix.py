"""Files on Linux and its kin."""

from __future__ import annotations

import errno
import fcntl
import os
import signal
import stat
from contextlib import suppress
from typing import BinaryIO

LOCAL_DISKS = (b"ext2", b"ext3", b"ext4", b"xfs", b"btrfs", b"f2fs", b"tmpfs", b"overlay")


def expand(word: str) -> list[str]:
    """The shell has done it."""
    return [word]


def unquoted(word: str) -> str:
    return word


def long_form(path: str) -> str:
    return path


def state_folder() -> str:
    shared = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.environ.get("STATE_DIRECTORY") or os.path.join(shared, "flatd")


def is_hidden(status: os.stat_result) -> bool:
    """Only a name makes it so."""
    return False


def is_link(status: os.stat_result) -> bool:
    return stat.S_ISLNK(status.st_mode)


def changed_ns(path: str, status: os.stat_result) -> int:
    """When it last changed in any way."""
    return status.st_ctime_ns


def open_to_read(path: str) -> BinaryIO:
    return open(path, "rb")


def is_passing(error: OSError) -> bool:
    """Whether it failed only because a writer is at work. A Windows share says so with EBUSY."""
    return error.errno in (errno.EBUSY, errno.ENOENT)


def is_on_local_disk(file: BinaryIO) -> bool:
    with suppress(OSError), open(f"/proc/self/fdinfo/{file.fileno()}", "rb") as about:
        mount = about.read().partition(b"mnt_id:")[2].split()[:1]
        with open("/proc/self/mountinfo", "rb") as mounts:
            return any(
                line.split()[:1] == mount and line.partition(b" - ")[2].split()[0] in LOCAL_DISKS
                for line in mounts
            )
    return False


def is_open_for_writing(path: str, file: BinaryIO) -> bool:
    """Linux then refuses a lease. A network file system refuses one for other reasons too."""
    if not is_on_local_disk(file):
        return False
    signal.signal(signal.SIGIO, signal.SIG_IGN)  # sent if a writer comes during the lease
    try:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return error.errno == errno.EAGAIN
    return False


def lock(file: BinaryIO) -> bool:
    """Until it is closed. False if another process has it."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno != errno.EWOULDBLOCK
    return True
