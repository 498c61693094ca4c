"""median, tophat and fft-filter --stripes."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage


@pytest.fixture
def filtered(gpuimg):
    def run(image, step, backend="cpu"):
        np.save("in.npy", image)
        name, options = step.split(" ", 1)
        gpuimg(f"{name} in.npy -o out.npy {options}", backend)
        return np.load("out.npy")

    return run


def counts(shape):
    return np.random.default_rng(1).poisson(90, shape).astype(np.uint16)


@pytest.mark.parametrize(
    ("shape", "options", "size", "mode"),
    [
        ((30, 70, 90), "--radius 1 --memory 300K", 3, "nearest"),
        ((3, 5, 40, 33), "--radius 1 --border reflect", (1, 3, 3, 3), "reflect"),
        ((6, 50, 61), "--radius 2 --per-plane --border mirror", (1, 5, 5), "mirror"),
        ((9, 40, 50), "--radius 4,2,1 --border wrap --memory 100K", (3, 5, 9), "wrap"),
    ],
)
def test_median_is_scipys(filtered, backend, shape, options, size, mode):
    image = counts(shape)
    result = filtered(image, f"median {options}", backend)
    assert result.dtype == image.dtype
    np.testing.assert_array_equal(result, ndimage.median_filter(image, size, mode=mode))


@pytest.mark.parametrize(
    ("shape", "options", "size"),
    [
        ((30, 170, 190), "--radius 5,4,2 --memory 2M", (5, 9, 11)),
        ((3, 9, 40, 33), "--radius 3 --polarity dark", (1, 7, 7, 7)),
        ((4, 300, 330), "--radius 100,80,0", (1, 161, 201)),
        ((4, 50, 60), "--radius 8um --spacing 2,4,5um --per-plane", (1, 5, 9)),
    ],
)
def test_tophat_is_scipys(filtered, backend, shape, options, size):
    image = counts(shape)
    oracle = ndimage.black_tophat if "dark" in options else ndimage.white_tophat
    result = filtered(image, f"tophat {options}", backend)
    np.testing.assert_array_equal(result, oracle(image, size, mode="nearest"))


def test_alpha_passes_through_a_median(gpuimg):
    image = np.uint8(counts((40, 50, 4)))
    tifffile.imwrite("in.tif", image, photometric="rgb", extrasamples=["unassalpha"])
    gpuimg("median in.tif -o out.tif --memory 20K")
    expected = ndimage.median_filter(image, (3, 3, 1), mode="nearest")
    expected[..., 3] = image[..., 3]
    np.testing.assert_array_equal(tifffile.imread("out.tif"), expected)


@pytest.mark.parametrize(("option", "axes"), [("0", (0, 1, 2)), ("90:2.5", (0, 2, 1))])
def test_stripes_have_the_manuals_gain_in_each_plane(filtered, backend, option, axes):
    image = np.float32(counts((3, 91, 120)))
    ky, kx = np.fft.fftfreq(91, 1 / 91)[:, None], np.fft.fftfreq(120, 1 / 120)
    gain = 1 - np.exp(-((kx / 2.5) ** 2)) * (1 - np.exp(-((ky / 15) ** 2)))
    result = filtered(image.transpose(axes), f"fft-filter --stripes {option}", backend)
    expected = np.fft.ifft2(np.fft.fft2(image) * gain).real
    np.testing.assert_allclose(result.transpose(axes), expected, atol=2e-3)


@pytest.mark.parametrize("more", ["", "--pad", "--lowpass 900"])
def test_slanted_stripes_go_and_the_other_slant_stays(filtered, more):
    y, x = np.mgrid[:200, :300]
    angle = np.radians(20)
    image = np.float32(100 + 10 * np.sin((y * np.cos(angle) - x * np.sin(angle)) * 1.5))[None]
    image = np.concatenate([image, 200 - image])
    inner = np.s_[:, 50:-50, 80:-80]
    assert filtered(image, f"fft-filter --stripes 20:4 {more}")[inner].std() < 1
    assert filtered(image, f"fft-filter --stripes=-20:4 {more}")[inner].std() > 6


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("median volume.npy --radius 16", 1, "at most 32768 voxels"),
        ("median volume.npy --radius 1e9", 1, "at most 32768 voxels"),
        ("median volume.npy --radius 0", 2, "--radius is 0"),
        ("tophat volume.npy", 2, "--radius is required"),
        ("tophat volume.npy --radius 0.2", 1, "0 voxels along every axis"),
        ("fft-filter row.npy --stripes 0", 1, "one row"),
        ("fft-filter volume.npy --stripes 0:0", 2, "width of 0"),
        ("fft-filter volume.npy --stripes up", 2, "DEGREES[:W]"),
        ("fft-filter volume.npy --stripes nan", 2, "no number"),
    ],
)
def test_bad_input(gpuimg, command, status, words):
    np.save("volume.npy", counts((4, 5, 6)))
    np.save("row.npy", counts((1, 50)))
    assert words in gpuimg(f"{command} -o out.npy", status=status).stderr
    assert not Path("out.npy").exists()
