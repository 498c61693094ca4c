"""The rows of `lmax`, on blurred noise, and of `ivote3`, on the dark cells of an X-ray scan."""

import itertools
import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Harness, Peer, Row, Shape
from benchmarks.peers import cells as peers
from benchmarks.processors import Array, Host, Processor
from benchmarks.program import Timed
from benchmarks.results import Result, Target, ratio

VOLUME, CPU_VOLUME, XBRAIN = (512, 512, 512), (256, 256, 256), (100, 200, 200)
TENTH = (205, 256, 256)  # Of VOLUME's voxels, with rows that are as well aligned.
NOISE_SIGMA = 2
CELL_RADIUS = 7
# Points at random would score 0.03; the Laplacians, the weakest methods here, score 0.4 to 0.55.
LEAST_PEER_F1, LEAST_OWN_F1 = 0.35, 0.6


@dataclass(frozen=True)
class Search:
    operation: str
    radius: int
    make_input: Callable[[Harness, Shape], Path]
    options: tuple[str, ...] = ()

    def name(self, processor: str, shape: Shape) -> str:
        size = "x".join(map(str, reversed(shape)))
        return f"{self.operation} {processor} {size} radius {self.radius}"

    def arguments(self, harness: Harness, backend: str) -> tuple[object, ...]:
        where = ("--backend", backend, "--threads", harness.threads)
        return ("--radius", self.radius, *self.options, *where)

    def time(self, harness: Harness, backend: str, *shapes: Shape) -> list[Timed]:
        inputs = [self.make_input(harness, shape) for shape in shapes]
        repeat = ("--repeat", 15 if backend == "cuda" else 9)
        return harness.program.time(
            self.operation, inputs, *self.arguments(harness, backend), *repeat
        )


def lmax(radius: int) -> Search:
    return Search("lmax", radius, blurred_noise)


def ivote3() -> Search:
    return Search("ivote3", CELL_RADIUS, tiled_xbrain, ("--polarity", "dark"))


def rows() -> Iterator[Row]:
    for radius, speed_up in ((1, 10), (5, 6)):
        yield Row(lmax(radius).name("gpu", VOLUME), True, partial(narrow_lmax, radius, speed_up))
    yield Row(lmax(20).name("gpu", VOLUME), True, wide_lmax)
    yield from cost_rows(lmax(1))
    yield from cost_rows(lmax(5))
    for radius in (1, 5):
        yield Row(lmax(radius).name("cpu", CPU_VOLUME), False, partial(lmax_on_cpu, radius))
    for row in (
        Row(ivote3().name("gpu", VOLUME), True, ivote3_on_gpu),
        *cost_rows(ivote3()),
        Row(ivote3().name("cpu", XBRAIN), False, ivote3_on_cpu),
    ):
        yield row if has_xbrain() else Row(row.name, row.needs_gpu, skip_without_xbrain)


def cost_rows(search: Search) -> Iterator[Row]:
    yield Row(f"{search.name('gpu', VOLUME)}, memory", True, partial(memory, search))
    yield Row(f"{search.name('gpu', VOLUME)}, scaling", True, partial(scaling, search))


def skip_without_xbrain(harness: Harness, name: str) -> None:
    harness.note("Skipped, as $GPUIMG_TEST_DATA lacks cells/xbrain.tif or its centres", name)


def narrow_lmax(radius: int, speed_up: float, harness: Harness, name: str) -> None:
    lmax_on_gpu(harness, name, radius).expect_speed_up(speed_up)


def wide_lmax(harness: Harness, name: str) -> None:
    result = lmax_on_gpu(harness, name, 20)
    known = {earlier.name: earlier.ours_ms for earlier in harness.results}
    narrow = lmax(5)
    narrow_ms = known.get(narrow.name("gpu", VOLUME)) or narrow.time(harness, "cuda", VOLUME)[0].ms
    result.targets.append(
        Target("time / that of radius 5", "≤", 2, ratio(result.ours_ms, narrow_ms))
    )


def lmax_on_gpu(harness: Harness, name: str, radius: int) -> Result:
    result = harness.new_result(name)
    image, ours = run_ours(harness, result, lmax(radius), "cuda", VOLUME)
    if device := harness.device:
        on_device = device.array(image)
        result.copy_ms = device.copy_ms(on_device)
        check = partial(check_maxima, result, image, radius, ours)
        harness.race_with(result, device, peers.gpu_maxima_peers(on_device, radius), check)
    return result


def lmax_on_cpu(radius: int, harness: Harness, name: str) -> None:
    result = harness.new_result(name)
    image, ours = run_ours(harness, result, lmax(radius), "cpu", CPU_VOLUME)
    check = partial(check_maxima, result, image, radius, ours)
    harness.race_with(result, Host(), peers.cpu_maxima_peers(np.array(image), radius), check)
    result.expect_speed_up(10)


def ivote3_on_gpu(harness: Harness, name: str) -> None:
    result = harness.new_result(name)
    image, ours = run_ours(harness, result, ivote3(), "cuda", VOLUME)
    if device := harness.device:
        image = device.array(image)
        result.copy_ms = device.copy_ms(image)
        race_for_cells(
            harness, result, device, VOLUME, ours, peers.gpu_cell_peers(image, CELL_RADIUS)
        )
    result.expect_speed_up(2, peers.CUPY_LOG)
    result.expect_speed_up(20, peers.PLAIN_VOTING)


def ivote3_on_cpu(harness: Harness, name: str) -> None:
    result = harness.new_result(name)
    image, ours = run_ours(harness, result, ivote3(), "cpu", XBRAIN)
    race_for_cells(harness, result, Host(), XBRAIN, ours, peers.cpu_cell_peers(image, CELL_RADIUS))
    result.expect_speed_up(5)


def memory(search: Search, harness: Harness, name: str) -> None:
    result = harness.new_result(name)
    held = harness.program.pool_bytes(
        search.operation,
        search.make_input(harness, VOLUME),
        *("-o", harness.program.scratch / "points.csv"),
        *search.arguments(harness, "cuda"),
    )
    result.targets.append(Target("device bytes a voxel", "≤", 20, held / math.prod(VOLUME) or None))


def scaling(search: Search, harness: Harness, name: str) -> None:
    result = harness.new_result(name)
    tenth, whole = search.time(harness, "cuda", TENTH, VOLUME)
    result.ours_ms = whole.ms
    result.targets.append(Target("time / that of a tenth", "≤", 11, ratio(whole.ms, tenth.ms)))


def run_ours(
    harness: Harness, result: Result, search: Search, backend: str, shape: Shape
) -> tuple[Array, Array]:
    """Records our time, and returns the input and our points."""
    (timed,) = search.time(harness, backend, shape)
    result.ours_ms, result.method = timed.ms, timed.method
    return np.load(search.make_input(harness, shape), mmap_mode="r"), read_points(timed.output)


def race_for_cells(
    harness: Harness,
    result: Result,
    processor: Processor,
    shape: Shape,
    ours: Array,
    rivals: Mapping[str, Peer],
) -> None:
    """The methods find different points, so each is held to the labels instead."""
    labels = tiled_labels(shape)
    scores = []

    def check(least: float, name: str, points: Array) -> None:
        f1 = f1_score(on_host(points[: len(labels)]), labels)
        scores.append(f"{name} {f1:.2f}")
        if f1 < least:
            result.errors.append(f"the F1 of {name} is {f1:.2f}; {least} is the least allowed")

    check(LEAST_OWN_F1, "gpuimg", ours)
    harness.race_with(result, processor, rivals, partial(check, LEAST_PEER_F1))
    harness.note(f"F1 of at most {len(labels)} best points ({', '.join(scores)})", result.name)


def check_maxima(
    result: Result, image: Array, radius: int, ours: Array, name: str, theirs: Array
) -> None:
    """The points must be the same, but for plateaus and ties, of which a peer lists every voxel."""
    our_voxels, their_voxels = (
        np.ravel_multi_index(tuple(on_host(points).astype(np.int64).T), image.shape)
        for points in (ours, theirs)
    )
    if doubled := len(our_voxels) - len(np.unique(our_voxels)):
        result.errors.append(f"{doubled} of our points are listed twice")
    if spurious := len(np.setdiff1d(our_voxels, their_voxels)):
        result.errors.append(f"{spurious} of our {len(ours)} points are not among {name}'s")
    for place in np.transpose(
        np.unravel_index(np.setdiff1d(their_voxels, our_voxels), image.shape)
    ):
        box = image[tuple(slice(max(at - radius, 0), at + radius + 1) for at in place)]
        if np.count_nonzero(box == image[tuple(place)]) == 1:
            result.errors.append(f"we lack {name}'s point at {place[::-1].tolist()}, not a tie")
            return


def f1_score(points: Array, labels: Array) -> float:
    """By the largest one-to-one matching of points to labels within a cell's radius."""
    from scipy.sparse import csgraph, csr_matrix
    from scipy.spatial.distance import cdist

    near = csr_matrix(cdist(points, labels) <= CELL_RADIUS)
    matched = int((csgraph.maximum_bipartite_matching(near) >= 0).sum())
    return 2 * matched / (len(points) + len(labels))


def on_host(points: Array) -> Array:
    return points if isinstance(points, np.ndarray) else points.get()


def read_points(table: Path) -> Array:
    """Rows of z, y, x, in the table's order."""
    header, *lines = table.read_text().splitlines()
    columns = [header.split(",").index(axis) for axis in "zyx"]
    return np.loadtxt(lines, delimiter=",", usecols=columns, ndmin=2) if lines else np.empty((0, 3))


def blurred_noise(harness: Harness, shape: Shape) -> Path:
    path = harness.program.scratch / f"noise-{'x'.join(map(str, shape))}.npy"
    if not path.exists():
        noise = np.random.default_rng(shape).random(shape, dtype=np.float32)
        noise -= 0.5  # Floats are denser near zero, so ties are rarer.
        if shape != CPU_VOLUME and (device := harness.device):
            from cupyx.scipy import ndimage

            np.save(path, ndimage.gaussian_filter(device.array(noise), NOISE_SIGMA).get())
        else:
            from scipy.ndimage import gaussian_filter

            np.save(path, gaussian_filter(noise, NOISE_SIGMA))
    return path


def data_path(file: str) -> Path:
    return Path(os.environ.get("GPUIMG_TEST_DATA", ""), "cells", file)


def has_xbrain() -> bool:
    return all(data_path(file).is_file() for file in ("xbrain.tif", "xbrain_centres.csv"))


def tiled_xbrain(harness: Harness, shape: Shape) -> Path:
    import tifffile

    path = harness.program.scratch / f"xbrain-{'x'.join(map(str, shape))}.npy"
    if not path.exists():
        tile = tifffile.imread(data_path("xbrain.tif"))
        padding = [(0, length - side) for length, side in zip(shape, tile.shape, strict=True)]
        np.save(path, np.pad(tile, padding, mode="wrap").astype(np.float32))
    return path


def tiled_labels(shape: Shape) -> Array:
    centres = read_points(data_path("xbrain_centres.csv"))
    starts = (range(0, length, side) for length, side in zip(shape, XBRAIN, strict=True))
    labels = np.concatenate([centres + corner for corner in itertools.product(*starts)])
    return labels[(labels < shape).all(axis=1)]
