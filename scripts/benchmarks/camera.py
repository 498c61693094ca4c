"""Volumes like a camera's: blurred points over a background, with Poisson noise, in 16 bits."""

from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.harness import Shape
from benchmarks.processors import Array
from benchmarks.ram_disk import on_threads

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
    noisy = on_threads(lambda z: np.random.default_rng(z).poisson(light[z]), range(planes))
    return np.array(noisy, np.uint16)


def save_tiled(path: Path, shape: Shape) -> Path:
    volume = np.lib.format.open_memmap(path, "w+", np.uint16, shape)
    pattern = tile(shape[0])

    def fill(z: int) -> None:
        volume[z].reshape(-1, TILE, shape[2])[:] = np.tile(pattern[z], (1, shape[2] // TILE))

    on_threads(fill, range(shape[0]))
    return path
