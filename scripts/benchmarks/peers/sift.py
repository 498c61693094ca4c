"""Features and matches as a script would find them."""

import numpy as np

from benchmarks.processors import Array, Work


def by_opencv_sift(grey: Array, threads: int) -> Work:
    """Gives rows of x, y."""
    import cv2

    cv2.setNumThreads(threads)
    sift = cv2.SIFT_create()
    return lambda: cv2.KeyPoint_convert(sift.detectAndCompute(grey, None)[0])


# Each matcher gives a row for each of `a`: the nearest's index, and the two least squared
# distances. All sums are whole numbers below 2**24, which float32 holds exactly.


def by_torch(a: Array, b: Array) -> Work:
    import torch

    a, b = (torch.from_numpy(rows).cuda().float() for rows in (a, b))

    def work() -> Array:
        least = torch.addmm((b * b).sum(1), a, b.T, alpha=-2).topk(2, largest=False)
        return torch.column_stack([least.indices[:, 0], least.values + (a * a).sum(1)[:, None]])

    return work


def by_torch_in_halves(a: Array, b: Array) -> Work:
    """The nearest of `b` to each of `a`, or -1, by the products of unit vectors in 16 bits."""
    import torch

    a, b = (
        torch.nn.functional.normalize(torch.from_numpy(rows).cuda().float()).half()
        for rows in (a, b)
    )

    def work() -> Array:
        most = (a @ b.T).topk(2)
        passes = 1 - most.values[:, 0] < 0.64 * (1 - most.values[:, 1])
        return torch.where(passes, most.indices[:, 0], -1)

    return work


def by_numpy(a: Array, b: Array) -> Work:
    a, b = a.astype(np.float32), b.astype(np.float32)

    def two_nearest(rows: Array, columns: Array, norms: Array) -> Array:
        distances = rows @ columns
        distances += norms
        nearest = np.arange(len(rows)), distances.argmin(axis=1)
        first = distances[nearest]
        distances[nearest] = np.inf
        own = (rows * rows).sum(axis=1)
        return np.column_stack([nearest[1], first + own, distances.min(axis=1) + own])

    def work() -> Array:
        columns, norms = -2 * b.T, (b * b).sum(axis=1)
        return np.concatenate([two_nearest(rows, columns, norms) for rows in np.array_split(a, 20)])

    return work


def by_opencv_matcher(a: Array, b: Array, threads: int) -> Work:
    import cv2

    cv2.setNumThreads(threads)
    a, b = a.astype(np.float32), b.astype(np.float32)

    def work() -> Array:
        distances, indices = cv2.batchDistance(a, b, cv2.CV_32F, normType=cv2.NORM_L2SQR, K=2)
        return np.column_stack([indices[:, 0], distances])

    return work
