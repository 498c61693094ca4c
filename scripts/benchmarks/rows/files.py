"""Reading and writing, against the libraries that users have. Our times are the report's."""

import json
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Harness, Row, check_agreement
from benchmarks.processors import Array, Host
from benchmarks.results import Target

RUNS = 5


@dataclass(frozen=True)
class Kind:
    extension: str
    peer: str
    read: Callable[[Path], Array]
    write: Callable[[Path, Array], None]
    options: tuple[str, ...] = ()


def read_tiff(path: Path) -> Array:
    import tifffile

    return tifffile.imread(path)


def write_tiff(path: Path, volume: Array, compression: str | None = None) -> None:
    import tifffile

    # The fastest level, which is the nearest to ours.
    level = {"level": 1} if compression else None
    tifffile.imwrite(path, volume, compression=compression, compressionargs=level)


def read_nifti(path: Path) -> Array:
    import nibabel

    return np.asarray(nibabel.load(path, mmap=False).dataobj).T


def write_nifti(path: Path, volume: Array) -> None:
    import nibabel

    nibabel.save(nibabel.Nifti1Image(volume.T, np.eye(4)), path)


KINDS = {
    "TIFF": Kind(".tif", "tifffile", read_tiff, write_tiff),
    "deflated TIFF": Kind(
        ".tif", "tifffile", read_tiff, partial(write_tiff, compression="zlib"), ("--compress",)
    ),
    ".nii": Kind(".nii", "nibabel", read_nifti, write_nifti),
    ".nii.gz": Kind(".nii.gz", "nibabel", read_nifti, write_nifti),
}


def rows() -> Iterator[Row]:
    for label, kind in KINDS.items():
        yield Row(f"files 512x512x512 u16 {label}", False, partial(read_and_write, kind))
    yield Row("files 5000 TIFF pages", False, many_pages)
    for extension in (".tif", ".nii.gz"):
        yield Row(f"files convert {extension} in 32M", False, partial(bounded_memory, extension))


def scan_like_volume(harness: Harness) -> Path:
    """Smooth structure under a few bits of noise, which compresses about as real scans do."""
    path = harness.program.scratch / "scan.npy"
    if not path.exists():
        z, y, x = np.ogrid[:512, :512, :512]
        volume = np.random.default_rng(3).integers(0, 32, (512, 512, 512), dtype=np.uint16)
        volume += (1000 + 400 * np.sin(x / 31) * np.cos(y / 47)).astype(np.uint16)
        volume += (3 * z).astype(np.uint16)
        np.save(path, volume)
    return path


def stage_ms(harness: Harness, stage: str, source: Path, target: Path, *options: str) -> float:
    report = harness.program.scratch / "report.json"
    times = []
    for _ in range(RUNS):
        target.unlink(missing_ok=True)
        harness.program.run("convert", source, "-o", target, "--report", report, *options)
        times.append(json.loads(report.read_text())["items"][0]["ms"][stage])
    return float(statistics.median(times))


def read_and_write(kind: Kind, harness: Harness, name: str) -> None:
    scratch, source = harness.program.scratch, scan_like_volume(harness)
    volume = np.load(source)
    ours, theirs = (scratch / f"{who}{kind.extension}" for who in ("ours", "theirs"))

    writing = harness.new_result(f"{name}, write")
    writing.ours_ms = stage_ms(harness, "write", source, ours, *kind.options)
    times: list[float] = []
    while len(times) < RUNS and sum(times) < 5000:
        theirs.unlink(missing_ok=True)
        times += Host().times_ms(lambda: kind.write(theirs, volume), 1)
    writing.peers_ms[kind.peer] = statistics.median(times)
    writing.method = f"{ours.stat().st_size / theirs.stat().st_size:.2f} of the peer's size"
    check_agreement(writing, kind.peer, kind.read(ours), volume)
    writing.expect_speed_up(1)

    reading = harness.new_result(f"{name}, read")
    reading.ours_ms = stage_ms(harness, "read", theirs, scratch / "read.npy")
    harness.race(
        reading,
        Host(),
        np.load(scratch / "read.npy"),
        {kind.peer: lambda: partial(kind.read, theirs)},
    )
    reading.expect_speed_up(1)
    for path in (ours, theirs, scratch / "read.npy"):
        path.unlink()


def many_pages(harness: Harness, name: str) -> None:
    scratch, result = harness.program.scratch, harness.new_result(name)
    times = []
    for pages in (500, 5000):
        volume = np.random.default_rng(pages).integers(0, 4096, (pages, 64, 64), dtype=np.uint16)
        source, copy = scratch / "pages.tif", scratch / "copy.tif"
        write_tiff(source, volume)
        times.append(sum(stage_ms(harness, stage, source, copy) for stage in ("read", "write")))
        check_agreement(result, "tifffile", read_tiff(copy), volume)
    result.ours_ms = times[1]
    result.targets.append(Target("time / that of 500 pages", "≤", 12, times[1] / times[0]))


def bounded_memory(extension: str, harness: Harness, name: str) -> None:
    """The volume is 256 MiB, eight times --memory."""
    program, result = harness.program, harness.new_result(name)
    source, there, back = scan_like_volume(harness), f"there{extension}", "back.npy"
    peak = max(
        program.peak_megabytes("convert", a, "-o", program.scratch / b, "--memory", "32M")
        for a, b in ((source, there), (program.scratch / there, back))
    )
    check_agreement(result, "the input", np.load(program.scratch / back), np.load(source))
    result.targets.append(Target("resident MB", "≤", 32 + 150, peak))
    for file in (there, back):
        (program.scratch / file).unlink()
