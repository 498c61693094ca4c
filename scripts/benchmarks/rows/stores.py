"""Commands on OME-Zarr stores, less CUDA's start, beside TensorStore; and a volume in shards."""

import itertools
import json
import math
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import camera
from benchmarks.harness import Harness, Row
from benchmarks.ram_disk import fingerprint, require_room, row_in_folder
from benchmarks.results import Result, Target, ratio
from benchmarks.rows.blocks import SHEET, check_blur, check_cells
from benchmarks.whole_process import Run, account, run_once

BRAIN = (2048, 8192, 8192)
ON_GPU = ("--backend", "cuda", "--memory", "8G")
PEER = "TensorStore"
BLOSC = {"cname": "zstd", "clevel": 1, "shuffle": "shuffle"}
SHARDS = {"chunk_shape": [64] * 3, "codecs": ["bytes", {"name": "blosc", "configuration": BLOSC}]}
PEERS_LAYOUT = {
    "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [128, 512, 512]}},
    "codecs": [{"name": "sharding_indexed", "configuration": SHARDS}],
}


def rows() -> Iterator[Row]:
    yield row_in_folder("store write", False, writing)
    yield row_in_folder("store read, lmax", True, reading)
    yield row_in_folder("store to store, gaussian:2", True, blurring)
    yield row_in_folder("store in 8 shards, ivote3", True, sheet_in_shards)
    yield row_in_folder("store of 256 GiB, ivote3", True, brain)


def open_array(path: Path, create: bool = False) -> Any:
    import tensorstore

    spec = {"driver": "zarr3", "kvstore": f"file://{path}", "context": {"file_io_sync": False}}
    if not create:
        return tensorstore.open(spec).result()
    return tensorstore.open(
        spec | {"metadata": PEERS_LAYOUT}, create=True, shape=SHEET, dtype=tensorstore.uint16
    ).result()


def time_peer(harness: Harness, result: Result, work: Callable[[], Any]) -> None:
    if harness.with_peers:
        start = time.perf_counter()
        work().result()
        result.peers_ms[PEER] = 1e3 * (time.perf_counter() - start)


def time_run(harness: Harness, result: Result, folder: Path, *arguments: object) -> Run:
    run = run_once(harness.program.path, *arguments, "--report", folder / "report.json")
    report = json.loads((folder / "report.json").read_text())
    result.ours_ms, result.method = run.ms - 1e3 * report["start_s"], account(report, run.ms)
    return Run(result.ours_ms, run.resident_mb)


def sheet_file(harness: Harness, folder: Path) -> Path:
    source = harness.program.scratch / "sheet.npy"
    require_room(folder, (2 if source.exists() else 3) * 2.1 * math.prod(SHEET))
    return source if source.exists() else camera.save_tiled(source, SHEET)


def sheet_store(harness: Harness, folder: Path) -> Path:
    store = harness.program.scratch / "sheet.zarr"
    if not store.exists():
        harness.program.run("convert", sheet_file(harness, folder), "--levels", 1, "-o", store)
    return store


def size_of(store: Path) -> int:
    return sum(path.stat().st_size for path in store.rglob("*") if path.is_file())


def writing(harness: Harness, name: str, folder: Path) -> None:
    source, result = sheet_file(harness, folder), harness.new_result(name)
    time_run(harness, result, folder, "convert", source, "--levels", 1, "-o", folder / "ours.zarr")
    sheet = np.load(source, mmap_mode="r")
    # TensorStore does not count negative indices from the end.
    last = np.s_[:, SHEET[1] - 700 :]
    if not np.array_equal(open_array(folder / "ours.zarr/0")[last].read().result(), sheet[last]):
        result.errors.append("TensorStore reads other values than were written")
    time_peer(
        harness,
        result,
        lambda: open_array(folder / "peer", True).write(
            sheet, can_reference_source_data_indefinitely=True
        ),
    )
    result.expect_speed_up(1)
    result.targets.append(
        Target(
            "size / the peer's",
            "≤",
            1.05,
            ratio(size_of(folder / "ours.zarr"), size_of(folder / "peer")),
        )
    )


def reading(harness: Harness, name: str, folder: Path) -> None:
    store, result = sheet_store(harness, folder), harness.new_result(name)
    options = ("--radius", 3, "--threshold", 300, *ON_GPU)
    time_run(harness, result, folder, "lmax", store, *options, "-o", folder / "store.csv")
    harness.program.run("lmax", sheet_file(harness, folder), *options, "-o", folder / "file.csv")
    if fingerprint(folder / "store.csv") != fingerprint(folder / "file.csv"):
        result.errors.append("the points differ from those of the .npy")
    time_peer(harness, result, open_array(store / "0").read)
    result.expect_speed_up(2)


def blurring(harness: Harness, name: str, folder: Path) -> None:
    store, result = sheet_store(harness, folder), harness.new_result(name)
    time_run(
        harness,
        result,
        folder,
        "convolve",
        store,
        "--kernel",
        "gaussian:2",
        *ON_GPU,
        "-o",
        folder / "ours.zarr",
    )
    corner = np.lib.format.open_memmap(folder / "part.npy", "w+", np.uint16, SHEET)
    middle = np.s_[:, 7 * camera.TILE : 8 * camera.TILE, 7 * camera.TILE : 8 * camera.TILE]
    corner[middle] = open_array(folder / "ours.zarr/0")[middle].read().result()
    check_blur(result, folder / "part.npy")
    shutil.rmtree(folder / "ours.zarr")
    time_peer(
        harness, result, lambda: open_array(folder / "peer", True).write(open_array(store / "0"))
    )
    result.expect_speed_up(1.2)


def cells(harness: Harness, result: Result, store: Path, table: Path, *options: object) -> Run:
    return time_run(
        harness,
        result,
        table.parent,
        "ivote3",
        store,
        "--radius",
        4,
        *ON_GPU,
        "-o",
        table,
        *options,
    )


def sheet_in_shards(harness: Harness, name: str, folder: Path) -> None:
    store, whole = sheet_store(harness, folder), harness.new_result(f"{name}: one run")
    one_run = cells(harness, whole, store, folder / "one.csv")
    check_cells(whole, folder / "one.csv")
    in_shards(harness, name, store, folder / "one.csv", one_run)


def in_shards(harness: Harness, name: str, store: Path, table: Path, one_run: Run) -> None:
    folder = table.parent
    # A process also loads its kernels and ends CUDA, however little it has to do.
    idle = harness.new_result(f"{name}: start-up, from a crop of 16³")
    start_up = cells(harness, idle, store, folder / "crop.csv", "--crop", "0:16,0:16,0:16").ms
    result = harness.new_result(name)
    times = [
        cells(harness, result, store, folder / "many.csv", "--split", "--shard", f"{shard}/8").ms
        for shard in range(8)
    ]
    result.ours_ms = sum(times)
    if fingerprint(table) != fingerprint(folder / "many.csv"):
        result.errors.append("the table differs from one run's")
    slowdown = (sum(times) - 8 * start_up) / (one_run.ms - start_up)
    result.targets += [
        Target("time / one run's, less start-ups", "≤", 1.2, slowdown),
        Target("longest / mean", "≤", 1.2, 8 * max(times) / sum(times)),
    ]


def brain(harness: Harness, name: str, folder: Path) -> None:
    """Every shard of the store is a link to one file."""
    base, result = harness.new_result(f"{name}: the sheet"), harness.new_result(name)
    on_sheet = cells(harness, base, sheet_store(harness, folder), folder / "sheet.csv")
    np.save(folder / "tile.npy", camera.tile(64))
    harness.program.run("convert", folder / "tile.npy", "--levels", 1, "-o", folder / "brain.zarr")
    array = folder / "brain.zarr/0"
    (array / "zarr.json").write_text(
        json.dumps(json.loads((array / "zarr.json").read_text()) | {"shape": BRAIN})
    )
    shard = (array / "c/0/0/0").rename(folder / "shard")
    counts = [size // side for size, side in zip(BRAIN, camera.tile(64).shape, strict=True)]
    for z, y, x in itertools.product(*map(range, counts)):
        (array / f"c/{z}/{y}").mkdir(parents=True, exist_ok=True)
        (array / f"c/{z}/{y}/{x}").hardlink_to(shard)
    run = cells(harness, result, folder / "brain.zarr", folder / "brain.csv")
    points = json.loads((folder / "report.json").read_text())["items"][0]["results"]["points"]
    if not 0.85 < points / math.prod(counts) / len(camera.points(64)) < 1.1:
        result.errors.append(f"it found {points} cells")
    result.targets += [
        Target(
            "time a voxel / the sheet's",
            "≤",
            1.4,
            run.ms / on_sheet.ms * math.prod(SHEET) / math.prod(BRAIN),
        ),
        Target(
            "resident bytes beyond the sheet's / point",
            "≤",
            200,
            1e6 * (run.resident_mb - on_sheet.resident_mb) / points,
        ),
    ]
    in_shards(harness, f"{name}: 8 shards", folder / "brain.zarr", folder / "brain.csv", run)
