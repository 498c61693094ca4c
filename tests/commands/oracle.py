"""Inputs, and the answers that NumPy and SciPy give for them in float64."""

import numpy as np
from scipy import ndimage, signal

# SciPy's names for the borders, and numpy.pad's.
PAD_MODES = {
    "nearest": "edge",
    "reflect": "symmetric",
    "mirror": "reflect",
    "wrap": "wrap",
    "constant": "constant",
}


def noise(shape, dtype=np.float32, seed=0):
    """Random values over an integer type's whole range, or in [-1, 1)."""
    rng = np.random.default_rng([seed, *shape])
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return rng.uniform(-1, 1, shape).astype(dtype)


def direct_sum(image, kernel, border="nearest", size="same", fill=0):
    """Unlike ndimage.convolve, this stays right when the kernel is larger than the image."""
    kernel = np.array(kernel, np.float64, ndmin=image.ndim)
    reach = [
        {"same": ((n - 1) // 2, n // 2), "valid": (0, 0), "full": (n - 1, n - 1)}[size]
        for n in kernel.shape
    ]
    extra = {"constant_values": fill} if border == "constant" else {}
    padded = np.pad(image.astype(np.float64), reach, PAD_MODES[border], **extra)
    return signal.convolve(padded, kernel, "valid", "direct")


def blur(image, sigma):
    return ndimage.gaussian_filter(image.astype(np.float64), sigma, mode="nearest")


def assert_within_bound(actual, expected, image, kernel=1):
    """The promised error, 1e-5 × max|input| × Σ|kernel|, and half a level more for integers."""
    bound = 1e-5 * np.nanmax(np.abs(image.astype(np.float64))) * np.abs(kernel).sum()
    rounding = 0.5 if np.issubdtype(actual.dtype, np.integer) else 0
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=bound + rounding)
