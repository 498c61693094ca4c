"""Runs the gpuimg program and reads its report."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

NO_BACKEND = 3
PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class ProgramError(RuntimeError):
    def __init__(self, status: int, stderr: str) -> None:
        super().__init__(f"gpuimg exited with {status}: {' '.join(stderr.split())[-300:]}")
        self.status = status


@dataclass(frozen=True)
class Timed:
    ms: float
    method: str | None
    output: Path


@dataclass(frozen=True)
class Program:
    path: Path
    scratch: Path

    def run(self, *arguments: object) -> str:
        command = [str(word) for word in (self.path, *arguments)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            raise ProgramError(done.returncode, done.stderr)
        return done.stdout

    def peak_megabytes(self, *arguments: object) -> float:
        """Measured from a small process of its own: a child starts at its parent's size."""
        command = [str(word) for word in (sys.executable, "-c", PEAK_KIB, self.path, *arguments)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            raise ProgramError(done.returncode, done.stderr)
        return int(done.stdout) * 1024 / 1e6

    def report(self, *arguments: object) -> Any:
        path = self.scratch / "report.json"
        self.run(*arguments, "--report", path)
        return json.loads(path.read_text())

    def pool_bytes(self, *arguments: object) -> int:
        """The most memory that the back end's pool held."""
        return int(self.report(*arguments)["memory_bytes"])

    def has_gpu(self) -> bool:
        probe = self.scratch / "probe.npy"
        np.save(probe, np.ones((2, 2), np.float32))
        try:
            self.run("convert", probe, "-o", self.scratch / "probed.npy", "--backend", "cuda")
        except ProgramError as error:
            # Any other failure is for the rows to report.
            return error.status != NO_BACKEND
        return True

    def time(self, operation: str, inputs: list[Path], *options: object) -> list[Timed]:
        """Times all inputs in one process, since each pays for starting CUDA.

        The next call overwrites the outputs.
        """
        outputs, report = self.scratch / "outputs", self.scratch / "report.json"
        # An output left by an earlier run must not pass for this one's.
        shutil.rmtree(outputs, ignore_errors=True)
        self.run(operation, *inputs, "-o", f"{outputs}/", "--report", report, *options)
        items = {Path(item["input"]).name: item for item in json.loads(report.read_text())["items"]}
        return [
            Timed(item["ms"]["compute"], item["results"].get("method"), Path(item["outputs"][0]))
            for item in (items[path.name] for path in inputs)
        ]
