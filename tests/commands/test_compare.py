"""`compare`, as a regression run uses it."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from PIL import Image

from folders import save
from oracle import noise


@pytest.mark.parametrize(
    ("a", "b", "options", "status"),
    [
        (100.0, 100.0, "", 0),
        (1.0, 1 + 1e-12, "", 1),  # The same number in float32.
        (np.uint32(2**32 - 1), np.uint32(2**32 - 2), "", 1),
        (100.0, 100.5, "--atol 0.5", 0),
        (100.0, 100.5, "--atol 0.4", 1),
        (100.0, 100.5, "--rtol 0.01", 0),
        (100.0, 100.5, "--rtol 0.001", 1),
        (np.uint8(3), np.uint8(4), "--atol 1", 0),
        (np.nan, np.nan, "", 0),
        (np.nan, 1.0, "--atol 1e30", 1),
        (1.0, np.nan, "--atol 1e30", 1),
        (np.inf, np.inf, "", 0),
        (1.0, np.inf, "--rtol 0.1", 1),
    ],
)
def test_tolerances(gpuimg, a, b, options, status):
    for name, value in (("a.npy", a), ("b.npy", b)):
        image = np.ones((4, 5), type(value))
        image[3, 4] = value
        np.save(name, image)
    gpuimg(f"compare a.npy b.npy {options}", status=status)


def test_values_count_and_formats_do_not(gpuimg):
    image = noise((9, 11), np.uint16)
    np.save("a.npy", image)
    tifffile.imwrite("b.tif", image)
    gpuimg("compare a.npy b.tif")


def test_shapes_must_match(gpuimg):
    np.save("a.npy", np.ones((4, 6)))
    np.save("b.npy", np.ones((6, 4)))
    gpuimg("compare a.npy b.npy", status=1)


def test_says_the_largest_difference_and_where(gpuimg):
    image = np.zeros((20, 30, 40), np.float32)
    np.save("a.npy", image)
    image[1, 1, 1], image[13, 27, 35] = 2, -7.25
    np.save("b.npy", image)
    said = gpuimg("compare a.npy b.npy", status=1).stdout
    assert "7.25" in said
    assert re.search(r"\b35\D+27\D+13\b", said)


def test_difference_picture_shows_the_place(gpuimg):
    image = np.zeros((40, 60), np.float32)
    np.save("a.npy", image)
    image[5:15, 40:50] = 1e-3
    np.save("b.npy", image)
    gpuimg("compare a.npy b.npy --diff d.png", status=1)
    picture = np.asarray(Image.open("d.png").convert("RGB").resize((60, 40)), int)
    assert np.abs(picture[10, 45] - picture[30, 10]).max() > 50


@pytest.fixture
def equal_folders():
    for side in "ab":
        for name in ("same", "other & co"):
            save(f"{side}/{name}.npy", noise((4, 5)))


@pytest.mark.usefixtures("equal_folders")
@pytest.mark.parametrize("side", ["a", "b"])
def test_missing_or_extra_file_is_a_difference(gpuimg, side):
    gpuimg("compare a b")
    save(f"{side}/alone.npy", noise((4, 5)))
    assert "alone.npy" in gpuimg("compare a b", status=1).stdout


@pytest.mark.usefixtures("equal_folders")
def test_junit_has_a_case_per_file(gpuimg):
    save("b/other & co.npy", noise((4, 5), seed=1))
    save("a/alone.npy", noise((4, 5)))
    gpuimg("compare a b --junit j.xml", status=1)
    failed = {
        Path(case.get("name")).name: any(child.tag in ("failure", "error") for child in case)
        for case in ElementTree.parse("j.xml").iter("testcase")
    }
    assert failed == {"same.npy": False, "other & co.npy": True, "alone.npy": True}
