"""The hardware and the versions that a run's figures belong to."""

import contextlib
import importlib.metadata
import platform
import re
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import Harness
from benchmarks.peers import npp
from benchmarks.program import ProgramError

LIBRARIES = {
    "cupy": "CuPy",
    "torch": "PyTorch",
    "jax": "JAX",
    "cv2": "OpenCV",
    "scipy": "SciPy",
    "skimage": "scikit-image",
}


def describe_hardware(harness: Harness) -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    facts = {"CPU": f"{model[1] if model else platform.machine()}, {harness.threads} threads"}
    with contextlib.suppress(OSError, subprocess.CalledProcessError, ValueError):
        query = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        facts["GPU"], facts["driver"] = (
            subprocess.check_output(query, text=True).strip().split(", ")
        )
    with contextlib.suppress(ProgramError):
        facts["gpuimg"] = harness.program.run("--version").split()[1]
    return facts


def describe_peers(harness: Harness) -> dict[str, str]:
    """Versions of the libraries that have been loaded so far."""
    facts = {
        name: str(sys.modules[module].__version__)
        for module, name in LIBRARIES.items()
        if module in sys.modules
    }
    if "n4ax" in sys.modules:  # It has no __version__.
        facts["n4ax"] = importlib.metadata.version("n4ax")
    if any("NPP" in result.peers_ms for result in harness.results):
        with contextlib.suppress(OSError):
            facts["NPP"] = npp.version()
    return facts
