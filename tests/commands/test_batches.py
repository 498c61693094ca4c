"""Batch control: --resume, --shard, --from-list, --dry-run, --fail-fast, and files side by side."""

import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from conftest import PROGRAM
from folders import JOURNAL, files_in, read_json, same_files, save

BLUR = "convolve in -o out/ --kernel gaussian:1"


def make_inputs(count=4, shape=(6, 20, 24)):
    for i in range(count):
        save(f"in/{i:02}.npy", np.random.default_rng(i).random(shape, dtype=np.float32))


def statuses(gpuimg, command, **options):
    gpuimg(f"{command} --report r.json", **options)
    return [item["status"] for item in read_json("r.json")["items"]]


def test_resume_skips_what_a_plain_run_has_finished(gpuimg):
    make_inputs()
    gpuimg(BLUR)
    Path("out/02.npy").unlink()
    assert statuses(gpuimg, f"{BLUR} --resume") == ["skipped", "skipped", "ok", "skipped"]
    report = read_json("r.json")
    assert report["totals"] == {"ok": 1, "failed": 0, "skipped": 3}
    assert report["items"][0]["reason"] == "up to date"
    assert report["items"][0]["outputs"] == ["out/00.npy"]


@pytest.mark.parametrize(
    "change",
    [
        lambda: os.utime("in/01.npy"),
        lambda: os.utime("in/01.npy", (1, 1)),
        lambda: os.truncate("out/01.vol", 100),
        lambda: os.unlink("out/01.vol.nhdr"),
        lambda: os.unlink("spectra/01.tif"),
    ],
    ids=["newer input", "older input", "cut output", "lost header", "lost side output"],
)
def test_resume_does_again_what_has_changed(gpuimg, change):
    make_inputs(3)
    command = "fft-filter in -o out/ --format vol --spectrum spectra/ --resume"
    gpuimg(command)
    before = files_in("out")
    change()
    assert statuses(gpuimg, command) == ["skipped", "ok", "skipped"]
    assert files_in("out") == before


@pytest.mark.parametrize(
    "more", ["--border wrap", "--type f64", "--per-plane", "--spacing 2", "--preview p/"]
)
def test_resume_does_again_with_other_parameters(gpuimg, more):
    make_inputs(2)
    gpuimg(BLUR)
    assert statuses(gpuimg, f"{BLUR} --resume {more}") == ["ok", "ok"]
    assert statuses(gpuimg, f"{BLUR} --resume {more} --threads 1 -v") == ["skipped"] * 2


def test_resume_notices_an_edited_kernel_and_an_overwritten_output(gpuimg):
    make_inputs(2)
    command = "convolve in -o out/ --kernel k.txt --resume"
    for kernel in ("1 2 1", "1 2 3 2 1"):
        Path("k.txt").write_text(kernel)
        assert statuses(gpuimg, command) == ["ok", "ok"]
    gpuimg("convolve in/01.npy -o out/01.npy --kernel box:3")
    assert statuses(gpuimg, command) == ["skipped", "ok"]


def test_resume_does_again_on_another_back_end(gpuimg, cuda):
    make_inputs(2)
    gpuimg(BLUR)
    assert statuses(gpuimg, f"{BLUR} --resume", backend=cuda) == ["ok", "ok"]
    assert statuses(gpuimg, f"{BLUR} --resume", backend=cuda) == ["skipped"] * 2


def test_resume_survives_a_move_and_a_torn_journal(gpuimg):
    make_inputs(3)
    gpuimg(f"{BLUR} --threads 1")
    (journal,) = Path("out", JOURNAL).iterdir()
    journal.write_bytes(b"junk" + journal.read_bytes()[:-12])
    for folder in ("in", "out"):
        shutil.copytree(folder, f"moved/{folder}")
    command = "convolve moved/in -o moved/out/ --kernel gaussian:1 --resume"
    assert statuses(gpuimg, command) == ["skipped", "skipped", "ok"]
    assert statuses(gpuimg, command) == ["skipped"] * 3


def test_each_process_has_a_journal_file_of_its_own_and_the_latest_counts(gpuimg):
    make_inputs(4)
    gpuimg(f"{BLUR} --shard 0/2")
    first = {path: path.read_bytes() for path in Path("out", JOURNAL).iterdir()}
    gpuimg(f"{BLUR} --shard 1/2")
    assert len(os.listdir(f"out/{JOURNAL}")) == 2
    assert first == {path: path.read_bytes() for path in first}
    for fill in range(10):  # Past a name of two digits.
        command = f"{BLUR} --border constant --fill {fill} --resume"
        assert statuses(gpuimg, command) == ["ok"] * 4
        assert statuses(gpuimg, command) == ["skipped"] * 4


def test_a_journal_that_is_one_file_is_read_and_taken_over(gpuimg):
    make_inputs(6)
    command = "convolve in -o '{dir}/{stem}_blur.npy' --kernel box:3 --resume"
    gpuimg(command)
    journal = Path("in", JOURNAL)
    records = next(journal.iterdir()).read_bytes()
    shutil.rmtree(journal)
    journal.write_bytes(records)
    assert statuses(gpuimg, command) == ["skipped"] * 6
    for name in ("00", "01", "02"):
        os.utime(f"in/{name}.npy")
    arguments = [PROGRAM, *shlex.split(command), "--backend", "cpu", "-q", "--shard"]
    shards = [subprocess.Popen([*arguments, f"{i}/3"]) for i in range(3)]
    assert [shard.wait() for shard in shards] == [0] * 3
    assert statuses(gpuimg, command) == ["skipped"] * 6
    assert len(files_in("in")) == 12


def test_resume_takes_no_result_beside_the_inputs_for_an_input(gpuimg):
    make_inputs(2)
    command = "convolve in -o '{dir}/{stem}_blur.npy' --kernel box:3 --resume"
    gpuimg(command)
    assert statuses(gpuimg, command) == ["skipped"] * 2
    gpuimg("convert in -o out/")
    assert "replace an input" in gpuimg("convert out -o out/ --resume", status=2).stderr


def test_resume_spares_a_file_that_has_taken_a_results_name(gpuimg):
    make_inputs(1)
    command = "convolve in -o '{dir}/{stem}_blur.npy' --kernel box:3"
    gpuimg(command)
    assert statuses(gpuimg, f"{command} --resume") == ["skipped"]
    np.save("in/00_blur.npy", np.arange(6.0).reshape(2, 3))
    assert "replace an input" in gpuimg(f"{command} --resume", status=2).stderr
    assert np.load("in/00_blur.npy").shape == (2, 3)


def test_resume_takes_no_folder_of_results_for_a_stack(gpuimg):
    for name in ("a/0", "a/1", "b/0", "b/1"):
        save(f"in/{name}.npy", np.ones((4, 5), np.float32))
    command = "convert in -r --stack -o '{dir}/{stem}.tif' --resume"
    gpuimg(command)
    assert statuses(gpuimg, command) == ["skipped"] * 2


def test_resume_remembers_how_many_points_there_were(gpuimg):
    make_inputs(2)
    gpuimg("lmax in -o out/ --radius 2")
    assert statuses(gpuimg, "lmax in -o out/ --radius 2 --resume") == ["skipped"] * 2
    for item in read_json("r.json")["items"]:
        rows = Path(item["outputs"][0]).read_text().splitlines()
        assert item["results"] == {"points": len(rows) - 1}


def test_base_is_the_stem_up_to_its_last_underscore(gpuimg):
    for name in ("sub-1_run-2_T1w", "plain", "_DSC1"):
        save(f"in/{name}.npy", np.ones((2, 2), np.uint8))
    gpuimg("convert in -o 'out/{base}_mask.npy'")
    assert sorted(files_in("out")) == ["_DSC1_mask.npy", "plain_mask.npy", "sub-1_run-2_mask.npy"]


@pytest.mark.parametrize("command", ["info in", "lmax in/00.npy --radius 1 -o - -q --backend cpu"])
def test_a_closed_pipe_ends_a_listing_in_silence(command):
    make_inputs(8)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([PROGRAM, *command.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


def test_a_dry_run_finds_a_missing_mask(gpuimg):
    make_inputs(2)
    save("masks/00.npy", np.ones((6, 20, 24), np.uint8))
    done = gpuimg("biascorrect in --mask masks/ -o out/ --dry-run", status=1)
    assert done.stdout == "in/00.npy -> out/00.npy\n"
    assert "masks/01.npy" in done.stderr


def test_a_closed_pipe_does_not_end_a_batch():
    make_inputs(8)
    reader, writer = os.pipe()
    os.close(reader)
    command = [PROGRAM, *BLUR.split(), "-v", "--backend", "cpu", "--report", "r.json"]
    assert subprocess.run(command, stdout=writer, stderr=writer, timeout=120).returncode == 0
    os.close(writer)
    assert read_json("r.json")["totals"]["ok"] == 8


@pytest.mark.parametrize("closed", [(0, 1, 2), (1, 2)])
def test_closed_standard_streams_leave_the_outputs_clean(gpuimg, closed):
    make_inputs(100)
    gpuimg("convert in -o calm/")
    gpuimg("convert in -v -o out/", preexec_fn=lambda: [os.close(stream) for stream in closed])
    assert same_files("out", "calm")


def test_a_table_for_a_closed_standard_output_is_a_failure(gpuimg):
    make_inputs(1)
    gpuimg("lmax in/00.npy --radius 1 -o -", status=1, preexec_fn=lambda: os.close(1))


@pytest.mark.parametrize("shards", [1, 3, 7, 30])
def test_shards_cover_the_list_once_and_evenly(gpuimg, shards):
    sizes = np.random.default_rng(shards).integers(1, 600, 24)
    for i, size in enumerate(sizes):
        save(f"in/{i:02}.npy", np.zeros((size, 1000), np.uint8))
    names = sorted(f"in/{name}" for name in os.listdir("in"))
    parts = []
    for index in range(shards):
        given = " ".join(np.random.default_rng(index).permutation(names))
        listed = gpuimg(f"convert {given} -o out/ --dry-run --shard {index}/{shards}").stdout
        parts.append([line.split(" -> ")[0] for line in listed.splitlines()])
    assert sorted(name for part in parts for name in part) == names
    loads = [sum(os.path.getsize(name) for name in part) for part in parts]
    assert max(loads) - min(loads) <= sizes.max() * 1000 + 128


def test_report_tells_when_shards_saw_different_lists(gpuimg):
    make_inputs(4)
    gpuimg(f"{BLUR} --shard 0/2 --report r/0.json")
    os.unlink("in/00.npy")
    gpuimg(f"{BLUR} --shard 1/2 --report r/1.json")
    assert "different inputs" in gpuimg("report r", status=1).stdout
    gpuimg(f"{BLUR} --shard 0/2 --resume --report r/again.json")
    gpuimg("report r")


def test_report_tells_when_shards_had_different_parameters(gpuimg):
    make_inputs(4)
    gpuimg(f"{BLUR} --shard 0/2 --report r/0.json")
    gpuimg(f"{BLUR} --shard 1/2 --border wrap --report r/1.json")
    assert "different parameters" in gpuimg("report r", status=1).stdout


@pytest.mark.parametrize("option", ["--shard 4/4", "--shard 1", "--shard -1/2", "--device 0,x"])
def test_a_wrong_batch_option_is_refused(gpuimg, option):
    make_inputs(1)
    assert option.split()[0] in gpuimg(f"{BLUR} {option}", status=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        b"in/00.npy\nin/a b.npy\n",
        b'\xef\xbb\xbfin/00.npy\r\n\r\n# a note\r\n "in/a b.npy" ,\r\nin/00.npy',
        b"in/00.npy\0in/a b.npy\0",
        "in/00.npy\r\nin/a b.npy\r\n".encode("utf-16"),
    ],
)
def test_a_list_is_read_as_people_save_it(gpuimg, text):
    make_inputs(3)
    os.rename("in/01.npy", "in/a b.npy")
    Path("list.txt").write_bytes(text)
    gpuimg("convert --from-list list.txt -o out")
    assert sorted(files_in("out")) == ["00.npy", "a b.npy"]


def test_a_list_may_come_from_stdin_but_not_be_empty(gpuimg):
    make_inputs(2)
    gpuimg("convert --from-list - -o out", input="in/01.npy\n")
    assert list(files_in("out")) == ["01.npy"]
    assert "names no input" in gpuimg("convert --from-list - -o out", input="", status=2).stderr


def test_a_list_may_repeat_itself_and_name_what_is_gone(gpuimg):
    make_inputs(2)
    Path("list.txt").write_bytes("in\nin/00.npy\n./in/01.npy\ngone/\n".encode("utf-16"))
    with Path("list.txt").open() as names:
        done = gpuimg("convert --from-list - -o out", stdin=names, status=1)
    assert "gone/: there is no such folder" in done.stderr
    assert sorted(files_in("out")) == ["00.npy", "01.npy"]


def test_a_dry_run_lists_the_work_and_writes_nothing(gpuimg):
    make_inputs(2)
    Path("in/bad.npy").write_text("not an array")
    before = files_in()
    done = gpuimg(f"{BLUR} --dry-run --report r.json", status=1)
    assert done.stdout.splitlines() == ["in/00.npy -> out/00.npy", "in/01.npy -> out/01.npy"]
    assert "in/bad.npy" in done.stderr
    assert files_in() == before
    assert not Path("out").exists()


def test_fail_fast_writes_nothing_after_the_first_failure(gpuimg):
    make_inputs(12)
    broken = np.ones((60, 200, 200), np.float32)
    broken[-1, -1, -1] = np.nan
    np.save("in/02.npy", broken)
    found = statuses(gpuimg, "fft-filter in -o out/ --fail-fast", status=1)
    assert found == ["ok", "ok", "failed"] + ["skipped"] * 9
    assert read_json("r.json")["stopped"] == "fail-fast"
    assert sorted(files_in("out")) == ["00.npy", "01.npy"]


@pytest.mark.parametrize(
    "operation",
    [
        "convolve --kernel gaussian:2 --method fft",
        "fft-filter",
        "lmax --radius 2",
        "ivote3 --radius 3",
        "sift --per-plane",
        "biascorrect --degree 2",
    ],
)
def test_files_side_by_side_give_the_bytes_of_one_at_a_time(gpuimg, backend, operation):
    for i, side in enumerate([40, 32, 260, 36, 48, 40, 200, 33]):
        noise = np.random.default_rng(i).random((20, side, side), dtype=np.float32)
        save(f"in/{i}.npy", (ndimage.gaussian_filter(noise, 1.5) - 0.5) * 4 + 0.6)
    gpuimg(f"{operation} in -o one/ --memory 32M --threads 1", backend)
    gpuimg(f"{operation} in -o many/ --memory 32M --report r.json", backend)
    assert len(files_in("one")) >= 8
    assert same_files("one", "many")
    assert read_json("r.json")["memory_bytes"] <= 32 << 20


def test_overlapped_slabs_give_the_bytes_of_the_whole(gpuimg, backend):
    save("in.npy", np.random.default_rng(1).integers(0, 4096, (400, 256, 256), dtype=np.uint16))
    command = "convolve in.npy --kernel gaussian:1 --border wrap"
    gpuimg(f"{command} -o whole/a.npy", backend)
    gpuimg(f"{command} -o cut/a.npy --memory 96M --report r.json", backend)
    assert read_json("r.json")["items"][0]["results"]["slabs"] > 2
    assert same_files("whole", "cut")


def test_two_workers_share_the_list(gpuimg, cuda):
    make_inputs(40)
    gpuimg(BLUR, cuda)
    gpuimg("convolve in -o two/ --kernel gaussian:1 --device 0,0 --report r.json", cuda)
    assert len(read_json("r.json")["devices"]) == 2
    assert same_files("out", "two")
    gpuimg(f"{BLUR} --device all", cuda)
    assert "no GPU 99" in gpuimg(f"{BLUR} --device 0,99", cuda, status=3).stderr
