"""Generated pairs of views, and feature files that match in a known way."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

SIZE = np.array([4000, 3000])
SCENES = ("deep", "flat", "mostly flat", "turning")


def two_views(scene, count, share, seed, noise=0.7):
    """The places of `count` matches in both views, and which of them are true."""
    rng = np.random.default_rng(seed)
    a = rng.uniform(0, SIZE, (50 * count, 2))
    rays = np.column_stack([(a - SIZE / 2) / 3000, np.ones(len(a))])
    depth = 10 / (rays @ [*rng.uniform(-0.3, 0.3, 2), 1])
    is_raised = rng.random(len(a)) < {"deep": 1, "mostly flat": 0.1}.get(scene, 0)
    depth *= np.where(is_raised, rng.uniform(0.6, 1.6, len(a)), 1)
    step = np.array([2, 0, 0]) + rng.normal(0, 0.6, 3) if scene != "turning" else 0
    seen = Rotation.from_rotvec(rng.normal(0, 0.12, 3)).apply(rays * depth[:, None] - step)
    b = seen[:, :2] / seen[:, 2:] * 3000 + SIZE / 2
    is_inside = ((b > 0) & (b < SIZE)).all(1)
    a, b = (places[is_inside][:count] + rng.normal(0, noise, (count, 2)) for places in (a, b))
    is_true = rng.permutation(count) < share * count
    b[~is_true] = rng.uniform(0, SIZE, ((~is_true).sum(), 2))
    return np.float32(a), np.float32(b), is_true


def descriptors(count, seed=0):
    return np.random.default_rng(seed).integers(0, 60, (count, 128), np.uint8)


def save_features(path, places, values):
    """In COLMAP's text format."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    rows = np.column_stack([places + 0.5, np.full((len(places), 2), [2, 0]), values])
    np.savetxt(path, rows, "%.8g", header=f"{len(rows)} 128", comments="")


def read_match_list(path="matches.txt"):
    """Each pair of names, with its rows of two indices."""
    blocks = [block.splitlines() for block in Path(path).read_text().split("\n\n")[:-1]]
    return {tuple(names.split(" ")): np.loadtxt(rows, int, ndmin=2) for names, *rows in blocks}
