"""n4ax on the GPU; on the CPU, ITK's N4 and CMTK's mrbias, each from files to a corrected file."""

import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processors import Array, Work


@dataclass(frozen=True)
class Timing:
    compute_ms: float
    whole_ms: float


def by_n4ax(scan: Array, mask: Array) -> Work:
    """N4 in JAX, at its defaults. JAX has its own stream, so the work waits for its result."""
    # JAX would otherwise hold three quarters of the GPU's memory for the rest of the run.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax
    import n4ax

    gpu = jax.devices("gpu")[0]
    scan, mask = (jax.device_put(values.astype("float32"), gpu) for values in (scan, mask))
    return lambda: n4ax.n4(scan, mask).block_until_ready()


def by_n4(scan: Path, mask: Path, output: Path, threads: int) -> Timing:
    """At shrink factor 4. Python's own start is left out."""
    import SimpleITK

    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
    start = time.perf_counter()
    image = SimpleITK.ReadImage(str(scan), SimpleITK.sitkFloat32)
    inside = SimpleITK.ReadImage(str(mask)) > 0
    read = time.perf_counter()
    n4 = SimpleITK.N4BiasFieldCorrectionImageFilter()
    n4.Execute(SimpleITK.Shrink(image, [4] * 3), SimpleITK.Shrink(inside, [4] * 3))
    corrected = image * SimpleITK.Exp(-n4.GetLogBiasFieldAsImage(image))
    computed = time.perf_counter()
    SimpleITK.WriteImage(corrected, str(output))
    return Timing(1e3 * (computed - read), 1e3 * (time.perf_counter() - start))


def by_mrbias(scan: Path, mask: Path, output: Path, threads: int) -> Timing:
    """Of degree 2. Its fit cannot be timed alone, but is nearly all of its time."""
    if not shutil.which("cmtk"):
        raise ModuleNotFoundError("cmtk is not installed")
    command = ["cmtk", "mrbias", "--degree-mul", "2", "--write-float", "--mask", mask, scan, output]
    start = time.perf_counter()
    environment = os.environ | {"CMTK_NUM_THREADS": str(threads)}
    subprocess.run(
        [str(word) for word in command], check=True, capture_output=True, env=environment
    )
    ms = 1e3 * (time.perf_counter() - start)
    return Timing(ms, ms)
