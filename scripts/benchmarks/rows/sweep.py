"""A search for cliffs: the same voxels in other types, shapes, frames and channels."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Harness, Row
from benchmarks.results import Target, ratio

CUBE = (256, 256, 256)
SHAPES = {
    "cube": CUBE,
    "picture": (4096, 4096),
    "4 planes": (4, 2048, 2048),
    "4 rows": (2048, 4, 2048),
    "4 columns": (2048, 2048, 4),
    "wide strip": (16, 1 << 20),
    "tall strip": (1 << 20, 16),
    "64 frames": (64, 64, 64, 64),
    "4096 frames": (4096, 1, 64, 64),
}
WORKS = (
    *(f"convolve --kernel {kernel}" for kernel in ("gaussian:1", "log:3", "gaussian:8", "disk:3")),
    "fft-filter --lowpass 11",
    "resize --bin 2",
    *(f"lmax --radius {radius}" for radius in (1, 5, 30)),
    *(f"ivote3 --radius {radius}" for radius in (2, 6, 30)),
    "biascorrect",
)


def rows() -> Iterator[Row]:
    for work in WORKS:
        yield Row(f"cliffs {work}", True, partial(sweep, work))


def inputs(harness: Harness) -> list[Path]:
    folder = harness.program.scratch / "cliffs"
    if not folder.exists():
        import tifffile

        folder.mkdir()
        cube = np.load(harness.camera_input(CUBE))
        for name, shape in SHAPES.items():
            np.save(folder / f"{name}.npy", cube.reshape(shape))
        np.save(folder / "u8.npy", np.uint8(cube // 4))
        np.save(folder / "f64.npy", np.sqrt(cube, dtype=np.float64))
        tifffile.imwrite(folder / "4 channels.tif", cube.reshape(64, 4, 256, 256), imagej=True)
    return sorted(folder.iterdir(), key=lambda path: path.stem != "cube")


def sweep(work: str, harness: Harness, name: str) -> None:
    """Other rows and the tests check the outputs."""
    subcommand, *options = work.split()
    paths = inputs(harness)
    if subcommand in ("lmax", "ivote3", "biascorrect"):  # They take one channel.
        paths = [path for path in paths if "channels" not in path.stem]
    times = harness.program.time(subcommand, paths, *options, "--backend", "cuda", "--repeat", 3)
    for path, timed in zip(paths, times, strict=True):
        result = harness.new_result(f"{name}: {path.stem}", group=name)
        result.ours_ms, result.method = timed.ms, timed.method
        result.targets.append(Target("time / the cube's", "≤", 5, ratio(timed.ms, times[0].ms)))
