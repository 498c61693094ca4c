"""Whole commands on volumes: many, one larger than --memory, and one beyond 32-bit indices."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import planted
from benchmarks.harness import Harness, Row, Shape, check_agreement
from benchmarks.processors import Array, Host
from benchmarks.ram_disk import (
    fill_folder,
    fingerprint,
    on_threads,
    read_all,
    require_room,
    row_in_folder,
)
from benchmarks.results import Result, Target, ratio
from benchmarks.rows.files import write_tiff
from benchmarks.whole_process import empty, time_ours, time_peer

STACK, DISTINCT = (256, 512, 512), 4
SIDE = 2048
BLUR, HALO = ("--kernel", "gaussian:2"), 8
ROUNDING = 0.51  # Half a level from the exact value, and float32's error on top.
CENTRED = 2  # Voxels; the voters' grid is that coarse.


def rows() -> Iterator[Row]:
    yield row_in_folder("batch TIFF stacks ivote3", True, many_stacks)
    yield row_in_folder("batch .vol gaussian:2 in 2G", True, larger_than_memory)
    yield row_in_folder("batch huge volume", True, beyond_32_bits)


def write_stack(path: Path, seed: int) -> None:
    stack = np.random.default_rng(seed).integers(0, 256, STACK, np.uint16)
    planted.plant(stack, planted.places(STACK, 32, seed), 4000)
    write_tiff(path, stack)


def many_stacks(harness: Harness, name: str, folder: Path) -> None:
    count, ours = harness.scaled(100), folder / "ours"
    require_room(folder, (count + 1) * 2 * math.prod(STACK))
    inputs = fill_folder(folder / "in", ".tif", count, DISTINCT, write_stack)
    result = harness.new_result(f"{name}, {count} files of {size(STACK)} u16")
    time_ours(harness, result, ours, "ivote3", folder / "in", "--radius", planted.RADIUS)
    for index, path in enumerate(inputs):
        if not result.errors:
            centres = planted.places(STACK, 32, index % DISTINCT)
            check_points(result, ours / f"{path.stem}.csv", centres, CENTRED)
    if time_peer(harness, result, "cat", folder / "theirs", "cat", *inputs):
        (parallel,) = Host().times_ms(partial(read_all, inputs), 1)
        result.peers_ms["a read on all cores"] = parallel
        harness.note(
            f"Only reading takes {result.peers_ms['cat']:.0f} ms with cat, and {parallel:.0f} ms "
            f"on {harness.threads} threads",
            result.name,
        )
    slowdown = ratio(result.ours_ms, result.peers_ms.get("cat"))
    result.targets.append(Target("time / that of cat", "≤", 1.5, slowdown))


def larger_than_memory(harness: Harness, name: str, folder: Path) -> None:
    shape = (harness.scaled(SIDE), SIDE, SIDE)
    source, outputs = folder / "in.vol", folder / "out"
    require_room(folder, 2.1 * 2 * math.prod(shape))  # One output at a time.
    volume = noisy_volume(source, shape, np.uint16, 4096, range(0, 7 * shape[0], 7))
    blur = ("convolve", source, *raw(shape, "u16"), *BLUR, "--type", "u16")

    result = harness.new_result(f"{name}, {size(shape)} u16")
    run = time_ours(harness, result, outputs, *blur, "--memory", "2G")
    diagonal = np.linspace(0, np.array(shape) - 1, 9).astype(int)
    check_blur(result, volume, outputs / source.name, diagonal)
    bounded = fingerprint(outputs / source.name)

    free = harness.new_result(f"{result.name}, without --memory")
    time_ours(harness, free, outputs, *blur, runs=1)
    if fingerprint(outputs / source.name) != bounded:
        result.errors.append("--memory changes the output's bytes")

    time_peer(harness, result, "cp", empty(outputs), "cp", source, outputs)
    result.expect_speed_up(1)
    result.targets.append(Target("resident GB", "≤", 2.5, run.resident_mb / 1e3))


def beyond_32_bits(harness: Harness, name: str, folder: Path) -> None:
    """Voxel 2**32 starts plane 1024, and one more layer of cells lies behind it."""
    shape = (64 * harness.scaled(17), SIDE, SIDE)
    source, outputs = folder / "in.vol", folder / "out"
    require_room(folder, 3.1 * math.prod(shape))  # With ivote3's file of voters.
    volume = noisy_volume(source, shape, np.uint8, 16, [0] * shape[0])
    centres = planted.places(shape, 64, 0)
    on_threads(partial(planted.plant, volume, peak=250), np.array_split(centres, shape[0] // 64))
    beyond = np.ravel_multi_index(tuple(centres.T), shape) >= 2**32

    def run(operation: str, *options: object) -> Result:
        result = harness.new_result(f"{name}, {size(shape)} u8, {operation}")
        arguments = (operation, source, *raw(shape, "u8"), *options, "--backend", "cuda")
        time_ours(harness, result, outputs, *arguments, runs=1)
        return result

    def expect_beyond(result: Result, checked: Array) -> None:
        result.targets.append(Target("cells checked beyond voxel 2³²", ">", 0, int(checked.sum())))

    # --repeat overlaps no slabs, so the kernels get all that fits on the GPU at once.
    result = run("convolve", *BLUR, "--type", "u8", "--repeat", 1)
    sample = slice(None, None, 97)
    seam = [min(1024, shape[0] - 1), 0, 0]
    spots = np.vstack([centres[sample], seam, np.array(shape) - 1])
    check_blur(result, volume, outputs / source.name, spots)
    expect_beyond(result, beyond[sample])
    for operation, options, within in (("lmax", ("--threshold", 100), 0), ("ivote3", (), CENTRED)):
        result = run(operation, "--radius", planted.RADIUS, *options)
        expect_beyond(result, beyond & check_points(result, outputs / "in.csv", centres, within))


def noisy_volume(
    path: Path, shape: Shape, dtype: type[np.uint8 | np.uint16], levels: int, offsets: Sequence[int]
) -> Array:
    """One block of noise over and over, with an offset for each plane."""
    # An odd period, so that an index which wraps at a power of two reads other values.
    block = np.random.default_rng(0).integers(0, levels, (7, *shape[1:]), dtype)
    volume: Array = np.asarray(np.memmap(path, dtype, "w+", shape=shape))
    on_threads(lambda z: np.add(block[z % 7], offsets[z], out=volume[z]), range(shape[0]))
    return volume


def size(shape: Shape) -> str:
    return "x".join(map(str, reversed(shape)))


def raw(shape: Shape, stored: str) -> tuple[str, ...]:
    return ("--shape", size(shape).replace("x", ","), "--raw-type", stored)


def blurred(image: Array) -> Array:
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(image.astype(float), 2, mode="nearest")


def check_blur(result: Result, volume: Array, output: Path, spots: Array) -> None:
    """Compares a small box round each spot, since SciPy would take minutes for the whole."""
    written = np.memmap(output, volume.dtype, "r", shape=volume.shape)
    ours, exact = [], []
    for spot in spots.tolist():
        inner = tuple(slice(max(i - HALO, 0), i + HALO) for i in spot)
        outer = tuple(slice(max(i - 2 * HALO, 0), i + 2 * HALO) for i in spot)
        crop = tuple(
            slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True)
        )
        ours.append(written[inner].ravel())
        exact.append(blurred(volume[outer])[crop].ravel())
    result.tolerance = ROUNDING
    check_agreement(result, "SciPy", np.concatenate(ours), np.concatenate(exact))


def check_points(result: Result, table: Path, centres: Array, within: float) -> Array:
    found, points = planted.match(table, centres, within)
    if not found.all() or points != len(centres):
        result.errors.append(
            f"{table.name} has {points} points, at {found.sum()} of {len(centres)} planted cells"
        )
    return found
