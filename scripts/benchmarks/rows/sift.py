"""The rows of `sift`, on a photo, and of `match`, on seeded descriptors."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Harness, Peer, Row
from benchmarks.peers import sift as peers
from benchmarks.processors import Array, Host, Processor
from benchmarks.results import Result, Target, ratio

PHOTO, LARGE = (1080, 1920), (4000, 6000)
MANY = 7500
CUDASIFT, CUDASIFT_MS, TARGET_MS = "CudaSift (quoted, H200)", 0.83, 0.65
NEARBY, LEAST_SHARE = 1.5, 0.7  # In pixels, and of OpenCV's keypoints.
DESCRIPTORS = 10_000


@dataclass(frozen=True)
class Extracted:
    ms: float
    memory_bytes: int
    points: Array  # Rows of x, y.


def rows() -> Iterator[Row]:
    for row in (
        Row("sift gpu 1920x1080", True, partial(against_opencv, "cuda")),
        Row(f"sift gpu 1920x1080, {MANY} features", True, against_cudasift),
        Row("sift gpu 6000x4000", True, large_picture),
        Row("sift cpu 1920x1080", False, partial(against_opencv, "cpu")),
    ):
        yield row if photo().is_file() else Row(row.name, row.needs_gpu, skip_without_photo)
    yield Row(f"match gpu {DESCRIPTORS}x{DESCRIPTORS}", True, match_on_gpu)
    yield Row(f"match cpu {DESCRIPTORS}x{DESCRIPTORS}", False, match_on_cpu)


def photo() -> Path:
    return Path(os.environ.get("GPUIMG_TEST_DATA", ""), "sift", "photo-1080p.jpg")


def grey_photo() -> Array:
    import cv2

    return cv2.imread(str(photo()), cv2.IMREAD_GRAYSCALE)


def skip_without_photo(harness: Harness, name: str) -> None:
    harness.note("Skipped, as $GPUIMG_TEST_DATA lacks sift/photo-1080p.jpg", name)


def extract(harness: Harness, picture: Path, backend: str, *options: object) -> Extracted:
    output = harness.program.scratch / "features.npz"
    report = harness.program.report(
        *("sift", picture, "-o", output, *options), *machine_options(harness, backend)
    )
    with np.load(output) as features:
        points = np.column_stack([features["x"], features["y"]])
    return Extracted(report["items"][0]["ms"]["compute"], report["memory_bytes"], points)


def machine_options(harness: Harness, backend: str) -> tuple[object, ...]:
    repeat = 30 if backend == "cuda" else 9
    return ("--backend", backend, "--threads", harness.threads, "--repeat", repeat)


def against_opencv(backend: str, harness: Harness, name: str) -> None:
    result = harness.new_result(name)
    ours = extract(harness, photo(), backend)
    result.ours_ms = ours.ms

    def check(peer: str, theirs: Array) -> None:
        from scipy.spatial import KDTree

        share = np.mean(KDTree(ours.points).query(theirs)[0] <= NEARBY)
        text = (
            f"{share:.0%} of {peer}'s {len(theirs)} keypoints lie within {NEARBY} pixels of one "
            f"of our {len(ours.points)}"
        )
        if share < LEAST_SHARE:
            result.errors.append(f"only {text}")
        harness.note(text, name)

    opencv = {"OpenCV": lambda: peers.by_opencv_sift(grey_photo(), harness.threads)}
    harness.race_with(result, Host(), opencv, check)
    if backend == "cpu":
        result.expect_speed_up(2)
    else:
        harness.note("OpenCV's SIFT runs on the CPU", name)


def against_cudasift(harness: Harness, name: str) -> None:
    result = harness.new_result(name)
    ours = extract(harness, photo(), "cuda", "--contrast", 0.02, "--max-features", MANY)
    result.ours_ms, result.peers_ms[CUDASIFT] = ours.ms, CUDASIFT_MS
    if len(ours.points) != MANY:
        result.errors.append(f"we found {len(ours.points)} features, not {MANY}")
    result.targets.append(Target("ms", "≤", TARGET_MS, ours.ms))
    harness.note(
        f"CudaSift is not run: {CUDASIFT_MS} ms is quoted from a separate run of its commit "
        "5bc874a on an H200, which found 7,574 features in this photo, upscaled",
        name,
    )


def large_picture(harness: Harness, name: str) -> None:
    result = harness.new_result(name)
    path = harness.program.scratch / "mirrored-photo.npy"
    padding = [(0, length - side) for length, side in zip(LARGE, PHOTO, strict=True)]
    np.save(path, np.pad(grey_photo(), padding, mode="symmetric"))
    large = extract(harness, path, "cuda")
    result.ours_ms = large.ms
    known = {earlier.name: earlier.ours_ms for earlier in harness.results}
    small_ms = known.get("sift gpu 1920x1080") or extract(harness, photo(), "cuda").ms
    slowdown = ratio(large.ms / math.prod(LARGE), small_ms / math.prod(PHOTO))
    result.targets.append(Target("time a pixel / that at 1080p", "≤", 1, slowdown))
    result.targets.append(Target("device GB", "≤", 4, large.memory_bytes / 1e9))


def match_on_gpu(harness: Harness, name: str) -> None:
    result = harness.new_result(name)
    a, b = descriptors()
    ours = match(harness, result, a, b, "cuda")
    if device := harness.device:
        race_for_pairs(harness, result, device, ours, {"PyTorch": partial(peers.by_torch, a, b)})
    result.expect_speed_up(2)


def match_on_cpu(harness: Harness, name: str) -> None:
    result = harness.new_result(name)
    a, b = descriptors()
    rivals: dict[str, Peer] = {
        "NumPy": partial(peers.by_numpy, a, b),
        "OpenCV": partial(peers.by_opencv_matcher, a, b, harness.threads),
    }
    race_for_pairs(harness, result, Host(), match(harness, result, a, b, "cpu"), rivals)


def descriptors() -> tuple[Array, Array]:
    """The first are the second under more and more noise, so that some fail the ratio test."""
    random = np.random.default_rng(1)
    b = random.exponential(32, (DESCRIPTORS, 128))
    noise = random.normal(size=b.shape) * np.linspace(0, 60, DESCRIPTORS)[:, None]
    a = random.permutation(b) + noise
    return a.clip(0, 255).astype(np.uint8), b.clip(0, 255).astype(np.uint8)


def match(harness: Harness, result: Result, a: Array, b: Array, backend: str) -> Array:
    """Records our time, and returns our pairs of indices."""
    scratch = harness.program.scratch
    ones = np.ones(DESCRIPTORS, np.float32)
    for path, values in ((scratch / "a.npz", a), (scratch / "b.npz", b)):
        np.savez(path, x=ones, y=ones, score=ones, orientation=ones, size=ones, descriptors=values)
    report = harness.program.report(
        *("match", scratch / "a.npz", scratch / "b.npz", "-o", scratch / "pairs.csv"),
        *machine_options(harness, backend),
    )
    result.ours_ms = report["items"][0]["ms"]["compute"]
    return np.loadtxt(scratch / "pairs.csv", int, delimiter=",", skiprows=1, usecols=(0, 1))


def race_for_pairs(
    harness: Harness, result: Result, processor: Processor, ours: Array, rivals: Mapping[str, Peer]
) -> None:
    def check(peer: str, found: Array) -> None:
        nearest, first, second = np.array(found.tolist()).T
        (kept,) = np.nonzero(25 * first < 16 * second)  # A ratio of 0.8, squared.
        if not np.array_equal(ours, np.column_stack([kept, nearest[kept]])):
            result.errors.append(f"our {len(ours)} pairs are not {peer}'s {len(kept)}")

    harness.race_with(result, processor, rivals, check)
