"""Files on Windows, where each program that opens one says what others may do with it meanwhile."""

from __future__ import annotations

import glob
import ntpath
import os
import stat
from typing import BinaryIO

from flatd.commands.names import by_numbers
from flatd.commands.system import win32

GENERIC_READ, FILE_READ_ATTRIBUTES = 0x80000000, 0x80
SHARE_READ, SHARE_WRITE, SHARE_DELETE = 1, 2, 4
SHARE_ALL = SHARE_READ | SHARE_WRITE | SHARE_DELETE
SHARING_VIOLATION, LOCK_VIOLATION = 32, 33
NAME_SURROGATE = 0x20000000  # in the tag of a link or a junction, but not of a cloud's file


def expand(word: str) -> list[str]:
    """Windows leaves * and ? to the program. Brackets in a name are only brackets."""
    is_pattern = "*" in word or "?" in word.removeprefix("\\\\?\\")
    found = glob.glob(word.replace("[", "[[]")) if is_pattern else []
    return sorted(found, key=lambda path: by_numbers(path.lower())) or [word]


def unquoted(word: str) -> str:
    """cmd.exe passes single quotes on."""
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] == "'" else word


def long_form(path: str) -> str:
    """The spelling that may exceed 260 characters."""
    whole = os.path.abspath(path)
    if whole.startswith(("\\\\?\\", "\\\\.\\")) or not ntpath.splitdrive(whole)[0]:
        return whole
    return "\\\\?\\UNC" + whole[1:] if whole.startswith("\\\\") else "\\\\?\\" + whole


def state_folder() -> str:
    local = os.environ.get("LOCALAPPDATA") or os.path.expanduser("~\\AppData\\Local")
    return os.path.join(local, "flatd")


def is_hidden(status: os.stat_result) -> bool:
    return bool(getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN)


def is_link(status: os.stat_result) -> bool:
    return stat.S_ISLNK(status.st_mode) or bool(
        getattr(status, "st_reparse_tag", 0) & NAME_SURROGATE
    )


def changed_ns(path: str, status: os.stat_result) -> int:
    """When it last changed in any way, or 0. To ask for attributes alone hinders nobody."""
    try:
        descriptor = win32.create_file(path, FILE_READ_ATTRIBUTES, SHARE_ALL)
        try:
            return 100 * win32.change_time(descriptor)
        finally:
            os.close(descriptor)
    except OSError:
        return 0


def open_to_read(path: str) -> BinaryIO:
    """Unlike open(), it lets the instrument rename or delete the file meanwhile."""
    return open(win32.create_file(long_form(path), GENERIC_READ, SHARE_ALL), "rb")


def is_passing(error: OSError) -> bool:
    """Whether it failed only because a writer is at work. Locked bytes give no winerror."""
    code = getattr(error, "winerror", None)
    return (
        code in (SHARING_VIOLATION, LOCK_VIOLATION)
        or isinstance(error, FileNotFoundError)
        or (isinstance(error, PermissionError) and code is None)
    )


def is_open_for_writing(path: str, file: BinaryIO) -> bool:
    """Windows then refuses a handle that would keep writers out. One that it gives is not kept."""
    try:
        os.close(win32.create_file(path, GENERIC_READ, SHARE_READ | SHARE_DELETE))
    except OSError as error:
        return getattr(error, "winerror", None) == SHARING_VIOLATION
    return False


def lock(file: BinaryIO) -> bool:
    """Until it is closed. False if another process has it."""
    try:
        win32.lock_first_byte(file.fileno())
    except OSError as error:
        return getattr(error, "winerror", None) != LOCK_VIOLATION
    return True
