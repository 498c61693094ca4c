"""Made-up cells with known centres, and the F1 of a table against them."""

import numpy as np
from scipy import ndimage, sparse, spatial


def read_table(path="out.csv"):
    return np.atleast_1d(np.genfromtxt(path, delimiter=",", names=True))


def positions(table):
    return np.column_stack([table["x"], table["y"], table["z"]])


def make_cells(shape, radius, count, noise, gap=2.1, contrast=(60, 140), seed=0):
    """A z, y, x volume of ellipsoids whose radii vary by 15%, and their centres as x, y, z."""
    random = np.random.default_rng(seed)
    unit = np.maximum(radius, 1e-3)
    size = np.array(shape[::-1]) - 1
    margin = np.minimum(unit / 2, size / 2)
    centres = np.zeros((0, 3))
    for centre in random.uniform(margin, size - margin, (60 * count, 3)):
        if len(centres) < count and (np.linalg.norm((centres - centre) / unit, axis=1) > gap).all():
            centres = np.vstack([centres, centre])
    image = np.zeros(shape, np.float32)
    grid = np.ogrid[tuple(map(slice, shape))][::-1]
    for centre in centres:
        squared = sum(((g - c) / r) ** 2 for g, c, r in zip(grid, centre, unit, strict=True))
        image[squared < random.uniform(0.85, 1.15) ** 2] = random.uniform(*contrast)
    image = ndimage.gaussian_filter(image, unit[::-1] / unit.max())
    return (image + random.normal(0, noise, shape)).astype(np.float32), centres


def f1(found, centres, radius):
    unit = np.maximum(radius, 1)
    near = sparse.csr_matrix(spatial.distance.cdist(found / unit, centres / unit) <= 1)
    matched = (sparse.csgraph.maximum_bipartite_matching(near) >= 0).sum()
    return 2 * matched / (len(found) + len(centres))


def best_f1(found, centres, radius):
    counts = range(len(centres) // 2, min(len(found), 2 * len(centres)) + 1)
    return max(f1(found[:count], centres, radius) for count in counts)
