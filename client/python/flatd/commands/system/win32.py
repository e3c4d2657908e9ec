"""The calls to Windows that Python's own file functions do not offer."""

from __future__ import annotations

import importlib
import os
import struct
from typing import Any

# Their types are declared for Windows alone.
ctypes: Any = importlib.import_module("ctypes")
msvcrt: Any = importlib.import_module("msvcrt")

OPEN_EXISTING, FILE_BASIC_INFO = 3, 0
HANDLE, DWORD = ctypes.c_void_p, ctypes.c_uint32

kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
kernel32.CreateFileW.argtypes = [ctypes.c_wchar_p, DWORD, DWORD, HANDLE, DWORD, DWORD, HANDLE]
kernel32.CreateFileW.restype = HANDLE
kernel32.LockFile.argtypes = [HANDLE, DWORD, DWORD, DWORD, DWORD]
kernel32.GetFileInformationByHandleEx.argtypes = [HANDLE, ctypes.c_int, ctypes.c_void_p, DWORD]


def create_file(path: str, access: int, share: int) -> int:
    """Opens one that exists, and gives its descriptor."""
    handle = kernel32.CreateFileW(path, access, share, None, OPEN_EXISTING, 0, None)
    if handle == HANDLE(-1).value:
        raise ctypes.WinError(ctypes.get_last_error())
    return int(msvcrt.open_osfhandle(handle, os.O_RDONLY))


def change_time(descriptor: int) -> int:
    """In steps of 100 ns. Python's st_ctime is the time of creation on Windows."""
    info = ctypes.create_string_buffer(40)
    handle = msvcrt.get_osfhandle(descriptor)
    if not kernel32.GetFileInformationByHandleEx(handle, FILE_BASIC_INFO, info, len(info)):
        raise ctypes.WinError(ctypes.get_last_error())
    _created, _read, _written, changed = struct.unpack_from("<4q", info)
    return int(changed)


def lock_first_byte(descriptor: int) -> None:
    if not kernel32.LockFile(msvcrt.get_osfhandle(descriptor), 0, 0, 1, 0):
        raise ctypes.WinError(ctypes.get_last_error())
