"""Runs each fuzzer from a few sound inputs: run.py [RUNS [SEED]]."""

import gzip
import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import writers
from support.daemon import BUILD
from support.files import flat, npy

ISOLATED = ("4d", "fits", "zygo-datx")  # tests/system/test_decoder.py damages those
OPTIONS = {"trim": 5, "remove": ["piston", "tilt"], "aperture": "1.5,2e1,30", "wedge": 0.1}
HEAD = {"method": "GET", "path": "/v1/measurements/a/map", "tag": [1], "headers": {"a": "b"}}
ROW = {"id": "a-1", "reference": "A", "test": "B", "angle_deg": 54.5}
GRID = {"width": 9, "height": 8, "offset_px": [1, 2], "pixel_aspect": 1}
CALIBRATION = {
    "name": "a",
    "status": "done",
    "order": 2,
    "treatment": {"format": "npy", "trim": 1, "clear_aperture": 0.9, "circle": [4, 4, 3]},
    "flats": {"A": {"coefficients_nm": [1, None, 2], "detail_shift_px": 0}},
    "measurements": [ROW],
    "warnings": [{"code": "unobservable", "message": "m"}],
    "files": ["1", "2"],
    "grid": GRID,
    "aperture": {"cx": 5, "cy": 5.5, "radius": 3},
}
NOTES = GRID | {"summary": {}, "located": True, "pixel_mm": None, "wavelength_nm": 633}


def bundle(signature: bytes, *parts: bytes) -> bytes:
    whole = signature + struct.pack(f"<{len(parts) + 1}Q", len(parts), *map(len, parts))
    for part in parts:
        whole += bytes(-len(whole) % 64) + part
    return whole


SMALL = flat(8, 9).round(1)
TABLE = writers.table(SMALL, style="%g")
WRITERS = writers.every_format((4.7, 3.8, 3.6))
FRAMES = [
    *(write(SMALL) for name, write in WRITERS.items() if not name.startswith(ISOLATED)),
    npy(SMALL.astype(">f2").T, (2, 0)),
    npy(SMALL.astype("f8")[None].repeat(2, axis=0).T),
    bundle(b"FLATDAV1", json.dumps(NOTES).encode(), *[npy(SMALL)] * 2),
    gzip.compress(TABLE.encode("utf-16")),
    writers.form(TABLE.encode(), trim="2"),
    b'Unit: um\nxpix;"7,5";mm\nwavelength (nm)=633\n'
    + TABLE.replace(",", ";").replace(".", ",").encode()
    + b"End",
    (
        ",0,1,2,3,4,5,6,7,8\n" + "".join(f"{i},{row}\n" for i, row in enumerate(TABLE.split()))
    ).encode(),
    ("x (mm) y z_um\n" + "".join(f"{i % 8} {i // 8} {i}\n" for i in range(64))).encode(),
]
SEEDS = {
    "calibration": [
        json.dumps({"name": "a", "refine": ["angle"], "measurements": [ROW]}).encode(),
        json.dumps(CALIBRATION).encode(),
        bundle(b"FLATDCA1", b"{}", b"x"),
    ],
    "options": [
        b"trim=5&remove=piston,tilt&aperture=1.5,2e1,30&terms=auto&invert=no&part=a b&invalid=-9",
        b"limits=abs(fit.coefficients_nm[3])<=5,metrics.bands[1].rms_nm<1&bands_mm=1-2,2.5-33",
        b"callout=3/0,5(-/20nm); RMSi<20 RMSa<=1&metrics=all&target_rms_nm=auto&flip=left-right",
        b"transform=1,0,0,0,1,0&threshold_nm=-1,1&clear_rectangle=1,2,3,4&lowpass_px=5&bin=2",
        b"basis=Mount-3.a&zernike_terms=3&terms=2&solver=dense",
        b"after=5&since=2026-01-05T09:30:00.123+01:00&until=2026-01-06&format=csv",
        b"warm=64,640x480@320:240:200&threads=auto&retain_days=1.5",
    ],
    "json": [json.dumps(OPTIONS | {"part": 'a"\\', "invalid": 632.8}).encode()],
    "frames": [b"\0" + frame for frame in FRAMES],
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
