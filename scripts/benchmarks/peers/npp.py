"""NPP's float32 filters with a replicated border, called through ctypes on CuPy arrays."""

import ctypes
import functools
import os
from ctypes import Structure, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path

from benchmarks.processors import Array

BORDER_REPLICATE = 2


class Pair(Structure):
    """NppiSize (width, height) and NppiPoint (x, y)."""

    _fields_ = (("x", c_int), ("y", c_int))


class StreamContext(Structure):
    """NppStreamContext of nppdefs.h."""

    _fields_ = (
        ("stream", c_void_p),
        ("device", c_int),
        ("multiprocessors", c_int),
        ("max_threads_per_multiprocessor", c_int),
        ("max_threads_per_block", c_int),
        ("shared_memory_per_block", c_size_t),
        ("compute_capability_major", c_int),
        ("compute_capability_minor", c_int),
        ("stream_flags", c_uint),
        ("reserved", c_int),
    )


@functools.cache
def library(name: str) -> ctypes.CDLL:
    toolkit = Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"))
    for version in (13, 12):
        file = f"lib{name}.so.{version}"
        for candidate in (file, toolkit / "lib64" / file):
            try:
                return ctypes.CDLL(str(candidate))
            except OSError:
                continue
    raise OSError(f"lib{name} is neither on the library path nor in {toolkit}/lib64")


def version() -> str:
    function = library("nppc").nppGetLibVersion
    function.restype = ctypes.POINTER(c_int * 3)
    return ".".join(map(str, function().contents))


@functools.cache
def default_stream() -> StreamContext:
    import cupy

    device = cupy.cuda.Device().id
    properties = cupy.cuda.runtime.getDeviceProperties(device)
    return StreamContext(
        device=device,
        multiprocessors=properties["multiProcessorCount"],
        max_threads_per_multiprocessor=properties["maxThreadsPerMultiProcessor"],
        max_threads_per_block=properties["maxThreadsPerBlock"],
        shared_memory_per_block=properties["sharedMemPerBlock"],
        compute_capability_major=properties["major"],
        compute_capability_minor=properties["minor"],
    )


def _call(
    name: str, source: Array, target: Array, kernel: Array, size: Pair | c_int, anchor: Pair | c_int
) -> None:
    """The three filters differ only in whether the kernel's size and anchor are pairs."""
    whole = Pair(source.shape[1], source.shape[0])
    status = getattr(library("nppif"), f"nppi{name}Border_32f_C1R_Ctx")(
        c_void_p(source.data.ptr),
        c_int(source.strides[0]),
        whole,
        Pair(0, 0),
        c_void_p(target.data.ptr),
        c_int(target.strides[0]),
        whole,
        c_void_p(kernel.data.ptr),
        size,
        anchor,
        c_int(BORDER_REPLICATE),
        default_stream(),
    )
    if status < 0:  # Positive values are warnings.
        raise RuntimeError(f"nppi{name}Border gave status {status}")


def filter_2d(source: Array, target: Array, kernel: Array, anchor: tuple[int, int]) -> None:
    _call("Filter", source, target, kernel, Pair(kernel.shape[1], kernel.shape[0]), Pair(*anchor))


def filter_rows(source: Array, target: Array, taps: Array) -> None:
    _call("FilterRow", source, target, taps, c_int(taps.size), c_int(taps.size // 2))


def filter_columns(source: Array, target: Array, taps: Array) -> None:
    _call("FilterColumn", source, target, taps, c_int(taps.size), c_int(taps.size // 2))
