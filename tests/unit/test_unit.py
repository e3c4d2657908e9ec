"""Runs the C test programs."""

import shutil
import subprocess

import pytest

from support.daemon import BUILD, SANITIZED

CANNOT_RUN_HERE = 77


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    if done.returncode == CANNOT_RUN_HERE:
        pytest.skip(done.stdout.strip())
    assert done.returncode == 0, done.stdout + done.stderr
    assert "PASSED" in done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "program",
    [
        "cgls",
        "history",
        "mask_ops",
        "masks",
        "matrices",
        "memory",
        "images",
        "phase",
        "pipeline",
        "solver",
    ],
)
def test_program(program):
    run(BUILD / "tests" / program)


@pytest.mark.parametrize("simd", ["avx2", "avx512"])
def test_simd_agrees_with_plain_c(simd):
    run(BUILD / "tests/backends", simd, *(["1", "1"] if SANITIZED else []))  # a seed, and rounds


KERNEL_PROGRAMS = ["backends", "cgls", "history", "images", "mask_ops", "phase"]


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("program", KERNEL_PROGRAMS)
def test_cuda_agrees_with_plain_c(program):
    run(BUILD / "tests" / program, "cuda")


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("program", KERNEL_PROGRAMS)
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck", "synccheck"])
def test_compute_sanitizer_finds_nothing(tool, program):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer")
    flags = ["--tool", tool, "--error-exitcode", "1"]
    flags += ["--leak-check", "full"] if tool == "memcheck" else []
    output = run("compute-sanitizer", *flags, BUILD / "tests" / program, "cuda", "2", "1")
    assert "SUMMARY: 0 " in output
