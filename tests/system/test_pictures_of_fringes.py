"""A camera's files as other programs write them, against the same counts sent as .npy."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from support.daemon import MEASUREMENTS, Daemon
from support.files import doubts, npy, numbers, warnings
from support.flats import result_map
from support.fringes import WAVELENGTH_NM, camera, mirror, mosaic

STACK = {"interferogram": "stack", "wavelength_nm": WAVELENGTH_NM, "step_deg": 72}
MIRROR = mirror(96, 101, 4)
GREY = camera(MIRROR, 72.0 * np.arange(5))
DEEP = GREY.astype(np.uint16) * 256 + np.random.default_rng(0).integers(0, 256, GREY.shape, "u2")
CORPUS = Path(os.environ.get("FLATD_CORPUS", "/nonexistent"), "fringes")


def coloured(frames, strongest=1):
    """One of the other colours is brighter, and both have weaker fringes."""
    top = np.iinfo(frames.dtype).max
    colours = [frames, frames // 8 + top * 3 // 4, frames // 3]
    return np.roll(np.stack(colours, axis=-1), strongest, axis=-1).astype(frames.dtype)


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def pillow(frame, kind, mode=None, **options):
    image = frame if isinstance(frame, Image.Image) else Image.fromarray(frame)
    return saved(lambda file: (image.convert(mode) if mode else image).save(file, kind, **options))


def each(frames, kind, mode=None, **options):
    return [pillow(frame, kind, mode, **options) for frame in frames]


def tiff(frames, photometric="minisblack", **options):
    return saved(lambda file: tifffile.imwrite(file, frames, photometric=photometric, **options))


def fits(frames, **keys):
    module = pytest.importorskip("astropy.io.fits")
    return saved(module.PrimaryHDU(frames, module.Header(keys)).writeto)


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


def post(client, files, **options):
    if isinstance(files, list):
        # Neither the fields' names nor the files' give the order.
        head = b'--b\r\nContent-Disposition: form-data; name="f%d"; filename="%d"\r\n\r\n%s\r\n'
        files = b"".join(head % (-i % 3, -i % 4, file) for i, file in enumerate(files)) + b"--b--"
        client = client.sending(Content_Type="multipart/form-data; boundary=b")
    return client.request("POST", MEASUREMENTS, files, **STACK | options)


def check(client, files, counts, **options):
    result = post(client, files, **options).ok()
    options.pop("channel", None)
    wanted = post(client, npy(np.ascontiguousarray(counts)), **options).ok()
    assert numbers(result) == numbers(wanted)
    return result


def shown(files):
    return np.array([np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(f)))) for f in files])


@pytest.mark.parametrize(
    ("kind", "counts"),
    [("png", GREY), ("png", DEEP), ("bmp", GREY), ("tiff", GREY), ("tiff", DEEP)],
)
def test_the_files_of_a_form_are_a_stack(daemon, over, kind, counts):
    result = check(over(daemon), each(counts, kind), counts)
    assert result["input"]["format"] == kind
    assert result["options"].get("channel") is None


@pytest.mark.parametrize("counts", [GREY, DEEP], ids=["8", "16"])
def test_tiff_pages_in_every_layout(daemon, counts):
    colour = coloured(counts)
    for file in (
        tiff(counts),
        tiff(counts, byteorder=">", rowsperstrip=7),
        tiff(counts, compression="zlib", predictor=True, tile=(32, 48), bigtiff=True),
        tiff(counts, imagej=True, metadata={"axes": "TYX"}),
        tiff(~counts, "miniswhite"),
        tiff(colour, "rgb"),
        tiff(np.moveaxis(colour, -1, 1), "rgb", planarconfig="separate", rowsperstrip=10),
    ):
        check(daemon, file, counts)


@pytest.mark.parametrize("counts", [GREY, DEEP, DEEP.astype("f4")], ids=["8", "16", "float"])
def test_fits_has_its_bottom_row_first(daemon, counts):
    wanted = numbers(post(daemon, npy(counts[:, ::-1].copy()), origin="bottom").ok())
    for files in (fits(counts[:, ::-1], BUNIT="ADU"), [fits(frame[::-1]) for frame in counts]):
        assert numbers(post(daemon, files).ok()) == wanted
    check(daemon, fits(counts, ROWORDER="TOP-DOWN"), counts)


def test_arrays_in_any_layout_are_a_stack_too(daemon):
    check(daemon, [npy(frame) for frame in DEEP.astype(">u2")], DEEP.astype(">u2"))
    files = [npy(np.asfortranarray(frame) if i % 2 else frame) for i, frame in enumerate(DEEP)]
    assert check(daemon, files, DEEP)["input"]["format"] == "npy"
    for odd, cause in (
        (npy(DEEP[4].astype(">u2")), "byte order"),
        (npy(DEEP), "holds 5 frames"),
        (files[4][:-1], "truncated"),
    ):
        assert cause in post(daemon, [*files[:4], odd]).json()["detail"]


def test_jpeg_has_the_counts_that_pillow_reads(daemon):
    for options in ({}, {"progressive": True}):
        files = each(GREY, "jpeg", quality=95, **options)
        check(daemon, files, shown(files))
    files = each(coloured(GREY), "jpeg", quality=95)
    check(daemon, files, shown(files)[..., 1])


@pytest.mark.parametrize("kind", ["png", "bmp", "tiff"])
@pytest.mark.parametrize(("index", "name"), enumerate(["red", "green", "blue"]))
def test_the_colour_with_the_strongest_fringes_is_used_unless_one_is_given(
    daemon, kind, index, name
):
    for mode in ("RGB", "RGBA"):
        result = check(daemon, each(coloured(GREY, index), kind, mode), GREY)
        assert result["options"]["channel"] == name
    weaker = check(daemon, each(coloured(GREY, index + 1), kind), GREY // 3, channel=name)
    assert weaker["options"]["channel"] == name


def test_a_channel_of_grey_pictures_is_ignored_with_a_warning(daemon):
    assert "option_ignored" in warnings(check(daemon, each(GREY, "png"), GREY, channel="blue"))


def test_a_mosaic_is_one_picture(daemon):
    frame = mosaic(MIRROR[:, :100], (180, 90, 270, 0))
    options = {"interferogram": "mosaic", "step_deg": "none", "mosaic_deg": "180,90,270,0"}
    for file in (pillow(frame, "bmp"), pillow(coloured(frame), "png")):
        check(daemon, file, frame, **options)


def test_gamma_profiles_and_alpha_leave_the_counts_alone(daemon):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (45455).to_bytes(4, "big"))
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    check(daemon, each(GREY, "png", pnginfo=chunks, icc_profile=profile), GREY)
    check(daemon, each(np.stack([GREY, GREY[::-1]], axis=-1), "png"), GREY)


@pytest.mark.parametrize("kind", ["png", "bmp", "tiff"])
def test_a_palette_must_be_grey(daemon, kind):
    def indexed(palette):
        images = [Image.fromarray(frame ^ 0x55) for frame in GREY]
        for image in images:
            image.putpalette(palette.tobytes())
        return each(images, kind)

    levels = np.arange(256, dtype=np.uint8) ^ 0x55
    check(daemon, indexed(levels.repeat(3)), GREY)
    assert "palette" in post(daemon, indexed(coloured(levels))).problem(415, "unknown_format")


def test_bmp_may_have_its_top_row_first(daemon):
    height = (-GREY.shape[1]).to_bytes(4, "little", signed=True)
    check(daemon, [f[:22] + height + f[26:] for f in each(GREY[:, ::-1], "bmp")], GREY)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_turned_as_a_viewer_turns_it(daemon, orientation):
    for kind in ("jpeg", "png"):
        files = each(GREY, kind, exif=exif(orientation), quality=95)
        check(daemon, files, shown(files))
    check(daemon, tiff(GREY, extratags=[(274, "H", 1, orientation, False)]), shown(files))


def test_frames_that_differ_are_refused_with_the_cause(daemon):
    files = each(GREY, "png")
    for odd, code, cause in (
        (pillow(GREY[2, 1:], "png"), "bad_shape", "101 x 95 pixels, and the first is 101 x 96"),
        (pillow(DEEP[2], "png"), "bad_shape", "u16 grey, and the first is u8 grey"),
        (pillow(GREY[2], "png", "RGB"), "bad_shape", "u8 colour"),
        (pillow(GREY[2], "bmp"), "bad_shape", "one format"),
        (pillow(GREY[2], "png", exif=exif(3)), "ambiguous", "orientation"),
        (pillow(GREY[2], "png", "1"), "unknown_format", "8 or 16"),
        (b"notes", "unknown_format", "not PNG"),
    ):
        reply = post(daemon, [*files[:2], odd, *files[3:]])
        message = reply.problem(reply.status, code)
        assert "file 3 of 5" in message
        assert cause in message
    assert "holds 5 frames" in post(daemon, [tiff(GREY)] * 3).json()["detail"]
    assert "3 to 64" in post(daemon, files[:2]).json()["detail"]
    assert "3 to 64" in post(daemon, files * 13).json()["detail"]
    assert "3 to 64" in post(daemon, tiff(np.tile(GREY, (13, 1, 1)))).json()["detail"]
    assert "raw pixels" in post(daemon, files, width=101).json()["detail"]


@pytest.mark.parametrize("kind", ["png", "jpeg", "bmp", "tiff", "fits"])
def test_a_damaged_picture_is_never_padded(daemon, kind):
    *files, last = [fits(frame) for frame in GREY] if kind == "fits" else each(GREY, kind)
    half = len(last) // 2
    spoilt = [last[:20], last[:half], last[: len(last) * 4 // 5]]
    if kind in ("png", "jpeg"):
        spoilt += [last[:half] + last[-2:], last[:half] + last[half + 200 :]]
    for file in spoilt:
        reply = post(daemon, [*files, file])
        assert "file 5 of 5" in reply.problem(reply.status, "damaged_frame")


def test_a_picture_with_no_option_is_told_of_interferogram(daemon):
    kinds = ("png", "jpeg", "bmp", "tiff")
    singles = [pillow(GREY[0], kind) for kind in kinds]
    for file in (*singles, tiff(GREY), tiff(DEEP), tiff(DEEP[0]), fits(DEEP), fits(DEEP[0])):
        assert "interferogram=" in daemon.request("POST", MEASUREMENTS, file).json()["detail"]


def test_a_stored_stack_has_the_same_map_after_a_restart(state):
    with Daemon(state_dir=state) as daemon:
        result = post(daemon, each(coloured(GREY, 2), "png"), keep="frame").ok()
        before = result_map(daemon, result)
    with Daemon(state_dir=state) as daemon:
        assert np.array_equal(result_map(daemon, result), before, equal_nan=True)


def real_set(name):
    if not (CORPUS / "manifest.json").exists():
        pytest.skip("FLATD_CORPUS has no fringes")
    sets = json.loads((CORPUS / "manifest.json").read_text())["sets"]
    entry = next(entry for entry in sets if entry["name"] == name)
    return [(CORPUS / file["file"]).read_bytes() for file in entry["files"]], entry


def test_a_real_stack_of_jpegs_agrees_with_pecks_package(engine):
    files, entry = real_set("psi-bath-12")
    peer, wavelength = entry["references"][0], entry["wavelength_nm"]
    result = post(
        engine,
        files,
        wavelength_nm=wavelength,
        step_deg=entry["nominal_step_deg"],
        aperture=",".join(map(str, peer["circle"])),
        terms=36,
    ).ok()
    fringes = np.array(result["fit"]["coefficients_nm"][3:11]) / (wavelength / 2)
    assert result["warnings"] == []
    # The peer's sign is that which makes spherical negative.
    assert fringes * -np.sign(fringes[5]) == pytest.approx(peer["fringe_4_to_11"], abs=0.005)


def test_a_real_single_frame_agrees_with_pecks_package(engine):
    (file,), entry = real_set("carrier-bath-152")
    peer, wavelength = entry["references"][0], entry["wavelength_nm"]
    options = {"interferogram": "single", "wavelength_nm": wavelength, "sign": "negative-spherical"}
    found = engine.measure(file, **options)
    assert found["phase"]["circle"] == pytest.approx(peer["found_circle"], abs=1)
    assert "faint_fringes" not in warnings(found)  # only speckle lies around the mirror
    result = engine.measure(file, aperture=",".join(map(str, peer["circle"])), **options)
    fringes = np.array(result["fit"]["coefficients_nm"][3:11]) / (wavelength / 2)
    assert fringes == pytest.approx(peer["fringe_4_to_11"], abs=0.008)


def test_a_real_stack_with_crushed_fringes_is_doubted(engine):
    files, entry = real_set("psi-poor-5")
    result = post(engine, files, step_deg=entry["nominal_step_deg"], limits="surface.pv_nm<1e5")
    assert "print_through" in doubts(result.ok())


def test_a_mosaic_that_is_marked_as_mirrored_is_refused(daemon):
    file = pillow(mosaic(MIRROR), "png", exif=exif(2))
    options = {"interferogram": "mosaic", "wavelength_nm": WAVELENGTH_NM}
    reply = daemon.request("POST", MEASUREMENTS, file, **options)
    assert "reorder its cell" in reply.problem(422, "ambiguous")
