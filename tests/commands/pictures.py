"""Made-up scenes, and the features of a picture as arrays."""

import numpy as np
from scipy import ndimage


def scene(height, width, seed=0):
    """Overlapping shapes of many sizes, which have a photograph's statistics. 8-bit grey."""
    random = np.random.default_rng(seed)
    image = np.full((2 * height, 2 * width), 128.0, np.float32)
    for size in np.sort(6 / np.sqrt(random.uniform(0.002, 1, height * width // 40)))[::-1]:
        top, left = (random.random(2) * image.shape - size).astype(int)
        part = image[max(top, 0) : top + int(2 * size), max(left, 0) : left + int(2 * size)]
        y, x = np.ogrid[-1 : 1 : part.shape[0] * 1j, -1 : 1 : part.shape[1] * 1j]
        u, v = random.normal(0, 1, 2)
        part[(x * x + y * y < 1) & (u * x + v * y < 0.4)] = random.uniform(20, 235)
    return np.uint8(ndimage.gaussian_filter(image, 1.4)[::2, ::2].round())


def blob(shape, x, y, sigma):
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return np.float32(0.1 + 0.8 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2)))


def places(features):
    return np.column_stack([features["x"], features["y"]])


def ratio_matches(a, b):
    a, b = np.float32(a), np.float32(b)
    squared = (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T
    first, second = np.partition(squared, 1, axis=1)[:, :2].T
    passed = np.flatnonzero(first < 0.64 * second)
    return passed, squared[passed].argmin(1)
