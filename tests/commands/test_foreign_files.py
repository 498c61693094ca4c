"""Rare files of other writers, which a library or a plain reading of the format gets wrong."""

import io
import json
import struct
import zlib
from pathlib import Path

import mrcfile
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

NOISE = np.random.default_rng(1).integers(0, 256, (64, 64), np.uint8)


def write_strips(name, strips, shape, **options):
    """Stores `strips` as they are, whatever they hold."""
    tifffile.imwrite(name, iter(strips), shape=shape, dtype="u1", metadata=None, **options)


def as_jpeg(picture):
    stream = io.BytesIO()
    Image.fromarray(picture).save(stream, "JPEG", quality=90)
    return stream.getvalue()


@pytest.mark.parametrize("level", [0, 6])
def test_a_last_strip_may_be_padded_to_full_height(values, level):
    picture = np.tile(NOISE[:1], (64, 1))  # So that a repeat runs over the last row's end.
    strips = [zlib.compress(part.tobytes(), level) for part in np.split(picture, 2)]
    write_strips("in.tif", strips, (43, 64), compression="zlib", rowsperstrip=32)
    assert_array_equal(values("in.tif"), picture[:43])


@pytest.mark.parametrize(
    "strip",
    [as_jpeg(NOISE[:32]), as_jpeg(NOISE[:, :32]), as_jpeg(NOISE)[:900] + as_jpeg(NOISE)[-2:]],
    ids=["rows", "columns", "data"],
)
def test_a_jpeg_strip_that_lacks_pixels_is_refused(gpuimg, strip):
    write_strips("in.tif", [strip], (64, 64), compression="jpeg", rowsperstrip=64)
    assert "damaged" in gpuimg("convert in.tif -o out.npy", status=1).stderr


def test_a_jpeg_tile_may_end_with_the_picture(values):
    tiles = [as_jpeg(NOISE[:32, :32]), as_jpeg(NOISE[:32, 32:48])]
    write_strips("in.tif", tiles, (32, 48), compression="jpeg", tile=(32, 32))
    expected = np.hstack([Image.open(io.BytesIO(tile)) for tile in tiles])
    assert_allclose(values("in.tif"), expected, atol=1)  # Builds of libjpeg may round apart.


def test_a_predictor_that_libtiff_would_ignore_is_refused(gpuimg):
    write_strips("in.tif", [b"\x01\x05\x01"], (1, 2), compression="packbits", predictor=True)
    assert "predictor" in gpuimg("convert in.tif -o out.npy", status=1).stderr


@pytest.mark.parametrize("predictor", [1, 2])
def test_a_predictor_without_compression_is_refused(gpuimg, predictor):
    # tifffile will not write this tag, so another one is renamed.
    tifffile.imwrite("in.tif", NOISE.astype("u2"), extratags=[(318, "H", 1, predictor)])
    old, new = (struct.pack("<HHI", tag, 3, 1) for tag in (318, 317))
    Path("in.tif").write_bytes(Path("in.tif").read_bytes().replace(old, new, 1))
    said = gpuimg("convert in.tif -o out.npy", status=predictor - 1).stderr
    assert ("predictor but no compression" in said) == (predictor == 2)


@pytest.mark.parametrize("compression", ["group3", "group4"])
def test_damaged_fax_codes_are_refused(gpuimg, values, compression):
    mask = NOISE > 128
    Image.fromarray(mask).save("in.tif", compression=compression)
    assert_array_equal(values("in.tif"), mask)
    with tifffile.TiffFile("in.tif") as tiff:
        start = tiff.pages[0].dataoffsets[0]
    with open("in.tif", "r+b") as file:
        file.seek(start + 300)
        file.write(bytes(40))
    assert "damaged" in gpuimg("convert in.tif -o bad.npy", status=1).stderr


@pytest.mark.parametrize("order", ["czt", "zct", "ctz", "tzc"])
def test_imagej_planes_follow_the_order_that_is_named(gpuimg, order):
    image = NOISE.ravel()[: 4 * 3 * 2 * 35].reshape(4, 3, 2, 5, 7)
    pages = image.transpose(*("tzc".index(axis) for axis in order[::-1]), 3, 4).reshape(-1, 5, 7)
    description = f"ImageJ=1.51\nimages=24\nchannels=2\nslices=3\nframes=4\norder={order}\n"
    tifffile.imwrite("in.tif", pages, description=description, metadata=None)
    gpuimg("convert in.tif -o out.tif")
    assert_array_equal(tifffile.imread("out.tif"), image)


def test_a_metamorph_stack_has_its_planes_behind_one_directory(values):
    stack = NOISE.reshape(4, 16, 64)
    tags = [(33629, "2I", 4, [1] * 8)]
    tifffile.imwrite("in.tif", stack[0], metadata=None, extratags=tags)
    with open("in.tif", "ab") as file:
        file.write(stack[1:].tobytes())
    assert_array_equal(values("in.tif"), stack)


def test_an_imagej_calibration_is_kept_for_one_page_and_missed_in_other_forms(gpuimg):
    calibration = {"cf": 0, "c0": -32768.0, "c1": 1.0}
    tifffile.imwrite("in.tif", NOISE.astype("u2"), imagej=True, metadata=calibration)
    assert gpuimg("convert in.tif -o a.tif").stderr.count("calibration") == 0
    with tifffile.TiffFile("a.tif") as written:
        assert written.imagej_metadata["c0"] == -32768
    for output in ["b.btf", "b.ome.tif", "b.tif --type f32", "c.tif --spacing 1e-12,1e-12,1"]:
        assert gpuimg(f"convert in.tif -o {output}").stderr.count("calibration") == 1, output


def write_mrc(name, **fields):
    with mrcfile.new(name, NOISE.reshape(4, 16, 64).astype("f4")) as mrc:
        mrc.voxel_size = 2
        for field, value in fields.items():
            mrc.header[field] = value


def test_a_crystal_cell_with_slanted_axes_gives_directions(gpuimg):
    write_mrc("in.map", cellb=(90, 90, 120), nystart=3)
    (found,) = json.loads(gpuimg("info --json in.map").stdout)
    b = np.array([-0.5, 0.75**0.5, 0])
    assert_allclose(found["directions"], [[1, 0, 0], b, [0, 0, 1]], atol=1e-12)
    assert_allclose(found["origin"], 3 * 2 * b, atol=1e-12)
    assert "lost" not in gpuimg("convolve in.map --kernel box:3 --size valid -o out.map").stderr
    (cropped,) = json.loads(gpuimg("info --json out.map").stdout)
    assert cropped["directions"] == found["directions"]


def test_imods_mark_for_rows_from_the_top_is_no_damage(values):
    write_mrc("in.mrc", mapr=-2)
    assert_array_equal(values("in.mrc").ravel(), NOISE.ravel())


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r", b"\n"])
def test_a_pgm_header_may_have_any_line_ends(values, line_end):
    picture = np.array([[0x0A01, 0x0203]], ">u2")  # The first byte looks like a line end.
    Path("in.pgm").write_bytes(line_end.join([b"P5", b"2 1", b"65535", picture.tobytes()]))
    assert_array_equal(values("in.pgm"), picture)


def test_further_pictures_in_a_pgm_get_a_warning(gpuimg):
    Path("in.pgm").write_bytes(2 * b"P5 2 1 255\nab")
    assert "several images" in gpuimg("convert in.pgm -o out.npy").stderr


def one_row_exr(channels):
    """Uncompressed. `channels` has a row for each name, in the order of the names."""
    kinds = {"uint32": 0, "float16": 1, "float32": 2}
    listed = b"".join(
        name.encode() + struct.pack("<xi4xii", kinds[row.dtype.name], 1, 1)
        for name, row in channels.items()
    )
    window = struct.pack("<4i", 0, 0, len(next(iter(channels.values()))) - 1, 0)
    header = b"v/1\x01\x02\0\0\0"
    for name, kind, value in [
        ("channels", "chlist", listed + b"\0"),
        ("compression", "compression", b"\0"),
        ("dataWindow", "box2i", window),
        ("displayWindow", "box2i", window),
        ("lineOrder", "lineOrder", b"\0"),
        ("pixelAspectRatio", "float", struct.pack("<f", 1)),
        ("screenWindowCenter", "v2f", bytes(8)),
        ("screenWindowWidth", "float", struct.pack("<f", 1)),
    ]:
        header += f"{name}\0{kind}\0".encode() + struct.pack("<i", len(value)) + value
    data = b"".join(row.tobytes() for row in channels.values())
    return header + struct.pack("<xQii", len(header) + 9, 0, len(data)) + data


def test_exr_labels_are_never_scaled(gpuimg, values):
    labels = np.array([1, 77, 2**32 - 1], "u4")
    Path("in.exr").write_bytes(one_row_exr({"id": labels}))
    assert_array_equal(values("in.exr"), [labels])
    Path("in.exr").write_bytes(one_row_exr({"depth": np.ones(3, "f2"), "id": labels}))
    assert "mixes integer and float" in gpuimg("convert in.exr -o bad.npy", status=1).stderr


def test_a_false_attribute_length_in_an_exr_is_refused_at_once(gpuimg):
    data = one_row_exr({"Y": np.ones(3, "f4")})
    owner = b"owner\0string\0" + struct.pack("<i", 900_000_000)
    Path("in.exr").write_bytes(data[:8] + owner + data[8:])
    assert "ends beyond the file" in gpuimg("info in.exr", status=1).stderr


def test_a_four_bit_png_with_a_transparent_grey_is_not_stretched(values):
    chunks = [b"IHDR" + struct.pack(">IIB4x", 2, 1, 4), b"tRNS\0\3"]
    chunks += [b"IDAT" + zlib.compress(b"\0\x3a"), b"IEND"]
    framed = [struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks]
    Path("in.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    assert_array_equal(values("in.png").squeeze(), [[3, 10], [0, 15]])


def test_a_gif_is_a_colour_picture(gpuimg):
    Image.fromarray(NOISE).save("in.gif")
    assert "warning" not in gpuimg("convert in.gif -o out.tif").stderr
    assert_array_equal(tifffile.imread("out.tif")[..., 0], NOISE)


def test_jpeg_2000_refuses_small_pictures_and_signed_values(gpuimg, values):
    np.save("least.npy", NOISE[:32, :32])
    gpuimg("convert least.npy -o least.jp2")
    assert_array_equal(values("least.jp2"), NOISE[:32, :32])
    np.save("small.npy", NOISE[:31])
    assert "fewer than 32" in gpuimg("convert small.npy -o small.jp2", status=1).stderr
    Image.fromarray(NOISE).save("signed.jp2", signed=True)
    assert "signed values" in gpuimg("convert signed.jp2 -o bad.npy", status=1).stderr


DICOM = bytes(128) + b"DICM" + bytes(124)


@pytest.mark.parametrize(
    ("name", "content", "format_name", "converter"),
    [
        ("a.dcm", b"old", "DICOM", "dcm2niix"),
        ("IM0001", DICOM, "DICOM", "dcm2niix"),
        ("1.2.840.7", DICOM, "DICOM", "dcm2niix"),
        ("a.czi", b"ZISRAW", "CZI", "bioformats2raw"),
        ("a.nd2", b"any", "ND2", "bioformats2raw"),
        ("a.lif", b"any", "LIF", "bioformats2raw"),
        ("a.ims", b"any", "Imaris", "bioformats2raw"),
        ("a.NEF", b"MM", "camera raw", "dcraw_emu"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_needs_a_converter_is_named(gpuimg, name, content, format_name, converter):
    Path("in").mkdir()
    Path("in", name).write_bytes(content)
    for source in [f"in/{name}", "in", "in --stack"]:
        said = gpuimg(f"convert {source} -o out/", status=1).stderr
        assert format_name in said
        assert converter in said
    gpuimg(f"info in/{name} --shape {len(content)},1 --raw-type u8")
