"""The rows of `fft-filter`. Peers use real transforms and a mask that is ready."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.harness import Harness, Row, Shape
from benchmarks.peers.fft_filter import cpu_peers, gpu_peers, half_mask
from benchmarks.processors import Host

OPTIONS = {
    "lowpass": ("--lowpass", "11"),
    "highpass": ("--highpass", "11"),
    "butterworth": ("--lowpass", "11", "--profile", "butterworth", "--order", "1"),
}
# For each shape, the least speed-up for each filter above.
GPU_TARGETS: dict[Shape, tuple[float, ...]] = {
    (8192, 8192): (3, 2.5, 1.2),
    (512, 512, 512): (3, 2.5, 1.2),
    (4096, 4096): (2.4, 2, 1.2),
    (768, 1024): (1, 1, 1),
    (4099, 4099): (1, 1, 1),
}


def rows() -> Iterator[Row]:
    for shape, targets in GPU_TARGETS.items():
        for kind, target in zip(OPTIONS, targets, strict=True):
            name = f"fft-filter gpu {'x'.join(map(str, reversed(shape)))} {kind}"
            yield Row(name, True, partial(race, "cuda", shape, kind, target))
    for kind, target in (("lowpass", 2), ("butterworth", 1.2)):
        name = f"fft-filter cpu 4096x4096 {kind}"
        yield Row(name, False, partial(race, "cpu", (4096, 4096), kind, target))


def race(backend: str, shape: Shape, kind: str, target: float, harness: Harness, name: str) -> None:
    result = harness.new_result(name)
    source = harness.camera_input(shape)
    (timed,) = harness.program.time(
        "fft-filter",
        [source],
        *OPTIONS[kind],
        *("--type", "f32"),
        *("--backend", backend, "--threads", harness.threads),
        *("--repeat", 30 if backend == "cuda" else 9),
    )
    result.ours_ms, result.method = timed.ms, timed.method
    image, ours = harness.camera_values(shape), np.load(timed.output)
    mask = half_mask(shape, kind, 11)
    result.tolerance = 2e-5 * float(image.max())  # Each side may be off by half of this.
    if backend == "cpu":
        harness.race(result, Host(), ours, cpu_peers(image, mask, harness.threads))
    elif device := harness.device:
        image = device.array(image)
        result.copy_ms = device.copy_ms(image)
        harness.race(result, device, device.array(ours), gpu_peers(image, device.array(mask)))
    result.expect_speed_up(target)
