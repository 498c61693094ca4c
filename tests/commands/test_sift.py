import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage, spatial

from pictures import blob, places, ratio_matches, scene

scene = cache(scene)


@pytest.fixture
def sift(gpuimg):
    def run(image, options="", backend="cpu"):
        np.save("in.npy", image)
        gpuimg(f"sift in.npy -o out.npz {options}", backend)
        return dict(np.load("out.npz"))

    return run


def opencv_features(image, root=True):
    cv2 = pytest.importorskip("cv2")
    keypoints, plain = cv2.SIFT_create().detectAndCompute(image, None)
    x, y, size, angle = np.array([(*k.pt, k.size / 2, np.radians(k.angle)) for k in keypoints]).T
    descriptors = np.round(512 * np.sqrt(plain / plain.sum(1, keepdims=True))) if root else plain
    return {"x": x, "y": y, "size": size, "orientation": angle, "descriptors": descriptors}


def share_near(points, others, distance):
    return np.mean(spatial.KDTree(others).query(points)[0] <= distance)


def test_a_blob_is_found_at_its_centre(gpuimg, backend):
    random = np.random.default_rng(0)
    cases = [(*random.uniform(90, 110, 2), sigma) for sigma in np.geomspace(1.5, 14, 24)] + [
        (100.5, 99.5, 3)
    ]
    for i, (x, y, sigma) in enumerate(cases):
        np.save(f"{i}.npy", blob((200, 210), x, y, sigma))
    gpuimg("sift . -o out/ --format npz --upright", backend)
    for i, (x, y, sigma) in enumerate(cases):
        features = np.load(f"out/{i}.npz")
        size = features["size"][0]
        # A difference of levels answers most to a blob half a layer wider than the first of them.
        assert size * 2 ** (1 / 6) == pytest.approx(sigma, rel=0.06)
        pixel = 2 ** np.floor(np.log2(size / 1.6) - 1 / 6)
        assert np.hypot(*(places(features)[0] - (x, y))) < 0.05 * pixel, (x, y, sigma)


def test_keypoints_are_the_extrema_of_scipys_scale_space(sift, backend):
    image = scene(150, 200)
    found = sift(image, "--no-upscale --upright", backend)
    levels = [
        ndimage.gaussian_filter(image / 255, np.sqrt(2.56 * 4 ** (i / 3) - 0.25), mode="mirror")
        for i in range(6)
    ]
    d = np.diff(levels, axis=0)
    extreme = (d == ndimage.maximum_filter(d, 3)) | (d == ndimage.minimum_filter(d, 3))
    expected = []
    for site in np.argwhere(extreme[1:-1, 5:-5, 5:-5]) + np.array([1, 5, 5]):
        cube = d[tuple(slice(i - 1, i + 2) for i in site)]
        slope = np.array([g[1, 1, 1] for g in np.gradient(cube)])
        bend = np.array([[h[1, 1, 1] for h in np.gradient(g)] for g in np.gradient(cube)])
        bend[np.diag_indices(3)] *= 2  # One-sided differences at the ends halve these.
        step = -np.linalg.solve(bend, slope)
        score, flat = abs(cube[1, 1, 1] + slope @ step / 2), bend[1:, 1:]
        if (
            abs(step).max() < 1.5
            and score >= 0.04 / 3
            and np.trace(flat) ** 2 < 12.1 * np.linalg.det(flat)
        ):
            layer, y, x = site + step
            expected.append((x, y, 1.6 * 2 ** (layer / 3), 100 * score))
    rows = np.column_stack([found["x"], found["y"], found["size"], 100 * found["score"]])
    assert len(expected) > 100
    # Our kernels end at about 3.3 sigma, which moves a few flat extrema.
    assert share_near(expected, rows, 0.1) > 0.9
    assert share_near(rows[found["size"] < 3.2], expected, 0.1) > 0.9


@pytest.mark.parametrize("form", ["root", "l2"])
def test_angles_and_descriptors_are_in_opencvs_convention(sift, backend, form):
    image = scene(240, 320)
    ours, theirs = (
        sift(image, f"--descriptor {form}", backend),
        opencv_features(image, form == "root"),
    )
    a, b = ratio_matches(theirs["descriptors"], ours["descriptors"])
    same = np.linalg.norm(places(theirs)[a] - places(ours)[b], axis=1) < 1.5
    assert same.sum() > 0.7 * len(theirs["x"])
    turn = np.angle(np.exp(1j * (theirs["orientation"][a] - ours["orientation"][b])))
    assert np.median(abs(turn)) < np.radians(4)
    assert np.median(theirs["size"][a] / ours["size"][b]) == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(np.linalg.norm(np.float32(ours["descriptors"]), axis=1), 512, atol=8)


def test_more_correct_matches_than_opencv_on_a_turned_and_zoomed_scene(sift):
    first = scene(300, 400, seed=3)
    matrix, shift = 1.25 * np.array([[0.87, -0.45], [0.5, 0.8]]), np.array([100, -80])
    second = ndimage.affine_transform(
        np.float32(first), matrix, shift, order=3, mode="constant", cval=128
    )
    second = np.uint8(
        np.clip(0.8 * second + np.random.default_rng(0).normal(20, 2, first.shape), 0, 255)
    )

    def judge(a, b):
        in_a, in_b = ratio_matches(a["descriptors"], b["descriptors"])
        error = np.linalg.norm(
            places(b)[in_b, ::-1] @ matrix.T + shift - places(a)[in_a, ::-1], axis=1
        )
        return (error < 3).sum(), np.mean(error < 3)

    theirs = judge(opencv_features(first), opencv_features(second))
    for options in ("", "--dsp"):
        ours = judge(sift(first, options), sift(second, options))
        assert ours[0] > theirs[0]
        assert ours[1] > theirs[1] - 0.02


def test_a_quarter_turn_turns_the_features(sift, backend):
    image = np.pad(scene(240, 320), ((0, 529), (0, 705)), mode="symmetric")
    assert image.shape == (769, 1025)
    upright, turned = sift(image, "", backend), sift(np.rot90(image), "", backend)
    back = np.column_stack([1024 - turned["y"], turned["x"]])
    assert share_near(back, places(upright), 0.1) >= 0.99


def test_the_type_changes_nothing(sift, gpuimg):
    image = scene(150, 200)
    sift(image)
    Path("out.npz").rename("bytes.npz")
    for other, options in (
        (np.uint16(image) * 257, ""),
        (np.float32(image / 255), ""),
        (np.float32(image), "--intensity-scale 0.00392156862745"),
    ):
        sift(other, options)
        gpuimg("compare out.npz bytes.npz")


def test_an_unsuited_range_gets_a_warning_with_the_remedy(gpuimg, sift, backend):
    image = scene(150, 200)
    plain = sift(image)
    narrow = 29000 + 4 * np.uint16(image)
    narrow[::70, ::90] = 65535
    narrow[-1] = 0
    for values in (narrow, np.float32(image), np.uint16(image) * 16):
        np.save("in.npy", values)
        said = gpuimg("sift in.npy -o out.txt", backend).stderr
        for scale in (re.search(r"--intensity-scale (\S+),", said)[1], "AUTO"):
            found = sift(values, f"--intensity-scale {scale}", backend)
            assert 0.9 < len(found["x"]) / len(plain["x"]) < 1.6
    for values, words in ((image * np.nan, "NaN"), (image, "wrote"), (0 * narrow + 9, "wrote")):
        np.save("in.npy", values)
        assert words in gpuimg("sift in.npy -o out.txt").stderr.splitlines()[0]


def test_auto_takes_the_black_level_off(sift, backend):
    raised = np.float32(1e4 + scene(150, 200) / 255)
    counts = [len(sift(v, "--intensity-scale auto", backend)["x"]) for v in (raised, raised - 9999)]
    assert counts[0] == pytest.approx(counts[1], rel=0.02)


def test_the_size_that_an_error_names_fits(gpuimg):
    np.save("in.npy", scene(600, 800))
    command = "sift in.npy --keep coarse --max-features 800 --memory 14M -o a.npz"
    gpuimg(command + re.search(r" --max-size \d+", gpuimg(command, status=1).stderr)[0])


def test_a_crops_mask_is_shrunk_with_it(sift):
    np.save("mask.npy", np.uint8(np.ogrid[:150, :200][1] > 100).repeat(150, 0))
    found = sift(scene(300, 400), "--crop :200,:150 --mask mask.npy --max-size 160")
    assert 99 < found["x"].min() < 120


def test_coarse_keeps_the_largest(sift, backend):
    image = scene(150, 200)
    every = sift(image, "--contrast 0.01", backend)
    coarse = sift(image, "--keep coarse --max-features 100", backend)
    assert np.sort(coarse["size"]) == pytest.approx(np.sort(every["size"])[-100:])
    assert (np.diff(coarse["score"]) <= 0).all()
    assert {bytes(row) for row in coarse["descriptors"]} < set(map(bytes, every["descriptors"]))
    # So few are there without the upscaled octave.
    np.testing.assert_array_equal(
        sift(image, "--keep coarse --max-features 20", backend)["x"],
        sift(image, "--keep coarse --max-features 20 --no-upscale", backend)["x"],
    )


def test_one_warning_names_keep(gpuimg):
    for name in "abc":
        np.save(f"{name}.npy", scene(150, 200))
    assert gpuimg("sift . -o out/ --max-features 30").stderr.count("--keep coarse") == 1


def test_max_size_is_a_resize_step(gpuimg, backend):
    np.save("in.npy", scene(300, 400))
    np.save("mask.npy", np.uint8(np.ogrid[:300, :400][1] > 200).repeat(300, 0))
    gpuimg("sift in.npy --max-size 250 --mask mask.npy -o a.npz --memory 9M", backend)
    gpuimg("resize in.npy --max-size 250 ! sift --mask mask.npy -o b.npz", backend)
    ours, chained = np.load("a.npz"), np.load("b.npz")
    np.testing.assert_array_equal(ours["descriptors"], chained["descriptors"])
    assert 199 < ours["x"].min() < 350 < ours["x"].max()


def test_masks_as_they_are_drawn(gpuimg, sift):
    image = scene(150, 200)
    small = np.uint8(np.ogrid[:38, :50][1] >= 25).repeat(38, 0) * 255
    Image.fromarray(small).save("small.png")
    every, masked = sift(image), sift(image, "--mask small.png")
    np.testing.assert_array_equal(masked["x"], every["x"][every["x"] > 99.5])
    Image.fromarray(small.T).save("turned.png")
    assert "turned," in gpuimg("sift in.npy --mask turned.png -o o.txt", status=1).stderr
    for colour, words in ((0 * small + 255, "masks nothing"), (0 * small, "masks everything")):
        Image.fromarray(np.dstack([colour] * 3 + [small])).save("alpha.png")
        assert words in gpuimg("sift in.npy --mask alpha.png -o o.txt").stderr
    Image.fromarray(np.dstack([small] * 4)).save("both.png")
    assert "warning" not in gpuimg("sift in.npy --mask both.png -o o.txt").stderr


def test_a_cut_by_the_feature_ratio_is_told(gpuimg):
    np.save("in.npy", scene(150, 200))
    assert "30 strongest" in gpuimg("sift in.npy -o out.txt --feature-ratio 0.001").stderr
    assert (
        "warning" not in gpuimg("sift in.npy -o out.txt --max-features 30 --keep strongest").stderr
    )


def test_runs_repeat_and_leave_nothing_to_the_next_picture(gpuimg, backend):
    for i in range(10):
        np.save(f"{i}.npy", scene(240, 320))
    np.save("flat.npy", np.full((240, 320), 7, np.uint8))
    np.save("tiny.npy", np.uint8([[1, 200]]))
    gpuimg("sift . -o out/ --max-features 500", backend)
    assert len({Path(f"out/{i}.npy.txt").read_bytes() for i in range(10)}) == 1
    assert Path("out/0.npy.txt").read_text().startswith("500 128\n")
    assert Path("out/flat.npy.txt").read_text() == Path("out/tiny.npy.txt").read_text() == "0 128\n"


def test_strong_texture_stays_inside_sorted_and_single(sift, backend):
    """It also overfills the first list of extrema, and has many equal scores."""
    y, x = np.ogrid[:131, :173]
    found = sift(
        np.uint8(128 + 127 * np.cos(x * np.pi / 5) * np.cos(y * np.pi / 5)),
        "--feature-ratio 9",
        backend,
    )
    assert len(np.unique(places(found), axis=0)) > 131 * 173 / 32
    assert (places(found) >= 0).all()
    assert (places(found) <= (172, 130)).all()
    rows = [
        *zip(
            -found["score"],
            found["y"],
            found["x"],
            found["size"],
            found["orientation"],
            strict=True,
        )
    ]
    assert rows == sorted(set(rows))


def test_best_n_ratio_mask_and_upright(sift, backend):
    image = scene(150, 200)
    every = sift(image, "", backend)
    np.testing.assert_array_equal(
        sift(image, "--feature-ratio 0.002", backend)["descriptors"], every["descriptors"][:60]
    )
    mask = np.random.default_rng(0).random(image.shape) < 0.5
    Path("masks").mkdir()
    Image.fromarray(np.uint8(mask) * 255).save("masks/in.pgm")
    kept = mask[np.rint(every["y"]).astype(int), np.rint(every["x"]).astype(int)]
    masked = sift(image, "--mask masks/{stem}.pgm --max-features 77", backend)
    np.testing.assert_array_equal(masked["descriptors"], every["descriptors"][kept][:77])
    upright = sift(image, "--upright", backend)
    assert not upright["orientation"].any()
    assert len(upright["x"]) == len(np.unique(places(every), axis=0))


def test_each_plane_gets_its_file(gpuimg):
    tifffile.imwrite(
        "in.tif",
        np.stack([scene(150, 200), np.zeros((150, 200), np.uint8)]),
        photometric="minisblack",
    )
    assert "--per-plane" in gpuimg("sift in.tif -o out/", status=1).stderr
    gpuimg("sift in.tif -o out/ --format npz --per-plane --preview p.ppm")
    assert [len(np.load(path)["x"]) > 0 for path in sorted(Path("out").iterdir())] == [True, False]
    assert np.ptp(np.asarray(Image.open("p.ppm")).astype(int), axis=2).max() > 100


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("-o out.txt --mask small.npy", 1, "small.npy: the mask is 9x4"),
        ("-o out.txt --mask none.png", 1, "none.png"),
        ("-o out.txt --memory 1M", 1, "shrink it to"),
        ("-o out.png", 2, ".npz"),
        ("-o out.txt --sigma 0", 2, "--sigma"),
        ("-o out.txt --contrast nan", 2, "--contrast"),
    ],
)
def test_bad_input(gpuimg, options, status, words):
    np.save("in.npy", scene(150, 200))
    np.save("small.npy", np.ones((4, 9)))
    assert words in gpuimg(f"sift in.npy {options}", status=status).stderr
    assert len(list(Path().iterdir())) == 2


def test_the_size_that_is_said_to_fit_does(gpuimg):
    np.save("in.npy", scene(150, 200))
    advice = gpuimg("sift in.npy -o o.txt --memory 2M", status=1).stderr
    width, height = map(int, re.findall(r"(\d+)x(\d+)", advice)[-1])
    np.save("in.npy", scene(150, 200)[:height, :width])
    gpuimg("sift in.npy -o o.txt --memory 2M")


def test_memory_does_not_grow_over_many_sizes(gpuimg, backend):
    held = []
    for first, end in ((0, 20), (20, 1000)):
        for i in range(first, end):
            np.save(f"{i:04}.npy", scene(150, 200)[: 80 - i * 7 % 60, : 90 - i * 13 % 71])
        gpuimg("sift . -o out/ --threads 1 --report out/r.json", backend)  # One pool.
        held.append(json.loads(Path("out/r.json").read_text())["memory_bytes"])
    assert held[1] < 2 * held[0]


@pytest.mark.parametrize("options", ["", "--dsp --layers 5 --no-upscale", "--layers 1 --sigma 3"])
def test_back_ends_agree_on_a_picture_6000_wide(gpuimg, cuda, options):
    noise = np.random.default_rng(0).integers(0, 9, (301, 6000), np.uint8)
    np.save("in.npy", np.pad(scene(240, 320), ((0, 61), (0, 5680)), mode="symmetric") + noise)
    gpuimg(f"sift in.npy -o out.npz --verify {options}", cuda)
    assert np.load("out.npz")["x"].max() > 5950
