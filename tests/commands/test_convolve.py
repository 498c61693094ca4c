"""`convolve` against SciPy. The unit tests sweep sizes and methods; these check the options."""

from functools import partial

import numpy as np
import pytest
from scipy import ndimage, signal

from folders import read_json
from oracle import PAD_MODES, assert_within_bound, blur, direct_sum, noise

PLANE, VOLUME = (37, 53), (11, 19, 23)

laplace = partial(ndimage.laplace, mode="nearest")


def disk_mean(image, radius=3):
    ball = ((np.indices([2 * radius + 1] * image.ndim) - radius) ** 2).sum(axis=0) <= radius**2
    return direct_sum(image, ball / ball.sum())


NAMED = {
    "gaussian:1.3": partial(blur, sigma=1.3),
    "box:5": partial(ndimage.uniform_filter, size=5, mode="nearest"),
    "disk:3": disk_mean,
    "log:1.5": partial(ndimage.gaussian_laplace, sigma=1.5, mode="nearest"),
    "dog:1:1.6": lambda image: blur(image, 1) - blur(image, 1.6),
    "laplacian": laplace,
    "sharpen": lambda image: image - laplace(image),
    "sobel-x": partial(ndimage.sobel, axis=-1, mode="nearest"),
    "sobel-y": partial(ndimage.sobel, axis=-2, mode="nearest"),
}


@pytest.mark.parametrize("shape", [PLANE, VOLUME], ids=["plane", "volume"])
@pytest.mark.parametrize("name", NAMED)
def test_named_kernel_takes_the_inputs_dimensions(convolve, name, shape):
    image, impulse = noise(shape), signal.unit_impulse([15] * len(shape), "mid")
    expected = NAMED[name](image.astype(np.float64))
    assert_within_bound(convolve(image, name), expected, image, NAMED[name](impulse))


def test_sigmas_are_in_xyz_order_and_zero_leaves_an_axis_alone(convolve, backend):
    image = noise(VOLUME)
    output = convolve(image, "gaussian:2,0,0.7", backend=backend)
    assert_within_bound(output, blur(image, (0.7, 0, 2)), image)


@pytest.mark.parametrize("options", ["", "--correlate"])
def test_sobel_points_the_same_way_with_and_without_correlate(convolve, options):
    image = noise(VOLUME)
    expected = ndimage.sobel(image.astype(np.float64), axis=0, mode="nearest")
    assert_within_bound(convolve(image, "sobel-z", options), expected, image, 32)


@pytest.mark.parametrize("border", PAD_MODES)
def test_border_and_placement_are_scipys(convolve, border):
    image, kernel = noise(PLANE), noise((4, 7))
    expected = ndimage.convolve(image.astype(np.float64), kernel, mode=border)
    assert_within_bound(convolve(image, kernel, f"--border {border}"), expected, image, kernel)


@pytest.mark.parametrize("border", PAD_MODES)
def test_kernel_larger_than_the_image(convolve, border):
    image, kernel = noise((3, 4)), noise((16, 13))
    expected = direct_sum(image, kernel, border)
    assert_within_bound(convolve(image, kernel, f"--border {border}"), expected, image, kernel)


@pytest.mark.parametrize("size", ["same", "full"])
@pytest.mark.parametrize("border", PAD_MODES)
def test_disk_larger_than_the_image(convolve, border, size):
    image, fill = noise((2, 3, 4)), 0.75 if border == "constant" else 0
    z, y, x = np.ogrid[-5:6, -7:8, -11:12]
    ball = (x / 11.5) ** 2 + (y / 7) ** 2 + (z / 5) ** 2 <= 1
    output = convolve(image, "disk:11.5,7,5", f"--border {border} --size {size} --fill {fill}")
    assert_within_bound(output, direct_sum(image, ball / ball.sum(), border, size, fill), image)


@pytest.mark.parametrize("border", PAD_MODES)
def test_gaussian_far_larger_than_the_image(convolve, backend, border):
    image = noise((3, 4, 5))
    output = convolve(image, "gaussian:16000,9,300", f"--border {border} --report r.json", backend)
    expected = ndimage.gaussian_filter(image.astype(np.float64), (300, 9, 16000), mode=border)
    assert_within_bound(output, expected, image)
    assert read_json("r.json")["items"][0]["results"]["kernel_shape"] == "128001x73x2401"


def test_fill_is_what_a_constant_border_holds(convolve, backend):
    image, kernel = noise(VOLUME), noise((3, 4, 5))
    output = convolve(image, kernel, "--border constant --fill 0.75", backend)
    assert_within_bound(output, direct_sum(image, kernel, "constant", fill=0.75), image, kernel)


@pytest.mark.parametrize("size", ["valid", "full"])
@pytest.mark.parametrize(
    ("flag", "peer"), [("", signal.convolve), ("--correlate", signal.correlate)]
)
def test_sizes_are_scipy_signals(convolve, size, flag, peer):
    image, kernel = noise(PLANE), noise((4, 7))
    output = convolve(image, kernel, f"--size {size} --border constant {flag}")
    assert_within_bound(output, peer(image.astype(np.float64), kernel, size), image, kernel)


def test_full_size_extends_the_border(convolve):
    image, kernel = noise(PLANE), noise((4, 7))
    output = convolve(image, kernel, "--size full --border mirror")
    assert_within_bound(output, direct_sum(image, kernel, "mirror", "full"), image, kernel)


def test_correlate_places_an_even_kernel_as_scipy_does(convolve):
    image, kernel = noise(PLANE), noise((4, 6))
    expected = ndimage.correlate(image.astype(np.float64), kernel, mode="nearest")
    assert_within_bound(convolve(image, kernel, "--correlate"), expected, image, kernel)


def test_normalize_divides_by_the_sum_and_not_the_magnitude(convolve):
    image, kernel = noise(PLANE), np.array([[1, 2, -1], [0, 5, 1]]) / 8
    output = convolve(image, "1 2 -1; 0 5 1", "--normalize")
    assert_within_bound(output, direct_sum(image, kernel), image, kernel)


def test_flat_kernel_filters_each_plane_of_a_volume(convolve):
    image, kernel = noise(VOLUME), noise((3, 5))
    assert_within_bound(convolve(image, kernel), direct_sum(image, kernel), image, kernel)


def test_auto_finds_that_a_large_kernel_is_separable(convolve):
    image, kernel = noise((300, 400)), np.outer(noise((15,), seed=1), noise((15,), seed=2))
    output = convolve(image, kernel, "--report r.json")
    assert read_json("r.json")["items"][0]["results"]["method"] == "separable"
    expected = ndimage.convolve(image.astype(np.float64), kernel, mode="nearest")
    assert_within_bound(output, expected, image, kernel)
