"""JPEG on the GPU, against libjpeg through Pillow."""

import ctypes.util
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from folders import read_json, same_files

KINDS = {
    "420": {"subsampling": 2},
    "422": {"subsampling": 1},
    "444": {"subsampling": 0},
    "optimised": {"optimize": True, "quality": 100},
    "restarts": {"restart_marker_blocks": 5},
    "progressive": {"progressive": True},
}


@pytest.fixture
def nvjpeg(cuda):
    if not ctypes.util.find_library("nvjpeg"):
        pytest.skip("no nvJPEG")
    return cuda


def scene(height, width):
    noise = np.random.default_rng(width).normal(size=(height, width, 3))
    return np.clip(128 + 300 * ndimage.gaussian_filter(noise, (2, 2, 0)), 0, 255).astype(np.uint8)


def make_photos():
    Path("in").mkdir()
    for height, width in [(301, 403), (240, 320), (9, 17), (1, 1)]:
        picture = Image.fromarray(scene(height, width))
        picture.convert("L").save(f"in/grey-{width}.jpg")
        for kind, options in KINDS.items():
            picture.save(f"in/{kind}-{width}.jpg", **options)
    sky = scene(1200, 1600)
    sky[:700] = 255
    Image.fromarray(sky).save("in/sky.jpg", quality=97)


def pixels(path):
    return np.asarray(Image.open(path)).astype(float)


def test_the_gpu_decodes_within_a_few_levels_and_says_so(gpuimg, nvjpeg):
    make_photos()
    gpuimg("convolve in --kernel 1 -o out/ --format png --report r.json", nvjpeg)
    for item in read_json("r.json")["items"]:
        name = item["input"]
        assert item["results"]["decoder"] == ("libjpeg" if "progressive" in name else "nvjpeg"), (
            name
        )
        # Both round the inverse transform, the chroma's interpolation and the colours.
        difference = abs(pixels(item["outputs"][0]) - pixels(name))
        assert difference.max() <= 4, name


def test_the_gpu_encodes_as_faithfully_and_repeatably(gpuimg, nvjpeg):
    make_photos()
    gpuimg("convolve in --kernel gaussian:1 -o exact/ --format png", nvjpeg)
    gpuimg("convolve in --kernel gaussian:1 -o gpu/ --report r.json --preview p/", nvjpeg)
    gpuimg("convolve in --kernel gaussian:1 -o again/ --threads 1", nvjpeg)
    assert same_files("gpu", "again")
    for item in read_json("r.json")["items"]:
        name = Path(item["input"])
        assert item["results"]["encoder"] == "nvjpeg"
        exact = pixels(f"exact/{name.stem}.png")
        Image.open(f"exact/{name.stem}.png").save("peer.jpg", quality=95, subsampling=2)
        ours, theirs = (abs(pixels(p) - exact).mean() for p in (f"gpu/{name.name}", "peer.jpg"))
        assert ours <= 1.1 * theirs + (0.1 if exact.size > 1000 else 1), name


def test_codec_cpu_gives_libjpeg_s_values_and_both_keep_metadata(gpuimg, nvjpeg):
    exif = Image.Exif()
    exif.update({0x010F: "A maker", 0x0112: 6})
    Image.fromarray(scene(99, 130)).save("a.jpg", exif=exif, dpi=(300, 300), comment="kept")
    gpuimg("convolve a.jpg --kernel 1 -o same.png --codec cpu", nvjpeg)
    assert np.array_equal(pixels("same.png"), pixels("a.jpg"))
    for codec, name in [("auto", "nvjpeg"), ("cpu", "libjpeg")]:
        gpuimg(f"convolve a.jpg --kernel 1 -o b.jpg --codec {codec} --report r.json", nvjpeg)
        results = read_json("r.json")["items"][0]["results"]
        assert (results["decoder"], results["encoder"]) == (name, name)
        with Image.open("b.jpg") as written:
            assert (written.getexif()[0x010F], written.getexif()[0x0112]) == ("A maker", 6)
            assert (written.info["dpi"], written.info["comment"]) == ((300, 300), b"kept")


def test_a_damaged_jpeg_fails_on_the_gpu_too(gpuimg, nvjpeg):
    Path("in").mkdir()
    Image.fromarray(scene(300, 400)).save("in/sound.jpg")
    whole = Path("in/sound.jpg").read_bytes()
    half = len(whole) // 2
    Path("in/cut.jpg").write_bytes(whole[:half])
    Path("in/hole.jpg").write_bytes(whole[:half] + whole[half + 4096 :])
    Path("in/zeros.jpg").write_bytes(whole[:half] + bytes(4096) + whole[half + 4096 :])
    gpuimg("sift in -o out/ --report r.json", nvjpeg, status=1)
    statuses = [item["status"] for item in read_json("r.json")["items"]]
    assert statuses == ["failed", "failed", "ok", "failed"]
