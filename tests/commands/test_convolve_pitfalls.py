"""Cases that users reported against other tools' convolutions."""

import os
import time

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from conftest import PROGRAM
from folders import read_json
from oracle import assert_within_bound, blur, direct_sum, noise


@pytest.mark.parametrize("method", ["direct", "fft"])
def test_one_nan_spoils_only_what_it_reaches(convolve, backend, method):
    """scipy#15927"""
    image, kernel = noise((200, 200)), noise((31, 31))
    image[90, 120] = np.nan
    output = convolve(image, kernel, f"--method {method}", backend)
    assert np.isnan(output).sum() == 31 * 31
    expected = ndimage.convolve(image.astype(np.float64), kernel, mode="nearest")
    assert_within_bound(output, expected, image, kernel)


@pytest.mark.parametrize("method", ["direct", "separable", "fft"])
def test_even_kernel_lands_in_the_same_place_by_every_method(convolve, backend, method):
    """scipy#1968 and #23978"""
    image, expected = np.zeros((12, 12), np.float32), np.zeros((12, 12))
    kernel = np.outer([1, 2, 3, 4], [1, 5, 6, 7]).astype(np.float32)
    image[6, 5] = 1
    expected[4:8, 3:7] = kernel
    output = convolve(image, kernel, f"--method {method} --report r.json", backend)
    assert_within_bound(output, expected, image, kernel)
    assert read_json("r.json")["items"][0]["results"]["method"] == method


def test_very_wide_gaussian_works_and_is_quick(convolve, backend):
    """opencv_contrib#3997"""
    image = noise((300, 400)) + np.linspace(0, 9, 400, dtype=np.float32)
    start = time.monotonic()
    output = convolve(image, "gaussian:250", backend=backend)
    # Loose enough for a sanitizer build; the direct sum has 5e11 terms.
    assert time.monotonic() - start < 15
    assert_within_bound(output, blur(image, 250), image)


@pytest.mark.parametrize(
    ("kernel", "status"),
    [
        ("gaussian:16000", 0),
        ("disk:250", 0),
        ("disk:5000 --per-plane", 0),
        ("disk:5000", 1),
        ("disk:256", 1),
    ],
)
def test_huge_kernel_on_a_small_volume_takes_little_memory(kernel, status, capfd):
    def peak_megabytes(kernel, status):
        command = f"gpuimg convolve in.npy -o out.npy --backend cpu --threads 2 --kernel {kernel}"
        _, ending, usage = os.wait4(os.posix_spawn(PROGRAM, command.split(), os.environ), 0)
        assert os.waitstatus_to_exitcode(ending) == status
        return usage.ru_maxrss / 1024

    np.save("in.npy", np.ones((20, 48, 48), np.float32))
    # The disks' weights alone would take 800 MB.
    assert peak_megabytes(kernel, status) < peak_megabytes("box:3", 0) + 300
    assert ("give a smaller radius" in capfd.readouterr().err) == (status == 1)


def test_image_taller_than_a_cuda_grid(convolve, backend):
    """opencv_contrib#4153"""
    image, kernel = noise((600_000, 3)), noise((3, 3))
    expected = ndimage.convolve(image.astype(np.float64), kernel, mode="nearest")
    assert_within_bound(convolve(image, kernel, backend=backend), expected, image, kernel)


@pytest.mark.parametrize("kernel", ["gaussian:3.3", "box:7"])
def test_blur_keeps_a_flat_8_bit_image_flat(convolve, backend, kernel):
    """FastGaussianBlur#4"""
    output = convolve(np.full((9, 50, 60), 200, np.uint8), kernel, backend=backend)
    assert output.dtype == np.uint8
    assert np.all(output == 200)


def test_log_of_16_bit_input_is_written_as_floats(gpuimg, backend):
    """cucim#269"""
    image = noise((90, 100), np.uint16) // 256
    tifffile.imwrite("in.tif", image)
    gpuimg("convolve in.tif -o out.tif --kernel log:9", backend)
    output = tifffile.imread("out.tif")
    assert output.dtype == np.float32
    impulse = np.pad([[1.0]], 40)
    kernel = ndimage.gaussian_laplace(impulse, 9)
    assert_within_bound(output, direct_sum(image, kernel), image, kernel)


def test_log_warns_where_the_format_has_no_floats(gpuimg):
    """cucim#269"""
    Image.fromarray(noise((90, 100), np.uint16)).save("in.png")
    assert "warning" in gpuimg("convolve in.png -o out.png --kernel log:9").stderr.lower()
