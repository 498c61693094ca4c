import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from conftest import ROOT


def noise(*shape):
    return np.random.default_rng(shape).random(shape, dtype=np.float32)


def gaussian_gains(shape, width):
    """Centred, in index units."""
    frequencies = np.meshgrid(*(np.arange(n) - n // 2 for n in shape), indexing="ij")
    return np.exp(-sum(k**2 for k in frequencies) / width**2)


def by_numpy(image, gains):
    axes = range(-gains.ndim, 0)
    spectrum = np.fft.fftn(image.astype(float), axes=axes) * np.fft.ifftshift(gains)
    return np.fft.ifftn(spectrum, axes=axes).real


@pytest.fixture
def fft_filter(gpuimg):
    def run(image, options="", backend="cpu"):
        np.save("in.npy", image)
        gpuimg(f"fft-filter in.npy -o out.npy --report r.json {options}", backend)
        return np.load("out.npy")

    return run


@pytest.mark.parametrize("shape", [(1, 1), (1, 97), (1021, 1031), (768, 1024), (31, 64, 45)])
def test_the_default_is_a_lowpass_of_eleven(fft_filter, backend, shape):
    image = noise(*shape)
    expected = by_numpy(image, gaussian_gains(shape, 11))
    np.testing.assert_allclose(fft_filter(image, "", backend), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("shape", [(64, 64), (63, 65)])
def test_a_centred_spot_stays_centred(fft_filter, shape):
    image = np.zeros(shape, np.float32)
    y, x = shape[0] // 2, shape[1] // 2
    image[y, x] = 1
    around = fft_filter(image)[y - 9 : y + 10, x - 9 : x + 10]
    assert around.argmax() == around.size // 2
    np.testing.assert_allclose(around, around[::-1, ::-1], atol=1e-7)


@pytest.mark.parametrize("options", ["--highpass 3", "--profile butterworth --pad"])
def test_a_volume_larger_than_memory_matches(fft_filter, backend, options):
    image = noise(2, 24, 60, 90)  # Two frames.
    whole = fft_filter(image, options)
    cut = fft_filter(image, f"{options} --memory 600K", backend)
    assert json.loads(Path("r.json").read_text())["items"][0]["results"]["slabs"] > 1
    np.testing.assert_allclose(cut, whole, rtol=0, atol=2e-6)
    assert {path.name for path in Path().iterdir()} == {"in.npy", "out.npy", "r.json"}


@pytest.mark.parametrize("memory", ["1G", "150K", "40K"])
def test_planes_are_filtered_apart(fft_filter, backend, memory):
    image, mask = noise(5, 40, 70), noise(5, 40, 70)[::-1]
    np.save("mask.npy", mask)
    expected = [
        by_numpy(plane, gains * gaussian_gains(plane.shape, 9))
        for plane, gains in zip(image, mask, strict=True)
    ]
    options = f"--per-plane --lowpass 9 --mask mask.npy --memory {memory}"
    np.testing.assert_allclose(fft_filter(image, options, backend), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("memory", ["1G", "60K"])
@pytest.mark.parametrize("shape", [(30, 41), (6, 21, 40)])
def test_spectrum_and_mask_are_centred_and_ignore_padding(fft_filter, shape, memory):
    image = noise(*shape)
    fft_filter(image, f"--lowpass 5 --pad --spectrum s.npy --save-mask m.npy --memory {memory}")
    amplitude = np.abs(np.fft.fftshift(np.fft.fftn(image.astype(float))))
    np.testing.assert_allclose(np.load("s.npy"), amplitude, rtol=1e-5, atol=1e-4)
    np.testing.assert_allclose(np.load("m.npy"), gaussian_gains(shape, 5), atol=1e-6)


def test_eight_bit_spectra_are_logarithms_and_masks_are_scaled(fft_filter):
    image = 255 * noise(30, 41)
    fft_filter(image, "--lowpass 5 --spectrum s.png --save-mask m.png")
    logarithm = np.log1p(np.abs(np.fft.fftshift(np.fft.fftn(image))))
    np.testing.assert_allclose(Image.open("s.png"), 255 * logarithm / logarithm.max(), atol=0.51)
    painted = np.asarray(Image.open("m.png"))
    np.testing.assert_allclose(painted, 255 * gaussian_gains(image.shape, 5), atol=0.51)
    Image.fromarray(painted).convert("RGBA").save("painted.png")
    expected = by_numpy(image, painted / 255)
    np.testing.assert_allclose(fft_filter(image, "--mask painted.png"), expected, atol=255e-5)


def test_a_saved_mask_gives_the_same_result(fft_filter):
    image = noise(32, 48)
    options = "--highpass 2 --keep-mean --notch -7,16:2 --notch=24,3:1.5"
    direct = fft_filter(image, f"{options} --save-mask m.tif")
    np.testing.assert_allclose(fft_filter(image, "--mask m.tif"), direct, atol=1e-6)


def test_padding_keeps_a_bright_edge_bright(fft_filter):
    image = np.zeros((64, 256), np.float32)
    image[:, :128] = 200
    assert fft_filter(image, "--lowpass 11")[:, 0].max() < 120
    np.testing.assert_allclose(fft_filter(image, "--lowpass 11 --pad")[:, 0], 200, atol=0.01)


def test_a_highpass_gives_floats_unless_it_keeps_the_mean(fft_filter):
    image = (1000 * noise(20, 30)).astype(np.uint16)
    assert fft_filter(image, "--highpass 2").dtype == np.float32
    assert fft_filter(image, "--highpass 2 --keep-mean").dtype == np.uint16


def test_colours_are_filtered_alike_and_alpha_is_kept(gpuimg):
    image = (255 * noise(20, 30, 4)).astype(np.uint8)
    Image.fromarray(image).save("in.png")
    gpuimg("fft-filter in.png --lowpass 4 -o out.tif --memory 12K --preview p.png --spectrum s.tif")
    result = tifffile.imread("out.tif")
    expected = by_numpy(np.moveaxis(image[..., :3], -1, 0), gaussian_gains((20, 30), 4))
    np.testing.assert_allclose(np.moveaxis(result[..., :3], -1, 0), expected, atol=0.51)
    np.testing.assert_array_equal(result[..., 3], image[..., 3])
    width, height = Image.open("p.png").size
    assert width > 4 * height  # Four panels.


def test_the_manuals_notch_removes_the_stripes(gpuimg):
    samples = ROOT / "data/samples"
    clean = 40 + 0.68 * np.asarray(Image.open(samples / "julia.png")).mean(axis=-1)
    gpuimg(f"fft-filter '{samples}/striped.png' --notch 60,-20:1 -o out.png")
    assert np.std(np.asarray(Image.open(samples / "striped.png")) - clean) > 20
    assert np.std(np.asarray(Image.open("out.png")) - clean) < 1


def test_verify_prints_both_times(gpuimg, cuda):
    np.save("in.npy", noise(20, 100, 120))
    printed = gpuimg("fft-filter in.npy -o out.npy --verify --memory 3M", cuda).stdout
    assert all(word in printed for word in ("cpu", "cuda", "speed-up", "difference"))


@pytest.mark.parametrize(
    ("options", "status", "told"),
    [
        ("--lowpass 0", 2, "--lowpass"),
        ("--lowpass -3", 2, "--lowpass"),
        ("--highpass nan", 2, "--highpass"),
        ("--lowpass wide", 2, "--lowpass"),
        ("--notch 3,4", 2, "--notch"),
        ("--notch 3,4:0", 2, "--notch"),
        ("--notch 30,4:1", 1, "beyond"),
        ("--lowpass 3 --highpass 5", 2, "nothing"),
        ("--lowpass 5 --highpass 3 --unit pixels", 2, "nothing"),
        ("--lowpass 1.3 --highpass 1.1 --profile ideal", 1, "no frequency"),
        ("--lowpass 1e9 --highpass 1e8", 1, "no frequency"),
        ("--mask other.npy", 1, "30x21"),
        ("--mask missing.npy", 2, "missing.npy"),
        ("--mask other.npy --pad", 2, "--pad"),
        ("--spectrum in.npy", 2, "input"),
        ("", 1, "3 of its values"),
        ("--memory 8K --spectrum s.tif", 1, "3 of its values"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(gpuimg, options, status, told):
    image = noise(20, 30)
    image[[0, 7, 19], 5] = np.nan
    np.save("in.npy", image)
    np.save("other.npy", noise(21, 30))
    done = gpuimg(f"fft-filter in.npy -o new/folder/out.npy {options}", status=status)
    (line,) = done.stderr.splitlines()
    assert told in line
    assert {path.name for path in Path().iterdir()} == {"in.npy", "other.npy"}


def test_values_whose_sum_overflows_are_refused(gpuimg, backend):
    np.save("in.npy", noise(300, 400) * np.float32(1e34))
    assert "too large" in gpuimg("fft-filter in.npy -o out.npy", backend, status=1).stderr
