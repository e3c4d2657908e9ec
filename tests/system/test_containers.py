"""MATLAB, .npz, X3P and TIFF files."""

import io
import struct
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tifffile
from PIL import Image, ImageOps

from support import containers, gwyddion
from support.containers import (
    grids,
    mat,
    mat7,
    mat73,
    npz,
    npz_deflated,
    saved,
    tiff,
    x3p,
    x3p_members,
    zipped,
)
from support.daemon import Daemon
from support.files import flat, npy, numbers
from support.flats import result_map

FLAT = flat()
X, Y = grids(FLAT)
COUNTS = np.nan_to_num(FLAT * 50 + 20000).astype("u2")
FORMATS = containers.every_format()
named_arrays = pytest.mark.parametrize("write", [mat, mat7, mat73, npz])


def check(daemon, file, wanted=FLAT, within=1e-4, **options):
    """Gives what the result says of its input."""
    result = daemon.measure(file, **options)
    np.testing.assert_allclose(result_map(daemon, result, "input"), wanted, atol=within, rtol=0)
    return result["input"]


@pytest.mark.parametrize("name", FORMATS)
def test_each_gives_its_heights_and_invents_nothing(daemon, name):
    source = check(daemon, FORMATS[name](FLAT))
    assert source["format"] == name.split()[0]
    assert source["pixel_mm"] == (pytest.approx(0.25) if "x3p" in name or "grids" in name else None)
    assert (source["pixel_aspect"], source["wavelength_nm"]) == (1, None)


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_cut_short_is_refused_or_right(daemon, name):
    file = FORMATS[name](FLAT)
    whole = numbers(daemon.measure(file, keep="none"))
    for size in [*np.linspace(4, len(file) - 11, 50, dtype=int), *range(len(file) - 10, len(file))]:
        reply = daemon.post(file[:size], keep="none")
        if reply.status == 200:
            assert numbers(reply.ok()) == whole, size
        elif size > 128:
            assert "truncated" in reply.problem(422, "damaged_frame"), size


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("name", ["bindata/data.bin", "bindata/valid.bin"])
def test_an_x3p_member_must_have_its_crc_and_its_size(daemon, name, method):
    members = x3p_members(FLAT, "L", 1e-5)
    file, content = zipped(members, method), members[name]
    check(daemon, file)
    crc, size = zlib.crc32(content), len(content)
    packed = zipfile.ZipFile(io.BytesIO(file)).getinfo(name).compress_size
    stated = struct.pack("<3I", crc, packed, size)
    for wrong in ((crc ^ 1, packed, size), (crc, packed, size - 1), (crc, packed, size + 1)):
        damaged = file.replace(stated, struct.pack("<3I", *wrong))
        assert name in daemon.post(damaged).problem(422, "damaged_frame")


@pytest.mark.parametrize("name", ["mat v7", "npz", "x3p", "x3p f32 deflated", "tiff deflated"])
def test_damage_under_a_checksum_is_refused(daemon, name):
    file = FORMATS[name](FLAT)
    for at in np.linspace(0.2 * len(file), 0.8 * len(file), 8, dtype=int):
        damaged = bytearray(file)
        damaged[at] ^= 4
        daemon.post(bytes(damaged), keep="none").problem(422, "damaged_frame")


def test_random_damage_fails_no_more_than_its_own_request(daemon):
    rng = np.random.default_rng(1)
    for name in ("mat grids", "mat v7.3", "npz", "x3p i32", "tiff", "tiff tiles") * 15:
        damaged = np.frombuffer(FORMATS[name](FLAT[20:32, 25:40]), "u1").copy()
        damaged[rng.integers(8, len(damaged), 6)] = rng.integers(0, 256, 6)
        assert daemon.post(damaged.tobytes(), keep="none").status in (200, 413, 415, 422)


def test_what_inflates_past_the_limit_is_refused():
    zeros = np.zeros((1500, 1500))
    members = x3p_members(zeros)
    with Daemon(decoder_mib=16) as daemon:
        for file in (
            mat7(z=zeros),
            mat73("gzip", z=zeros),
            npz_deflated(z=zeros),
            npz_deflated(**dict.fromkeys("abc", zeros[:500])),
            zipped(members, zipfile.ZIP_DEFLATED),
            zipped({"main.xml": " " * zeros.nbytes}, zipfile.ZIP_DEFLATED),
            tiff(zeros, compression="zlib"),
            tiff(zeros[:16, :16], compression="zlib", tile=(1504, 1504)),
        ):
            assert len(file) < 200_000
            assert "decoder_mib" in daemon.post(file).problem(413, "too_large")
        # These declare less than they hold.
        packed = zlib.compress(mat(z=FLAT)[128:] + zeros.tobytes())
        long_mat = mat()[:128] + struct.pack("<II", 15, len(packed)) + packed
        short, long = (struct.pack("<I", len(npy(z))) for z in (FLAT, zeros))
        for file in (long_mat, npz_deflated(z=zeros).replace(long, short)):
            daemon.post(file).problem(422, "damaged_frame")


@named_arrays
def test_coordinates_turn_the_map(daemon, write):
    x, y = grids(FLAT, aspect=1.5)
    for across, down in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        xs, ys, z = (array[::down, ::across] for array in (x, y, FLAT))
        for arrays in (
            {"X": xs, "Y": ys, "Z": z},
            {"xx": xs.T, "yy": ys.T, "height": z.T},
            {"x": xs[0], "y": ys[:, 0], "z": z},
            {"x": xs[0], "y": ys[:, :1], "z": z.T},
        ):
            source = check(daemon, write(**arrays))
            assert (source["pixel_mm"], source["pixel_aspect"]) == (None, pytest.approx(1.5))
    check(daemon, write(X=-X, Y=Y, Z=FLAT), axes="plain")
    check(daemon, write(X=X, Y=-Y, Z=FLAT), origin="top")
    check(daemon, write(Z=FLAT[:, ::-1]), axes="mirrored")


@pytest.mark.parametrize("write", [mat, npz])
def test_a_square_map_lies_as_its_grids_say_or_else_as_from_meshgrid(daemon, write):
    x, y, z = (array[:, 5:65] for array in (X, Y, FLAT))
    check(daemon, write(x=x[0], y=y[:, 0], z=z), z)
    check(daemon, write(x=x[0], y=y[:, 0], z=z.T), z, axes="swapped")
    check(daemon, write(x=x[0], y=y[:, 0], X=x.T, Y=y.T, z=z.T), z)
    daemon.post(write(X=x, Y=y, Z=z), axes="swapped").problem(400, "bad_option")


def test_coordinates_give_a_size_only_in_a_known_unit(daemon):
    metres, hole = FLAT.astype(float) / 1e9, 0 * FLAT
    for arrays, unit, pixel_mm in [
        ({"X": X / 1e3, "Y": Y / 1e3, "Z": metres}, "m", 0.25),
        ({"X": X / 1e3 + hole, "Y": (Y / 1e3 + hole).astype("f4"), "Z": metres}, "m", 0.25),
        ({"X": X, "Y": Y, "Z": metres}, "m", None),
        ({"X": X / 17.25, "Y": Y / 17.25, "Z": metres}, "m", None),
        ({"X": X, "Y": Y, "Z": metres * 1e3}, "mm", None),
        ({"X": X / 1e3, "Y": Y / 1e3, "Z": FLAT}, "nm", None),
        ({"x_um": X * 1e3, "y_um": Y * 1e3, "z_um": FLAT / 1e3}, None, 0.25),
    ]:
        source = check(daemon, mat(**arrays), **({"unit": unit} if unit else {}))
        assert (source["pixel_mm"], source["pixel_aspect"]) == (pytest.approx(pixel_mm), 1)
    assert "unit" in daemon.post(mat(Z=FLAT), default_unit=None).problem(422, "ambiguous")


def test_a_turned_map_is_read_again_as_it_was(state):
    with Daemon(state_dir=state) as daemon:
        result = daemon.measure(
            mat7(X=X.T[::-1, ::-1], Y=Y.T[::-1, ::-1], Z=FLAT.T[::-1, ::-1]), keep="frame"
        )
    assert (result["options"]["axes"], result["options"]["origin"]) == ("mirrored", "bottom")
    with Daemon(state_dir=state) as daemon:
        np.testing.assert_array_equal(result_map(daemon, result, "input"), FLAT)


def test_doubtful_coordinates_are_refused(daemon):
    rows, columns = np.indices(FLAT.shape)
    unit_square = {"x": np.linspace(-1, 1, 70), "y": np.linspace(1, -1, 60)}
    for arrays, words, cure in [
        ({"X": X**3, "Y": Y}, "even grid", None),
        ({"X": X + Y / 10, "Y": Y - X / 10}, "even grid", None),
        ({"X": X, "Y": Y, "x": X[0], "y": -Y[:, 0]}, "disagree", None),
        ({"X": columns + 1, "Y": rows + 1}, "origin=top", {"origin": "top"}),
        (unit_square, "pixel_aspect=1", {"pixel_aspect": 1}),
    ]:
        file = mat(Z=FLAT, **arrays)
        assert words in daemon.post(file).problem(422, "ambiguous")
        if cure:
            assert check(daemon, file, **cure)["pixel_aspect"] == 1


@named_arrays
def test_several_matrices_need_a_choice(daemon, write):
    file = write(X=X, Y=Y, after=FLAT, before=2 * FLAT, gain=3.0, terms=np.ones((36, 2)))
    assert "image=1 for after, image=2 for before" in daemon.post(file).problem(422, "ambiguous")
    check(daemon, file, 2 * FLAT, image=2)
    daemon.post(file, image=3).problem(400, "bad_option")
    points = write(points=np.ones((400, 3)), gain=3.0)
    assert "points (400 x 3), gain" in daemon.post(points).problem(422, "bad_shape")


def test_what_is_not_heights_is_named(daemon):
    odd = {"complex": FLAT * 1j, "logical": FLAT > 0, "dimensions": np.stack([FLAT] * 3)}
    cases = [(write, *case) for write in (mat, mat7, mat73, npz) for case in odd.items()]
    for write, word, array in [*cases, (mat, "sparse", scipy.sparse.eye(20))]:
        assert word in daemon.post(write(odd=array)).problem(422, "not_heights")
        both = write(odd=array, z=FLAT, serial=7.0)
        assert word in daemon.post(both).problem(422, "ambiguous")
        check(daemon, both, image=2)


def test_a_mat_file_cut_after_its_coordinates_is_refused(daemon):
    file = mat(X=X, Y=Y, Z=FLAT)
    for size in (len(mat(X=X)), len(mat(X=X, Y=Y))):
        assert "truncated" in daemon.post(file[:size], image=1).problem(422, "not_heights")


def test_arrays_within_structs_and_cells(daemon):
    for write in (mat, mat7, mat73):
        check(daemon, write(part={"map": {"X": X, "Y": Y[::-1], "Z": FLAT[::-1]}, "serial": 7.0}))
    check(daemon, mat73(c=[2 * FLAT, [1.0, FLAT]]), image=2)
    cells = np.empty(2, object)
    cells[:] = FLAT, 2 * FLAT
    runs = np.array([(3 * FLAT,), (4 * FLAT,)], [("z", object)])
    file = mat7(c=cells, run=runs)
    assert "image=2 for c{2}, image=3 for run(1).z" in daemon.post(file).problem(422, "ambiguous")
    for image in (2, 4):
        check(daemon, file, image * FLAT, image=image)


@named_arrays
def test_arrays_of_each_type(daemon, write):
    for kind in ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4"):
        values = (np.nan_to_num(FLAT) / 3 + 60).astype(kind)[:59, :69]
        check(daemon, write(z=values), values, invalid="none")


def test_npz_in_any_order_and_as_zip64(daemon, monkeypatch):
    check(daemon, npz(x=X.astype(">f4"), y=np.asfortranarray(Y), z=np.asfortranarray(FLAT, ">f8")))
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    file = npz(z=FLAT[None], notes={"by": "me"})
    assert b"PK\6\6" in file
    check(daemon, file)


def test_matlab_stores_whole_doubles_narrow_and_may_be_big_endian(daemon):
    for order, mark in (("<", b"\0\1IM"), (">", b"\1\0MI")):
        body = struct.pack(order + "8I", 6, 8, 6, 0, 5, 8, *COUNTS.shape)
        body += struct.pack(order + "II8sII", 1, 1, b"z", 4, COUNTS.nbytes)
        body += COUNTS.astype(order + "u2").tobytes("F")
        file = b"MATLAB 5.0".ljust(124) + mark + struct.pack(order + "II", 14, len(body)) + body
        check(daemon, file, COUNTS, invalid="none")


@pytest.mark.lengthy
def test_what_matlab_itself_wrote_does_not_hide_a_map(daemon):
    """SciPy's samples have every class of variable. None is as large as a frame."""
    folder = Path(scipy.io.__file__).parent / "matlab/tests/data"
    samples = [*folder.glob("test*_[67].*.mat"), *folder.glob("*_functions.mat")]
    if not samples:
        pytest.skip("this SciPy has no samples")
    for path in samples:
        file = path.read_bytes()
        assert "no matrix" in daemon.post(file).problem(422, "bad_shape"), path.name
        if file[124:128] == b"\0\1IM":
            check(daemon, file + mat7(heights=FLAT)[128:])


def test_a_mat_file_reads_no_other_file(daemon, tmp_path):
    (plain := tmp_path / "plain").write_bytes(FLAT.tobytes())
    (other := tmp_path / "other.mat").write_bytes(mat73(z=FLAT))

    def stored_outside(file):
        data = file.create_dataset("z", FLAT.shape, "f4", external=[(str(plain), 0, FLAT.nbytes)])
        data.attrs["MATLAB_class"] = np.bytes_("single")

    for make in (stored_outside, lambda file: file.update(z=h5py.ExternalLink(str(other), "z"))):
        (path := tmp_path / "given.mat").write_bytes(mat73())
        with h5py.File(path, "r+") as file:
            make(file)
        with h5py.File(path) as file:
            assert np.isfinite(file["z"][30, 35])
        assert "another file" in daemon.post(path.read_bytes()).problem(422, "damaged_frame")


def test_other_archives_are_refused_by_name(daemon):
    for members, words in [
        ({"[Content_Types].xml": "", "xl/workbook.xml": ""}, "Excel"),
        ({"mimetype": "", "content.xml": ""}, ".ods"),
        ({"a.npy": npy(FLAT), "b.dat": ""}, "unpack"),
        ({"main.xml": "<project/>"}, "unpack"),
        ({"a/main.xml": "", "b/main.xml": ""}, "unpack"),
    ]:
        assert words in daemon.post(zipped(members)).problem(415, "unknown_format")


@pytest.mark.parametrize(
    ("kind", "step_nm"), [("I", 0.01), ("L", 1e-4), ("F", 1e3), ("D", 1e9), ("text", 1e3)]
)
def test_x3p_as_gwyddion_reads_it(daemon, kind, step_nm):
    file = x3p(FLAT, kind, step_nm, 40, aspect=1.5)
    source = check(daemon, file, within=step_nm if kind in "IL" else 1e-4)
    assert (source["pixel_mm"], source["pixel_aspect"]) == pytest.approx((0.25, 1.5))
    assert source["measured_at"] == "2008-03-04T08:20:30Z"
    check(daemon, file, gwyddion.read(file, "x3p").heights * 1e9)


def test_x3p_in_a_folder_and_in_layers(daemon):
    members = {f"part/{name}": content for name, content in x3p_members(FLAT).items()}
    check(daemon, zipped(members | {"part/": "", "__MACOSX/part/main.xml": ""}))
    layers = np.stack([FLAT[:59, :69], FLAT[:0:-1, :69]])
    for file in (x3p(layers), x3p(layers, "L", 1e-5), x3p(layers, "text")):
        assert "image=2" in daemon.post(file).problem(422, "ambiguous")
        check(daemon, file, layers[1], image=2)


def test_x3p_refusals_name_their_cause(daemon):
    def changed(old, new, kind="D"):
        members = x3p_members(FLAT, kind)
        assert old in members["main.xml"]
        return zipped(members | {"main.xml": members["main.xml"].replace(old, new, 1)})

    turn = "<Rotation><r11>{}</r11><r12>0</r12><r22>1.0</r22></Rotation></Axes>"
    entity = '?><!DOCTYPE p [<!ENTITY a "SUR">]>'
    check(daemon, changed("</Axes>", turn.format(1)))
    for file, code, words in [
        (changed("SUR", "PRF"), "unknown_format", "profiles"),
        (changed("SUR", "PCL"), "unknown_format", "point cloud"),
        (changed(">I<", ">A<"), "unknown_format", "absolute"),
        (changed(">0.00025", ">-0.00025"), "unknown_format", "negative"),
        (changed("</Axes>", turn.format(-1)), "unknown_format", "rotation"),
        (changed("?>", entity), "damaged_frame", "DOCTYPE"),
        (changed(">70<", ">69<"), "damaged_frame", "calls for"),
        (changed("<Datum/>", "", "text"), "damaged_frame", "lists 4199"),
        (changed("<Datum/>", "<Datum>1,5</Datum>", "text"), "damaged_frame", "1,5"),
        (changed("bindata/", "../"), "damaged_frame", "not in the archive"),
        (changed(">1.0<", ">1e-6<"), "ambiguous", "metres already"),
    ]:
        assert words in daemon.post(file).problem(415 if "format" in code else 422, code)


@pytest.mark.parametrize("kind", ["f2", "f4", "f8", "u2", "i2", "u4", "i4"])
def test_tiff_of_each_type_and_layout(daemon, kind):
    values = (FLAT if kind[0] == "f" else COUNTS.astype(int) - 20000 * (kind[0] == "i")).astype(
        kind
    )
    for order in "<>":
        for layout in (
            {"rowsperstrip": 7},
            {"tile": (16, 32), "bigtiff": True},
            {"compression": "zlib", "rowsperstrip": 7, "predictor": kind[0] != "f"},
        ):
            check(daemon, tiff(values, byteorder=order, **layout), values, invalid="none")


def pillow(values, **options):
    return saved(lambda file: Image.fromarray(values).save(file, "tiff", **options))


def test_tiff_as_pillow_writes_and_turns_it(daemon):
    for compression in ("tiff_lzw", "packbits", "tiff_adobe_deflate"):
        assert (
            check(daemon, pillow(FLAT, compression=compression, dpi=(72, 72)))["pixel_mm"] is None
        )
    check(daemon, pillow(FLAT, compression="tiff_lzw", tiffinfo={317: 3}))
    for orientation in range(1, 9):
        picture = Image.fromarray(FLAT)
        picture.getexif()[274] = orientation
        file = tiff(FLAT, extratags=[(274, "H", 1, orientation)])
        check(daemon, file, np.asarray(ImageOps.exif_transpose(picture)))


def test_tiff_pages(daemon):
    def pages(file):
        with tifffile.TiffWriter(file) as writer:
            writer.write(FLAT)
            writer.write(np.zeros((9, 9), "u1"), subfiletype=1)
            writer.write(2 * FLAT)

    file = saved(pages)
    assert "2 maps" in daemon.post(file).problem(422, "ambiguous")
    check(daemon, file, 2 * FLAT, image=2)
    daemon.post(file[: len(file) // 2 - 300]).problem(422, "damaged_frame")


def test_tiff_calibrations(daemon):
    wanted = np.where(COUNTS, COUNTS * 0.02 - 400, np.nan)
    items = {"offset": -0.4, "scale": 2e-5, "unittype": "um"}
    notes = "".join(f'<Item sample="0" role="{role}">{text}</Item>' for role, text in items.items())
    tags = [(42112, "s", 0, f"<GDALMetadata>{notes}</GDALMetadata>"), (42113, "s", 0, "0")]
    file = tiff(COUNTS, extratags=tags, datetime="2008:03:04 10:20:30")
    assert check(daemon, file, wanted)["measured_at"] == "2008-03-04T10:20:30"

    def imagej(curve):
        notes = {"unit": "\\u00B5m", "cf": curve, "c0": -0.4, "c1": 2e-5, "vunit": "micron"}
        return tiff(np.stack([COUNTS] * 2), imagej=True, resolution=(0.004, 0.002), metadata=notes)

    source = check(daemon, imagej(0), wanted, image=2, invalid=-0.4)
    assert (source["pixel_mm"], source["pixel_aspect"]) == pytest.approx((0.25, 2))
    assert "straight" in daemon.post(imagej(1), image=1).problem(415, "unknown_format")


def test_geotiff_steps(daemon):
    def placed(values, *plane):
        matrix = np.eye(4)
        matrix[:2, :2] = np.reshape(plane, (2, 2))
        return tiff(values, extratags=[(34264, "d", 16, tuple(matrix.flat))])

    for file in (
        tiff(FLAT, extratags=[(33550, "d", 3, (2, 3, 0))]),
        placed(FLAT, 2, 0, 0, -3),
        placed(FLAT[::-1], 2, 0, 0, 3),
    ):
        source = check(daemon, file)
        assert (source["pixel_mm"], source["pixel_aspect"]) == (None, 1.5)
    for plane in ((2, 1, 1, -2), (-2, 0, 0, -2)):
        assert "upright" in daemon.post(placed(FLAT, *plane)).problem(415, "unknown_format")


def test_tiff_pictures_are_refused(daemon):
    grey = (COUNTS >> 8).astype("u1")
    for values in (grey, grey > 70, np.dstack([grey] * 3), np.dstack([COUNTS] * 3)):
        assert "picture" in daemon.post(tiff(values)).problem(422, "not_heights")
    assert "complex" in daemon.post(tiff(FLAT * 1j)).problem(415, "unknown_format")
