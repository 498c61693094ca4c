"""The operations on what a camera gives: noisy integers, as one volume or as many small ones."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import camera
from benchmarks.harness import Harness, Row
from benchmarks.peers.cells import CUPY_LOG, cupy_maxima, gpu_cell_peers
from benchmarks.processors import Array
from benchmarks.results import Result, Target, ratio

SIDE = camera.TILE
INPUTS: dict[str, Callable[[], Array]] = {
    "u16 cube": lambda: camera.tile(SIDE),
    "u8 cube": lambda: np.uint8(np.minimum(camera.tile(SIDE) // 4, 255)),
    "saturated cube": lambda: np.minimum(camera.tile(SIDE), 130),
    "clipped spots cube": lambda: np.minimum(camera.tile(SIDE), 250),
    "flat cube": lambda: np.full((SIDE,) * 3, 100, np.uint16),
    "u16 picture": lambda: camera.image((8192, 8192)),
    "series": lambda: camera.tile(SIDE)
    .reshape(32, 16, 4, 128, 4, 128)
    .transpose(0, 2, 4, 1, 3, 5)
    .reshape(512, 16, 128, 128),
}
# Kernel: the most milliseconds on an H200, whose copy of the cube takes COPY_MS.
KERNELS = {"gaussian:2": 0.45, "log:2": 1.2, "dog:1.5:3": 1.2, "gaussian:20": 3.5, "33x33x33": 6}
COPY_MS = 0.26
IN_FRAMES = ("lmax --radius 3 --threshold 200", "ivote3 --radius 4", "convolve --kernel gaussian:2")


def rows() -> Iterator[Row]:
    for data, radius, speed_up in (
        ("u16 cube", 1, 2), ("u16 cube", 3, 2), ("u8 cube", 1, 1), ("u8 cube", 3, 1),
        ("u16 picture", 5, 1), ("saturated cube", 3, 1), ("flat cube", 1, 1),
        ("clipped spots cube", 10, 1), ("saturated cube", 10, 1),
    ):  # fmt: skip
        yield Row(
            f"camera lmax {data} radius {radius}", True, partial(lmax, data, radius, speed_up)
        )
    for radius, most_ms in ((4, 20), (3, 25)):
        yield Row(f"camera ivote3 u16 cube radius {radius}", True, partial(ivote3, radius, most_ms))
    for kernel in KERNELS:
        yield Row(f"camera convolve u16 cube {kernel}", True, partial(convolve, kernel))
    for work in IN_FRAMES:
        yield Row(f"camera in frames {work}", True, partial(in_frames, work))
    yield Row("camera ivote3 u16 cube radius 4 cpu", False, ivote3_on_cpu)


def saved(harness: Harness, data: str) -> Path:
    path = harness.program.scratch / f"camera {data}.npy"
    if not path.exists():
        np.save(path, INPUTS[data]())
    return path


def time_ours(
    harness: Harness, name: str, data: str, work: str, *options: object
) -> tuple[Result, Path]:
    result = harness.new_result(name)
    subcommand, *rest = work.split()
    where = options if "cpu" in options else (*options, "--backend", "cuda", "--repeat", 7)
    (timed,) = harness.program.time(subcommand, [saved(harness, data)], *rest, *where)
    result.ours_ms, result.method = timed.ms, timed.method
    return result, timed.output


def on_device(harness: Harness, result: Result, data: str) -> Array | None:
    """The input as the peers take it, which is as floats."""
    if not (device := harness.device):
        return None
    image = device.array(np.load(saved(harness, data))).astype(np.float32)
    result.copy_ms = device.copy_ms(image)
    return image


def expect_ms(result: Result, most_ms: float) -> None:
    """Scaled to this card by its copy."""
    limit = round(most_ms * (result.copy_ms or COPY_MS) / COPY_MS, 2)
    result.targets.append(Target("ms", "≤", limit, result.ours_ms))


def read_points(table: Path) -> Array:
    """Rows of z, y, x."""
    lines = table.read_text().splitlines()[1:]
    return (
        np.loadtxt(lines, int, delimiter=",", usecols=(2, 1, 0), ndmin=2)
        if lines
        else np.empty((0, 3), int)
    )


def lmax(data: str, radius: int, speed_up: float, harness: Harness, name: str) -> None:
    result, table = time_ours(harness, name, data, f"lmax --radius {radius}")
    if (image := on_device(harness, result, data)) is None or not harness.device:
        return
    ours = tuple(harness.device.array(read_points(table)).T[-image.ndim :])

    def check(peer: str, theirs: Array) -> None:
        """The peer lists every voxel of a plateau or a tie, and we list one at most."""
        unlisted = image != image
        unlisted[tuple(theirs.T)] = True
        if not unlisted[ours].all():
            result.errors.append(f"some of our points are not among {peer}'s")
        unlisted[ours] = False
        places = theirs[unlisted[tuple(theirs.T)]]
        for place in places[:: len(places) // 300 + 1].tolist():
            box = image[tuple(slice(max(at - radius, 0), at + radius + 1) for at in place)]
            if (box == image[tuple(place)]).sum() == 1:
                return result.errors.append(f"we lack {peer}'s point at {place[::-1]}, not a tie")

    peers = {"CuPy": lambda: partial(cupy_maxima, image, radius)}
    harness.race_with(result, harness.device, peers, check)
    result.expect_speed_up(speed_up)


def check_spots(result: Result, name: str, points: Array) -> None:
    from scipy.spatial import KDTree

    planted = camera.points(SIDE)
    best = points[: len(planted)]
    share = np.mean(
        KDTree(best if isinstance(best, np.ndarray) else best.get()).query(planted)[0] <= 3
    )
    if share < 0.8:
        result.errors.append(f"{name} finds only {share:.0%} of the spots")


def ivote3(radius: int, most_ms: float, harness: Harness, name: str) -> None:
    result, table = time_ours(harness, name, "u16 cube", f"ivote3 --radius {radius}")
    check_spots(result, "gpuimg", read_points(table))
    if (image := on_device(harness, result, "u16 cube")) is not None and harness.device:
        dark_cells = {CUPY_LOG: gpu_cell_peers(-image, radius)[CUPY_LOG]}
        harness.race_with(result, harness.device, dark_cells, partial(check_spots, result))
    expect_ms(result, most_ms)


def ivote3_on_cpu(harness: Harness, name: str) -> None:
    result, table = time_ours(harness, name, "u16 cube", "ivote3 --radius 4", "--backend", "cpu")
    check_spots(result, "gpuimg", read_points(table))


def convolve(kernel: str, harness: Harness, name: str) -> None:
    weights = np.random.default_rng(33).random((33,) * 3, np.float32)
    weights /= weights.sum()
    np.save(path := harness.program.scratch / "kernel.npy", weights)
    kind, *sizes = kernel.split(":")
    result, output = time_ours(
        harness, name, "u16 cube", f"convolve --kernel {kernel if sizes else path}", "--type", "f32"
    )
    if (image := on_device(harness, result, "u16 cube")) is not None and (device := harness.device):
        import cupy
        from cupyx.scipy import ndimage, signal

        blur = partial(ndimage.gaussian_filter, image, mode="nearest")
        sigmas, taps = [float(size) for size in sizes], device.array(weights)
        peer = {
            "gaussian": lambda: blur(sigmas[0]),
            "dog": lambda: blur(sigmas[0]) - blur(sigmas[1]),
            "log": lambda: ndimage.gaussian_laplace(image, sigmas[0], mode="nearest"),
            "33x33x33": lambda: signal.fftconvolve(cupy.pad(image, 16, "edge"), taps, "valid"),
        }[kind]
        result.tolerance = 4e-5 * float(image.max())  # Both sides' bounds, for two terms.
        harness.race(result, device, device.array(np.load(output)), {"CuPy": lambda: peer})
    expect_ms(result, KERNELS[kernel])


def in_frames(work: str, harness: Harness, name: str) -> None:
    """The command's tests hold frames that go together to those that go alone."""
    one, _ = time_ours(harness, f"{name}: one cube", "u16 cube", work)
    for label, data, options in (
        ("512 frames", "series", ()),
        ("--per-plane", "u16 cube", ("--per-plane",)),
    ):
        result, _ = time_ours(harness, f"{name}: {label}", data, work, *options)
        result.targets.append(
            Target("time / the cube's", "≤", 3, ratio(result.ours_ms, one.ours_ms))
        )
