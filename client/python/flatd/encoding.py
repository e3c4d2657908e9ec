"""Frames and options as the daemon reads them. What cannot go exactly is refused."""

from __future__ import annotations

import io
import json
import math
import operator
import os
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union
from urllib.parse import quote, urlencode

from flatd.error import Error

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray

Frame = Union[str, os.PathLike[str], bytes, bytearray, memoryview, "ArrayLike"]
NPY_HEADER_BYTES = 4096


def frame_bytes(frame: Frame) -> bytes:
    if isinstance(frame, (str, os.PathLike)):
        return Path(frame).read_bytes()
    if isinstance(frame, (bytes, bytearray)) or (isinstance(frame, memoryview) and frame.ndim == 1):
        return bytes(frame)
    return to_npy(frame)


def to_npy(frame: Any) -> bytes:
    import numpy as np

    ma: Any = np.ma  # which some releases leave untyped
    masked = ma.asanyarray(frame)
    array, holes = np.asarray(masked.data), masked.mask
    if array.dtype.kind not in "biuf":
        raise Error("bad_array", f"a frame holds real numbers, not {array.dtype}")
    if array.dtype.kind == "b":
        array = array.astype(np.uint8)
    if holes.any():
        if array.dtype.kind != "f":  # NaN marks a hole, and only floats have it
            array = exactly(array, np.float32 if array.itemsize <= 2 else np.float64, holes)
        array = np.where(holes, array.dtype.type(np.nan), array)
    if array.itemsize > 8:
        array = exactly(array, np.float64, np.isnan(array))
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def npy_header(shape: Sequence[int], dtype: DTypeLike) -> tuple[bytes, int]:
    """Of a whole page, so that the samples after it are aligned; and the size of those."""
    import numpy as np

    kind, sides = np.dtype(dtype), tuple(map(operator.index, shape))
    if kind.kind not in "iuf" or kind.itemsize > 8 or len(sides) not in (2, 3) or min(sides) < 1:
        raise Error(
            "bad_array",
            f"a buffer holds a frame or a stack of integers or floats, not {sides} of {kind}",
        )
    start = b"\x93NUMPY\x01\x00" + (NPY_HEADER_BYTES - 10).to_bytes(2, "little")
    fields = repr({"descr": kind.str, "fortran_order": False, "shape": sides}).encode()
    return (start + fields).ljust(NPY_HEADER_BYTES - 1) + b"\n", math.prod(sides) * kind.itemsize


def array_over(memory: memoryview, shape: Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
    import numpy as np

    return np.frombuffer(memory, dtype).reshape(shape)


def exactly(array: NDArray[Any], dtype: Any, holes: NDArray[Any]) -> NDArray[Any]:
    import numpy as np

    with np.errstate(invalid="ignore", over="ignore"):
        converted = array.astype(dtype)
        if np.all((converted.astype(array.dtype) == array) | holes):
            return converted
    raise Error(
        "bad_array",
        f"these {array.dtype} values must go as float64, which would round them; "
        "take off any large offset, then convert them with astype(float)",
    )


def from_npy(data: bytes) -> NDArray[Any]:
    import numpy as np

    return np.asarray(np.load(io.BytesIO(data)))


def plain(value: Any) -> Any:
    """The same value in the types that JSON has."""
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value] or "none"  # the daemon's word for an empty list
    if isinstance(value, date):
        return value.isoformat()
    if value is None or isinstance(value, (str, int, float)):
        return value
    raise Error("bad_option", f"{value!r} is not a string, number, boolean, date, list or tuple")


def json_bytes(members: Mapping[str, Any]) -> bytes:
    return json.dumps(plain(members)).encode()


def option_text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(option_text, value))
    return value if isinstance(value, str) else json.dumps(value)


def option_texts(options: Mapping[str, Any]) -> dict[str, str]:
    return {name: option_text(v) for name, v in plain(options).items() if v is not None}


def query(texts: Mapping[str, str]) -> str:
    return "?" + urlencode(texts, quote_via=quote) if texts else ""


def route(*segments: str) -> str:
    return "/v1/" + "/".join(quote(segment, safe="") for segment in segments)
