"""What counting in tissue adds: median, tophat, the automatic threshold and measurements."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import camera
from benchmarks.harness import Harness, Row
from benchmarks.processors import Array, Host
from benchmarks.ram_disk import require_room, row_in_folder
from benchmarks.results import Target, ratio
from benchmarks.rows.blocks import SHEET
from benchmarks.rows.camera_data import on_device, time_ours
from benchmarks.whole_process import time_ours as time_process

# The work, SciPy's function and box for it, and the least speed-up over CuPy.
FILTERS = (
    ("median --radius 1", "median_filter", (3, 3, 3), 5),
    ("median --radius 2 --per-plane", "median_filter", (1, 5, 5), 5),
    ("tophat --radius 15", "white_tophat", (31, 31, 31), 10),
)
CPU_CUBE = (128, 256, 256)


def rows() -> Iterator[Row]:
    for work, function, box, speed_up in FILTERS:
        yield Row(f"tissue gpu {work}", True, partial(on_gpu, work, function, box, speed_up))
        yield Row(f"tissue cpu {work}", False, partial(on_cpu, work, function, box))
    for slower, base, limit in (
        ("tophat --radius 50", "tophat --radius 5", 2),
        ("ivote3 --radius 4", "ivote3 --radius 4 --threshold 12", 1.15),
    ):
        yield Row(f"tissue gpu {slower}", True, partial(beside, slower, base, limit))
    yield row_in_folder("tissue sheet --measure --labels", True, measurements)


def on_gpu(
    work: str, function: str, box: tuple[int, ...], speed_up: float, harness: Harness, name: str
) -> None:
    result, output = time_ours(harness, name, "u16 cube", work)
    if (image := on_device(harness, result, "u16 cube")) is not None and (device := harness.device):
        from cupyx.scipy import ndimage

        peer = partial(getattr(ndimage, function), image, size=box, mode="nearest")
        result.tolerance = 0
        harness.race(result, device, device.array(np.load(output)), {"CuPy": lambda: peer})
    result.expect_speed_up(speed_up)


def on_cpu(work: str, function: str, box: tuple[int, ...], harness: Harness, name: str) -> None:
    from scipy import ndimage

    result = harness.new_result(name)
    subcommand, *rest = work.split()
    (timed,) = harness.program.time(
        subcommand, [harness.camera_input(CPU_CUBE)], *rest, "--backend", "cpu", "--repeat", 3
    )
    result.ours_ms, result.tolerance = timed.ms, 0
    peer = partial(
        getattr(ndimage, function), harness.camera_values(CPU_CUBE), size=box, mode="nearest"
    )
    harness.race(result, Host(), np.load(timed.output), {"SciPy": lambda: peer})
    result.expect_speed_up(10)


def beside(work: str, base: str, limit: float, harness: Harness, name: str) -> None:
    first, _ = time_ours(harness, f"{name}: {base}", "u16 cube", base)
    result, _ = time_ours(harness, name, "u16 cube", work)
    result.targets.append(
        Target(f"time / that of {base}", "≤", limit, ratio(result.ours_ms, first.ours_ms))
    )


def measured(sheet: Array, x: int, y: int, z: int) -> tuple[float, float]:
    """By the definition, for a radius of 4."""
    near = tuple(
        slice(max(at - 8, 0), min(at + 9, n)) for at, n in zip((z, y, x), SHEET, strict=True)
    )
    squared = sum((grid - at) ** 2 for grid, at in zip(np.ogrid[near], (z, y, x), strict=True))
    values = np.asarray(sheet[near])
    return values[squared <= 16].mean(), float(np.median(values[(squared >= 36) & (squared <= 64)]))


def measurements(harness: Harness, name: str, folder: Path) -> None:
    source = harness.program.scratch / "sheet.npy"
    if not source.exists():
        require_room(folder, 2.1 * math.prod(SHEET))
        camera.save_tiled(source, SHEET)
    atlas = np.arange(12 * 512 * 512, dtype=np.uint32).reshape(12, 512, 512) // 1000 + 2**30
    np.save(folder / "atlas.npy", atlas)
    work = ("ivote3", source, "--radius", 4, "--backend", "cuda", "--memory", "8G")
    plain, result = harness.new_result(f"{name}: without"), harness.new_result(name)
    time_process(harness, plain, folder / "out", *work)
    time_process(
        harness, result, folder / "out", *work, "--measure", "--labels", folder / "atlas.npy"
    )
    result.targets.append(
        Target("time / that without", "≤", 1.3, ratio(result.ours_ms, plain.ours_ms))
    )
    sheet = np.load(source, mmap_mode="r")
    for line in (folder / "out/sheet.csv").read_text().splitlines()[1::2000]:
        x, y, z, _, mean, background, label = map(float, line.split(","))
        expected = measured(sheet, int(x), int(y), int(z))
        if (
            not np.allclose((mean, background), expected)
            or label != atlas[int(z) // 8, int(y) // 16, int(x) // 16]
        ):
            return result.errors.append(f"the row {line} is wrong")
