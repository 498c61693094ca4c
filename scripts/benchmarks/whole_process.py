"""Times commands from start to exit, as a user waits for them."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness import Harness
from benchmarks.results import Result

RUNS = 3
LONG_MS = 8000  # A run that takes longer is not repeated.
# A small process of its own, since a child's peak size starts at its parent's.
STOPWATCH = """
import resource, signal, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
signal.signal(signal.SIGTERM, lambda *_: child.terminate())
status = child.wait()
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


@dataclass(frozen=True)
class Run:
    ms: float
    resident_mb: float


def run_once(*command: object) -> Run:
    words = [str(word) for word in (sys.executable, "-IS", "-c", STOPWATCH, *command)]
    pipe = subprocess.PIPE
    with subprocess.Popen(words, stdout=pipe, stderr=pipe, text=True, errors="replace") as watch:
        try:
            figures, log = watch.communicate()
        except KeyboardInterrupt:
            watch.terminate()  # The command must be gone before its folder is deleted.
            watch.communicate()
            raise
    if watch.returncode != 0:
        raise RuntimeError(f"{command[0]} exited with {watch.returncode}: {log[-300:]}")
    seconds, kibibytes = map(float, figures.split())
    return Run(1e3 * seconds, kibibytes * 1024 / 1e6)


def empty(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir()
    return folder


def time_ours(
    harness: Harness, result: Result, outputs: Path, *arguments: object, runs: int = RUNS
) -> Run:
    """Records the median run, and gives its time with the largest size of any run."""
    done: list[tuple[Run, Path]] = []
    for index in range(runs):
        report = outputs.with_name(f"report-{index}.json")
        where = ("-o", f"{empty(outputs)}/", "--report", report)
        done.append((run_once(harness.program.path, *arguments, *where), report))
        if done[0][0].ms > LONG_MS:
            break
    median, report = sorted(done, key=lambda pair: pair[0].ms)[len(done) // 2]
    result.ours_ms, result.method = median.ms, account(json.loads(report.read_text()), median.ms)
    return Run(median.ms, max(run.resident_mb for run, _ in done))


def account(report: Any, process_ms: float) -> str:
    """Where the time went. Stages overlap, so their sums can exceed the whole."""
    items = report["items"]
    stages: Counter[str] = Counter()
    for item in items:
        stages.update(item["ms"])
    parts = [report["backend"]]
    if (blocks := max(item["results"].get("slabs", 1) for item in items)) > 1:
        parts.append(f"{blocks} blocks")
    if "start_s" in report:
        parts.append(f"start {duration(1e3 * report['start_s'])}")
    parts.append("sums: " + ", ".join(f"{stage} {duration(ms)}" for stage, ms in stages.items()))
    parts.append(f"outside the report {duration(process_ms - 1e3 * report['wall_s'])}")
    return "; ".join(parts)


def duration(ms: float) -> str:
    return f"{ms / 1e3:.1f} s" if ms >= 1000 else f"{ms:.0f} ms"


def time_peer(
    harness: Harness, result: Result, name: str, outputs: Path, *command: object, runs: int = 1
) -> bool:
    """Records the peer's median time, and says whether there are outputs to check."""
    if not harness.with_peers:
        return False
    if not shutil.which(str(command[0])):
        harness.note(f"{name} was skipped, as it is not installed", result.name)
        return False
    times = []
    for _ in range(runs):
        empty(outputs)
        try:
            times.append(run_once(*command).ms)
        except RuntimeError as error:
            harness.note(f"{name} did not run ({' '.join(str(error).split())})", result.name)
            return False
    result.peers_ms[name] = sorted(times)[runs // 2]
    return True
