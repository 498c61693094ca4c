"""`convert` and `info`, checked with other libraries' readers and writers."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from oracle import noise

TYPES = {
    "u8": np.uint8,
    "i8": np.int8,
    "u16": np.uint16,
    "i16": np.int16,
    "u32": np.uint32,
    "i32": np.int32,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
}


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("name", TYPES)
def test_no_value_is_lost_through_tiff_and_vol(gpuimg, name):
    image = noise((3, 5, 7), TYPES[name])
    np.save("a.npy", image)
    gpuimg("convert a.npy -o b.tif")
    assert_same(tifffile.imread("b.tif"), image)
    gpuimg(f"convert b.tif -o c.vol --type {name}")
    assert Path("c.vol").read_bytes() == image.tobytes()
    gpuimg("convert c.vol -o d.npy")
    assert_same(np.load("d.npy"), image)


def test_wide_types_lose_nothing_on_either_back_end(gpuimg, backend):
    image = noise((5, 7), np.uint32)
    np.save("in.npy", image)
    gpuimg("convert in.npy -o out.npy --type f64", backend)
    assert_same(np.load("out.npy"), image.astype(np.float64))


def test_big_endian_fortran_npy(gpuimg):
    image = noise((3, 5, 7), np.int16)
    np.save("in.npy", np.asfortranarray(image.astype(">i2")))
    gpuimg("convert in.npy -o out.npy")
    assert_same(np.load("out.npy"), image)


def test_raw_options(gpuimg):
    image = noise((3, 5, 7), np.uint16)
    Path("in.vol").write_bytes(b"header" + image.astype(">u2").tobytes())
    gpuimg("convert in.vol -o out.npy --shape 7,5,3 --raw-type u16 --raw-offset 6 --big-endian")
    assert_same(np.load("out.npy"), image)


def test_16_bit_png_keeps_its_values(gpuimg):
    image = noise((11, 13), np.uint16) // 16
    np.save("in.npy", image)
    gpuimg("convert in.npy -o out.png")
    np.testing.assert_array_equal(np.asarray(Image.open("out.png")), image)


def test_info_json(gpuimg):
    volume, picture = noise((3, 5, 7), np.uint32), noise((11, 13, 3), np.uint8)
    np.save("a.npy", volume)
    Image.fromarray(picture).save("b.png", dpi=(72, 72))
    expected = [
        ({"path": "a.npy", "shape": [7, 5, 3], "channels": 1, "type": "u32"}, volume),
        ({"path": "b.png", "shape": [13, 11, 1], "channels": 3, "type": "u8"}, picture),
    ]
    found = json.loads(gpuimg("info a.npy b.png --json").stdout)
    for info, (facts, image) in zip(found, expected, strict=True):
        assert {key: info[key] for key in facts} == facts
        assert (info["frames"], info["spacing"]) == (1, [None] * 3)
        assert (info["min"], info["max"]) == (image.min(), image.max())
        assert info["mean"] == pytest.approx(image.mean(), rel=1e-9)


def test_spacing_is_kept_in_a_vols_header(gpuimg):
    noise((3, 5, 7)).tofile("in.vol")
    gpuimg("convolve in.vol -o out.vol --shape 7,5,3 --spacing 0.5,0.25,2 --kernel box:3")
    (info,) = json.loads(gpuimg("info out.vol --json").stdout)
    assert (info["shape"], info["spacing"]) == ([7, 5, 3], [0.5, 0.25, 2])


def test_info_for_a_person(gpuimg):
    np.save("a.npy", np.zeros((31, 57), np.uint16))
    said = gpuimg("info a.npy").stdout
    assert [word for word in ("a.npy", "57", "31", "u16") if word not in said] == []


def test_info_without_input_lists_back_ends_and_formats(gpuimg):
    said = gpuimg("info").stdout.lower()
    assert [word for word in ("cpu", "cuda", "npy", "vol", "tif") if word not in said] == []
