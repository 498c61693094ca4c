"""The rows of `biascorrect`: fit and apply on a real head, and applying alone."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.harness import Harness, Row, check_agreement, describe
from benchmarks.peers.biascorrect import by_mrbias, by_n4
from benchmarks.processors import Array, Host
from benchmarks.results import Result

SIDE = 512
MOST_VARIATION = 0.065  # In white matter, which has 0.109 before.


def rows() -> Iterator[Row]:
    yield Row("biascorrect gpu 169x210x186", True, partial(fit, "cuda"))
    yield Row("biascorrect cpu 169x210x186", False, partial(fit, "cpu"))
    yield Row(f"biascorrect gpu {SIDE}x{SIDE}x{SIDE}, apply degree 4", True, apply)


def head(name: str) -> Path:
    return Path(os.environ.get("GPUIMG_TEST_DATA", ""), "mri", f"aomic-{name}.nii.gz")


def load(harness: Harness, path: Path) -> Array:
    copy = harness.program.scratch / "loaded.npy"
    harness.program.run("convert", path, "-o", copy)
    return np.load(copy)


def check_evenness(harness: Harness, result: Result, name: str, corrected: Path) -> None:
    """The methods differ, so each is held to what it is for."""
    white = load(harness, corrected)[ndimage.binary_erosion(load(harness, head("labels")) == 3)]
    if not (variation := white.std() / white.mean()) <= MOST_VARIATION:
        result.errors.append(f"{name} leaves a variation of {variation:.3f} in white matter")


def fit(backend: str, harness: Harness, name: str) -> None:
    if not head("t1").is_file():
        harness.note("Skipped, as $GPUIMG_TEST_DATA lacks mri/aomic-t1.nii.gz", name)
        return
    result, whole = harness.new_result(name), Result(f"{name}, whole process")
    output = harness.program.scratch / "corrected.nii.gz"
    command = ("biascorrect", head("t1"), "--mask", head("labels"), "-o", output)
    machine = ("--backend", backend, "--threads", harness.threads)
    report = harness.program.report(*command, *machine, "--repeat", 9)
    result.ours_ms = report["items"][0]["ms"]["compute"]
    check_evenness(harness, result, "gpuimg", output)
    if backend == "cpu":
        harness.results.append(whole)
        whole.ours_ms = Host().measure(lambda: harness.program.run(*command, *machine))[0]

    for peer, run in {"N4": by_n4, "mrbias": by_mrbias}.items() if harness.with_peers else ():
        try:
            timing = run(head("t1"), head("labels"), output, harness.threads)
        except ModuleNotFoundError as error:
            harness.note(f"{peer} did not run ({describe(error)})", name)
            continue
        result.peers_ms[peer], whole.peers_ms[peer] = timing.compute_ms, timing.whole_ms
        check_evenness(harness, result, peer, output)
    if backend == "cuda" and not result.peers_ms and (quoted := os.environ.get("GPUIMG_N4_MS")):
        result.peers_ms["N4, on another machine"] = float(quoted)
    result.expect_speed_up(200 if backend == "cuda" else 10)
    whole.expect_speed_up(3)


def apply(harness: Harness, name: str) -> None:
    result = harness.new_result(name)
    weights = np.random.default_rng(0).normal(0, 0.03, 34)
    part = {"degree": 4, "weights": weights.tolist(), "corrections": [0] * 34}
    model = harness.program.scratch / "model.json"
    model.write_text(json.dumps({"schema": 1, "model": "polynomial", "multiplicative": part}))
    source = harness.random_input((SIDE,) * 3)
    options = ("--apply", model, "--backend", "cuda", "--repeat", 30)
    (timed,) = harness.program.time("biascorrect", [source], *options)
    result.ours_ms, result.tolerance = timed.ms, 2e-6

    picked = np.ogrid[0:SIDE:7, 0:SIDE:7, 0:SIDE:7]
    z, y, x = (2 * index / SIDE - 1 for index in picked)
    powers = [
        (a, b, t - a - b)
        for t in range(1, 5)
        for a in range(t, -1, -1)
        for b in range(t - a, -1, -1)
    ]
    factor = 1 + sum(w * x**a * y**b * z**c for w, (a, b, c) in zip(weights, powers, strict=True))
    image, ours = np.load(source), np.load(timed.output, mmap_mode="r")
    check_agreement(result, "the formula", ours[tuple(picked)], image[tuple(picked)] * factor)
    if device := harness.device:
        result.copy_ms = device.copy_ms(device.array(image))
    result.expect_copies(1.2)
