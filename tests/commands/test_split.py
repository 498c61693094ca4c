"""One volume in many runs: --split, and --resume within it."""

import json
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from conftest import PROGRAM
from stores import files_in, hidden_files, noise, read_array

STORE = "--chunks 8,8,4 --levels 5"
MEMORIES = ["1G", "3M", "6M"]


def tissue(shape=(24, 96, 130), seed=0):
    """Cells in a camera's noise, and a saturated patch that lies across every seam."""
    rng = np.random.default_rng(seed)
    sigma = (0,) * (len(shape) - 3) + (2, 2, 2)
    image = rng.poisson(100 + ndimage.gaussian_filter((rng.random(shape) < 3e-4) * 4e4, sigma))
    image[..., 10:14, 40:56, 20:110] = 900
    return np.uint16(image)


def start(command, backend="cpu"):
    return subprocess.Popen(
        [PROGRAM, *shlex.split(command), "--backend", backend], stderr=subprocess.PIPE, text=True
    )


def all_at_once(command, count, backend="cpu"):
    runs = [
        start(f"{command} --split --shard {i}/{count} --resume --memory {MEMORIES[i % 3]}", backend)
        for i in range(count)
    ]
    for run in runs:
        said = run.communicate(timeout=100)[1]
        assert run.returncode == 0, said


def results(path="r.json"):
    return json.loads(Path(path).read_text())["items"][0]["results"]


def contents(path):
    return files_in(path) if Path(path).is_dir() else Path(path).read_bytes()


@pytest.mark.parametrize(
    ("work", "kind"),
    [
        (
            "convolve in.npy --kernel gaussian:1.5 --method separable"
            f" ! resize --bin 2,1,1 {STORE}",
            "zarr",
        ),
        (f"median in.npy --radius 1 {STORE} --zarr-format 2", "zarr"),
        ("lmax in.npy --radius 2 --subvoxel", "csv"),
        ("lmax in.npy --radius 1 --max-count 40 --minima", "csv"),
        (
            "convolve in.npy --kernel dog:1:2 --method separable"
            " ! lmax --threshold auto --per-plane",
            "csv",
        ),
        ("ivote3 in.npy --radius 3 --iterations 3 --measure", "csv"),
    ],
)
def test_shards_at_once_give_one_runs_bytes(gpuimg, backend, work, kind):
    np.save("in.npy", tissue())
    gpuimg(f"{work} -o one.{kind} --preview one.ppm", backend)
    all_at_once(f"{work} -o many.{kind} --preview many.ppm", 5, backend)
    assert contents(f"many.{kind}") == contents(f"one.{kind}")
    assert contents("many.ppm") == contents("one.ppm")
    assert not hidden_files()


@pytest.mark.parametrize("seed", range(6))
def test_shards_of_any_number_and_order(gpuimg, seed):
    rng = np.random.default_rng(seed)
    shape = [(3, 6, 40, 50), (70, 200), (40, 9, 9), (1, 1, 300), (7, 1, 30, 30), (20, 60, 70)][seed]
    np.save("in.npy", noise(shape, seed=seed) // 50)
    for work, kind in (
        (f"convert in.npy {STORE}", "zarr"),
        ("lmax in.npy --radius 2 --subvoxel", "csv"),
    ):
        gpuimg(f"{work} -o one.{kind}")
        # Some shards of a first try, with another count.
        gpuimg(f"{work} -o many.{kind} --split --shard 1/3 --resume")
        count = rng.integers(2, 12)
        for shard in rng.permutation(count):
            gpuimg(f"{work} -o many.{kind} --split --shard {shard}/{count} --resume")
        assert contents(f"many.{kind}") == contents(f"one.{kind}")
    assert not hidden_files()


def test_blocks_go_again_where_a_shard_saw_too_little(gpuimg):
    """The noisy band hides faint cells from its shard, and one voxel drowns others' votes."""
    image = np.float32(tissue((16, 256, 64))) * 1e-3
    image[:, :64] += np.random.default_rng(0).normal(0, 0.2, image[:, :64].shape)
    image[8, 250, 30] = 1e7
    np.save("in.npy", image)
    gpuimg("ivote3 in.npy --radius 3 -o one.csv --votes one.npy")
    gpuimg("ivote3 in.npy --radius 3 -o cut.csv --resume --memory 9M")
    for shard in range(4):
        gpuimg(f"ivote3 in.npy --radius 3 -o many.csv --votes many.npy --split --shard {shard}/4")
    assert contents("many.csv") == contents("cut.csv") == contents("one.csv")
    assert contents("many.npy") == contents("one.npy")


def test_planes_are_divided_for_an_fft(gpuimg):
    np.save("in.npy", np.float32(tissue()))
    work = f"fft-filter in.npy --per-plane --lowpass 9 {STORE}"
    gpuimg(f"{work} -o one.zarr")
    all_at_once(f"{work} -o many.zarr", 3)
    np.testing.assert_allclose(read_array("many.zarr/0"), read_array("one.zarr/0"), atol=1e-2)


@pytest.mark.parametrize(
    ("work", "status", "words"),
    [
        ("fft-filter in.npy ! lmax -o a.csv", 1, "cannot divide"),
        ("biascorrect in.npy -o a.zarr", 1, "cannot divide"),
        ("convert in.npy -o a.tif", 2, "needs a .zarr"),
        ("lmax in.npy -o -", 2, "needs a .zarr"),
        ("sift in.npy -o a.csv", 2, "needs a .zarr"),
        ("lmax in.npy -o a.csv --repeat 1", 2, "in one run"),
    ],
)
def test_what_cannot_be_divided_is_refused(gpuimg, work, status, words):
    np.save("in.npy", tissue())
    assert words in gpuimg(f"{work} --split --shard 0/2", status=status).stderr
    assert [path.name for path in Path().iterdir()] == ["in.npy"]


def test_shards_must_agree_and_reports_say_what_is_missing(gpuimg):
    np.save("in.npy", tissue())
    work = "lmax in.npy -o a.csv --counts counts.csv --threshold 200"
    for shard in (0, 2):
        said = gpuimg(f"{work} --split --shard {shard}/4 --report reports/{shard}.json").stderr
    assert "waits for shards 1, 3" in said
    assert "blocks of shards 1, 3 are missing" in gpuimg("report reports", status=1).stdout
    for other, words in [
        ("--minima --split --shard 1/4", "(with minima=false)"),
        ("--measure --resume", "(without measure=true)"),
        ("", "give --resume"),
    ]:
        assert words in gpuimg(f"{work} {other}", status=1).stderr
    assert not Path("a.csv").exists()
    assert not Path("counts.csv").exists()
    gpuimg(f"{work} --resume --report reports/end.json")
    assert results("reports/end.json")["resumed_blocks"] == 2
    assert "1 ok" in gpuimg("report reports").stdout
    assert Path("counts.csv").read_text().endswith(f",{results('reports/end.json')['points']}\n")
    assert "1 up to date" in gpuimg(f"{work} --split --shard 1/4 --resume").stderr
    gpuimg(f"{work} --split --shard 0/4")
    np.save("in.npy", tissue(seed=1))
    assert "other input files" in gpuimg(f"{work} --split --shard 1/4", status=1).stderr


def test_a_batch_of_stores_has_one_table_of_counts(gpuimg):
    for name in "abc":
        np.save("in.npy", tissue(seed=ord(name)))
        gpuimg(f"convert in.npy -o in/{name}.zarr {STORE}")
    gpuimg("lmax in --threshold 200 -o one/ --counts one.csv")
    all_at_once("lmax in --threshold 200 -o many/ --counts many.csv", 4)
    assert contents("many.csv") == contents("one.csv")


def test_a_block_that_lost_a_file_is_made_again(gpuimg):
    np.save("in.npy", tissue())
    work = f"convert in.npy {STORE} --memory 200K"
    gpuimg(f"{work} -o one.zarr")
    gpuimg(f"{work} -o a.zarr --split --shard 0/2")
    Path(".gpuimg-a.zarr.blocks/shared").unlink()
    assert (
        "(with levels=5)"
        in gpuimg(f"{work.replace('levels 5', 'levels 2')} -o a.zarr --resume", status=1).stderr
    )
    first, *_, last = sorted(Path(".gpuimg-a.zarr.blocks/store").glob("[01]/c/*/*/*"))
    first.unlink()
    last.write_bytes(b"")
    gpuimg(f"{work} -o a.zarr --resume")
    assert files_in("a.zarr") == files_in("one.zarr")
    shutil.rmtree("a.zarr/0/c/1")
    assert "wrote" in gpuimg(f"{work} -o a.zarr --resume").stderr


def test_results_may_go_into_the_input_store(gpuimg):
    np.save("in.npy", tissue())
    gpuimg("convert in.npy -o a.zarr")
    work = "lmax a.zarr --max-count 5 --split -o a.zarr/tables/c.csv"
    assert "cannot write" in gpuimg(f"{work} --shard 0/2 --preview in.npy/p.ppm", status=1).stderr
    for shard in range(2):
        gpuimg(f"{work} --shard {shard}/2")
    assert len(Path("a.zarr/tables/c.csv").read_text().splitlines()) == 6


def test_a_changed_store_is_not_up_to_date(gpuimg):
    np.save("in.npy", tissue())
    gpuimg(f"convert in.npy -o a.zarr {STORE}")
    for expected in ("wrote", "up to date"):
        assert expected in gpuimg("convert a.zarr -o b.zarr --resume").stderr
    Path("a.zarr/0/c/0/0/0").unlink()
    assert "wrote" in gpuimg("convert a.zarr -o b.zarr --resume").stderr


@pytest.mark.parametrize(
    ("work", "output"),
    [
        (f"median in.npy --radius 1 {STORE}", "a.zarr"),
        ("ivote3 in.npy --radius 2 --iterations 2", "a.csv"),
    ],
)
def test_a_killed_run_makes_no_block_again(gpuimg, work, output):
    np.save("in.npy", tissue((48, 256, 256)))
    gpuimg(f"{work} -o one/{output}")
    run = start(f"{work} -o {output} --memory 8M --resume --threads 1")
    while run.poll() is None and len(list(Path(f".gpuimg-{output}.blocks").glob("done/*"))) < 2:
        time.sleep(0.001)
    run.kill()
    run.communicate()
    assert not Path(output).exists()
    done = len(list(Path(f".gpuimg-{output}.blocks").glob("done/*")))
    gpuimg(f"{work} -o {output} --memory 8M --resume --report r.json")
    assert (results()["resumed_blocks"], results()["made_blocks"]) == (
        done,
        results()["slabs"] - done,
    )
    assert contents(output) == contents(f"one/{output}")
    assert not hidden_files()


@pytest.mark.parametrize("shard", ["", "--split --shard 1/2"])
@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_kill_at_any_moment_leaves_a_whole_store(gpuimg, shard):
    """strace kills the run at each of its renames in turn."""
    np.save("in.npy", noise((8, 32, 64)))
    work = "convert in.npy --chunks 4,4,2 --levels 4 --memory 60K --threads 1"
    gpuimg(f"{work} -o new.zarr")
    for moment in range(1, 100):
        gpuimg("convert in.npy --crop :9,:9 -o a.zarr")
        older = files_in("a.zarr")
        if shard:
            gpuimg(f"{work} -o a.zarr --split --shard 0/2")
        killer = ["strace", "-fo/dev/null", f"-einject=/^rename:signal=KILL:when={moment}"]
        run = subprocess.run(
            [*killer, PROGRAM, *shlex.split(f"{work} -o a.zarr {shard} --backend cpu")],
            capture_output=True,
            text=True,
        )
        if "ptrace" in run.stderr.lower():
            pytest.skip("this system lets no process be traced")
        left = "a.zarr" if Path("a.zarr").exists() else ".gpuimg-old-a.zarr"
        assert files_in(left) in (older, files_in("new.zarr"))
        gpuimg(f"{work} -o a.zarr --resume")
        assert files_in("a.zarr") == files_in("new.zarr")
        assert not hidden_files()
        if run.returncode == 0:
            break
    assert 8 < moment < 99
