"""Volumes like a camera's: blurred points over a background, with Poisson noise, in 16 bits."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.processors import Array

TILE = 512


def points(planes: int) -> Array:
    """Rows of z, y, x in a tile: one for each 10,000 voxels."""
    shape = (planes, TILE, TILE)
    return np.random.default_rng(planes).integers(0, shape, (planes * TILE**2 // 10_000, 3))


@cache
def tile(planes: int) -> Array:
    """It is periodic in x and y, so that copies of it join with no seam."""
    from scipy import ndimage

    light = np.zeros((planes, TILE, TILE), np.float32)
    light[tuple(points(planes).T)] = 1
    light = ndimage.gaussian_filter(light, 2.5, mode=("constant", "wrap", "wrap"))
    light = 100 + light * (300 / np.quantile(light[:, ::2, ::2], 0.999))
    with ThreadPoolExecutor() as pool:
        noisy = pool.map(lambda z: np.random.default_rng(z).poisson(light[z]), range(planes))
        return np.array(list(noisy), np.uint16)


def image(shape: tuple[int, ...]) -> Array:
    """A volume of copies of a tile, or a picture of its planes side by side."""
    *planes, height, width = shape
    down, across = -(-height // TILE), -(-width // TILE)
    if planes:
        return np.tile(tile(planes[0]), (down, across))[:, :height, :width]
    pieces = tile(TILE)[: down * across].reshape(down, across, TILE, TILE)
    return np.block([list(row) for row in pieces])[:height, :width]


def save_tiled(path: Path, shape: tuple[int, ...]) -> Path:
    volume = np.lib.format.open_memmap(path, "w+", np.uint16, shape)
    pattern = tile(shape[0])

    def fill(z: int) -> None:
        volume[z].reshape(-1, TILE, shape[2])[:] = np.tile(pattern[z], (1, shape[2] // TILE))

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(shape[0])))
    return path
