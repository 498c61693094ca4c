import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from cells import positions, read_table
from folders import files_in


@pytest.fixture
def lmax(gpuimg):
    def run(image, options="", backend="cpu"):
        np.save("in.npy", image)
        lines = gpuimg(f"lmax in.npy -o - {options}", backend).stdout.splitlines()
        assert lines[0] == "x,y,z,score"
        return [tuple(map(float, line.split(","))) for line in lines[1:]]

    return run


def noise(shape):
    return ndimage.gaussian_filter(np.random.default_rng(1).random(shape, np.float32) - 0.5, 1.2)


def save_stack(data, axes, **metadata):
    tifffile.imwrite(
        "in.tif", data, imagej=True, resolution=(2, 2), metadata={"axes": axes} | metadata
    )


@pytest.mark.parametrize("radius", [(1, 1, 1), (6, 3, 2)])
def test_peaks_are_scipys_best_first(lmax, backend, radius):
    image = noise((30, 70, 150))
    z, y, x = np.nonzero(ndimage.maximum_filter(image, 2 * np.array(radius[::-1]) + 1) == image)
    expected = np.column_stack([x, y, z, image[z, y, x]])[
        np.argsort(-image[z, y, x], kind="stable")
    ]
    found = lmax(image, "--radius {},{},{}".format(*radius), backend)
    np.testing.assert_array_equal(np.float32(found), expected)


def test_a_ridge_is_one_point(lmax):
    image = np.zeros((9, 320), np.uint8)
    image[4, 10:310] = 7
    assert lmax(image) == [(10, 4, 0, 7)]


def test_a_clipped_spot_is_one_point_at_its_middle(lmax):
    y, x = np.ogrid[:41, :41]
    spot = np.minimum(900 * np.exp(-((x - 20.5) ** 2 + (y - 17) ** 2) / 30), 255).astype(np.uint8)
    assert len(lmax(spot)) == 1
    assert lmax(spot, "--subvoxel") == [(20.5, 17, 0, 255)]


def test_a_disc_and_stairs_are_one_point_each_and_flatness_none(lmax):
    y, x = np.mgrid[:40, :40]
    assert lmax(np.uint8((x - 20) ** 2 + (y - 20) ** 2 <= 144)) == [(20, 8, 0, 1)]
    assert lmax(np.uint8(x // 4)) == [(36, 0, 0, 9)]
    assert lmax(np.full((5, 40, 40), 3.0)) == []


def test_each_axis_has_its_window_and_no_border_is_left_out(lmax):
    image = np.zeros((4, 20, 20), np.float32)
    image[0, 9, 9], image[3, 9, 9], image[0, 0, 19] = 3, 2, 1
    assert lmax(image, "--radius 5,5,1") == [(9, 9, 0, 3), (9, 9, 3, 2), (19, 0, 0, 1)]
    assert lmax(image[:3], "--conn 5") == [(9, 9, 0, 3), (19, 0, 0, 1)]


def test_threshold_count_and_minima(lmax):
    image = np.float32([[0, 3, 1, 5, -2, 0.3, 0]])
    assert [p[0] for p in lmax(image, "--threshold 0.3")] == [3, 1]
    assert [p[0] for p in lmax(image, "--max-count 1")] == [3]
    assert lmax(image, "--minima --threshold 1") == [(4, 0, 0, -2), (0, 0, 0, 0), (6, 0, 0, 0)]


@pytest.mark.parametrize("shape", [(60, 64, 64), (700, 400)])
def test_little_memory_changes_no_byte(gpuimg, backend, shape):
    np.save("in.npy", np.uint8(noise(shape) * 40 + 20))
    gpuimg("lmax in.npy --radius 2 --subvoxel -o whole.csv", backend)
    gpuimg("lmax in.npy --radius 2 --subvoxel -o cut.csv --memory 400K --report r.json", backend)
    report = json.loads(Path("r.json").read_text())
    assert report["items"][0]["results"]["slabs"] > 3
    assert report["items"][0]["results"]["points"] == len(read_table("whole.csv")) > 100
    assert Path("cut.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_a_volume_holds_each_peaks_value(gpuimg):
    image = np.uint16(noise((12, 30, 40)) * 1e5 + 3e4)
    np.save("in.npy", image)
    gpuimg("lmax in.npy -o out.csv")
    gpuimg("lmax in.npy -o out.tif --memory 64K")
    expected = np.zeros_like(image)
    index = tuple(positions(read_table()).astype(int).T[::-1])
    expected[index] = image[index]
    np.testing.assert_array_equal(tifffile.imread("out.tif"), expected, strict=True)


def test_frames_spacing_and_physical_radius(gpuimg):
    data = np.zeros((2, 5, 20, 30), np.uint8)
    data[0, 1, 4, 6], data[0, 3, 4, 6], data[0, 1, 4, 10], data[1, 2, 7, 8] = 9, 8, 7, 6
    save_stack(data, "TZYX", unit="um", spacing=2)
    expected = [
        "x,y,z,score,x_um,y_um,z_um,frame",
        "6,4,1,9,3,2,2,0",
        "6,4,3,8,3,2,6,0",
        "8,7,2,6,4,3.5,4,1",
    ]
    for radius in ("2um", "2000nm", "2µm,2µm,2µm", "4,4,1"):
        assert gpuimg(f"lmax in.tif -o - --radius {radius}").stdout.splitlines() == expected
    napari = gpuimg("lmax in.tif -o - --radius 2um --points napari").stdout.splitlines()
    assert napari[0].startswith("index,axis-0,axis-1,axis-2,axis-3,")
    assert napari[3].startswith("2,1,2,7,8,6")


def test_spacing_can_be_given_with_its_unit(gpuimg):
    np.save("in.npy", np.float32([[0, 2, 0, 1, 0]]))
    table = gpuimg("lmax in.npy -o - --radius 1um --spacing 0.5um").stdout.splitlines()
    assert len(table) == 2
    assert table[1].startswith("1,0,0,2,0.5,")


def test_per_plane_searches_each_plane(lmax):
    image = np.zeros((2, 3, 3), np.float32)
    image[:, 1, 1] = 1, 2
    assert lmax(image, "--per-plane") == [(1, 1, 0, 1), (1, 1, 1, 2)]


def test_colour_is_searched_as_luma(gpuimg, backend):
    image = np.zeros((5, 9, 3), np.uint8)
    image[2, 2], image[2, 6] = (200, 0, 0), (0, 200, 0)
    Image.fromarray(image).save("in.ppm")
    assert gpuimg("lmax in.ppm -o -", backend).stdout.split()[1:] == ["6,2,0,117.4", "2,2,0,59.8"]
    assert gpuimg("lmax in.ppm -o - --channel red").stdout.split()[1:] == ["2,2,0,200"]


def test_a_folder_gives_tables_and_previews_and_goes_on_after_a_failure(gpuimg):
    Path("in").mkdir()
    np.save("in/a.npy", noise((8, 30, 40)))
    save_stack(np.zeros((2, 8, 8), np.uint8), "CYX")
    Path("in.tif").rename("in/b.tif")
    done = gpuimg("lmax in -o out/ --preview out/ --radius 4", status=1)
    assert "b.tif: it has 2 channels; give --channel one of 0, 1" in done.stderr
    assert sorted(files_in("out")) == ["a.csv", "a.png"]
    picture = np.asarray(Image.open("out/a.png")).astype(int)
    assert (np.ptp(picture, axis=2) > 100).sum() > 500, "rings are coloured, the rest is grey"


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--radius=-1 -o out.csv", 2, "from 0"),
        ("--radius 2furlongs -o out.csv", 2, "such as 5"),
        ("--radius 5um -o out.csv", 1, "no spacing along x"),
        ("--threshold nan -o out.csv", 2, "--threshold"),
        ("-o out.xyz", 2, "out.xyz"),
        ("other.npy -o -", 2, "one input"),
        ("other.npy -o out.csv", 2, "both"),
    ],
)
def test_bad_input(gpuimg, options, status, words):
    np.save("in.npy", np.zeros((4, 4)))
    assert words in gpuimg(f"lmax in.npy {options}", status=status).stderr
    assert [path.name for path in Path().iterdir()] == ["in.npy"]


def test_back_ends_agree(gpuimg, cuda):
    np.save("in.npy", np.uint8(noise((50, 130, 260)) * 200 + 100))
    done = gpuimg("lmax in.npy -o out.csv --radius 3 --subvoxel --verify", cuda)
    assert "points that differ 0 " in done.stdout
