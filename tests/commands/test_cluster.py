"""The recipes of docs/clusters.md, with the real Slurm and GNU parallel."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from conftest import PROGRAM, ROOT
from programs import run
from stores import noise

SCRIPTS = ROOT / "scripts/cluster"
FILES, SHARDS = 90, 3
BLUR = ["convolve", "in", "--kernel", "gaussian:2", "--backend", "cpu", "--threads", "1"]
NOT_ON_LOOPBACK = 3
# With the file `slow`, shard 1 starts last and works for seconds, so that it is caught mid-way.
WRAPPER = f"""#!/bin/bash
if [[ -e slow && $* == *"--shard 1/"* ]]; then
  until compgen -G "reports/shard-0-*" && compgen -G "reports/shard-2-*"; do sleep 0.05; done
  set -- "$@" --repeat 1000
fi >/dev/null
exec "{PROGRAM}" "$@"
"""


def needs(*programs):
    path = f"{os.environ['PATH']}:/usr/sbin"
    missing = [name for name in programs if not shutil.which(name, path=path)]
    if missing:
        pytest.skip(f"not installed: {', '.join(missing)}")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, [log.read_text() for log in Path().glob("slurm-*")]
        time.sleep(0.05)


def contents(folder):
    files = (path for path in Path(folder).glob("*") if path.name != ".gpuimg-resume")
    return {path.name: path.read_bytes() for path in files}


def reports(pattern="*"):
    return [
        json.loads(path.read_text()) for path in sorted(Path("reports").glob(f"{pattern}.json"))
    ]


def total(status, pattern="*"):
    return sum(report["totals"][status] for report in reports(pattern))


def merged(*options):
    return run(PROGRAM, "report", *sorted(Path("reports").glob("*.json")), *options)


@pytest.fixture
def plain(monkeypatch):
    """Makes the inputs, and gives the outputs of one undisturbed process."""
    Path("in").mkdir()
    for index in range(FILES):
        np.save(f"in/{index:02}.npy", np.random.default_rng(index).random((256, 256), np.float32))
    Path("wrapper").write_text(WRAPPER)
    Path("wrapper").chmod(0o755)
    monkeypatch.setenv("GPUIMG", str(Path("wrapper").resolve()))
    run(PROGRAM, *BLUR, "-o", "plain/")
    return contents("plain")


@pytest.fixture(scope="module")
def slurm():
    needs("munged", "slurmctld", "slurmd", "sbatch", "ss")
    script = SCRIPTS / "one-node-slurm.sh"
    # munged wants a folder that all can enter, which pytest's are not.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, pytest.MonkeyPatch.context() as patch:
        Path(folder).chmod(0o711)
        # The tests may themselves be a job on a real cluster.
        for name in list(os.environ):
            if name.startswith(("SLURM_", "SBATCH_", "SCANCEL_", "SQUEUE_", "SINFO_")):
                patch.delenv(name)
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        started = subprocess.run([script, "start", folder], capture_output=True, text=True)
        if started.returncode == NOT_ON_LOOPBACK:
            pytest.skip(started.stderr)
        assert started.returncode == 0, started.stderr
        yield
        run(script, "stop", folder)


def submit(tasks, **variables):
    script = (SCRIPTS / "slurm-array.sh", "reports", *BLUR, "-o", "out/")
    return run("sbatch", "--parsable", f"--array={tasks}", *script, **variables)


def states():
    return run("squeue", "--noheader", "--array", "--format=%T").split()


def wait_for_the_queue():
    wait_for(lambda: not states())


def outputs():
    return list(Path("out").glob("[0-9]*.npy"))


def wait_until_only_shard_1_is_under_way():
    wait_for(lambda: len(reports()) == SHARDS - 1 and len(outputs()) > total("ok"))


def test_a_killed_task_is_run_again(slurm, plain):
    Path("slow").touch()
    first = submit("0-2")
    wait_until_only_shard_1_is_under_way()
    run("scancel", "--batch", "--signal=KILL", f"{first}_1")
    wait_for_the_queue()
    assert len(outputs()) < FILES

    Path("slow").unlink()
    second = submit("1", GPUIMG_SHARDS=str(SHARDS))
    wait_for_the_queue()
    assert contents("out") == plain
    assert total("skipped", f"shard-1-job-{second}-*") > 0
    assert total("ok") + total("skipped") == FILES

    assert f"{FILES} inputs in 3 reports" in merged("-o", "night.html")
    assert Path("night.html").stat().st_size > 0


@pytest.mark.parametrize("output", ["blurred.zarr", "cells.csv"])
def test_one_volume_is_split_and_a_killed_task_run_again(slurm, monkeypatch, output):
    monkeypatch.setenv("GPUIMG", str(PROGRAM))
    np.save("in.npy", noise((24, 512, 512)))
    step = (
        "median --radius 2,2,1 --chunks 16,16,8" if output.endswith("zarr") else "ivote3 --radius 2"
    )
    work = [*step.split(), "in.npy", "--backend", "cpu"]
    run(PROGRAM, *work, "-o", f"one/{output}")
    task = [
        SCRIPTS / "slurm-array.sh",
        "reports",
        *work,
        "--split",
        "--memory",
        "16M",
        "-o",
        output,
    ]
    first = run("sbatch", "--parsable", "--array=1", *task, GPUIMG_SHARDS="3")
    wait_for(lambda: any(Path(f".gpuimg-{output}.blocks").glob("done/*")))
    run("scancel", "--batch", "--signal=KILL", f"{first}_1")
    run("sbatch", "--array=0,2", *task, GPUIMG_SHARDS="3")
    wait_for_the_queue()
    assert not Path(output).exists()

    run("sbatch", "--array=1", *task, GPUIMG_SHARDS="3")
    wait_for_the_queue()
    assert reports("shard-1-*")[0]["items"][0]["results"]["resumed_blocks"] > 0
    assert "1 input in 3 reports: 1 ok" in merged()
    run(PROGRAM, "compare", output, f"one/{output}")


def test_a_requeued_task_reports_each_attempt(slurm, plain):
    Path("slow").touch()
    task = f"{submit('0-2')}_1"
    wait_until_only_shard_1_is_under_way()
    run("scontrol", "requeue", task)
    wait_for(lambda: states() == ["PENDING"])
    assert 0 < total("ok", "shard-1-*-try-0") < FILES / SHARDS  # So SIGTERM reached gpuimg.

    Path("slow").unlink()
    # Slurm would wait two minutes, and refuses a start within the second of the requeue.
    run("scontrol", "update", f"JobId={task}", "StartTime=now+2")
    wait_for_the_queue()
    assert contents("out") == plain
    assert len(reports("shard-1-*")) == 2
    assert total("ok") == FILES
    assert f"{FILES} inputs in 4 reports: {FILES} ok" in merged()


def test_part_of_an_array_is_not_taken_for_a_whole_one(slurm, plain):
    submit("2", GPUIMG_SHARDS=str(SHARDS))
    wait_for_the_queue()
    before = contents("out")
    low, high = submit("0"), submit("1")
    wait_for_the_queue()
    assert "set GPUIMG_SHARDS=3" in Path(f"slurm-{low}_0.out").read_text()
    assert "set GPUIMG_SHARDS" in Path(f"slurm-{high}_1.out").read_text()
    assert contents("out") == before


@pytest.fixture
def parallel(tmp_path, monkeypatch):
    needs("parallel")
    monkeypatch.setenv("PARALLEL_HOME", str(tmp_path))
    return SCRIPTS / "parallel.sh"


def test_parallel_passes_patterns_and_quotes_on(parallel, plain):
    folder = "it's $HOME; a\nb"
    Path("hosts").write_text("# A colon is this machine, without ssh.\n:\n")
    run(parallel, "--sshloginfile", "hosts", "2", "reports", *BLUR, "-o", f"{folder}/{{stem}}.npy")
    assert contents(folder) == plain
    assert (len(reports()), total("ok")) == (2, FILES)


def test_parallel_is_stopped_and_resumed(parallel, plain):
    command = [parallel, str(SHARDS), "reports", *BLUR, "-o", "out/"]
    Path("slow").touch()
    with subprocess.Popen(command) as first:
        try:
            wait_until_only_shard_1_is_under_way()
        finally:
            first.terminate()
    assert len(reports()) == SHARDS
    assert total("ok") < FILES

    Path("slow").unlink()
    run(*command)
    assert contents("out") == plain
    assert (len(reports()), total("ok")) == (2 * SHARDS, FILES)


def test_parallel_fails_when_an_input_does(parallel, plain):
    Path("in/broken.npy").write_text("not an array")
    run(parallel, "2", "reports", *BLUR, "-o", "out/", status=1)
    assert contents("out") == plain
    assert total("failed") == 1
