"""Runs each fuzzer from a few sound inputs: run.py [RUNS [SEED]]."""

import gzip
import json
import math
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import profilers, writers
from support.daemon import BUILD
from support.files import bundle, flat, npy

ISOLATED = ("4d", "4d-h5", "fits", "zygo-datx")  # tests/system/test_decoder.py damages those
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


SMALL = flat(8, 9).round(1)
TABLE = writers.table(SMALL, style="%g")
WRITERS = writers.every_format((4.7, 3.8, 3.6))
GWYDDION = "# Channel: Height\n# Width: 9.0 µm\n# Height: 8.0 µm\n# Value units: m\n"
POINTS = [(i % 8, i // 8, i) for i in range(64)]
FRAMES = [
    *(write(SMALL) for name, write in WRITERS.items() if name.split()[0] not in ISOLATED),
    npy(SMALL.astype(">f2").T, (2, 0)),
    npy(SMALL.astype("f8")[None].repeat(2, axis=0).T),
    bundle(b"FLATDMP1", json.dumps(NOTES | {"kind": "combination"}).encode(), npy(SMALL)),
    bundle(b"FLATDAV1", json.dumps(NOTES).encode(), *[npy(SMALL)] * 2),
    gzip.compress(TABLE.encode("utf-16")),
    writers.form(TABLE.encode(), trim="2"),
    b'Unit: um\nxpix;"7,5";mm\nwavelength (nm)=633\n'
    + TABLE.replace(",", ";").replace(".", ",").encode()
    + b"End",
    (
        ",0,1,2,3,4,5,6,7,8\n" + "".join(f"{i},{row}\n" for i, row in enumerate(TABLE.split()))
    ).encode(),
    writers.zemax(SMALL).replace(b" 0.25 0 0 0", b" -0.25"),
    writers.zemax_listing(SMALL).decode("utf-16").encode(),
    writers.codev(SMALL, "WFR", "XSC 1.5 ! note\n! more").replace(b"NDA -32768", b""),
    writers.foursight_json(SMALL, "null", WavelengthInNM=633, Wedge=1, More=[{'"]': True}]),
    profilers.sur(SMALL, kind=5, objects=2, inversion=2) * 2,
    profilers.sdf_text(SMALL, "BCR-1.0", "32767", DataType=5),
    profilers.sdf_binary(SMALL, "ISO-2.0", DataType=3),
    profilers.wyko_text(SMALL, Mult=100, Wedge=0.5, Date="10/26/2009", Time="11:16:55"),
]
TEXTS = [
    "x (mm) y z_um\n" + "".join(f"{x} {y} {z}\n" for x, y, z in POINTS),
    "x,y,z\n" + "".join(f"{x + z % 3 / 50},{y - z % 5 / 99},{z}\n" for x, y, z in POINTS),
    "x;y;z\n" + "".join(f"{math.sin(z * z):.3f};{math.cos(z):.3f};{z}\n" for *_, z in POINTS),
    "".join(f"{x / 2},{y / 2},{z}{',a chip, 2 mm' * (z % 3 == 0)}\n" for x, y, z in POINTS),
    "# Channel: z\n# Lateral units: m\n# Value units: m\n"
    + "".join(f"{x}e-3\t{y}e-3\t{z}e-9\n" for x, y, z in POINTS),
    GWYDDION + TABLE.replace(",", "\t"),
    "h=8 w=9\ndata unit=rad\nheight conversion factor (-> m)=3e-008\n" + TABLE,
    "Date: 26.10.2009\nTime: 1:16:55 PM\n高度\uff08µm\uff09\nZ scale: 2 nm/count\n" + TABLE,
    TABLE.replace(",", ";").replace("NaN", "1 199,147", 1).replace("NaN", "3.0 mm", 1),
    "// nm\n" + writers.json_matrix(SMALL).decode(),
]
# Those of the formats that are refused by name whose signs take more than a comparison.
FOREIGN = [
    b"BM" + bytes(12),
    b"BZh91AY&SY",
    b"VK6\1\2\3\0BM\0",
    b" <?xml?>",
    b'a\n"aISO-1.0"\n',
    b"Tue Apr 22 09:15:30 2008\n".ljust(140, b"\0"),
    struct.pack("<5i", 0, 8, 9, 0, 2) + b"z" + bytes(70),
    b"# name: z\n# type: matrix\n# rows: 8\n# columns: 9\n" + TABLE.encode(),
    b"solid a\nfacet normal 0 0 1\n",
    bytes(80) + struct.pack("<I", 1) + bytes(50),
    b"ply\nformat ascii 1.0\nelement vertex 1\n",
    bytes(257) + b"ustar\0",
]
SEEDS = {
    "calibration": [
        json.dumps({"name": "a", "refine": ["angle"], "measurements": [ROW]}).encode(),
        json.dumps(CALIBRATION).encode(),
        bundle(b"FLATDCA1", b"{}", b"x"),
    ],
    "options": [
        b"parts=each&incidence_deg=60&reflections=2&conic=-1.33&metrics=psf,parallelism&index=1.5",
        b"trim=5&remove=piston,tilt&aperture=1.5,2e1,30&terms=auto&invert=no&part=a b&invalid=-9",
        b"limits=abs(fit.coefficients_nm[3])<=5,metrics.bands[1].rms_nm<1&bands_mm=1-2,2.5-33",
        b"callout=3/0,5(-/20nm); RMSi<20 RMSa<=1&metrics=all&target_rms_nm=auto&flip=left-right",
        b"transform=1,0,0,0,1,0&threshold_nm=-1,1&clear_rectangle=1,2,3,4&lowpass_px=5&bin=2",
        b"basis=Mount-3.a&zernike_terms=3&terms=2&solver=dense",
        b"after=5&since=2026-01-05T09:30:00.123+01:00&until=2026-01-06&format=csv",
        b"warm=64,640x480@320:240:200&threads=auto&retain_days=1.5",
    ],
    "json": [json.dumps(OPTIONS | {"part": 'a"\\', "invalid": 632.8}).encode()],
    "frames": [b"\0" + frame for frame in (*FRAMES, *map(str.encode, TEXTS), *FOREIGN)],
    "zmq": [
        b"|"
        + json.dumps({"options": OPTIONS, "headers": {"Idempotency-Key": '"k"'}}).encode()
        + b"|x",
        b'|{"options": {"unit": "nm"}}|x||yz',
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
