"""So many small files that any cost which grows with the list shows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Harness, Row, check_agreement
from benchmarks.ram_disk import differing_copies, fill_folder, require_room, row_in_folder
from benchmarks.results import Result, Target
from benchmarks.rows.batch_volumes import ROUNDING, blurred
from benchmarks.rows.files import read_tiff, write_tiff
from benchmarks.whole_process import Run, time_ours

DISTINCT = 8


def rows() -> Iterator[Row]:
    yield row_in_folder("batch small TIFF gaussian:2", False, many_files)


def write_small(path: Path, seed: int) -> None:
    write_tiff(path, np.random.default_rng(seed).integers(0, 4096, (32, 32), np.uint16))


def many_files(harness: Harness, name: str, folder: Path) -> None:
    tenth = harness.scaled(10_000)
    require_room(folder, 11 * tenth * 12e3)  # Two pages, their inodes and the reports.
    few, many = (blur_files(harness, name, folder, count) for count in (tenth, 10 * tenth))
    (result, run), (_, small_run) = many, few
    result.targets.append(Target(f"time / that of {tenth} files", "≤", 12, run.ms / small_run.ms))
    result.targets.append(Target("resident MB", "<", 300, run.resident_mb))


def blur_files(harness: Harness, name: str, folder: Path, count: int) -> tuple[Result, Run]:
    result = harness.new_result(f"{name}, {count} files of 32x32")
    source, target = folder / f"in-{count}", folder / f"out-{count}"
    inputs = fill_folder(source, ".tif", count, DISTINCT, write_small)
    run = time_ours(harness, result, target, "convolve", source, "--kernel", "gaussian:2")
    outputs = [target / path.name for path in inputs]
    result.tolerance = ROUNDING
    ours = np.array([read_tiff(path) for path in outputs[:DISTINCT]])
    exact = np.array([blurred(read_tiff(path)) for path in inputs[:DISTINCT]])
    check_agreement(result, "SciPy", ours, exact)
    if wrong := differing_copies(outputs, DISTINCT):
        result.errors.append(f"{wrong} outputs differ from that of an equal input")
    return result, run
