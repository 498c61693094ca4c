"""What may happen to a night's batch. The other inputs finish, and nothing partial is left."""

import contextlib
import csv
import ctypes
import os
import random
import resource
import shlex
import signal
import subprocess
import time
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest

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


def test_a_full_disk_fails_only_what_does_not_fit():
    make_inputs(5, (4, 32, 32))
    save("in/002.npy", np.zeros((64, 256, 256), np.uint16))
    Path("disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=4m none disk"
    if subprocess.run([*private, mount], capture_output=True).returncode != 0:
        pytest.skip("a small disk cannot be mounted here")
    run = f"{shlex.quote(str(PROGRAM))} {BLUR} -o disk/ --backend cpu --threads 1 --report r.json"
    done = subprocess.run([*private, f"{mount}; {run}; s=$?; cp -r disk out; exit $s"])
    assert done.returncode == 1
    assert list(failures()) == ["in/002.npy"]
    assert "No space left" in failures()["in/002.npy"]
    assert len(files_in("out")) == 8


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


def test_a_failed_host_allocation_gives_smaller_slabs(gpuimg):
    save("in/a.npy", np.random.default_rng(1).integers(0, 255, (256, 512, 512), dtype=np.uint8))
    command = "convolve in --kernel gaussian:1 --threads 1"

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (300 << 20, 300 << 20))

    if subprocess.run([PROGRAM, "--version"], preexec_fn=limit, capture_output=True).returncode:
        pytest.skip("a sanitizer needs more address space")
    gpuimg(f"{command} -o calm/")
    assert "smaller slabs" in gpuimg(f"{command} -o out/", preexec_fn=limit).stderr
    assert same_files("out", "calm")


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


def test_a_crowded_gpu_gives_smaller_slabs_and_fails_only_what_cannot_be_cut(gpuimg, cuda):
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
    assert "smaller slabs" in crowded_after_the_start(f"{command} -o during/")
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
