import csv
import json
from pathlib import Path

import numpy as np
import pytest

from cells import best_f1, f1, make_cells, positions, read_table


@pytest.fixture
def ivote3(gpuimg):
    def run(image, radius, options="", backend="cpu"):
        np.save("in.npy", image)
        lengths = ",".join(map(str, np.atleast_1d(radius)))
        gpuimg(f"ivote3 in.npy -o out.csv --radius {lengths} --report r.json {options}", backend)
        return read_table()

    return run


def results():
    return json.loads(Path("r.json").read_text())["items"][0]["results"]


@pytest.mark.parametrize(
    ("shape", "radius", "cells"),
    [
        ((40, 80, 80), (6, 6, 3), {"count": 300, "noise": 15}),
        ((50, 80, 80), (5, 5, 5), {"count": 40, "noise": 60}),
        ((64, 128, 128), (9, 9, 9), {"count": 4, "noise": 30}),
        ((14, 120, 120), (8, 8, 1.5), {"count": 60, "noise": 10}),
        ((40, 90, 90), (6, 6, 4), {"count": 90, "noise": 3, "contrast": (40, 200)}),
        ((30, 50, 50), (2.5, 2.5, 2.5), {"count": 100, "noise": 8, "gap": 3}),
        ((1, 300, 300), (8, 8, 0), {"count": 300, "noise": 15}),
        ((1, 500, 500), (25, 25, 0), {"count": 12, "noise": 50}),
        ((1, 200, 200), (6, 6, 0), {"count": 20, "noise": 0}),
    ],
)
def test_the_defaults_hold_for_other_noise_contrast_crowding_and_shape(
    ivote3, shape, radius, cells
):
    image, centres = make_cells(shape, radius, seed=11, **cells)
    assert f1(positions(ivote3(image, radius)), centres, radius) >= 0.95


@pytest.mark.parametrize("radius", [(3, 3, 3), (7, 7, 7), (12, 12, 4), (5, 5, 0), (20, 20, 0)])
def test_the_score_is_the_contrast_and_the_centre_is_the_nearest_node(ivote3, radius):
    size = np.array(radius) * 6 + 1
    grid = np.ogrid[: size[2], : size[1], : size[0]][::-1]
    squared = sum(
        ((g - n // 2) / max(r, 1)) ** 2 for g, n, r in zip(grid, size, radius, strict=True)
    )
    table = ivote3(np.where(squared <= 1, 920, 1000).astype(np.uint16), radius, "--polarity dark")
    assert len(table) == 1
    assert table["score"][0] == pytest.approx(80, rel=0.35)
    assert (np.abs(positions(table)[0] - size // 2) <= np.maximum(1, np.array(radius) / 7)).all()


@pytest.mark.parametrize(
    ("shape", "radius", "options"),
    [
        ((64, 160, 160), 7, ""),
        ((40, 90, 90), (3, 3, 1), ""),
        ((1200, 1200), 5, ""),
        ((300, 300), 4, "--voters all"),
    ],
)
def test_noise_and_flatness_have_no_cells(ivote3, shape, radius, options):
    random = np.random.default_rng(2)
    for image in (random.normal(100, 9, shape), random.poisson(2, shape), np.full(shape, 1234.567)):
        assert len(ivote3(np.float32(image), radius, options)) == 0
    assert Path("out.csv").read_text() == "x,y,z,score\n"


def test_scale_offset_empty_space_specks_and_nan_change_little(ivote3):
    image, centres = make_cells((30, 70, 70), (5, 5, 4), 30, 10)
    changed = [image * 1e-20, image * 300 + 1e5, np.pad(image, ((0, 60), (0, 50), (0, 0)))]
    changed.append(np.where(np.random.default_rng(0).random(image.shape) < 0.02, np.nan, image))
    changed.append(np.pad(image, ((0, 0), (0, 30), (0, 0)), constant_values=np.nan))
    for other in changed:
        found = positions(ivote3(other, (5, 5, 4)))
        assert f1(found, centres, (5, 5, 4)) == 1
        assert np.isfinite(other[tuple(found.astype(int).T[::-1])]).all()
    specked = np.concatenate([image, np.random.default_rng(1).normal(0, 10, image.shape)])
    specked[48, 10:70:20, 30] = 60000
    found = positions(ivote3(specked, (5, 5, 4)))
    assert f1(found[found[:, 2] < 30], centres, (5, 5, 4)) == 1


def test_the_centres_are_the_maxima_of_the_votes(ivote3, gpuimg):
    image, _ = make_cells((24, 60, 70), (5, 5, 5), 15, 10)
    ivote3(image, 5, "--votes votes --dump-rounds rounds --iterations 3 --conn 4")
    threshold = results()["threshold"]
    gpuimg(f"lmax votes.vol --radius 4 --threshold {threshold} -o again.csv")
    assert Path("again.csv").read_text() == Path("out.csv").read_text()
    rounds = [
        np.fromfile(path, np.float32) for path in sorted(Path("rounds").glob("in-round-*.vol"))
    ]
    assert [votes.size for votes in rounds] == [image.size] * 3
    assert rounds[0].sum() > rounds[1].sum() > rounds[2].sum(), "the cones narrow"
    np.testing.assert_array_equal(rounds[2], np.fromfile("votes.vol", np.float32))
    assert len(ivote3(image, 5, f"--iterations 3 --conn 4 --threshold {threshold}")) == 15


@pytest.mark.parametrize(
    ("shape", "radius"), [((150, 64, 64), (6, 6, 3)), ((1, 1500, 400), (9, 9, 0))]
)
def test_little_memory_changes_no_byte(ivote3, backend, shape, radius):
    image, centres = make_cells(shape, radius, 60, 15)
    whole = ivote3(image, radius, "--subvoxel", backend)
    cut = ivote3(image, radius, "--subvoxel --memory 1M", backend)
    assert results()["slabs"] > 3
    assert len(whole) == len(centres)
    np.testing.assert_array_equal(cut, whole)


def test_a_no_data_value_gets_a_warning(gpuimg):
    image, _ = make_cells((1, 90, 90), (5, 5, 0), 9, 10)
    np.save("in.npy", image)
    assert "NaN" not in gpuimg("ivote3 in.npy -o out.csv --radius 5").stderr
    image[0, 5, 5] = -3e38
    np.save("in.npy", image)
    assert "set no-data values to NaN" in gpuimg("ivote3 in.npy -o out.csv --radius 5").stderr


def test_every_voxel_may_vote(ivote3, backend):
    image, centres = make_cells((24, 50, 50), (4, 4, 4), 20, 10, gap=2.5)
    assert f1(positions(ivote3(image, 4, "--voters all", backend)), centres, (4, 4, 4)) == 1


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("", 2, "--radius is required"),
        ("--radius 0", 2, "--radius is 0"),
        ("--radius=-3", 2, "from 0"),
        ("--radius 5,5,0", 1, "0 along z"),
        ("--radius 5um", 1, "no spacing"),
        ("--radius 0.2", 1, "larger --radius"),
        ("--radius 5 --phi 20 --d-phi 5", 2, "closes before the last"),
        ("--radius 5 --conn 0", 1, "--conn"),
        ("--radius 5 --phi 0", 2, "--phi"),
        ("--radius 90 --voters all", 1, "--voters edges"),
    ],
)
def test_bad_input(gpuimg, options, status, words):
    np.save("in.npy", np.zeros((8, 8, 8)))
    assert words in gpuimg(f"ivote3 in.npy -o out.csv {options}", status=status).stderr
    assert not Path("out.csv").exists()


def test_back_ends_agree(gpuimg, cuda):
    np.save("in.npy", make_cells((50, 100, 130), (7, 7, 4), 150, 30)[0])
    done = gpuimg("ivote3 in.npy -o out.csv --radius 7,7,4 --threshold 0 --verify", cuda)
    assert "points that differ 0 " in done.stdout


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((37, 70, 83), "--radius 7,7,4"),
        ((200, 333), "--radius 9"),
        ((20, 40, 45), "--radius 5 --reach 16 --phi 10"),  # Too far for the GPU's tiles.
    ],
)
def test_back_ends_agree_on_every_vote(gpuimg, cuda, shape, options):
    np.save("in.npy", np.random.default_rng(3).random(shape, dtype=np.float32))
    for backend in ("cpu", cuda):
        gpuimg(f"ivote3 in.npy -o out.csv {options} --votes {backend}.npy", backend)
    assert np.load("cpu.npy").max() > 0
    np.testing.assert_allclose(np.load("cuda.npy"), np.load("cpu.npy"), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "target"),
    [("xbrain", 0.78), ("qca8", 1), ("qca16", 1), ("sd3d", 0.97), ("dsb2d", 0.94)],
)
def test_labelled_sets(gpuimg, real_data, name, target):
    with (real_data / "cells/sets.csv").open() as file:
        row = next(row for row in csv.DictReader(file) if row["name"] == name)
    radius = np.array([float(row[f"radius_{axis}"]) for axis in "xyz"])
    centres = positions(read_table(real_data / f"cells/{name}_centres.csv"))

    def find(factor, options=""):
        lengths = ",".join(map(str, radius * factor))
        options += f" --radius {lengths} --polarity {row['polarity']}"
        gpuimg(f"ivote3 data/cells/{row['file']} -o out.csv {options}")
        return positions(read_table())

    best = best_f1(find(1, "--threshold 0"), centres, radius)
    assert best >= target
    assert f1(find(1), centres, radius) >= target - 0.06
    for factor in (0.8, 1.2):
        assert best_f1(find(factor, "--threshold 0"), centres, radius) >= best - 0.05
