"""The rows of `biascorrect`: fit and apply on a real head, and applying alone."""

import json
import math
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.harness import Harness, Row, RowSkippedError, check_agreement, describe
from benchmarks.peers.biascorrect import by_mrbias, by_n4, by_n4ax
from benchmarks.processors import Array, Host
from benchmarks.results import Result

SIDE = 512
WHITE_MATTER = 3  # Its label.
MOST_VARIATION = 0.065  # In white matter, which has 0.109 before.
# The standard deviation of log(n4ax's / ours) in white matter. With no correction it is 0.076.
MOST_DIFFERENCE = 0.04


def rows() -> Iterator[Row]:
    yield Row("biascorrect gpu 169x210x186", True, fit_on_gpu)
    yield Row("biascorrect cpu 169x210x186", False, fit_on_cpu)
    yield Row(f"biascorrect gpu {SIDE}x{SIDE}x{SIDE}, apply degree 4", True, apply)


def head(name: str) -> Path:
    return Path(os.environ.get("GPUIMG_TEST_DATA", ""), "mri", f"aomic-{name}.nii.gz")


def load(harness: Harness, path: Path) -> Array:
    copy = harness.program.scratch / "loaded.npy"
    harness.program.run("convert", path, "-o", copy)
    return np.load(copy)


def white_matter(harness: Harness, scan: Array) -> Array:
    return scan[ndimage.binary_erosion(load(harness, head("labels")) == WHITE_MATTER)]


def check_evenness(result: Result, name: str, white: Array) -> None:
    """The methods differ, so each is held to what it is for."""
    if not (variation := white.std() / white.mean()) <= MOST_VARIATION:
        result.errors.append(f"{name} leaves a variation of {variation:.3f} in white matter")


def fit_command(harness: Harness, backend: str, output: Path) -> tuple[object, ...]:
    machine = ("--backend", backend, "--threads", harness.threads)
    return ("biascorrect", head("t1"), "--mask", head("labels"), "-o", output, *machine)


def fit_ours(harness: Harness, name: str, backend: str, output: Path) -> tuple[Result, Array]:
    """Records our time, and returns the white matter as we corrected it."""
    if not head("t1").is_file():
        raise RowSkippedError("$GPUIMG_TEST_DATA lacks mri/aomic-t1.nii.gz")
    result = harness.new_result(name)
    report = harness.program.report(*fit_command(harness, backend, output), "--repeat", 9)
    result.ours_ms = report["items"][0]["ms"]["compute"]
    white = white_matter(harness, load(harness, output))
    check_evenness(result, "gpuimg", white)
    return result, white


def fit_on_gpu(harness: Harness, name: str) -> None:
    result, ours = fit_ours(harness, name, "cuda", harness.program.scratch / "corrected.nii.gz")
    result.tolerance = MOST_DIFFERENCE

    def check(peer: str, corrected: Array) -> None:
        theirs = white_matter(harness, corrected)
        check_evenness(result, peer, theirs)
        # A field has no scale of its own, and a constant factor does not change this spread.
        difference = float(np.log(theirs / ours).std())
        result.differences[peer] = difference if math.isfinite(difference) else None
        if not difference <= result.tolerance:
            result.errors.append(f"our field differs from {peer}'s by {difference:.1%}")

    scan, mask = load(harness, head("t1")), load(harness, head("labels")) > 0
    # The host's clock, as for our own time: the fit waits for the host on the way.
    harness.race_with(result, Host(), {"n4ax": partial(by_n4ax, scan, mask)}, check)
    result.expect_speed_up(4)
    unmasked = harness.new_result(f"{name}, no mask")
    output = harness.program.scratch / "corrected.nii"
    report = harness.program.report(
        "biascorrect", head("t1"), "-o", output, "--backend", "cuda", "--repeat", 9
    )
    unmasked.ours_ms, unmasked.peers_ms = report["items"][0]["ms"]["compute"], result.peers_ms
    check_evenness(unmasked, "gpuimg", white_matter(harness, load(harness, output)))
    harness.note("n4ax's time is that with the mask", unmasked.name)
    unmasked.expect_speed_up(2)


def fit_on_cpu(harness: Harness, name: str) -> None:
    output = harness.program.scratch / "corrected.nii.gz"
    result, _ = fit_ours(harness, name, "cpu", output)
    whole = harness.new_result(f"{name}, whole process")
    command = fit_command(harness, "cpu", output)
    whole.ours_ms = Host().measure(lambda: harness.program.run(*command))[0]
    for peer, run in {"N4": by_n4, "mrbias": by_mrbias}.items() if harness.with_peers else ():
        try:
            timing = run(head("t1"), head("labels"), output, harness.threads)
        except ModuleNotFoundError as error:
            harness.note(f"{peer} did not run ({describe(error)})", name)
            continue
        result.peers_ms[peer], whole.peers_ms[peer] = timing.compute_ms, timing.whole_ms
        check_evenness(result, peer, white_matter(harness, load(harness, output)))
    result.expect_speed_up(5)
    whole.expect_speed_up(3)


def apply(harness: Harness, name: str) -> None:
    result = harness.new_result(name)
    weights = np.random.default_rng(0).normal(0, 0.03, 34)
    part = {"degree": 4, "weights": weights.tolist(), "corrections": [0] * 34}
    model = harness.program.scratch / "model.json"
    model.write_text(json.dumps({"schema": 1, "model": "polynomial", "multiplicative": part}))
    source = harness.camera_input((SIDE,) * 3)
    options = ("--apply", model, "--type", "f32", "--backend", "cuda", "--repeat", 30)
    (timed,) = harness.program.time("biascorrect", [source], *options)
    image, ours = harness.camera_values((SIDE,) * 3), np.load(timed.output, mmap_mode="r")
    result.ours_ms, result.tolerance = timed.ms, 2e-6 * float(image.max())

    picked = np.ogrid[0:SIDE:7, 0:SIDE:7, 0:SIDE:7]
    z, y, x = (2 * index / SIDE - 1 for index in picked)
    powers = [
        (a, b, t - a - b)
        for t in range(1, 5)
        for a in range(t, -1, -1)
        for b in range(t - a, -1, -1)
    ]
    factor = 1 + sum(w * x**a * y**b * z**c for w, (a, b, c) in zip(weights, powers, strict=True))
    check_agreement(result, "the formula", ours[tuple(picked)], image[tuple(picked)] * factor)
    if device := harness.device:
        result.copy_ms = device.copy_ms(device.array(image))
    result.expect_copies(1.2)
