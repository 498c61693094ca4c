"""Fixtures for tests of whole commands. Every test runs in an empty folder of its own."""

import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = Path(os.environ.get("GPUIMG_BIN", ROOT / "build/gpuimg")).resolve()
DATA = os.environ.get("GPUIMG_TEST_DATA") and Path(os.environ["GPUIMG_TEST_DATA"]).resolve()
ON_THE_PIPELINE = {
    "convolve",
    "convert",
    "fft-filter",
    "ivote3",
    "lmax",
    "match",
    "median",
    "tophat",
    "resize",
    "sift",
    "biascorrect",
}


def launch(arguments, **options):
    return subprocess.run(
        [PROGRAM, *arguments], capture_output=True, text=True, timeout=120, **options
    )


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def gpuimg():
    """Runs a command line, on the CPU unless told otherwise, and checks its exit status."""

    def run(command, backend="cpu", status=0, **options):
        arguments = shlex.split(command)
        if backend and arguments and arguments[0] in ON_THE_PIPELINE:
            arguments += ["--backend", backend]
        done = launch(arguments, **options)
        assert status in (None, done.returncode), f"gpuimg {shlex.join(arguments)}\n{done.stderr}"
        return done

    return run


@pytest.fixture(scope="session")
def gpu_probe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    np.save(folder / "in.npy", np.ones((2, 2), np.float32))
    return launch(["convert", "in.npy", "-o", "out.npy", "--backend", "cuda"], cwd=folder)


@pytest.fixture
def cuda(gpu_probe):
    if gpu_probe.returncode == 3 and os.environ.get("GPUIMG_REQUIRE_GPU") != "1":
        pytest.skip("no GPU")
    assert gpu_probe.returncode == 0, f"the CUDA back end does not work: {gpu_probe.stderr}"
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    """Starting CUDA takes half a second, so tests that use this launch few processes."""
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


@pytest.fixture
def convolve(gpuimg):
    """Convolves an array, by way of .npy files."""

    def run(image, kernel, options="", backend="cpu"):
        np.save("in.npy", image)
        if isinstance(kernel, np.ndarray):
            np.save("kernel.npy", kernel)
            kernel = "kernel.npy"
        gpuimg(f"convolve in.npy -o out.npy --kernel {shlex.quote(kernel)} {options}", backend)
        return np.load("out.npy")

    return run


@pytest.fixture
def values(gpuimg):
    """What gpuimg reads from a file, as an array."""

    def read(name):
        gpuimg(f"convert {shlex.quote(name)} -o values.npy")
        return np.load("values.npy")

    return read


@pytest.fixture
def real_data():
    """Links the folder of real data in as ./data."""
    if not DATA:
        pytest.skip("GPUIMG_TEST_DATA is not set")
    Path("data").symlink_to(DATA)
    return Path("data")
