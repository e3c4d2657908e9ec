"""Each format, from its description. Heights are nanometres, top row first, with NaN for none."""

import ctypes
import io
import json
import struct
from collections.abc import Callable, Iterable
from typing import Any

import h5py
import numpy as np

from support import profilers
from support.files import ZYGO_NO_DATA, npy, zygo
from support.oracle import Array

WAVELENGTH_NM, PIXEL_MM = 532.0, 0.25
COUNT_NM = WAVELENGTH_NM * 0.5 / 32768


def lines(values: Iterable[Any], each: int = 10) -> str:
    words = list(map(str, values))
    return "".join(" ".join(words[i : i + each]) + " \n" for i in range(0, len(words), each))


def table(heights: Array, separator: str = ",", gap: str = "NaN", style: str = "%.9g") -> str:
    rows = heights.tolist()
    return "".join(separator.join(gap if v != v else style % v for v in row) + "\n" for row in rows)


def zygo_dat(heights: Array) -> bytes:
    return zygo(
        np.round(heights / COUNT_NM), wavelength_m=WAVELENGTH_NM / 1e9, pixel_m=PIXEL_MM / 1e3
    )


def zygo_head(title: str, heights: Array, zoom: str = '"None"\n') -> str:
    """Mx writes no line for the zoom in a .xyz."""
    rows, columns = heights.shape
    return (
        f'{title}\n1 8 1 1 "Tue May 10"\n0 0 3 2 1 255\n90 13 {columns} {rows}\n"# 1"\n""\n""\n'
        f'0 0.5 5.32e-007 0 1 0 {PIXEL_MM / 1e3} 1513096733\n640 480 4 0 65341 0 "Sm"\n'
        f'0 0 1 2180 3 1 0.1 51 17 50\n1 0 20 1 96.8 0 0 0 0\n0 ""\n1 0\n{zoom}#\n'
    )


def zygo_asc(heights: Array) -> bytes:
    counts = np.nan_to_num(np.round(heights.astype(float) / COUNT_NM), nan=ZYGO_NO_DATA).astype(int)
    head = zygo_head("Zygo ASCII Data File - Format 2", heights)
    return f"{head}{lines(range(6))}#\n{lines(counts.flat)}#\n".encode()


def zygo_xyz(heights: Array, gap: str = "No Data", zoom: str = "") -> bytes:
    points = (
        f"{90 + column} {13 + row} {gap if np.isnan(z) else f'{z / 1e3:.7f}'}\n"
        for (row, column), z in np.ndenumerate(heights)
    )
    head = zygo_head("Zygo XYZ Data File - Format 1", heights, zoom)
    return f"{head}{''.join(points)}#\n".encode()


def hdf5(fill: Callable[[Any], object]) -> bytes:
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        fill(file)
    return image.getvalue()


def add_converter(surface: Any, name: str, unit: bytes, parameters: list[float]) -> None:
    """Through the C library, since h5py 3.7 corrupts its heap on a list within a compound."""
    kind = [("BaseUnit", h5py.string_dtype("ascii")), ("Parameters", h5py.vlen_dtype(float))]
    stored = h5py.h5t.create(h5py.h5t.COMPOUND, 24)
    for offset, (member, dtype) in zip((0, 8), kind, strict=True):
        stored.insert(member.encode(), offset, h5py.h5t.py_create(dtype, logical=True))
    text, numbers = ctypes.create_string_buffer(unit), np.array(parameters, float)
    record = struct.pack("PNP", ctypes.addressof(text), numbers.size, numbers.ctypes.data)
    attribute = h5py.h5a.create(surface.id, name.encode(), stored, h5py.h5s.create_simple((1,)))
    write = ctypes.CDLL(h5py.defs.__file__).H5Awrite
    assert write(ctypes.c_int64(attribute.id), ctypes.c_int64(stored.id), record) >= 0


def fill_datx(file: Any, heights: Array, unit: str = "Fringes", **storage: Any) -> Any:
    text, largest = h5py.string_dtype("ascii"), np.finfo(float).max
    values = heights.astype(float) / (WAVELENGTH_NM * 0.25 * 1.5 if unit == "Fringes" else 1)
    file["Data/Surface/{decoy}"] = np.ones((9, 9))
    surface = file.create_dataset(
        "Data/Surface/{S}", data=np.nan_to_num(values, nan=largest), **storage
    )
    links = [
        ("Root", "Measurement", "{M}"),
        ("{M}", "Attributes", file.create_group("Attributes/{A}").name),
        ("{M}", "Surface", "{S}"),
        ("{S}", "Path", surface.name),
    ]
    file["MetaData"] = np.array(links, [("Source", text), ("Link", text), ("Destination", text)])
    for axis in "XY":
        add_converter(surface, f"{axis} Converter", b"Pixels", [0, PIXEL_MM / 1e3, 0, 0])
    window = [(name, "<i4") for name in ("RowStart", "ColumnStart", "Width", "Height")]
    surface.attrs.update(
        {
            "No Data": [largest],
            "Unit": np.array([unit], text),
            "Wavelength": [WAVELENGTH_NM / 1e9],
            "Interferometric Scale Factor": [0.25],
            "Obliquity Factor": [1.5],
            "Coordinates": np.array([(13, 90, *heights.shape[::-1])], window),
        }
    )
    return surface


def fill_4sight(file: Any, heights: Array, number: int = 0, **storage: Any) -> Any:
    waves = np.nan_to_num(heights / WAVELENGTH_NM, nan=float(np.finfo("f4").max)).astype("f4")
    group = file.create_dataset(f"measurement{number}/genraw/data", data=waves, **storage).parent
    texts = {"wavelength": "532.00000000 nm", "xpix": "250.0000 um", "height_units": "wv"}
    group.attrs.update({k: np.bytes_(v) for k, v in texts.items()} | {"wedge": 0.5, "aspect": 1.0})
    return group


def masked_4sight(heights: Array, *shapes: str, switch: str = "1", **storage: Any) -> bytes:
    """Each shape is its kind, its numbers and its side, between bars."""

    def fill(file: Any) -> None:
        measurement = fill_4sight(file, heights, **storage).parent
        measurement.create_group("analyzed/opts").attrs["do_analysis_mask"] = np.bytes_(switch)
        group, (rows, columns) = measurement.create_group("maskshapes/Analysis"), heights.shape
        for i, shape in enumerate(shapes, 1):
            group.attrs[f"shape{i}"] = np.bytes_(f"{shape}|{i}|0.0,0.0,{columns}.0,{rows}.0")

    return hdf5(fill)


def fill_4d(file: Any, heights: Array, group: str = "Measurement") -> Any:
    file[f"{group}/Intensity/Data"] = np.ones(heights.shape, "u2")
    file[f"{group}/SurfaceInWaves/Data"] = (heights / WAVELENGTH_NM).astype("f4")
    file[group].attrs["WavelengthInNanometers"] = WAVELENGTH_NM
    return file[group]


def wyko(
    heights: Array, mult: int | None = None, texts: Iterable[tuple[str, str]] = (), **numbers: float
) -> bytes:
    waves = heights[::-1].T / WAVELENGTH_NM
    samples = (
        np.nan_to_num(np.round(waves * mult), nan=32767).astype("<i2")
        if mult
        else np.nan_to_num(waves, nan=1.7014118e38).astype("<f4")
    )
    array = struct.pack("<3H", *samples.shape, samples.itemsize) + samples.tobytes()
    numbers = {"Wavelength": WAVELENGTH_NM, "Pixel_size": PIXEL_MM} | numbers
    blocks = [
        ("Image", 3, struct.pack("<3H", 1, 1, 1) + b"x"),
        ("Odd", 15, b"abc"),
        ("RAW_DATA", 3, array),
    ]
    blocks += [(name, 7, struct.pack("<f", value)) for name, value in numbers.items()]
    blocks += [(name, 5, text.encode()) for name, text in texts]
    blocks += [("Mult", 6, struct.pack("<h", mult))] if mult else []
    entries = [("Directory", 1, 24 * 12), *((name, kind, len(data)) for name, kind, data in blocks)]
    directory = b"".join(struct.pack("<16shiH", name.encode(), *rest, 0) for name, *rest in entries)
    return b"\1\0" + directory.ljust(24 * 12, b"\0") + b"".join(data for *_, data in blocks)


def codev(heights: Array, kind: str = "SUR", more: str = "") -> bytes:
    steps = np.nan_to_num(np.round(heights / WAVELENGTH_NM * 50000), nan=-32768).astype(int)
    rows, columns = heights.shape
    grid = f"GRD {columns} {rows} {kind} WVL 0.532 NNB SSZ 50000.0 NDA -32768 {more}"
    return f"! a comment\n12 inch flat\n{grid}\n{lines(steps.flat)}".encode()


def zemax(heights: Array, unit: int = 0, aspect: float = 1) -> bytes:
    unit_mm = [1, 10, 25.4, 1000][unit]
    rows, columns = heights.shape
    pitch = PIXEL_MM / unit_mm
    head = f"! a comment\n{columns} {rows} {pitch} {aspect * pitch} {unit} 0 0\n"
    points = (
        "7 0 0 0 1\n" if np.isnan(z) else f"{z / 1e6 / unit_mm:.9e} 0 0 0 0\n" for z in heights.flat
    )
    return (head + "".join(points)).encode()


def zemax_listing(
    heights: Array, centre: tuple[int, int] | None = None, day: str = "8/21/2019"
) -> bytes:
    """Its Wavefront Map, at 532 nm. The centre's column and row count from 1."""
    rows, columns = heights.shape
    column, row = centre or (columns // 2 + 1, rows // 2)
    head = (
        f"Listing of Wavefront Map Data\n\nFile : C:\\lens.zmx\nTitle: \nDate : {day}\n\n\n"
        "Wavefront Function\n0.5320 µm at 0.0000, 1.7500 (deg)\n"
        "Peak to valley = 0.4000 waves, RMS = 0.1000 waves.\nSurface: Image\n"
        "Exit Pupil Diameter: 1.0000E+01 Millimeters\n\n"
        f"Pupil grid size: {columns} by {rows}\nCenter point is: Col {column}, Row {row}\n\n"
    )
    body = table(heights / WAVELENGTH_NM, "\t", "  0.000000E+00", "%14.6E")
    return (head + body).replace("\n", "\r\n").encode("utf-16")


def dftfringe(heights: Array, circle: tuple[float, float, float], more: str = "") -> bytes:
    (rows, columns), (cx, cy, radius) = heights.shape, circle
    waves = np.nan_to_num(heights / WAVELENGTH_NM * 2, nan=3)
    trailer = f"outside ellipse {cx} {rows - 1 - cy} {radius} {radius}\n{more}"
    trailer += f"DIAM {2 * radius * PIXEL_MM}\nROC 1438\nLambda {WAVELENGTH_NM:g}\n"
    return f"{columns}\n{rows}\n{lines(waves.flat, 1)}{trailer}".encode()


def fits(stored: Array, extension: bool = False, **keys: Any) -> bytes:
    """One header unit. An extension is to be added to the end of another."""
    bits = stored.itemsize * (-8 if stored.dtype.kind == "f" else 8)
    axes = {f"NAXIS{i + 1}": size for i, size in enumerate(stored.shape[::-1])}
    axes |= {"PCOUNT": 0, "GCOUNT": 1} if extension else {}
    cards = ["XTENSION= 'IMAGE   '" if extension else f"{'SIMPLE':8}= {'T':>20}"] + [
        f"{key:8}= "
        + (
            f"'{value:8}'"
            if isinstance(value, str)
            else f"{'T' if value is True else value:>20}".upper()
        )
        for key, value in ({"BITPIX": bits, "NAXIS": stored.ndim} | axes | keys).items()
    ]
    head = "".join(card.ljust(80) for card in [*cards, "END"]).ljust(2880)
    data = stored[..., ::-1, :].astype(stored.dtype.newbyteorder(">")).tobytes()
    return head.encode() + data + bytes(-len(data) % 2880)


def json_matrix(heights: Array) -> bytes:
    return json.dumps(heights.tolist()).replace("NaN", "null").encode()


def foursight_json(heights: Array, gap: str = "NaN", **members: Any) -> bytes:
    """4Sight Focus's reply, with its keys in the alphabet's order unless `members` add more."""
    rows, columns = heights.shape
    waves = (heights.astype(float) / WAVELENGTH_NM).ravel().tolist()
    reply = {"Data": waves, "Height": rows, "PixelSizeInMicrons": PIXEL_MM * 1e3, "Width": columns}
    return json.dumps(reply | members, separators=(",", ":")).replace("NaN", gap).encode()


def form(file: bytes, **fields: str) -> bytes:
    """Its boundary is "b"."""
    parts = [f'name="{name}"\r\n\r\n{value}'.encode() for name, value in fields.items()]
    parts.append(b'name="up"; filename="a;b.dat"\r\nContent-Type: text/plain\r\n\r\n' + file)
    return (
        b"".join(b"--b\r\nContent-Disposition: form-data; %s\r\n" % p for p in parts) + b"--b--\r\n"
    )


def every_format(circle: tuple[float, float, float]) -> dict[str, Callable[[Array], bytes]]:
    """By the name that a result gives it, and after a space, its variant."""
    return {
        "npy": npy,
        "zygo-dat": zygo_dat,
        "zygo-asc": zygo_asc,
        "zygo-xyz": zygo_xyz,
        "zygo-xyz 14 lines": lambda z: zygo_xyz(z, zoom='"None"\n'),
        "zygo-xyz marker": lambda z: zygo_xyz(z, f"{ZYGO_NO_DATA * COUNT_NM / 1e3:.6e}"),
        "zygo-datx": lambda z: hdf5(lambda file: fill_datx(file, z)),
        "zygo-datx nm": lambda z: hdf5(
            lambda file: fill_datx(file, z, "NanoMeters", chunks=(8, 8))
        ),
        "4d-h5": lambda z: hdf5(lambda file: fill_4sight(file, z)),
        "4d-h5 gzip": lambda z: hdf5(
            lambda file: fill_4sight(file, z, compression="gzip", chunks=z.shape)
        ),
        "4d": lambda z: hdf5(lambda file: fill_4d(file, z)),
        "4d-json": lambda z: foursight_json(z, '"NaN"', WavelengthInNM=WAVELENGTH_NM),
        "wyko-opd": wyko,
        "wyko-opd i16": lambda z: wyko(z, 30000),
        "wyko-asc": profilers.wyko_text,
        "wyko-asc list": lambda z: profilers.wyko_text(z, "111", ",", ""),
        "sur": profilers.sur,
        "sur i16": lambda z: profilers.sur(z, 16),
        "sur compressed": lambda z: profilers.sur(z, streams=2),
        "sdf": profilers.sdf_text,
        "sdf f64": profilers.sdf_binary,
        "sdf i16": lambda z: profilers.sdf_binary(z, "BCR-1.0", 32767, DataType=5),
        "codev-int": codev,
        "zemax-sag": zemax,
        "zemax-sag inch": lambda z: zemax(z, 2),
        "zemax-wavefront": zemax_listing,
        "dftfringe-wft": lambda z: dftfringe(z, circle),
        "fits": lambda z: fits(z / 1e3, BUNIT="micron", CDELT1=250, CUNIT1="um"),
        "fits i16": lambda z: fits(
            np.nan_to_num(np.round(z * 100 - 700), nan=-32768).astype("i2"),
            BSCALE=0.01,
            BZERO=7,
            BLANK=-32768,
            BUNIT="nm",
        ),
        "csv": lambda z: table(z).encode(),
        "json": json_matrix,
    }
