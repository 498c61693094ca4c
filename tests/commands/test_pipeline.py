"""The options that every operation shares: types, channels, planes, slabs and threads."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from oracle import assert_within_bound, blur, noise


def test_output_keeps_the_inputs_type_and_is_rounded_once(convolve):
    image = noise((7, 31, 33), np.uint16)
    output = convolve(image, "gaussian:1")
    assert output.dtype == np.uint16
    assert_within_bound(output, blur(image, 1), image)


def test_type_rounds_and_clamps_but_never_rescales(gpuimg, backend):
    np.save("in.npy", np.array([[-300, -0.2, 0.6, 99.4, 254.7, 1e9]], np.float32))
    done = gpuimg("convolve in.npy -o out.npy --kernel box:1 --method direct --type u8", backend)
    output = np.load("out.npy")
    assert output.dtype == np.uint8
    assert output.tolist() == [[0, 0, 1, 99, 255, 255]]
    assert "--type" in done.stderr, "heavy clipping gets a warning with the remedy"


def test_no_warning_without_clipping(gpuimg):
    np.save("in.npy", 100 + noise((9, 9)))
    done = gpuimg("convolve in.npy -o out.npy --kernel box:3 --type u8")
    assert "--type" not in done.stderr


def test_vol_output_is_float_by_default(gpuimg):
    image = noise((5, 6, 7), np.uint8)
    np.save("in.npy", image)
    gpuimg("convolve in.npy -o out.vol --kernel gaussian:1")
    assert_within_bound(np.fromfile("out.vol", "<f4").reshape(image.shape), blur(image, 1), image)


@pytest.mark.parametrize("channel", ["1", "green"])
def test_channel_by_number_or_name(gpuimg, channel):
    image = noise((21, 23, 3), np.uint8)
    Image.fromarray(image).save("in.png")
    gpuimg(f"convolve in.png -o out.npy --kernel gaussian:1 --channel {channel} --type f32")
    assert_within_bound(np.load("out.npy"), blur(image[..., 1], 1), image)


def test_colours_are_filtered_apart_and_alpha_is_passed_through(gpuimg, backend):
    image = noise((21, 23, 4), np.uint8)
    Image.fromarray(image).save("in.png")
    gpuimg("convolve in.png -o out.png --kernel gaussian:1", backend)
    output = np.asarray(Image.open("out.png"))
    assert_within_bound(output[..., :3], blur(image[..., :3], (1, 1, 0)), image)
    np.testing.assert_array_equal(output[..., 3], image[..., 3])


def test_per_plane_does_not_mix_planes(convolve, backend):
    image = noise((5, 21, 23))
    output = convolve(image, "gaussian:1.5", "--per-plane", backend)
    assert_within_bound(output, blur(image, (0, 1.5, 1.5)), image)


# Each input is 8 MB, twice the cap.
def test_slabs_of_planes_change_no_byte(convolve, backend):
    image, options = noise((400, 70, 71)), "--method separable --border wrap"
    whole = convolve(image, "gaussian:1", options, backend)
    in_slabs = convolve(image, "gaussian:1", f"{options} --memory 4M", backend)
    np.testing.assert_array_equal(in_slabs, whole)


@pytest.mark.parametrize("options", ["", "--border reflect --size full", "--size valid"])
def test_slabs_of_rows_change_no_byte(convolve, options):
    image, kernel = noise((2001, 1003)), noise((6, 5))
    whole = convolve(image, kernel, f"--method direct {options}")
    in_slabs = convolve(image, kernel, f"--method direct {options} --memory 4M")
    np.testing.assert_array_equal(in_slabs, whole)


def test_slabs_through_tiff_files(gpuimg):
    image = noise((400, 70, 71), np.uint16)
    tifffile.imwrite("in.tif", image, photometric="minisblack", metadata=None)
    gpuimg("convolve in.tif -o out.tif --kernel gaussian:1 --memory 4M")
    assert_within_bound(tifffile.imread("out.tif"), blur(image, 1), image)


@pytest.mark.parametrize("method", ["direct", "separable", "fft"])
def test_threads_change_no_byte(convolve, method):
    image = noise((9, 203, 301))
    one = convolve(image, "gaussian:0.8", f"--method {method} --threads 1")
    five = convolve(image, "gaussian:0.8", f"--method {method} --threads 5 --report r.json")
    assert json.loads(Path("r.json").read_text())["devices"] == ["CPU, 5 threads"]
    np.testing.assert_array_equal(five, one)


@pytest.mark.parametrize("method", ["separable", "fft"])
def test_threads_change_no_byte_under_a_memory_cap(convolve, method):
    volume = np.random.default_rng(5).random((40, 90, 100), dtype=np.float32)
    options = f"--method {method} --memory 3M"
    one = convolve(volume, "gaussian:1", f"{options} --threads 1")
    np.testing.assert_array_equal(convolve(volume, "gaussian:1", options), one)
