"""python -m flatd with its code for Windows, on a stand-in for Windows' rules of sharing.

Another program holds the file NAME while .held-NAME beside it gives that program's share mode.
"""

import fcntl
import importlib
import os
import sys
from pathlib import Path

GENERIC_READ, SHARE_READ, SHARE_WRITE = 0x80000000, 1, 2


class SharingViolationError(PermissionError):
    winerror = 32


class LockViolationError(PermissionError):
    winerror = 33


def create_file(path: str, access: int, share: int) -> int:
    """The other program is a writer."""
    held = Path(path).with_name(f".held-{Path(path).name}")
    mode = held.read_text() if held.exists() else ""
    if mode and access & GENERIC_READ and not (int(mode) & SHARE_READ and share & SHARE_WRITE):
        raise SharingViolationError(13, "Sharing violation")
    return os.open(path, os.O_RDONLY)


def change_time(descriptor: int) -> int:
    return os.fstat(descriptor).st_ctime_ns // 100


def lock_first_byte(descriptor: int) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise LockViolationError(13, "Lock violation") from None


if __name__ == "__main__":
    importlib.import_module("flatd")  # while the standard library still sees Linux
    sys.modules["flatd.commands.system.win32"] = sys.modules[__name__]
    importlib.import_module("glob")
    platform, sys.platform = sys.platform, "win32"
    importlib.import_module("flatd.commands.system")
    sys.platform = platform
    importlib.import_module("flatd.__main__")
