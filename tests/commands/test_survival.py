"""What may happen to a night's batch. The other inputs finish, and nothing partial is left."""

import contextlib
import csv
import ctypes
import fcntl
import json
import os
import random
import resource
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
import tifffile

from conftest import PROGRAM
from folders import files_in, read_json, same_files, save

BLUR = "convolve in --kernel gaussian:2 --format vol"
AWKWARD_NAMES = ['a "quoted" one', "<b>&amp;", "two\nlines", "=SUM(A1)"]


def make_inputs(count, shape=(24, 96, 96)):
    for i in range(count):
        save(f"in/{i:03}.npy", np.random.default_rng(i).integers(0, 4096, shape, dtype=np.uint16))


def start(command, backend="cpu", **options):
    arguments = [PROGRAM, *shlex.split(command), "--backend", backend]
    return subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **options)


def wait_for(pattern, process):
    while not any(Path().glob(pattern)):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)


def failures(report="r.json"):
    return {item["input"]: item["error"] for item in read_json(report)["items"] if item["error"]}


def test_fifty_kills_each_followed_by_resume_lose_nothing(gpuimg):
    make_inputs(12)
    gpuimg(f"{BLUR} -o calm/ --report r.json")
    duration, moments = read_json("r.json")["wall_s"], random.Random(8)
    command = f"{BLUR} -o out/ --resume --report out/r.json"
    kills = with_leftovers = 0
    while kills < 50 or not with_leftovers:
        for output in Path("out").glob("0*"):
            if moments.random() < 0.7:
                output.unlink()
        with start(command) as process:
            process.stderr.readline()
            time.sleep(moments.uniform(0, duration) * moments.random())
            process.kill()
        kills += process.returncode == -signal.SIGKILL
        with_leftovers += any(Path("out").glob(".*.part"))
        for output in Path("out").glob("0*"):
            is_whole = output.read_bytes() == Path("calm", output.name).read_bytes()
            assert is_whole, output
        gpuimg(command)
        Path("out/r.json").unlink()
        assert same_files("out", "calm"), os.listdir("out")


def check_that_a_signal_stops_the_run(number, backend):
    make_inputs(2)
    # Minutes of work, if nothing stops it.
    save("in/slow.npy", np.zeros((200, 512, 512), np.uint8))
    command = "convolve in -o out/ --kernel gaussian:9 --repeat 10000 --report r.json"
    for small in Path("in").glob("0*"):
        np.save(small, np.ones((2, 2), np.uint8))

    def listen():
        signal.signal(number, signal.SIG_DFL)

    with start(command, backend, preexec_fn=listen) as process:
        wait_for("out/001.npy", process)
        wait_for("out/.*.part", process)
        process.send_signal(number)
        assert process.wait(30) == 128 + number
        assert "--resume" in process.stderr.read()
    assert sorted(files_in("out")) == ["000.npy", "001.npy"]
    report = read_json("r.json")
    assert report["stopped"] == "interrupted"
    assert [item["reason"] for item in report["items"]] == [None, None, "interrupted"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_cleans_up_and_reports(backend, number):
    check_that_a_signal_stops_the_run(number, backend)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_thread_that_a_preloaded_library_started_does_not_take_the_signal(monkeypatch, number):
    Path("monitor.cpp").write_text(
        "#include <unistd.h>\n#include <thread>\n"
        "static int started = (std::thread([] { for (;;) pause(); }).detach(), 1);\n"
    )
    compiler = os.environ.get("CXX", "c++")
    subprocess.run([compiler, "-shared", "-fPIC", "monitor.cpp", "-o", "monitor.so"], check=True)
    monkeypatch.setenv("LD_PRELOAD", "./monitor.so")
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0", prepend=":")
    check_that_a_signal_stops_the_run(number, "cpu")


def test_a_signal_ends_a_run_whose_log_nobody_reads():
    make_inputs(300, (2, 8, 8))
    folder = "o" * 200
    with start(f"{BLUR} -o {folder}/ -v --report r.json") as process:
        fcntl.fcntl(process.stderr, fcntl.F_SETPIPE_SZ, 4096)
        wait_for("o*/000.vol", process)
        count = 0
        while count != (count := len(os.listdir(folder))):
            time.sleep(0.5)
        process.terminate()
        assert process.wait(20) == 128 + signal.SIGTERM
    report = read_json("r.json")
    assert report["stopped"] == "interrupted"
    assert len(files_in(folder)) == 2 * report["totals"]["ok"]


def test_under_nohup_a_hangup_does_not_stop_the_run():
    make_inputs(600, (2, 8, 8))

    def nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    # Nobody reads its log yet, so the run cannot end before the signal.
    with start(f"{BLUR} -o {'o' * 200}/ -v", preexec_fn=nohup) as process:
        wait_for("o*/000.vol", process)
        process.send_signal(signal.SIGHUP)
        process.communicate()
    assert process.returncode == 0
    assert len(files_in("o" * 200)) == 2 * 600


def test_a_file_size_limit_fails_only_what_exceeds_it(gpuimg, backend):
    make_inputs(5)
    save("in/002.npy", np.zeros((64, 256, 256), np.uint16))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4 << 20, 4 << 20))

    gpuimg(f"{BLUR} -o out/ --report r.json", backend, status=1, preexec_fn=limit)
    assert list(failures()) == ["in/002.npy"]
    assert "cannot write" in failures()["in/002.npy"]
    assert len(files_in("out")) == 8


def with_own_mounts(mount, script):
    """Runs a shell script after `mount`, which no other process sees."""
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*private, mount], capture_output=True).returncode != 0:
        pytest.skip("a small disk cannot be mounted here")
    environment = {**os.environ, "GPUIMG": str(PROGRAM)}
    return subprocess.run(
        [*private, f"{mount}; {script}"], env=environment, capture_output=True, text=True
    )


def test_a_full_disk_fails_only_what_does_not_fit():
    make_inputs(5, (4, 32, 32))
    save("in/002.npy", np.zeros((64, 256, 256), np.uint16))
    Path("disk").mkdir()
    run = f'"$GPUIMG" {BLUR} -o disk/ --backend cpu --threads 1 --report r.json'
    done = with_own_mounts(
        "mount -t tmpfs -o size=4m none disk", f"{run}; s=$?; cp -r disk out; exit $s"
    )
    assert done.returncode == 1
    assert list(failures()) == ["in/002.npy"]
    assert "No space left" in failures()["in/002.npy"]
    assert len(files_in("out")) == 8


def test_scratch_that_the_disk_cannot_hold_is_refused_before_any_work():
    save("a.npy", np.zeros((32, 128, 128), np.uint8))
    Path("disk").mkdir()
    run = '"$GPUIMG" fft-filter a.npy -o disk/a.npy --memory 1M --backend cpu'
    done = with_own_mounts("mount -t tmpfs -o size=1m none disk", run)
    assert done.returncode == 1
    assert f"2M of scratch, but {Path('disk').resolve()} has 1M free" in done.stderr
    Path("roomy").mkdir()
    done = with_own_mounts("mount -t tmpfs -o size=1m none disk", f"{run} --scratch roomy")
    assert done.returncode == 0
    assert not files_in("roomy")


def in_control_group(files, arguments):
    """Runs gpuimg where the top control group has these files, in cgroup v2's and v1's places."""
    for name, text in files.items():
        for folder in ("groups", f"groups/{name.split('.')[0]}"):
            Path(folder).mkdir(exist_ok=True)
            Path(folder, name).write_text(f"{text}\n")
    done = with_own_mounts("mount --bind groups /sys/fs/cgroup", f'"$GPUIMG" {arguments}')
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000"}, 4096),
        ({"cpu.cfs_quota_us": 100000, "cpu.cfs_period_us": 100000}, 1),
        ({"cpu.cfs_quota_us": -1, "cpu.cfs_period_us": 100000}, 4096),
    ],
)
def test_the_threads_keep_to_a_control_groups_cpu_quota(files, cores):
    threads = json.loads(in_control_group(files, "info --json").stdout)["threads"]
    assert threads == min(cores, len(os.sched_getaffinity(0)))


@pytest.mark.parametrize("name", ["memory.max", "memory.high", "memory.limit_in_bytes"])
def test_the_slabs_keep_to_a_control_groups_memory(name):
    make_inputs(1, (64, 96, 96))
    in_control_group({name: 4 << 20}, f"{BLUR} -o out/ --backend cpu --report r.json")
    assert read_json("r.json")["memory_bytes"] <= 2 << 20


def limit_to(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


def skip_unless_it_starts(limit):
    if subprocess.run([PROGRAM, "--version"], preexec_fn=limit, capture_output=True).returncode:
        pytest.skip("a sanitizer needs more address space")


def check_that_it_is_done_or_says_why(done):
    """Takes a run from in/ to out/, and returns whether it was done."""
    assert done.returncode in (0, 1), done.stderr
    assert all(line.startswith("gpuimg: ") for line in done.stderr.splitlines()), done.stderr
    assert done.returncode == 0 or "ulimit" in done.stderr or "memory" in done.stderr
    written, calm = files_in("out"), files_in("calm")
    is_right = written == calm if done.returncode == 0 else written.items() <= calm.items()
    assert is_right
    shutil.rmtree("out", ignore_errors=True)
    return done.returncode == 0


def test_a_limit_on_processes_gives_fewer_threads_or_one_line(gpuimg, monkeypatch):
    skip_unless_it_starts(limit_to(resource.RLIMIT_AS, 4 << 30))
    # The limit does not bind root, and another user cannot enter pytest's folders.
    user = {"user": 54321, "group": 54321} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.chdir(folder)
        os.chmod(folder, 0o777)
        make_inputs(4)
        gpuimg(f"{BLUR} -o calm/")
        command = [shutil.copy(PROGRAM, "."), *f"{BLUR} -o out/ --backend cpu -q".split()]
        for processes in (1, 2, 3, 4):
            limit = limit_to(resource.RLIMIT_NPROC, processes)
            done = subprocess.run(
                command, preexec_fn=limit, capture_output=True, text=True, timeout=60, **user
            )
            is_done = check_that_it_is_done_or_says_why(done)
            assert len(done.stderr.splitlines()) == (0 if is_done else 1)
            assert is_done == (processes > 1) or not user


def test_a_limit_on_address_space_gives_fewer_threads_or_a_message(gpuimg):
    skip_unless_it_starts(limit_to(resource.RLIMIT_AS, 4 << 30))
    make_inputs(4)
    gpuimg(f"{BLUR} -o calm/")
    command = [PROGRAM, *f"{BLUR} -o out/ --backend cpu -q".split()]
    outcomes = []
    for mebibytes in (*range(24, 104, 4), 300, 600):
        limit = limit_to(resource.RLIMIT_AS, mebibytes << 20)
        done = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True, timeout=60)
        if done.returncode not in (127, -signal.SIGSEGV) or outcomes:  # Too little to be loaded.
            outcomes.append(check_that_it_is_done_or_says_why(done))
    assert outcomes[-1]


def test_inputs_that_vanish_or_rot_during_the_run_fail_alone():
    make_inputs(600, (2, 8, 8))
    # Nobody reads its log yet, so the run stands still long before its last inputs.
    with start(f"{BLUR} -o {'o' * 200}/ -v --report r.json") as process:
        wait_for("o*/000.vol", process)
        os.unlink("in/597.npy")
        os.truncate("in/598.npy", 150)
        process.communicate()
    assert process.returncode == 1
    assert list(failures()) == ["in/597.npy", "in/598.npy"]
    assert len(files_in("o" * 200)) == 2 * 598


def test_links_that_loop_end_and_are_named(gpuimg):
    make_inputs(2)
    Path("in/again").symlink_to(".")
    Path("in/self.npy").symlink_to("self.npy")
    gpuimg(f"{BLUR} -r -o out/ --report r.json", status=1)
    assert list(failures()) == ["in/self.npy"]
    assert len(files_in("out")) == 4


@pytest.mark.parametrize("output", ["in/out/", "'in/out/{stem}.vol'"])
def test_an_output_folder_inside_the_input_is_not_read(gpuimg, output):
    make_inputs(2)
    for _ in range(2):
        gpuimg(f"{BLUR} -r -o {output} --report r.json")
        assert read_json("r.json")["totals"]["ok"] == 2


def test_two_shards_write_to_one_folder(gpuimg):
    make_inputs(30)
    gpuimg(f"{BLUR} -o calm/")
    shards = [start(f"{BLUR} -o out/ --resume --shard {i}/2 -q") for i in range(2)]
    assert [(shard.communicate()[1], shard.returncode) for shard in shards] == [("", 0)] * 2
    assert same_files("out", "calm")
    gpuimg(f"{BLUR} -o out/ --resume --report r.json")
    assert read_json("r.json")["totals"]["skipped"] == 30


def test_a_failed_host_allocation_gives_smaller_blocks(gpuimg):
    save("in/a.npy", np.random.default_rng(1).integers(0, 255, (256, 512, 512), dtype=np.uint8))
    command = "convolve in --kernel gaussian:1 --threads 1"
    limit = limit_to(resource.RLIMIT_DATA, 300 << 20)
    skip_unless_it_starts(limit)
    gpuimg(f"{command} -o calm/")
    assert "smaller blocks" in gpuimg(f"{command} -o out/", preexec_fn=limit).stderr
    assert same_files("out", "calm")


def test_a_failure_after_two_shortages_of_memory_is_told_as_it_is(gpuimg):
    save("a.npy", np.zeros((256, 512, 512), np.uint8))
    memory = limit_to(resource.RLIMIT_DATA, 300 << 20)
    file_size = limit_to(resource.RLIMIT_FSIZE, 1 << 20)
    skip_unless_it_starts(memory)
    command = "convolve a.npy -o b.npy --kernel gaussian:1 --threads 1"
    done = gpuimg(command, status=1, preexec_fn=lambda: (memory(), file_size()))
    assert "b.npy: cannot write" in done.stderr


def test_a_shortage_of_memory_within_a_slice_is_tried_again(gpuimg, monkeypatch):
    # Or glibc may keep freed tiles in its heap, where they still count towards the limit.
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", str(1 << 17))
    Path("in").mkdir()
    for z in range(16):  # One tile each, which the decoder must hold beside the slab.
        plane = np.full((2048, 2048), z, np.uint8)
        tifffile.imwrite(f"in/{z}.tif", plane, compression="zlib", tile=plane.shape)
    for mebibytes in range(30, 44, 2):  # Room for the first slab, but not always for the tile too.
        limit = limit_to(resource.RLIMIT_DATA, mebibytes << 20)
        skip_unless_it_starts(limit)
        gpuimg("convert in --stack -o a.npy --threads 1", preexec_fn=limit)
        assert list(np.load("a.npy", mmap_mode="r")[:, -1, -1]) == list(range(16))


@contextlib.contextmanager
def gpu_with_only(free_bytes):
    """Takes the rest of the GPU's memory, as another user might."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    free, total, block = ctypes.c_size_t(), ctypes.c_size_t(), ctypes.c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    driver.cuCtxSetCurrent(context)
    driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    assert driver.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(free.value - free_bytes)) == 0
    try:
        yield
    finally:
        driver.cuMemFree_v2(block)
        driver.cuDevicePrimaryCtxRelease_v2(0)


def test_a_crowded_gpu_gives_smaller_blocks_and_fails_only_what_cannot_be_cut(gpuimg, cuda):
    save("in/a.npy", np.random.default_rng(1).integers(0, 255, (400, 512, 512), dtype=np.uint8))
    command = "convolve in --kernel gaussian:1 --report r.json"
    gpuimg(f"{command} -o calm/", cuda)
    with gpu_with_only(1200 << 20):
        gpuimg(f"{command} -o before/", cuda)
    assert read_json("r.json")["items"][0]["results"]["slabs"] > 1
    assert same_files("before", "calm")

    def crowded_after_the_start(command):
        with start(f"{command} --threads 1", cuda) as process:
            process.stderr.readline()
            process.send_signal(signal.SIGSTOP)
            with gpu_with_only(400 << 20):
                process.send_signal(signal.SIGCONT)
                return process.communicate()[1]

    make_inputs(200, (2, 8, 8))
    assert "smaller blocks" in crowded_after_the_start(f"{command} -o during/")
    is_same = files_in("during")["a.npy"] == files_in("calm")["a.npy"]
    assert is_same

    make_inputs(200, (32, 32))
    np.save("in/a.npy", np.zeros((4000, 4000), np.uint8))
    np.save("in/b.npy", np.zeros((32, 32), np.uint8))
    crowded_after_the_start("sift in -o features/ -v --report r.json")
    assert list(failures()) == ["in/a.npy"]
    assert "out of memory" in failures()["in/a.npy"]
    assert len(files_in("features")) == 201


@pytest.mark.parametrize("free_mb", [700, 1500])
def test_many_transforms_share_a_crowded_gpu(gpuimg, cuda, free_mb):
    for i in range(32):  # Each size takes plans of its own.
        shape = (901 + 7 * i, 1201 + 10 * i)
        save(f"in/{i:03}.npy", np.random.default_rng(i).integers(0, 255, shape, dtype=np.uint8))
    command = "fft-filter in --lowpass 11 --profile butterworth --order 1 --threads 16"
    gpuimg(f"{command} -o calm/", cuda)
    with gpu_with_only(free_mb << 20):
        gpuimg(f"{command} -o crowded/", cuda)
    assert same_files("crowded", "calm")


def test_awkward_names_stay_text_in_json_csv_and_junit(gpuimg):
    names = sorted(f"{name}.npy" for name in AWKWARD_NAMES)
    for name in names:
        save(name, np.ones((3, 3), np.uint8))
    inputs = shlex.join(names)
    gpuimg(f"convert {inputs} -o out/ --report r.json")
    assert [item["input"] for item in read_json("r.json")["items"]] == names
    gpuimg(f"convert {inputs} -o out/ --resume --report r.csv")
    with open("r.csv", newline="") as table:
        rows = list(csv.DictReader(table))
    assert [row["input"] for row in rows] == [("'" if n[0] == "=" else "") + n for n in names]
    assert {row["status"] for row in rows} == {"skipped"}
    gpuimg("compare out out --junit j.xml")
    assert sorted(case.get("name") for case in ET.parse("j.xml").iter("testcase")) == names
