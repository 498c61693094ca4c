"""Convolution by other libraries: border `nearest`, the kernel placed as SciPy places it.

A library with no such border pads its input inside the clock, since that is part of the same job.
Each imports its library when it is prepared, so that a missing one costs only its own figures.
"""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from benchmarks.harness import Peer, PeerSkippedError
from benchmarks.peers import npp
from benchmarks.processors import Array, Work

CUPY_DIRECT = "CuPy ndimage"
CUPY_FFT = "CuPy FFT"

# The direct peers do some 2e12 multiply-adds a second on an H200, so this is 100 ms of work.
MAX_DIRECT_PRODUCTS = 2e11


@dataclass(frozen=True)
class Kernel:
    weights: Array
    sigma: float | None = None  # Set for a Gaussian, which the peers may apply an axis at a time.

    @staticmethod
    def random(size: int, dimensions: int) -> "Kernel":
        shape = (size,) * dimensions
        return Kernel(np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32))

    @staticmethod
    def gaussian(sigma: float, dimensions: int) -> "Kernel":
        taps = [gaussian_taps(sigma)] * dimensions
        return Kernel(functools.reduce(np.multiply.outer, taps), sigma)

    def padding(self) -> list[tuple[int, int]]:
        """How far the kernel reaches before and after a pixel, on each axis."""
        return [((size - 1) // 2, size // 2) for size in self.weights.shape]


def gaussian_taps(sigma: float) -> Array:
    radius = int(4 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(np.float32)


def gpu_peers(image: Array, kernel: Kernel) -> dict[str, Peer]:
    peers = {"NPP": by_npp} if image.ndim == 2 else {}
    peers |= {CUPY_DIRECT: by_cupy, CUPY_FFT: by_cupy_fft, "PyTorch": by_torch}
    return {name: functools.partial(peer, image, kernel) for name, peer in peers.items()}


def cpu_peers(image: Array, kernel: Kernel, threads: int) -> dict[str, Peer]:
    if image.ndim == 2:
        return {"OpenCV": functools.partial(by_opencv, image, kernel, threads)}
    return {"SciPy": functools.partial(by_scipy, image, kernel)}


def skip_if_slow(image: Array, kernel: Kernel) -> None:
    if kernel.sigma is None and image.size * kernel.weights.size > MAX_DIRECT_PRODUCTS:
        raise PeerSkippedError("a direct sum would take about 100 ms or more")


def by_npp(image: Array, kernel: Kernel) -> Work:
    import cupy

    skip_if_slow(image, kernel)
    output = cupy.empty_like(image)
    if kernel.sigma is not None:
        taps, between = cupy.asarray(gaussian_taps(kernel.sigma)), cupy.empty_like(image)

        def separable() -> Array:
            npp.filter_rows(image, between, taps)
            npp.filter_columns(between, output, taps)
            return output

        return separable

    weights, anchor = npp_placement(kernel)

    def direct() -> Array:
        npp.filter_2d(image, output, weights, anchor)
        return output

    return direct


def npp_placement(kernel: Kernel) -> tuple[Array, tuple[int, int]]:
    """The weights and anchor with which NPP spreads a bright pixel as SciPy does.

    Its manual leaves open from which end the anchor counts, which matters for even sizes.
    """
    import cupy

    height, width = kernel.weights.shape
    impulse = np.zeros((4 * max(height, 64), 4 * max(width, 64)), np.float32)
    impulse[2 * height, 2 * width] = 1
    top, left = 2 * height - height // 2, 2 * width - width // 2
    source = cupy.asarray(impulse)
    target = cupy.empty_like(source)
    orders = (kernel.weights, kernel.weights[::-1, ::-1].copy())
    anchors = (((width - 1) // 2, (height - 1) // 2), (width // 2, height // 2))
    for order, anchor in itertools.product(orders, anchors):
        weights = cupy.asarray(order)
        npp.filter_2d(source, target, weights, anchor)
        spread = cupy.asnumpy(target)[top : top + height, left : left + width]
        if np.allclose(spread, kernel.weights, atol=1e-5):
            return weights, anchor
    raise RuntimeError("no anchor reproduces the kernel from a single bright pixel")


def by_cupy(image: Array, kernel: Kernel) -> Work:
    import cupy
    from cupyx.scipy import ndimage

    skip_if_slow(image, kernel)
    output = cupy.empty_like(image)
    if kernel.sigma is not None:
        return lambda: ndimage.gaussian_filter(image, kernel.sigma, output=output, mode="nearest")
    weights = cupy.asarray(kernel.weights)
    return lambda: ndimage.convolve(image, weights, output=output, mode="nearest")


def by_cupy_fft(image: Array, kernel: Kernel) -> Work:
    import cupy
    from cupyx.scipy import signal

    weights, padding = cupy.asarray(kernel.weights), kernel.padding()
    return lambda: signal.fftconvolve(cupy.pad(image, padding, mode="edge"), weights, mode="valid")


def by_torch(image: Array, kernel: Kernel) -> Work:
    import torch

    skip_if_slow(image, kernel)
    torch.backends.cudnn.allow_tf32 = False
    functional = torch.nn.functional
    correlate = functional.conv2d if image.ndim == 2 else functional.conv3d
    if kernel.sigma is None:
        passes = [np.flip(kernel.weights).copy()]
    else:
        taps, axes = gaussian_taps(kernel.sigma), range(image.ndim)
        passes = [taps.reshape([-1 if other == axis else 1 for other in axes]) for axis in axes]
    weights = [torch.from_numpy(one).cuda()[None, None] for one in passes]
    batch = torch.from_dlpack(image)[None, None]
    padding = [side for sides in reversed(kernel.padding()) for side in sides]

    def work() -> Array:
        data = functional.pad(batch, padding, mode="replicate")
        for one in weights:
            data = correlate(data, one)
        return data[0, 0]

    return work


def by_opencv(image: Array, kernel: Kernel, threads: int) -> Work:
    import cv2

    cv2.setNumThreads(threads)
    options = {"dst": np.empty_like(image), "borderType": cv2.BORDER_REPLICATE}
    if kernel.sigma is not None:
        return lambda: cv2.GaussianBlur(image, kernel.weights.shape, kernel.sigma, **options)
    flipped = np.flip(kernel.weights).copy()
    anchor = tuple(before for before, _ in reversed(kernel.padding()))
    return lambda: cv2.filter2D(image, -1, flipped, anchor=anchor, **options)


def by_scipy(image: Array, kernel: Kernel) -> Work:
    from scipy import ndimage

    output = np.empty_like(image)
    if kernel.sigma is not None:
        return lambda: ndimage.gaussian_filter(image, kernel.sigma, output=output, mode="nearest")
    return lambda: ndimage.convolve(image, kernel.weights, output=output, mode="nearest")
