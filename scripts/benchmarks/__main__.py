"""Times gpuimg, its peers and a device copy on the same data, and prints a Markdown table.

The exit status is 1 if a row failed or outputs disagreed; a missed target shows only in the table.
"""

import argparse
import dataclasses
import json
import os
import re
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.chart import CHART_ROWS, IncompleteChartError, svg
from benchmarks.harness import Harness, Row, RowSkippedError, describe
from benchmarks.machine import describe_hardware, describe_peers
from benchmarks.program import Program
from benchmarks.rows import all_rows
from benchmarks.table import markdown

SCRATCH_BYTES = 5 << 30


def parse_arguments() -> tuple[argparse.Namespace, list[Row]]:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("--gpuimg", type=Path, required=True, metavar="PATH", help="time this program; build none")
    pick = parser.add_mutually_exclusive_group().add_argument
    pick("--only", type=re.compile, default="", metavar="REGEX", help="run the rows that match")
    pick("--chart", type=Path, metavar="FILE", help="run the chart's rows, and draw it as SVG")
    add("--json", type=Path, metavar="FILE", help="write every figure here, after each row")
    add("--no-peers", action="store_true", help="time only gpuimg and the device copy")
    add("--scale", type=float, default=1, help="shrink the batch rows by this factor, to try them")
    arguments = parser.parse_args()
    if not 0 < arguments.scale <= 1:
        parser.error(f"--scale is {arguments.scale}; give a factor above 0 and up to 1")
    if not (arguments.gpuimg.is_file() and os.access(arguments.gpuimg, os.X_OK)):
        parser.error(f"{arguments.gpuimg} is not a program")
    rows = [row for row in all_rows() if arguments.only.search(row.name)]
    if arguments.chart:
        rows = [row for row in rows if row.name in CHART_ROWS]
    if not rows:
        parser.error("--only matches none of:\n" + "\n".join(row.name for row in all_rows()))
    return arguments, rows


def scratch_parent() -> str | None:
    """Memory where there is room, so that the disk does not slow the run."""
    roomy = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > SCRATCH_BYTES
    return "/dev/shm" if roomy else None


def run_row(harness: Harness, row: Row) -> None:
    start, earlier = time.monotonic(), len(harness.results)
    try:
        row.run(harness, row.name)
        # Asking for the device would start CuPy, which a row without GPU peers does not need.
        if vars(harness).get("device") and harness.device:
            harness.device.release_memory()
    except RowSkippedError as reason:
        harness.note(f"Skipped, as {reason}", row.name)
    except Exception as error:
        result = (harness.results[earlier:] or [harness.new_result(row.name)])[0]
        result.errors.append(describe(error))
    print(f"{row.name}: done in {time.monotonic() - start:.1f} s", file=sys.stderr)


def write_json(path: Path, harness: Harness, hardware: dict[str, str], complete: bool) -> None:
    document = {
        "complete": complete,
        "machine": hardware | describe_peers(harness),
        "notes": harness.notes,
        "results": [dataclasses.asdict(result) for result in harness.results],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{path.name}.part")
    staged.write_text(json.dumps(document, indent=1) + "\n")
    staged.replace(path)


def run_rows(harness: Harness, rows: list[Row], save: Callable[[], None]) -> None:
    save()
    gpu_rows = [row.name for row in rows if row.needs_gpu]
    if gpu_rows and not harness.program.has_gpu():
        harness.note("Skipped, as gpuimg finds no GPU", *gpu_rows)
        rows = [row for row in rows if not row.needs_gpu]
    for row in rows:
        run_row(harness, row)
        save()


def stop_once(*_: object) -> None:
    """Ends the run as Ctrl-C does. `timeout` signals twice, which must not cost the table."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> int:
    arguments, rows = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="gpuimg-bench-", dir=scratch_parent()) as scratch:
        program = Program(arguments.gpuimg.absolute(), Path(scratch))
        threads = len(os.sched_getaffinity(0))
        harness = Harness(program, threads, not arguments.no_peers, arguments.scale)
        hardware = describe_hardware(harness)
        complete = False

        def save() -> None:
            if arguments.json:
                write_json(arguments.json, harness, hardware, complete)

        signal.signal(signal.SIGTERM, stop_once)
        try:
            run_rows(harness, rows, save)
            complete = True
        except KeyboardInterrupt:
            harness.note("The run was cut short")
        save()
    print(markdown(harness.results, hardware | describe_peers(harness), harness.notes))
    if not complete:
        return 130
    if arguments.chart:
        try:
            chart = svg(harness.results, hardware.get("GPU", "GPU"))
        except IncompleteChartError as error:
            sys.exit(f"{arguments.chart} was not drawn, as {error}; see the notes above")
        arguments.chart.parent.mkdir(parents=True, exist_ok=True)
        arguments.chart.write_text(chart, encoding="utf-8")
    return 1 if any(result.errors for result in harness.results) else 0


if __name__ == "__main__":
    sys.exit(main())
