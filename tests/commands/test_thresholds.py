"""The automatic thresholds of ivote3 and lmax."""

import csv
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from cells import f1, make_cells, positions, read_table

SPOTS = "convolve {} --kernel log:1.5 --border reflect ! lmax --minima --radius 2 --threshold auto"


def texture(shape, sigma, seed=0):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(0, 1, shape), sigma)
    return values / values.std()


def cells_under_a_surface():
    z, y, x = np.ogrid[:30, :128, :128]
    volume = np.where(y + 0 * x + 0 * z < 10, 60.0, 600.0)
    centres = np.array([(20 + i % 5 * 22, 20 + i // 5 * 22, 3 + i % 24) for i in range(25)])
    for a, b, c in centres:
        volume += 400 * (((x - a) / 4) ** 2 + ((y - b) / 4) ** 2 + ((z - c) / 2) ** 2 <= 1)
    return np.random.default_rng(0).poisson(volume).astype(np.uint16), centres


def find(gpuimg, image, options, backend="cpu"):
    np.save("in.npy", image)
    done = gpuimg(f"ivote3 in.npy -o out.csv --report r.json {options}", backend)
    return read_table(), done.stderr


def reported_threshold():
    return json.loads(Path("r.json").read_text())["items"][0]["results"]["threshold"]


@pytest.mark.parametrize("count", [1, 2, 7, 19, 20])
@pytest.mark.parametrize(
    ("shape", "radius"), [((1, 400, 400), (9, 9, 0)), ((24, 90, 90), (4, 4, 3))]
)
def test_a_few_cells_on_texture_are_counted_exactly(gpuimg, shape, radius, count):
    image, centres = make_cells(shape, radius, count, 3, gap=3, contrast=(200, 500), seed=count)
    image += 12 * texture(shape, 0.4 * np.array(radius[::-1]), count)
    table, said = find(gpuimg, image, "--radius {},{},{}".format(*radius))
    assert f1(positions(table), centres, radius) == 1
    assert "warning" not in said


def test_a_surface_is_no_sheet_of_cells_however_the_volume_is_cut(gpuimg, backend):
    volume, centres = cells_under_a_surface()
    table, _ = find(gpuimg, volume, "--radius 4,4,2", backend)
    assert f1(positions(table), centres, (4, 4, 2)) == 1
    threshold = reported_threshold()
    assert threshold == pytest.approx(table["score"].min(), rel=1e-6)
    for options in (f"--threshold {threshold} --check-shape", "--memory 2M"):
        np.testing.assert_array_equal(
            find(gpuimg, volume, f"--radius 4,4,2 {options}", backend)[0], table
        )
    assert len(find(gpuimg, volume, "--radius 4,4,2 --threshold 50")[0]) > 50
    assert len(find(gpuimg, volume, "--radius 4,4,2 --threshold 50 --check-shape")[0]) == 25


def test_shapes_of_level_peaks_and_of_frames_do_not_depend_on_the_cut(gpuimg, backend):
    y, x = np.ogrid[:200, :300]
    discs = np.float32((x % 20 - 9.5) ** 2 + (y % 20 - 9.5) ** 2 < 9)
    series = np.array([100 * discs, 100 * discs + 900 * (y > 100), 0 * discs])[:, None]
    options = "--radius 3 --iterations 1 --reach 3.5"
    whole, _ = find(gpuimg, series, options, backend)
    assert (whole["frame"] == 0).sum() >= 150
    np.testing.assert_array_equal(
        find(gpuimg, series, f"{options} --memory 300K", backend)[0], whole
    )


@pytest.mark.parametrize(
    ("shape", "radius"), [((1, 300, 300), (4, 4, 0)), ((24, 80, 80), (4, 4, 2))]
)
def test_any_number_of_hot_pixels_leaves_the_cells(gpuimg, shape, radius):
    image, centres = make_cells(shape, radius, 20, 8, gap=3)
    dark = np.random.default_rng(4).normal(0, 8, shape)
    dark[shape[0] // 2, 20::9, 5::9] = 60000
    table, _ = find(gpuimg, np.concatenate([image, dark], 1), "--radius {},{},{}".format(*radius))
    assert f1(positions(table[table["y"] < shape[1]]), centres, radius) == 1


@pytest.mark.parametrize("sigma", [2, 4, 8])
def test_texture_alone_gets_a_warning(gpuimg, sigma):
    assert "do not split" in find(gpuimg, 20 * texture((300, 300), sigma), "--radius 8")[1]


def test_a_vessel_is_no_row_of_cells(gpuimg, backend):
    image, centres = make_cells((1, 300, 400), (6, 6, 0), 30, 5, gap=3, contrast=(200, 300))
    y = np.arange(60)[:, None]
    vessel = 250 * np.exp(-((y - 30) ** 2) / 32) + np.random.default_rng(1).normal(0, 5, (60, 400))
    image = np.concatenate([image, [np.median(image) + vessel]], 1)
    table, said = find(gpuimg, image, "--radius 6", backend)
    assert f1(positions(table), centres, (6, 6, 0)) >= 0.95
    assert "vessels" in said


def test_dim_cells_that_are_dropped_and_hot_pixels_that_are_kept_get_warnings(gpuimg):
    bright, _ = make_cells((1, 300, 300), (6, 6, 0), 30, 1, gap=3, contrast=(3000, 3200))
    dim, _ = make_cells((1, 300, 300), (6, 6, 0), 30, 1, gap=3, contrast=(200, 220), seed=3)
    assert "warning" not in find(gpuimg, dim, "--radius 6")[1]
    assert "far brighter" in find(gpuimg, np.concatenate([bright, dim], 1), "--radius 6")[1]
    dim[0, 5::60, 5::60] = 60000
    assert "hot pixels" in find(gpuimg, dim, "--radius 6")[1]


def test_a_noisier_region_gets_a_warning(gpuimg):
    image = np.random.default_rng(2).normal(0, 1, (600, 600))
    image[200:350, 200:350] *= 30
    np.save("in.npy", image)
    assert "noisier region" in gpuimg("lmax in.npy --radius 2 --threshold auto -o out.csv").stderr


def test_labelled_fields(gpuimg, real_data):
    centres, scores = defaultdict(list), defaultdict(list)
    for row in csv.DictReader((real_data / "fields/centres.csv").read_text().splitlines()):
        centres[row["name"]].append([float(row[axis]) for axis in "xyz"])
    for row in csv.DictReader((real_data / "fields/sets.csv").read_text().splitlines()):
        radius = [float(row[f"radius_{axis}"]) for axis in "xyz"]
        options = "--radius {},{},{} --polarity {}".format(*radius, row["polarity"])
        gpuimg(f"ivote3 data/fields/{row['file']} -o out.csv {options}")
        scores[row["kind"]].append(
            f1(positions(read_table()), np.array(centres[row["name"]]), radius)
        )
    least = {
        "fluorescence": 0.935,
        "histology": 0.76,
        "bright-field": 0.68,
        "hela": 0.9,
        "cho": 0.94,
    }
    assert {kind: min(np.mean(scores[kind]), least[kind]) for kind in least} == least


def test_real_tissue(gpuimg, real_data):
    done = gpuimg("ivote3 data/tissue/empty-well.tif --radius 14 -o out.csv")
    assert len(read_table()) == 0
    assert "no cells" in done.stderr

    tissue = ndimage.gaussian_filter(np.median(tifffile.imread("data/tissue/brain.tif"), 0), 2) > 90
    for steps in ("ivote3 {}", "tophat {} --radius 30,30,0 ! ivote3"):
        gpuimg(f"{steps.format('data/tissue/brain.tif')} --radius 4,4,2.5 -o out.csv")
        x, y, _ = positions(read_table()).astype(int).T
        is_deep = ndimage.distance_transform_edt(tissue)[y, x] > 25
        assert (~is_deep).sum() < 20
        assert 120 < is_deep.sum() < 250

    assert "warning" not in gpuimg(f"{SPOTS.format('data/tissue/spots.tif')} -o out.csv").stderr
    theirs = read_table("data/tissue/spots-big-fish.csv")
    theirs = np.column_stack([theirs["x"], theirs["y"], 0 * theirs["x"]])
    assert f1(positions(read_table()), theirs, (2, 2, 0)) >= 0.9


@pytest.mark.parametrize("shape", [(1, 100, 100), (1, 1200, 1200), (40, 120, 120)])
@pytest.mark.parametrize("mean", [2, 400])
def test_noise_has_no_spots(gpuimg, shape, mean):
    np.save("in.npy", np.random.default_rng(5).poisson(mean, shape).astype(np.uint16))
    for command in (SPOTS.format("in.npy"), "lmax in.npy --radius 2 --threshold AUTO"):
        assert gpuimg(f"{command} -o -").stdout == "x,y,z,score\n"


@pytest.mark.parametrize(
    ("shape", "count"), [((1, 400, 400), 2), ((1, 400, 400), 300), ((30, 90, 90), 60)]
)
def test_spots_are_told_from_noise_in_any_blocks(gpuimg, backend, shape, count):
    radius = (2, 2, 2 if shape[0] > 1 else 0)
    image, centres = make_cells(shape, radius, count, 8, gap=4)
    np.save("in.npy", image)
    table = gpuimg(f"{SPOTS.format('in.npy')} -o - --report r.json", backend).stdout
    Path("out.csv").write_text(table)
    assert f1(positions(read_table()), centres, radius) >= 0.98
    fixed = SPOTS.replace(" auto", f"={reported_threshold()}")
    assert gpuimg(f"{fixed.format('in.npy')} -o -", backend).stdout == table
    assert gpuimg(f"{SPOTS.format('in.npy')} -o - --memory 400K", backend).stdout == table
    best = gpuimg(f"{SPOTS.format('in.npy')} -o - --max-count 1").stdout
    assert len(best.splitlines()) == 2
