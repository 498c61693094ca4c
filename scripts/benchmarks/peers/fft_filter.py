"""Frequency filters as a script would do them: transform, multiply in place, transform back."""

from functools import partial

import numpy as np

from benchmarks.harness import Peer, Shape
from benchmarks.processors import Array, Work


def half_mask(shape: Shape, kind: str, width: float) -> Array:
    """The gains of a real transform's half spectrum, in index units."""
    axes = [np.fft.fftfreq(n) * n for n in shape[:-1]] + [np.arange(shape[-1] // 2 + 1)]
    squared = sum((k / width).astype(np.float32) ** 2 for k in np.ix_(*axes))
    if kind == "butterworth":
        return 1 / (1 + squared)
    return np.exp(-squared) if kind == "lowpass" else 1 - np.exp(-squared)


def gpu_peers(image: Array, mask: Array) -> dict[str, Peer]:
    return {"CuPy": partial(by_cupy, image, mask), "PyTorch": partial(by_torch, image, mask)}


def cpu_peers(image: Array, mask: Array, threads: int) -> dict[str, Peer]:
    return {"SciPy": partial(by_scipy, image, mask, threads)}


def by_cupy(image: Array, mask: Array) -> Work:
    import cupy

    def work() -> Array:
        spectrum = cupy.fft.rfftn(image)
        spectrum *= mask
        return cupy.fft.irfftn(spectrum, image.shape, axes=tuple(range(image.ndim)))

    return work


def by_torch(image: Array, mask: Array) -> Work:
    import torch

    values, gains = torch.from_dlpack(image), torch.from_dlpack(mask)
    return lambda: torch.fft.irfftn(torch.fft.rfftn(values).mul_(gains), values.shape)


def by_scipy(image: Array, mask: Array, threads: int) -> Work:
    from scipy import fft

    def work() -> Array:
        spectrum = fft.rfftn(image, workers=threads)
        spectrum *= mask
        return fft.irfftn(spectrum, image.shape, overwrite_x=True, workers=threads)

    return work
