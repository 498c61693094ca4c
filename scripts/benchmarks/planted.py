"""Volumes with cells at known places. Places are rows of z, y, x."""

from pathlib import Path

import numpy as np

from benchmarks.harness import Shape
from benchmarks.processors import Array

RADIUS = 7
REACH = 12  # Of a cell's faint rim.


def places(shape: Shape, spacing: int, seed: int) -> Array:
    """One in each cube of a grid, at random, so that no shift maps the set onto itself."""
    corners = spacing * np.indices([side // spacing for side in shape]).reshape(3, -1).T
    return corners + np.random.default_rng(seed).integers(REACH, spacing - REACH, corners.shape)


def plant(volume: Array, centres: Array, peak: int) -> None:
    """Each cell hides the noise under it, so that its centre is its only maximum."""
    squares = (np.mgrid[(slice(-REACH, REACH + 1),) * 3] ** 2).sum(axis=0)
    cell = (peak * 0.5 ** (squares / (RADIUS - 1) ** 2)).astype(volume.dtype)
    for centre in centres.tolist():
        box = volume[tuple(slice(i - REACH, i + REACH + 1) for i in centre)]
        np.maximum(box, cell, out=box)


def match(table: Path, centres: Array, within: float) -> tuple[Array, int]:
    """Which of the centres have a point near them, and how many points the table has."""
    from scipy.spatial import KDTree

    points = np.loadtxt(table, delimiter=",", skiprows=1, usecols=(2, 1, 0), ndmin=2)
    return KDTree(points).query(centres)[0] <= within, len(points)
