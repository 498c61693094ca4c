"""Whole-process times, which show whether a heavy library is loaded before it is needed."""

from collections.abc import Iterator

from benchmarks.harness import Harness, Row
from benchmarks.processors import Host
from benchmarks.results import Target


def rows() -> Iterator[Row]:
    yield Row("start-up --help", False, lambda harness, name: time_process(harness, name, "--help"))
    yield Row("start-up cpu 64x64x16 .vol gaussian:2", False, small_volume)


def small_volume(harness: Harness, name: str) -> None:
    scratch = harness.program.scratch
    harness.camera_values((16, 64, 64)).tofile(scratch / "small.vol")
    time_process(
        harness,
        name,
        *("convolve", scratch / "small.vol", "--shape", "64,64,16", "-o", scratch / "blurred.vol"),
        *("--kernel", "gaussian:2", "--backend", "cpu"),
    )


def time_process(harness: Harness, name: str, *arguments: object) -> None:
    result = harness.new_result(name)
    result.ours_ms, _ = Host().measure(lambda: harness.program.run(*arguments))
    result.targets.append(Target("ms, whole process", "<", 30, result.ours_ms))
