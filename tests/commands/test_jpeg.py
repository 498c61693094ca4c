"""JPEG against Pillow and OpenCV: values, metadata, damage and odd files."""

import io
import itertools
import os
import re
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, IptcImagePlugin, JpegImagePlugin, PngImagePlugin
from PIL.TiffImagePlugin import IFDRational

from pictures import scene

MAKE, ORIENTATION, PHOTO, GPS = 0x010F, 0x0112, 0x8769, 0x8825
FOCAL_LENGTH, MAKER_NOTE, PIXELS_X, PIXELS_Y = 0x920A, 0x927C, 0xA002, 0xA003
COLOUR = np.dstack([scene(75, 101, seed) for seed in range(3)])
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/">rating</x:xmpmeta>'


def jpeg(image=COLOUR, mode=None, **options):
    out = io.BytesIO()
    Image.fromarray(image).convert(mode).save(out, "JPEG", **options)
    return out.getvalue()


def segment(marker, data):
    return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data


def with_segments(data, *segments):
    return data[:20] + b"".join(segments) + data[20:]  # After JFIF's.


def decoded(data):
    return np.asarray(Image.open(io.BytesIO(data)))


THUMBNAIL = jpeg(COLOUR[:8, :8])


def camera_exif(order):
    exif = Image.Exif()
    exif.endian = order
    exif.update({MAKE: "Acme", ORIENTATION: 6})
    exif[PHOTO] = {
        FOCAL_LENGTH: IFDRational(35),
        MAKER_NOTE: b"private notes",
        PIXELS_X: 101,
        PIXELS_Y: 75,
    }
    exif[GPS] = {1: "N", 2: (48.0, 46.0, 30.0)}
    block = bytearray(exif.tobytes()[6:])
    # Pillow writes no thumbnail directory.
    link = 10 + 12 * struct.unpack_from(order + "H", block, 8)[0]
    struct.pack_into(order + "I", block, link, len(block))
    entries = (0x201, 4, 1, len(block) + 30, 0x202, 4, 1, len(THUMBNAIL))
    return b"Exif\0\0" + block + struct.pack(order + "HHHIIHHIII", 2, *entries, 0) + THUMBNAIL


@pytest.mark.parametrize(
    "options",
    [
        {"subsampling": 0},
        {"subsampling": 1},
        {"subsampling": 2},
        {"progressive": True},
        {"restart_marker_blocks": 3},
        {"keep_rgb": True},
        {"mode": "L"},
        {"mode": "L", "progressive": True},
    ],
    ids=str,
)
def test_values_are_libjpegs(gpuimg, options):
    Path("a.jpg").write_bytes(jpeg(exif=camera_exif("<"), **options))
    flags = cv2.IMREAD_UNCHANGED  # Which leaves the orientation unapplied.
    gpuimg("convert a.jpg -o a.pnm")
    assert np.array_equal(cv2.imread("a.pnm", flags), cv2.imread("a.jpg", flags))


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("quality", [5, 95])
def test_written_as_pillow_writes(gpuimg, mode, quality):
    Image.fromarray(COLOUR).convert(mode).save("a.tif")
    gpuimg(f"convert a.tif -o a.jpg --quality {quality}")
    written = Image.open("a.jpg")
    assert np.array_equal(written, decoded(jpeg(mode=mode, quality=quality)))
    assert "progressive" not in written.info
    assert mode == "L" or JpegImagePlugin.get_sampling(written) == 2


def test_openimageio_stays_unloaded(gpuimg):
    Path("a.jpg").write_bytes(jpeg(exif=camera_exif("<")))
    traced = {"env": os.environ | {"LD_DEBUG": "files"}}
    assert "gpuimg-pictures" not in gpuimg("convert a.jpg -o b.jpg", **traced).stderr
    assert "gpuimg-pictures" in gpuimg("convert a.jpg -o b.png", **traced).stderr


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("border", ["mirror", "wrap"])
def test_slabs_change_no_byte(gpuimg, progressive, border):
    Path("a.jpg").write_bytes(jpeg(np.tile(COLOUR, (12, 6, 1)), progressive=progressive))
    blur = f"convolve a.jpg --kernel box:5 --border {border}"
    gpuimg(f"{blur} -o whole.jpg")
    gpuimg(f"{blur} -o slabs.jpg --memory 1M")
    assert Path("whole.jpg").read_bytes() == Path("slabs.jpg").read_bytes()


@pytest.mark.parametrize("order", "<>")
def test_metadata_is_kept(gpuimg, order):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() + bytes(140_000)
    options = {"icc_profile": profile, "xmp": XMP, "comment": "one", "dpi": (300, 150)}
    iptc = (
        b"Photoshop 3.0\x008BIM\4\x0c\0\0\0\0\0\5stale\x008BIM\4\4\0\0\0\0\0\x08\x1c\2\x50\0\3Ann"
    )
    kept = [segment(0xFE, b"two"), segment(0xE1, b"http://ns.adobe.com/xmp/extension/\0more")]
    adobe = segment(0xEE, b"Adobe\0\x64\0\0\0\0\1")
    data = jpeg(exif=camera_exif(order), **options)
    Path("a.jpg").write_bytes(with_segments(data, segment(0xED, iptc), adobe, *kept))
    gpuimg("convolve a.jpg --kernel box:3 --size valid -o b.jpg")

    written, data = Image.open("b.jpg"), Path("b.jpg").read_bytes()
    exif = written.getexif()
    assert (exif[MAKE], exif[ORIENTATION]) == ("Acme", 6)
    assert exif.get_ifd(GPS) == {1: "N", 2: (48, 46, 30)}
    photo = exif.get_ifd(PHOTO)
    assert (photo[PIXELS_X], photo[PIXELS_Y]) == written.size == (99, 73)
    assert written.info["exif"].find(b"private notes") == camera_exif(order).find(b"private notes")
    assert not exif.get_ifd(-1)
    assert all(written.info[key] == options[key] for key in ["icc_profile", "xmp", "dpi"])
    assert IptcImagePlugin.getiptcinfo(written) == {(2, 80): b"Ann"}
    assert all(part in data for part in [*kept, segment(0xFE, b"one")])
    assert not any(part in data for part in [THUMBNAIL[-20:], b"stale", adobe])


def test_orientation_and_resolution_pass_through_tiff(gpuimg):
    Path("a.jpg").write_bytes(jpeg(exif=camera_exif(">"), dpi=(300, 150)))
    gpuimg("convert a.jpg -o b.tif")
    gpuimg("convert b.tif -o c.jpg")
    assert dict(Image.open("c.jpg").getexif()) == {ORIENTATION: 6}
    assert Image.open("c.jpg").info["dpi"] == (300, 150)


def test_exif_reaches_png(gpuimg):
    Path("a.jpg").write_bytes(jpeg(exif=camera_exif(">")))
    gpuimg("convert a.jpg -o b.png")
    exif = Image.open("b.png").getexif()
    assert (exif[MAKE], exif[ORIENTATION]) == ("Acme", 6)
    assert exif.get_ifd(PHOTO)[FOCAL_LENGTH] == 35


def test_exif_passes_through_exr(gpuimg):
    Path("a.jpg").write_bytes(jpeg(exif=camera_exif(">")))
    gpuimg("convert a.jpg -o b.exr")
    gpuimg("convert b.exr -o c.jpg --type u8")
    exif = Image.open("c.jpg").getexif()
    assert (exif[MAKE], exif.get_ifd(PHOTO)[FOCAL_LENGTH]) == ("Acme", 35)


def test_facts_of_a_png_reach_jpeg(gpuimg):
    text = PngImagePlugin.PngInfo()
    text.add_text("Make", "Acme")
    Image.fromarray(COLOUR).save("a.png", pnginfo=text, dpi=(300, 300))
    gpuimg("convert a.png -o b.jpg")
    assert Image.open("b.jpg").getexif()[MAKE] == "Acme"
    assert Image.open("b.jpg").info["dpi"] == (300, 300)


def test_malformed_metadata_leaves_the_pixels(gpuimg):
    random, exif = np.random.default_rng(0), camera_exif("<")
    oddities = [segment(0xE1, exif[:size]) for size in range(0, 260, 7)]
    for _ in range(60):
        block = np.frombuffer(exif, np.uint8).copy()
        block[random.integers(10, 260, 6)] = random.integers(0, 256, 6)
        oddities.append(segment(0xE1, block.tobytes()))
    oddities += [segment(0xE2, b"ICC_PROFILE\0" + part) for part in [b"", b"\1", b"\2\2half"]]
    oddities.append(segment(0xED, b"Photoshop 3.0\x008BIM\4\4\0\0\xff\xff\xff\xff"))
    os.mkdir("in")
    for i, oddity in enumerate(oddities):
        Path(f"in/{i}.jpg").write_bytes(with_segments(jpeg(), oddity))
    gpuimg("convert in -o out/")
    scans = [path.read_bytes().rpartition(b"\xff\xda")[2] for path in Path("out").glob("*.jpg")]
    assert len(scans) == len(oddities)
    assert len(set(scans)) == 1


ODD = {
    "unknown JFIF version": lambda data: data[:11] + b"\3" + data[12:],
    "padding in the header": lambda data: with_segments(data, b"\0\7\0"),
    "padding before the end": lambda data: data[:-2] + bytes(40) + data[-2:],
    "trailing data": lambda data: data + b"\xff\xff video" * 9,
    "a second image": lambda data: data + THUMBNAIL,
    "long unknown segments": lambda data: with_segments(data, segment(0xE7, bytes(65000)) * 3),
}


@pytest.mark.parametrize("oddity", ODD)
def test_odd_file_opens(gpuimg, oddity):
    Path("a.jpg").write_bytes(ODD[oddity](jpeg()))
    assert "warning" not in gpuimg("convert a.jpg -o a.ppm").stderr
    assert np.array_equal(Image.open("a.ppm"), decoded(jpeg()))


def before_restarts(data, padding):
    """Puts `padding(n)` before restart marker n."""
    header, start, scans = data.partition(b"\xff\xda")
    numbers = itertools.count()
    return header + start + re.sub(b"(?=\xff[\xd0-\xd7])", lambda _: padding(next(numbers)), scans)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("zeros", [[1], [2], [3], [4], [0, 3, 1, 2, 20]], ids=str)
def test_zeros_before_restart_markers_are_padding(gpuimg, zeros, progressive):
    clean = jpeg(np.tile(COLOUR, (8, 2, 1)), restart_marker_blocks=3, progressive=progressive)
    Path("a.jpg").write_bytes(before_restarts(clean, lambda n: bytes(zeros[n % len(zeros)])))
    assert "warning" not in gpuimg("convert a.jpg -o a.ppm").stderr
    assert np.array_equal(Image.open("a.ppm"), decoded(clean))


def test_padding_does_not_excuse_data_left_over(gpuimg):
    clean = jpeg(restart_marker_blocks=1)
    Path("a.jpg").write_bytes(before_restarts(clean, lambda n: b"\x55" * 12 * (n == 20) + bytes(2)))
    assert "damaged" in gpuimg("convert a.jpg -o a.ppm", status=1).stderr


def test_twelve_bits_are_not_called_damage(gpuimg):
    codecs = pytest.importorskip("imagecodecs")
    picture = COLOUR[..., 0].astype("u2") * 16
    Path("a.jpg").write_bytes(codecs.jpeg8_encode(picture, bitspersample=12))
    said = gpuimg("info a.jpg", status=1).stderr
    assert "12-bit JPEG is not read" in said
    assert "damaged" not in said


def test_other_kinds_still_open(gpuimg):
    Image.fromarray(COLOUR).save("png.jpg", "PNG")
    Path("cmyk.jpg").write_bytes(jpeg(mode="CMYK", quality=100))
    for name in ["png", "cmyk"]:
        gpuimg(f"convert {name}.jpg -o {name}.ppm")
        # At quality 100 only rounding is left.
        assert np.abs(np.int16(Image.open(f"{name}.ppm")) - COLOUR).max() <= 3


DAMAGE = {
    "cut in the header": lambda data: data[:100],
    "cut in the data": lambda data: data[:-300],
    "cut and closed": lambda data: data[:-300] + data[-2:],
    "a hole": lambda data: data[:-600] + data[-300:],
    "data left over": lambda data: data[:-2] + b"\x55" * 40 + data[-2:],
}


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str
)
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_one_line_and_no_output(gpuimg, damage, options):
    Path("a.jpg").write_bytes(DAMAGE[damage](jpeg(**options)))
    [line] = gpuimg("convert a.jpg -o b.jpg", status=1).stderr.splitlines()
    assert "a.jpg" in line
    assert "truncated" in line
    assert os.listdir() == ["a.jpg"]
