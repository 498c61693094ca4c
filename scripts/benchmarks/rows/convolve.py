"""The rows of `convolve`. A kernel given by its size is seeded, random and not separable."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Harness, Row, Shape, check_agreement
from benchmarks.peers.convolve import CUPY_DIRECT, CUPY_FFT, Kernel, cpu_peers, gpu_peers
from benchmarks.processors import Array, Host
from benchmarks.program import Timed
from benchmarks.results import Result, Target, ratio

PLANE, ODD_PLANE, VOLUME = (8192, 8192), (8193, 8191), (512, 512, 512)
SWEEP: list[Shape] = [(side, side) for side in range(512, 3585, 512)]

# Kernel: the least speed-up over the fastest peer, and the most device copies' worth of time.
PLANE_TARGETS = {
    "3x3": (1, 1.35),
    "5x5": (1, 1.35),
    "9x9": (5, None),
    "17x17": (5, None),
    "27x27": (1.8, None),
    "64x64": (1.8, None),
    "gaussian:2": (4, 2),
    "gaussian:8": (4, None),
}


def rows() -> Iterator[Row]:
    for kernel in PLANE_TARGETS:
        yield Row(gpu_name(PLANE, kernel), True, partial(plane, kernel))
    for kernel in ("3x3", "9x9", "27x27", "gaussian:2"):
        yield Row(gpu_name(ODD_PLANE, kernel), True, partial(odd_plane, kernel))
    for kernel in ("gaussian:2", "gaussian:8", "5x5x5"):
        yield Row(gpu_name(VOLUME, kernel), True, partial(volume, kernel))
    for kernel in ("3x3", "9x9", "27x27", "32x32", "64x64"):
        yield Row(f"convolve gpu sweep {kernel}", True, partial(sweep, kernel))
    for kernel, limit in (("3x3", 1), ("9x9", 2), ("27x27", 1), ("gaussian:2", 1)):
        yield Row(
            f"convolve cpu 4096x4096 {kernel}", False, partial(on_cpu, (4096, 4096), kernel, limit)
        )
    yield Row(
        "convolve cpu 256x256x256 gaussian:2", False, partial(on_cpu, (256,) * 3, "gaussian:2", 8)
    )


def plane(kernel: str, harness: Harness, name: str) -> None:
    result = on_gpu(harness, name, PLANE, kernel)
    speed_up, copies = PLANE_TARGETS[kernel]
    result.expect_speed_up(speed_up, relation=">" if speed_up == 1 else "≥")
    if copies:
        result.expect_copies(copies)


def odd_plane(kernel: str, harness: Harness, name: str) -> None:
    result = on_gpu(harness, name, ODD_PLANE, kernel)
    known = {earlier.name: earlier.ours_ms for earlier in harness.results}
    even_ms = known.get(gpu_name(PLANE, kernel)) or time_ours(harness, [PLANE], kernel)[0].ms
    slowdown = ratio(result.ours_ms, even_ms * math.prod(ODD_PLANE) / math.prod(PLANE))
    result.targets.append(Target("time per pixel / that of 8192x8192", "≤", 1.15, slowdown))


def volume(kernel: str, harness: Harness, name: str) -> None:
    result = on_gpu(harness, name, VOLUME, kernel)
    result.expect_speed_up(5, CUPY_DIRECT)
    result.expect_speed_up(2, CUPY_FFT)


def sweep(kernel: str, harness: Harness, name: str) -> None:
    results = [harness.new_result(gpu_name(shape, kernel), group=name) for shape in SWEEP]
    outputs = [
        race_on_gpu(harness, result, shape, kernel, timed)
        for result, shape, timed in zip(
            results, SWEEP, time_ours(harness, SWEEP, kernel), strict=True
        )
    ]
    processor = harness.device or Host()
    for method in ("direct", "fft"):  # These kernels are not separable.
        forced = time_ours(harness, SWEEP, kernel, method=method)
        for result, output, timed in zip(results, outputs, forced, strict=True):
            result.methods_ms[method] = timed.ms
            check_agreement(result, f"our {method}", output, processor.array(np.load(timed.output)))
    for result in results:
        result.expect_speed_up(1)
        slowdown = ratio(result.ours_ms, min(result.methods_ms.values()))
        result.targets.append(Target("auto / our best method", "≤", 1.1, slowdown))


def on_gpu(harness: Harness, name: str, shape: Shape, kernel: str) -> Result:
    result = harness.new_result(name)
    race_on_gpu(harness, result, shape, kernel, time_ours(harness, [shape], kernel)[0])
    return result


def race_on_gpu(harness: Harness, result: Result, shape: Shape, kernel: str, timed: Timed) -> Array:
    """Adds the device copy and the peers to our time, and returns our output."""
    weights = make_kernel(kernel, len(shape))
    record(result, timed, weights, harness.camera_input(shape))
    ours = np.load(timed.output, mmap_mode="r")
    if not (device := harness.device):
        return ours
    ours = device.array(ours)
    image = device.array(harness.camera_values(shape))
    result.copy_ms = device.copy_ms(image)
    harness.race(result, device, ours, gpu_peers(image, weights))
    return ours


def on_cpu(shape: Shape, kernel: str, speed_up: float, harness: Harness, name: str) -> None:
    result = harness.new_result(name)
    weights = make_kernel(kernel, len(shape))
    (timed,) = time_ours(harness, [shape], kernel, backend="cpu")
    record(result, timed, weights, harness.camera_input(shape))
    peers = cpu_peers(harness.camera_values(shape), weights, harness.threads)
    harness.race(result, Host(), np.load(timed.output), peers)
    result.expect_speed_up(speed_up)


def time_ours(
    harness: Harness, shapes: list[Shape], kernel: str, backend: str = "cuda", method: str = "auto"
) -> list[Timed]:
    made = make_kernel(kernel, len(shapes[0]))
    if made.sigma is None:
        kernel = str(harness.program.scratch / "kernel.npy")
        np.save(kernel, made.weights)
    return harness.program.time(
        "convolve",
        [harness.camera_input(shape) for shape in shapes],
        *("--kernel", kernel, "--method", method, "--type", "f32", "--backend", backend),
        *("--threads", harness.threads, "--repeat", 30 if backend == "cuda" else 9),
    )


def record(result: Result, timed: Timed, kernel: Kernel, source: Path) -> None:
    result.ours_ms, result.method = timed.ms, timed.method
    # Each side may be off by 1e-5 × max|input| × Σ|kernel|.
    result.tolerance = 2e-5 * float(np.load(source).max() * np.abs(kernel.weights).sum())


def make_kernel(kernel: str, dimensions: int) -> Kernel:
    if kernel.startswith("gaussian:"):
        return Kernel.gaussian(float(kernel.removeprefix("gaussian:")), dimensions)
    return Kernel.random(int(kernel.split("x")[0]), dimensions)


def gpu_name(shape: Shape, kernel: str) -> str:
    return f"convolve gpu {'x'.join(map(str, reversed(shape)))} {kernel}"
