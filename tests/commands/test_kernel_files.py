"""Kernels as other programs save them."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

from conftest import ROOT
from oracle import assert_within_bound, direct_sum, noise

KERNEL = np.array([[0.5, -1.25, 2], [3, 0.125, -4]])
SAVED_AS = {
    "imagej.txt": "0.5000\t-1.2500\t2.0000\n3.0000\t0.1250\t-4.0000\n",
    "aligned.txt": "  0.5  -1.25    2\n  3     0.125  -4\n\n",
    "no-final-newline.csv": "0.5, -1.25, 2\n3, 0.125, -4",
    "spreadsheet-utf8.csv": "\ufeff0.5,-1.25,2\r\n3,0.125,-4\r\n",
    "spreadsheet-decimal-comma.csv": "0,5;-1,25;2\r\n3;0,125;-4\r\n",
    "spreadsheet-decimal-comma.txt": "0,5\t-1,25\t2\r\n3\t0,125\t-4\r\n",
}


@pytest.fixture
def assert_read_as(convolve):
    def check(argument, kernel, shape=(17, 19)):
        image = noise(shape)
        assert_within_bound(convolve(image, argument), direct_sum(image, kernel), image, kernel)

    return check


@pytest.mark.parametrize("name", SAVED_AS)
def test_text(assert_read_as, name):
    Path(name).write_bytes(SAVED_AS[name].encode())
    assert_read_as(name, KERNEL)


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"header": "a 3 x 2 kernel"}], ids=str)
def test_numpy_savetxt(assert_read_as, options):
    np.savetxt("k.txt", KERNEL, **options)
    assert_read_as("k.txt", KERNEL)


@pytest.mark.parametrize(
    ("text", "kernel"),
    [("0.5,-1.25,2; 3,0.125,-4", KERNEL), ("1 2 4", [[1, 2, 4]]), ("1;2;4", [[1], [2], [4]])],
)
def test_inline_semicolon_ends_a_row(assert_read_as, text, kernel):
    assert_read_as(text, kernel)


def test_measured_psf_in_a_16_bit_stack(assert_read_as):
    psf = noise((5, 4, 7), np.uint16)
    tifffile.imwrite("psf.tif", psf, photometric="minisblack", metadata=None)
    assert_read_as("psf.tif", psf, shape=(9, 11, 13))


@pytest.mark.parametrize("path", sorted(ROOT.glob("data/kernels/*")), ids=lambda path: path.name)
def test_shipped_kernels(assert_read_as, path):
    assert_read_as(str(path), np.loadtxt(path, delimiter="," if path.suffix == ".csv" else None))
