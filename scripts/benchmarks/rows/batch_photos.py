"""Whole commands on JPEGs: a night's folder against OpenCV, and one picture against two tools."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.harness import Harness, Row, RowSkippedError
from benchmarks.processors import Array
from benchmarks.ram_disk import (
    differing_copies,
    fill_folder,
    on_threads,
    require_room,
    row_in_folder,
)
from benchmarks.results import Result, Target
from benchmarks.rows.sift import NEARBY, photo
from benchmarks.whole_process import RUNS, time_ours, time_peer

HEIGHT, WIDTH, DISTINCT = 3000, 4000, 8
FEATURES = 8192
OPENCV = (sys.executable, Path(peers.__file__).with_name("opencv_batch.py"))
# In levels of 255. Decoders and taps differ by a level or two, which tips coefficients into the
# next step of JPEG's quantiser: little on average, but several steps can meet in one pixel.
# vips adds half a level by rounding down. The photo left sharp is off by 3.8 and 73.
MEAN_DIFFERENCE, LARGEST_DIFFERENCE = 1.5, 20
# Each side keeps its own strongest features, and their scores differ a little.
LEAST_SHARE = 0.6


def rows() -> Iterator[Row]:
    yield row_in_folder("batch JPEG gaussian:3", True, blur_folder)
    yield row_in_folder("batch JPEG sift", True, sift_folder)
    yield row_in_folder("batch one 1080p JPEG gaussian:2", False, one_picture)


def required_photo() -> Path:
    if not photo().is_file():
        raise RowSkippedError("$GPUIMG_TEST_DATA lacks sift/photo-1080p.jpg")
    return photo()


def write_large_photo(small: Array, path: Path, seed: int) -> None:
    """Tiled and not enlarged, so that codecs and SIFT meet a photograph's detail throughout."""
    import cv2

    random = np.random.default_rng(seed)
    top, left = (int(random.integers(side)) for side in small.shape[:2])
    bottom, right = HEIGHT - top - small.shape[0], WIDTH - left - small.shape[1]
    tiled = cv2.copyMakeBorder(small, top, bottom, left, right, cv2.BORDER_REFLECT)
    noisy = cv2.add(tiled, random.integers(0, 11, tiled.shape, np.uint8))
    sampling = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420]
    cv2.imwrite(str(path), noisy, [cv2.IMWRITE_JPEG_QUALITY, 92, *sampling])


def large_photos(folder: Path, count: int) -> list[Path]:
    import cv2

    require_room(folder, count * 12e6)  # An input and two outputs.
    make = partial(write_large_photo, cv2.imread(str(required_photo())))
    return fill_folder(folder / "in", ".jpg", count, DISTINCT, make)


def new_result(harness: Harness, name: str, inputs: list[Path]) -> Result:
    megabytes = np.mean([path.stat().st_size for path in inputs[:DISTINCT]]) / 1e6
    return harness.new_result(f"{name}, {len(inputs)} files of 12 Mpx and {megabytes:.1f} MB")


def blur_folder(harness: Harness, name: str, folder: Path) -> None:
    inputs = large_photos(folder, harness.scaled(1000))
    result, ours, theirs = new_result(harness, name, inputs), folder / "ours", folder / "theirs"
    time_ours(harness, result, ours, "convolve", folder / "in", "--kernel", "gaussian:3")
    check_copies(result, [ours / path.name for path in inputs])
    if time_peer(harness, result, "OpenCV", theirs, *OPENCV, "blur", folder / "in", theirs):
        pairs = [(ours / path.name, theirs / path.name) for path in inputs[:DISTINCT]]
        check_pixels(result, "OpenCV", pairs)
    result.expect_speed_up(5)


def sift_folder(harness: Harness, name: str, folder: Path) -> None:
    inputs = large_photos(folder, harness.scaled(300))
    result, ours, theirs = new_result(harness, name, inputs), folder / "ours", folder / "theirs"
    time_ours(harness, result, ours, "sift", folder / "in", "--max-features", FEATURES)
    names = [f"{path.name}.txt" for path in inputs]
    check_copies(result, [ours / file for file in names])
    found = [keypoints(ours / file) for file in names[:DISTINCT]]
    if (counts := {len(points) for points in found}) != {FEATURES}:
        result.errors.append(f"we found {sorted(counts)} features, not {FEATURES}")
    if time_peer(harness, result, "OpenCV", theirs, *OPENCV, "sift", folder / "in", theirs):
        check_keypoints(harness, result, found, [keypoints(theirs / n) for n in names[:DISTINCT]])
    result.expect_speed_up(40)


def one_picture(harness: Harness, name: str, folder: Path) -> None:
    source, theirs = folder / "photo.jpg", folder / "theirs"
    source.write_bytes(required_photo().read_bytes())
    blur = ("convolve", source, "--kernel", "gaussian:2", "--backend")
    result = harness.new_result(f"{name}, auto")
    for backend in ("cpu", "cuda") if harness.program.has_gpu() else ("cpu",):
        forced = harness.new_result(f"{name}, {backend}")
        result.methods_ms[backend] = time_ours(harness, forced, folder / backend, *blur, backend).ms
    auto = time_ours(harness, result, folder / "auto", *blur, "auto")
    slowdown = auto.ms / min(result.methods_ms.values())
    result.targets.append(Target("auto / our faster back end", "≤", 1.1, slowdown))

    target = theirs / source.name
    tools: dict[str, tuple[object, ...]] = {
        # The least amplitude that it accepts, which gives 15 taps to our 17.
        "vips": (
            *("gaussblur", source, f"{target}[Q=95,subsample_mode=on]", 2),
            *("--min-ampl", 0.001, "--precision", "float"),
        ),
        # Its Gaussian is four sigmas wide in all.
        "oiiotool": (source, "--blur", "8x8", "--compression", "jpeg:95", "-o", target),
    }
    for tool, arguments in tools.items():
        # Repeated as ours is, since a first run mostly loads libraries from the disk.
        if time_peer(harness, result, tool, theirs, tool, *arguments, runs=RUNS):
            check_pixels(result, tool, [(folder / "auto" / source.name, target)])
            harness.note(f"{tool} takes {result.peers_ms[tool]:.0f} ms", result.name)


def check_copies(result: Result, outputs: list[Path]) -> None:
    if wrong := differing_copies(outputs, DISTINCT):
        result.errors.append(f"{wrong} outputs differ from that of an equal input")


def check_pixels(result: Result, peer: str, pairs: list[tuple[Path, Path]]) -> None:
    import cv2

    def compare(pair: tuple[Path, Path]) -> tuple[float, float]:
        difference = cv2.absdiff(*(cv2.imread(str(path)) for path in pair))
        return difference.mean(), difference.max()

    mean, largest = map(float, np.max(on_threads(compare, pairs), axis=0))
    result.tolerance = LARGEST_DIFFERENCE
    result.differences |= {peer: largest, f"{peer}, mean": mean}
    if mean > MEAN_DIFFERENCE or largest > LARGEST_DIFFERENCE:
        result.errors.append(f"differs from {peer} by {mean:.2f} on average, {largest:g} at most")


def keypoints(path: Path) -> Array:
    return np.loadtxt(path, skiprows=1, usecols=(0, 1))


def check_keypoints(
    harness: Harness, result: Result, ours: list[Array], theirs: list[Array]
) -> None:
    from scipy.spatial import KDTree

    share = min(np.mean(KDTree(a).query(b)[0] <= NEARBY) for a, b in zip(ours, theirs, strict=True))
    text = f"{share:.0%} or more of OpenCV's keypoints lie within {NEARBY} pixels of one of ours"
    harness.note(text, result.name)
    if share < LEAST_SHARE:
        result.errors.append(f"only {text}")
    # OpenCV also keeps the features that tie with its last.
    if any(abs(len(points) - FEATURES) > FEATURES / 100 for points in theirs):
        result.errors.append(f"OpenCV found {[len(points) for points in theirs]} features")
