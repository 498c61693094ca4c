"""Whole commands on sets of photos: coarse features, and matching with a fit of the geometry."""

import json
import math
import re
import shutil
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Harness, Row, RowSkippedError
from benchmarks.peers.sift import by_torch_in_halves
from benchmarks.processors import Array
from benchmarks.ram_disk import on_threads, require_room, row_in_folder
from benchmarks.results import Result, Target, ratio
from benchmarks.rows.batch_photos import FEATURES, check_copies, large_photos
from benchmarks.rows.sift import photo
from benchmarks.whole_process import account, run_once, time_ours

# A photo sees some of its scene's points, so two of one scene share about 1000. It also has some
# look-alikes, at random places, so that any two photos have about 60 false matches to be refuted.
IN_A_SCENE, POINTS, SEEN, LOOK_ALIKES, SEEN_ALIKE = 50, 24_000, 4900, 8000, 700
TORCH = "PyTorch, fp16 matching alone"


def rows() -> Iterator[Row]:
    yield row_in_folder("set match all pairs", True, all_pairs)
    yield row_in_folder("set match similar:30", True, similar)
    yield row_in_folder("set sift --keep coarse", True, coarse)
    yield row_in_folder("set match cpu", False, against_colmap)


class Scenes:
    def __init__(self) -> None:
        random = np.random.default_rng(0)
        self.points = random.uniform([-6, -4, 9], [6, 4, 15], (POINTS, 3))
        self.sizes = random.pareto(2, POINTS) + 1
        self.looks = random.integers(0, 80, (POINTS + LOOK_ALIKES, 128), np.uint8)

    def features(self, number: int) -> tuple[Array, Array, Array]:
        """Rows of x, y and size; the descriptors; and the points that the first rows show."""
        random = np.random.default_rng(number)
        seen = random.choice(POINTS, SEEN, replace=False)
        keypoints = random.uniform([0, 0, 1], [4000, 3000, 4], (FEATURES, 3))
        places = self.points[seen] - random.uniform(-1, 1, 3)
        keypoints[:SEEN, :2] = places[:, :2] / places[:, 2:] * 2200 + [2000, 1500]
        keypoints[:SEEN, :2] += random.normal(0, 0.5, (SEEN, 2))
        keypoints[:SEEN, 2] = self.sizes[seen]
        values = random.integers(0, 80, (FEATURES, 128), np.uint8)
        order = np.random.default_rng([1, number // IN_A_SCENE]).permutation(128)
        values[:SEEN] = values[:SEEN] // 4 + self.looks[seen].take(order, axis=1)
        alike = POINTS + random.choice(LOOK_ALIKES, SEEN_ALIKE, replace=False)
        values[-SEEN_ALIKE:] = values[-SEEN_ALIKE:] // 4 + self.looks[alike]
        return np.float32(keypoints), values, seen

    def save_text(self, folder: Path, number: int) -> None:
        keypoints, values, _ = self.features(number)
        words = np.array([f"{value:4}" for value in range(256)], "S4")[values]
        lines = (
            b"%.2f %.2f %.2f 0%s\n" % (*keypoint, text.tobytes())
            for keypoint, text in zip(keypoints.tolist(), words, strict=True)
        )
        (folder / f"{number}.txt").write_bytes(b"%d 128\n" % FEATURES + b"".join(lines))

    def save_npz(self, folder: Path, number: int) -> None:
        keypoints, values, _ = self.features(number)
        x, y, size = keypoints.T
        path = folder / f"{number}.npz"
        np.savez(path, x=x, y=y, size=size, orientation=0 * x, score=0 * x, descriptors=values)


def time_match(harness: Harness, result: Result, folder: Path, *options: object) -> Any:
    """Records one run's time, and returns its report."""
    path = folder / "report.json"
    files = (folder / "features", "-o", folder / "matches.txt", "--report", path)
    run = run_once(harness.program.path, "match", *files, *options)
    report = json.loads(path.read_text()) | {"resident_mb": run.resident_mb}
    result.ours_ms, result.method = run.ms, account(report, run.ms)
    return report


def check_links(result: Result, scenes: Scenes, folder: Path, least_links: int) -> None:
    blocks = (folder / "matches.txt").read_bytes().split(b"\n\n")[:-1]
    pairs = np.array([block[:16].split()[:2] for block in blocks]).astype(int)
    is_true = pairs[:, 0] // IN_A_SCENE == pairs[:, 1] // IN_A_SCENE
    if is_true.sum() < least_links or (~is_true).sum() > len(pairs) / 100:
        result.errors.append(f"{is_true.sum()} true and {(~is_true).sum()} false links")
    for index in np.flatnonzero(is_true)[:: len(pairs) // 20 + 1]:
        a, b = (scenes.features(number)[2] for number in pairs[index].tolist())
        found = np.array(blocks[index].split()[2:]).astype(int).reshape(-1, 2)
        seen = found[(found < SEEN).all(axis=1)]
        right = (a[seen[:, 0]] == b[seen[:, 1]]).sum()
        if right < 0.98 * max(len(found), len(np.intersect1d(a, b))):
            result.errors.append(f"{right} of {len(found)} matches of {pairs[index]} are true")


def all_pairs(harness: Harness, name: str, folder: Path) -> None:
    count, scenes = harness.scaled(10) * IN_A_SCENE, Scenes()
    require_room(folder, count * 6e6)
    (folder / "features").mkdir()
    on_threads(partial(scenes.save_text, folder / "features"), range(count))
    result = harness.new_result(f"{name} of {count} photos")
    time_match(harness, result, folder)
    check_links(result, scenes, folder, count // IN_A_SCENE * math.comb(IN_A_SCENE, 2))
    if device := harness.device:
        (_, a, seen_a), (_, b, seen_b) = scenes.features(0), scenes.features(1)
        _, rows_a, rows_b = np.intersect1d(seen_a, seen_b, return_indices=True)

        def check(peer: str, nearest: Array) -> None:
            if np.mean(np.array(nearest.tolist())[rows_a] == rows_b) < 0.98:
                result.errors.append(f"{peer} misses the true matches")

        harness.race_with(result, device, {TORCH: partial(by_torch_in_halves, a, b)}, check)
        result.peers_ms = {peer: ms * math.comb(count, 2) for peer, ms in result.peers_ms.items()}
        harness.note("PyTorch's time is that of one pair, times the pairs", result.name)
    result.expect_speed_up(4)


def similar(harness: Harness, name: str, folder: Path) -> None:
    count, scenes = harness.scaled(100) * IN_A_SCENE, Scenes()
    require_room(folder, count * 2e6)
    (folder / "features").mkdir()
    on_threads(partial(scenes.save_npz, folder / "features"), range(count))
    result = harness.new_result(f"{name} of {count} photos")
    report = time_match(harness, result, folder, "--pairs", "similar:30", "--memory", "8G")
    check_links(result, scenes, folder, 15 * count)
    result.targets += [
        Target("s", "<", 120, ratio(result.ours_ms, 1e3)),
        Target("device GiB", "≤", 8, report["memory_bytes"] / 2**30),
        Target("resident GiB", "≤", 8, report["resident_mb"] * 1e6 / 2**30),
    ]


def coarse(harness: Harness, name: str, folder: Path) -> None:
    inputs = large_photos(folder, harness.scaled(1000))
    times = []
    for keep in ("strongest", "coarse"):
        result = harness.new_result(f"{name}, {len(inputs)} files of 12 Mpx: {keep}")
        options = ("--max-features", FEATURES, "--keep", keep)
        time_ours(harness, result, folder / "out", "sift", folder / "in", *options, runs=1)
        check_copies(result, [folder / f"out/{path.name}.txt" for path in inputs])
        times.append(result.ours_ms)
    result.targets.append(Target("time / the strongest's", "≤", 1, ratio(times[1], times[0])))


def against_colmap(harness: Harness, name: str, folder: Path) -> None:
    photos = photo().with_name("sceaux")
    if not photos.is_dir() or not shutil.which("colmap"):
        raise RowSkippedError("it needs COLMAP, and sift/sceaux in $GPUIMG_TEST_DATA")
    features, database = folder / "features", folder / "scene.db"
    harness.program.run(
        "sift", photos, "--max-features", FEATURES, "--keep", "coarse", "-o", f"{features}/"
    )
    result = harness.new_result(name)
    ours = time_match(harness, result, folder, "--backend", "cpu")["items"][0]["results"]
    if not harness.with_peers:
        return
    paths = ("--database_path", database, "--image_path", photos, "--import_path", features)
    run_once("colmap", "feature_importer", *paths)
    usage = subprocess.getoutput("colmap exhaustive_matcher -h")
    use_gpu = re.findall(r"--\w*Matching.use_gpu", usage)[0]
    result.peers_ms["COLMAP"] = run_once("colmap", "exhaustive_matcher", *paths[:2], use_gpu, 0).ms
    with closing(sqlite3.connect(database)) as tables:
        (theirs,) = tables.execute("SELECT sum(rows) FROM two_view_geometries").fetchone()
    if ours["matches"] < 0.95 * theirs:
        result.errors.append(f"we have {ours['matches']} inliers, and COLMAP {theirs}")
    result.expect_speed_up(3)
