"""Runs each fuzzer from a few sound inputs: run.py [RUNS [SEED]]."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.daemon import BUILD
from support.files import flat, npy, zygo

OPTIONS = {"trim": 5, "remove": ["piston", "tilt"], "aperture": "1.5,2e1,30", "wedge": 0.1}
HEAD = {"method": "GET", "path": "/v1/measurements/a/map", "tag": [1], "headers": {"a": "b"}}
SEEDS = {
    "options": [
        b"trim=5&remove=piston,tilt&aperture=1.5,2e1,30&terms=auto&invert=no&part=a b&invalid=-9",
        b"after=5&since=2026-01-05T09:30:00.123+01:00&until=2026-01-06&format=csv",
        b"warm=64,640x480@320:240:200&threads=auto&retain_days=1.5",
    ],
    "json": [json.dumps(OPTIONS | {"part": 'a"\\', "invalid": 632.8}).encode()],
    "frames": [npy(flat(8, 9)), npy(flat(8, 9).astype(">f2").T, (2, 0)), zygo(flat(8, 9).round())],
    "zmq": [
        b"|"
        + json.dumps({"options": OPTIONS, "headers": {"Idempotency-Key": '"k"'}}).encode()
        + b"|x",
        b"hop||" + json.dumps(HEAD).encode(),
    ],
}


def main() -> None:
    runs, seed = [*sys.argv[1:], *["30000", "1"][len(sys.argv) - 1 :]]
    for name, inputs in SEEDS.items():
        with tempfile.TemporaryDirectory() as corpus:
            for i, content in enumerate(inputs):
                Path(corpus, str(i)).write_bytes(content)
            flags = [f"-runs={runs}", f"-seed={seed}", f"-artifact_prefix={BUILD}/", corpus]
            done = subprocess.run([BUILD / f"tests/fuzz-{name}", *flags], stderr=subprocess.PIPE)
        if done.returncode != 0:
            sys.exit(done.stderr[-6000:].decode(errors="replace"))
        print(f"{name}: {runs} inputs, no fault")


if __name__ == "__main__":
    main()
