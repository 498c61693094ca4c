"""Each bad input gets one line that names the culprit, the right status, and no output."""

import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from folders import files_in, save
from oracle import noise

FAILED, USAGE, NO_BACKEND = 1, 2, 3
WRITERS = {
    "npy": np.save,
    "tif": tifffile.imwrite,
    "png": lambda path, image: Image.fromarray(image).save(path),
    "jpg": lambda path, image: Image.fromarray(image).save(path),
}


@pytest.fixture(autouse=True)
def _good_input():
    np.save("in.npy", noise((9, 11)))


@pytest.fixture
def refused(gpuimg):
    def check(command, status, culprit, **options):
        before = files_in()
        done = gpuimg(command, status=status, **options)
        assert len(done.stderr.splitlines()) == 1, done.stderr
        assert culprit in done.stderr
        assert done.stdout == ""
        assert files_in() == before
        return done.stderr

    return check


@pytest.mark.parametrize(
    "command",
    [
        "convolve gone.npy -o out.npy --kernel box:3",
        "convert gone.npy -o out.npy",
        "info gone.npy",
    ],
)
def test_missing_file(refused, command):
    refused(command, FAILED, "gone.npy")


@pytest.mark.parametrize("extension", [*WRITERS, "vol", "xyz"])
@pytest.mark.parametrize("content", [b"", b"this is no image\n" * 9], ids=["empty", "text"])
def test_empty_or_unknown_file(refused, extension, content):
    Path(f"bad.{extension}").write_bytes(content)
    refused(f"convolve bad.{extension} -o out.npy --kernel box:3", FAILED, f"bad.{extension}")


@pytest.mark.parametrize("extension", WRITERS)
def test_truncated_file(refused, extension):
    path = Path(f"cut.{extension}")
    WRITERS[extension](path, noise((200, 300), np.uint8))
    os.truncate(path, path.stat().st_size // 2)
    refused(f"convolve {path} -o out.npy --kernel box:3", FAILED, path.name)


def test_failure_leaves_an_older_output_as_it_was(refused):
    save("out.npy", np.ones((2, 2)))
    os.truncate("in.npy", 200)
    refused("convert in.npy -o out.npy", FAILED, "in.npy")


@pytest.mark.parametrize("planes", [3, 8])
def test_vol_that_does_not_fit_its_shape(refused, planes):
    noise((4, 10, 10)).tofile("a.vol")
    said = refused(f"convert a.vol -o out.vol --shape 10,10,{planes}", FAILED, "a.vol")
    assert "1600" in said
    assert str(400 * planes) in said


def test_vol_without_a_shape(refused):
    noise((17, 17, 17)).tofile("a.vol")
    said = refused("convert a.vol -o out.npy", FAILED, "a.vol")
    assert "--shape" in said
    assert "17" in said


@pytest.mark.parametrize("text", ["1 2 3\n4 5\n", "", "\n \n", "1 two 3\n", "1 nan 1\n"], ids=repr)
def test_bad_kernel_file(refused, text):
    Path("k.txt").write_text(text)
    refused("convolve in.npy -o out.npy --kernel k.txt", USAGE, "k.txt")


@pytest.mark.parametrize(
    ("options", "culprit"),
    [
        ("", "--kernel"),
        ("--kernel ''", "kernel"),
        ("--kernel '1 2 3; 4 5'", "kernel"),
        ("--kernel gone.txt", "gone.txt"),
        ("--kernel gausian:2", "gausian"),
        ("--kernel gaussian:-1", "gaussian"),
        ("--kernel box:0", "box"),
        ("--kernel '1 0 -1' --normalize", "--normalize"),
        ("--kernel box:3 --border sideways", "--border"),
        ("--kernel box:3 --type u7", "--type"),
        ("--kernel box:3 --memory plenty", "--memory"),
        ("--kernel box:3 --no-such-option", "--no-such-option"),
    ],
)
def test_wrong_command_line(refused, options, culprit):
    refused(f"convolve in.npy -o out.npy {options}", USAGE, culprit)


@pytest.mark.parametrize("options", ["--kernel box:15 --size valid", "--kernel box:3 --channel 2"])
def test_options_that_do_not_suit_this_input(refused, options):
    refused(f"convolve in.npy -o out.npy {options}", FAILED, "in.npy")


def test_unknown_output_format(refused):
    refused("convert in.npy -o out.xyz", USAGE, "xyz")


@pytest.mark.parametrize("output", ["in.npy", "./", "{stem}.npy", "here/in.npy"])
def test_output_that_is_an_input(refused, output):
    Path("here").symlink_to(".")
    refused(f"convolve in.npy -o {output} --kernel box:3", USAGE, "in.npy")


def test_two_inputs_with_one_output(refused):
    save("other/in.npy", noise((4, 5)))
    refused("convert in.npy other/in.npy -o out/{stem}.tif", USAGE, "in.tif")


def test_unwritable_folder(refused):
    # Permissions would not stop root; a file where the folder should be does.
    Path("blocked").touch()
    refused("convolve in.npy -o blocked/out.npy --kernel box:3", FAILED, "blocked")


def test_cuda_never_falls_back(refused):
    no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    command = "convolve in.npy -o out.npy --kernel box:3"
    refused(command, NO_BACKEND, "--backend", backend="cuda", env=no_gpu)
