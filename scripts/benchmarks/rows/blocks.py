"""Whole commands on wide volumes that --memory cuts into blocks."""

import json
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import camera
from benchmarks.harness import Harness, Row, check_agreement
from benchmarks.processors import Array
from benchmarks.ram_disk import fingerprint, require_room, row_in_folder
from benchmarks.results import Result, Target, ratio
from benchmarks.whole_process import time_ours

SHEET, SMALL_SHEET, CPU_SHEET = (96, 8192, 8192), (96, 2048, 2048), (64, 1024, 1024)
PERIODIC = ("nearest", "wrap", "wrap")
CHAIN = "convolve --kernel dog:1.5:3 ! lmax --radius 3 --threshold 10"
BLUR = "convolve --kernel gaussian:2"
CELLS = "ivote3 --radius 4"
ON_CPU = (
    "convolve --kernel gaussian:4",
    "convolve --kernel disk:5",
    "lmax --radius 10",
    "lmax --max-count 10",
    CELLS,
)


def rows() -> Iterator[Row]:
    for work, seconds, check in (
        (CHAIN, 2, check_spots),
        (BLUR, 4.5, check_blur),
        (CELLS, 6, check_cells),
    ):
        yield row_in_folder(f"sheet {work}", True, partial(sheet, work, seconds, check))
    yield row_in_folder("bytes read from other formats", False, other_formats)
    for work in ON_CPU:
        yield row_in_folder(f"cpu in blocks {work}", False, partial(on_cpu, work))


def timed(
    harness: Harness, name: str, folder: Path, work: str, source: Path, *options: object
) -> tuple[Result, Path]:
    """The result, with how often the input was read, and the output."""
    result = harness.new_result(name)
    subcommand, *rest = work.split()
    run = time_ours(harness, result, folder / "out", subcommand, source, *rest, *options)
    if "cpu" in options and "--memory" in options:
        beyond = run.resident_mb - int(str(options[-1]).removesuffix("M")) * 2**20 / 1e6
        result.targets.append(Target("MB resident beyond --memory", "≤", 60, beyond))
    (item,) = json.loads((folder / "report-0.json").read_text())["items"]
    size = sum(path.stat().st_size for path in (source.iterdir() if source.is_dir() else [source]))
    result.targets.append(
        Target("bytes read / the file's", "≤", 1.5, ratio(item["results"].get("bytes_read"), size))
    )
    return result, Path(item["outputs"][0])


def sheet(
    work: str,
    seconds: float,
    check: Callable[[Result, Path], None],
    harness: Harness,
    name: str,
    folder: Path,
) -> None:
    source = harness.program.scratch / "sheet.npy"
    require_room(folder, (1 if source.exists() else 2) * 2.1 * math.prod(SHEET))
    if not source.exists():
        camera.save_tiled(source, SHEET)
    capped, output = timed(
        harness, f"{name}, 8G", folder, work, source, "--backend", "cuda", "--memory", "8G"
    )
    capped.targets.append(Target("seconds", "≤", seconds, ratio(capped.ours_ms, 1e3)))
    check(capped, output)
    expected = fingerprint(output)
    for label, options, limit in (("no cap", (), 1), ("2G", ("--memory", "2G"), 1.5)):
        result, output = timed(
            harness, f"{name}, {label}", folder, work, source, "--backend", "cuda", *options
        )
        result.targets.append(
            Target("time / that with 8G", "≤", limit, ratio(result.ours_ms, capped.ours_ms))
        )
        if fingerprint(output) != expected:
            result.errors.append("the output differs from that with 8G")


def inner_points(table: Path) -> Array:
    """Rows of z, y, x, within a tile that is far from the sheet's edges."""
    points = np.loadtxt(table, delimiter=",", skiprows=1, usecols=(2, 1, 0), dtype=int)
    points -= (0, 7 * camera.TILE, 7 * camera.TILE)
    return points[((points >= 0) & (points < camera.TILE)).all(axis=1)]


def blurred(sigma: float) -> Array:
    from scipy import ndimage

    return ndimage.gaussian_filter(np.float32(camera.tile(SHEET[0])), sigma, mode=PERIODIC)


def check_blur(result: Result, output: Path) -> None:
    inner = slice(7 * camera.TILE, 8 * camera.TILE)
    result.tolerance = 0.51
    check_agreement(result, "SciPy", np.load(output, mmap_mode="r")[:, inner, inner], blurred(2))


def check_spots(result: Result, output: Path) -> None:
    from scipy import ndimage

    dog = blurred(1.5) - blurred(3)
    peaks = np.argwhere((dog == ndimage.maximum_filter(dog, 7, mode=PERIODIC)) & (dog > 10))
    differing = set(map(tuple, peaks)) ^ set(map(tuple, inner_points(output)))
    # Rounding may tip a peak that is nearly level with a neighbour, or with the threshold.
    if len(differing) > len(peaks) / 200:
        result.errors.append(f"{len(differing)} of {len(peaks)} points differ from SciPy's")


def check_cells(result: Result, output: Path) -> None:
    from scipy.spatial import KDTree

    found, planted = inner_points(output), camera.points(SHEET[0])
    share = np.mean(KDTree(found).query(planted)[0] <= 3) * min(len(planted) / len(found), 1)
    if share < 0.8:
        result.errors.append(f"only {share:.0%} of the points are where the cells are")


def other_formats(harness: Harness, name: str, folder: Path) -> None:
    """A sixteenth of the sheet, with a sixteenth of 2G."""
    source = camera.save_tiled(folder / "a.npy", SMALL_SHEET)
    harness.program.run("convert", source, "-o", folder / "a.nii.gz")
    harness.program.run("convert", source, "--stack", "--format", "tif", "-o", f"{folder}/slices/")
    tables = []
    for label, options in (("a.npy", ()), ("slices", ("--stack",)), ("a.nii.gz", ())):
        result, table = timed(
            harness, f"{name}: {label}", folder, CHAIN, folder / label, *options, "--memory", "128M"
        )
        tables.append(np.loadtxt(table, delimiter=",", skiprows=1, usecols=(0, 1, 2, 3)))
        if not np.array_equal(tables[0], tables[-1]):
            result.errors.append("the points differ from those of the .npy")


def on_cpu(work: str, harness: Harness, name: str, folder: Path) -> None:
    source = camera.save_tiled(folder / "a.npy", CPU_SHEET)
    quarter = f"{math.prod(CPU_SHEET) >> 20}M"  # Of the floats' bytes.
    options = ("--backend", "cpu", *(("--type", "f32") if work.startswith("convolve") else ()))
    whole, output = timed(harness, f"{name}, no cap", folder, work, source, *options)
    expected = output.rename(folder / output.name.replace("a", "expected", 1))
    cut, output = timed(
        harness, f"{name}, 64M", folder, work, source, *options, "--memory", quarter
    )
    cut.targets[-1] = Target("time / no cap's", "≤", 2.5, ratio(cut.ours_ms, whole.ours_ms))
    if output.suffix == ".npy":
        cut.tolerance = 1e-2  # For an FFT's rounding.
        check_agreement(cut, "no cap", np.load(output), np.load(expected))
    elif output.read_bytes() != expected.read_bytes():
        cut.errors.append("the points differ from those with no cap")
