"""Maxima and dark cells as a script would find them. Each peer gives rows of z, y, x."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Peer, PeerSkippedError
from benchmarks.processors import Array, Work

CUPY_LOG = "CuPy LoG"
PLAIN_VOTING = "plain voting"

# PyTorch compares some 1.5e12 values a second on an H200, so this is 200 ms of work.
MAX_POOL_COMPARISONS = 3e11
HALF_ANGLES = (25, 20, 15, 10, 5)  # In degrees, one for each round.
BLOCK = (32, 4, 2)


def gpu_maxima_peers(image: Array, radius: int) -> dict[str, Peer]:
    side = 2 * radius + 1
    return {
        "CuPy": lambda: partial(cupy_maxima, image, radius),
        "PyTorch": partial(by_max_pool, image, [(side, side, side)]),
        "PyTorch separable": partial(
            by_max_pool, image, [(side, 1, 1), (1, side, 1), (1, 1, side)]
        ),
    }


def cpu_maxima_peers(image: Array, radius: int) -> dict[str, Peer]:
    return {"scikit-image": partial(by_peak_local_max, image, radius)}


def gpu_cell_peers(image: Array, radius: int) -> dict[str, Peer]:
    """These list the best cell first, as does the CPU's."""
    return {
        CUPY_LOG: partial(by_gaussian_laplace, image, radius),
        PLAIN_VOTING: partial(by_plain_voting, image, radius),
    }


def cpu_cell_peers(image: Array, radius: int) -> dict[str, Peer]:
    return {"scikit-image": partial(by_blob_log, image, radius)}


def cupy_maxima(image: Array, radius: int) -> Array:
    import cupy
    from cupyx.scipy import ndimage

    return cupy.argwhere(ndimage.maximum_filter(image, 2 * radius + 1, mode="nearest") == image)


def ranked_maxima(scores: Array, radius: int) -> Array:
    points = cupy_maxima(scores, radius)
    return points[(-scores[points[:, 0], points[:, 1], points[:, 2]]).argsort()]


def by_max_pool(image: Array, windows: list[tuple[int, int, int]]) -> Work:
    if image.size * sum(map(math.prod, windows)) > MAX_POOL_COMPARISONS:
        raise PeerSkippedError("pooling over the whole box would take seconds")
    import torch

    values = torch.from_dlpack(image)

    def work() -> Array:
        greatest = values[None, None]
        for window in windows:
            padding = [side // 2 for side in window]
            greatest = torch.nn.functional.max_pool3d(greatest, window, stride=1, padding=padding)
        return torch.nonzero(greatest[0, 0] == values)

    return work


def by_peak_local_max(image: Array, radius: int) -> Work:
    from skimage.feature import peak_local_max

    return partial(peak_local_max, image, min_distance=radius, exclude_border=False)


def by_gaussian_laplace(image: Array, radius: int) -> Work:
    from cupyx.scipy import ndimage

    return lambda: ranked_maxima(ndimage.gaussian_laplace(image, radius / math.sqrt(3)), radius)


def by_blob_log(image: Array, radius: int) -> Work:
    from skimage.feature import blob_log

    bright = (image.max() - image) / np.ptp(image)
    sigma = radius / math.sqrt(3)
    blobs = partial(blob_log, min_sigma=sigma, max_sigma=sigma, num_sigma=1, threshold=0.005)
    return lambda: blobs(bright)[:, :3]


def by_plain_voting(image: Array, radius: int) -> Work:
    import cupy
    from cupyx.scipy import ndimage

    source = Path(__file__).with_name("plain_voting.cu").read_text()
    aim_downhill, vote, aim_at_most_votes = (
        cupy.RawKernel(source, name) for name in ("aim_downhill", "vote", "aim_at_most_votes")
    )
    extent = image.shape[::-1]
    grid = tuple(math.ceil(length / side) for length, side in zip(extent, BLOCK, strict=True))
    blurred, votes = cupy.empty_like(image), cupy.empty_like(image)
    voters = cupy.empty((*image.shape, 4), np.float32)

    def launch(kernel: Callable[..., None], volume: Array, *cone: float) -> None:
        kernel(grid, BLOCK, (voters, volume, *map(np.int32, extent), *map(np.float32, cone)))

    def work() -> Array:
        ndimage.gaussian_filter(image, 0.2 * radius, output=blurred, mode="nearest")
        launch(aim_downhill, blurred)
        for degrees in HALF_ANGLES:
            phi = math.radians(degrees)
            cone = (1.5 * radius, math.cos(phi), math.sin(phi))
            votes.fill(0)
            launch(vote, votes, *cone)
            if degrees != HALF_ANGLES[-1]:
                launch(aim_at_most_votes, votes, *cone)
        return ranked_maxima(votes, round(0.7 * radius))

    return work
