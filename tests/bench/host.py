"""The machine that the benchmarks run on: what it is, what it has, and what fits in it."""

import importlib
import math
import os
import platform
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from support.daemon import FLATD, Daemon, Json

GIB = 2**30


class LeftOut(Exception):
    """A case cannot be timed here, which is no failure. The message goes in its place."""


def need(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise LeftOut(f"this Python has no {error.name or module}") from error


def torch() -> Any:
    """PyTorch on a GPU and without TF32, whose ten bits would spoil the answers."""
    library = need("torch")
    if not library.cuda.is_available():
        raise LeftOut("this PyTorch has no GPU")
    library.set_float32_matmul_precision("highest")
    return library


def field_of(path: str, name: str) -> str:
    return Path(path).read_text().partition(name)[2].partition("\n")[0].strip("\t :")


def host_bytes(name: str) -> int:
    return 1024 * int(field_of("/proc/meminfo", name).split()[0])


@cache
def room_bytes(backend: str) -> float:
    """What one case may take, beside the inputs and the other programs."""
    if backend == "cpu":
        return 0.6 * host_bytes("MemAvailable")
    try:
        return 0.85 * float(torch().cuda.mem_get_info()[0])
    except LeftOut:
        return math.inf  # the card itself will refuse


def need_room(backend: str, size: float) -> None:
    if size > room_bytes(backend):
        raise LeftOut(f"does not fit in memory: {size / GIB:.0f} GiB")


def free_gpu() -> None:
    """Gives back what PyTorch holds on to after use."""
    if "torch" in sys.modules:
        sys.modules["torch"].cuda.empty_cache()


def device_of(backend: str) -> str:
    with Daemon(backend=backend, threads=1) as daemon:
        return str(daemon.get("/v1/info").ok()["device"])


def hardware() -> Json:
    return {
        "processor": field_of("/proc/cpuinfo", "model name") or platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(host_bytes("MemTotal") / GIB),
    }


def versions() -> dict[str, str]:
    found = {
        "flatd": subprocess.check_output([FLATD, "--version"], text=True).split()[1],
        "Linux": platform.release(),
        "Python": platform.python_version(),
    }
    for package in ("numpy", "scipy", "torch", "pyzmq", "prysm"):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    with suppress(OSError, subprocess.CalledProcessError):
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        found["NVIDIA driver"] = subprocess.check_output(query, text=True).partition("\n")[0]
    return found
