"""match with a fit of the geometry, and on sets of pictures."""

import itertools
import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from conftest import PROGRAM
from two_views import SCENES, SIZE, descriptors, read_match_list, save_features, two_views

SET = "match features/ -r -o matches.txt --report r.json"


def save_views(names, scene, count=150):
    """Each view has `count` points of the scene, and 60 look-alikes that all views share."""
    points = np.random.default_rng(scene).uniform([-5, -4, 9], [5, 4, 15], (count, 3))
    values = np.vstack([descriptors(count, scene + 1), descriptors(60)])
    for number, name in enumerate(names):
        rng = np.random.default_rng([scene, number])
        seen = points - rng.uniform(-1, 1, 3)
        places = seen[:, :2] / seen[:, 2:] * 2200 + SIZE / 2 + rng.normal(0, 0.3, (count, 2))
        places = np.vstack([places, rng.uniform(0, SIZE, (60, 2))])
        save_features(f"features/{name}.txt", places, values)


HOUSE, TREE = [f"house/{n}.jpg" for n in (8, 9, 10, 11)], [f"tree{n}.png" for n in range(3)]
LINKS = [*itertools.combinations(HOUSE, 2), *itertools.combinations(TREE, 2)]


@pytest.fixture
def two_scenes():
    save_views(HOUSE, 1)
    save_views(TREE, 2)


def results():
    return json.loads(Path("r.json").read_text())["items"][-1]["results"]


def inliers_of(gpuimg, a, b, options="--geometry fundamental", backend="cpu"):
    save_features("a.txt", a, descriptors(len(a)))
    save_features("b.txt", b, descriptors(len(b)))
    rows = gpuimg(f"match a.txt b.txt {options}", backend).stdout.splitlines()[1:]
    return [int(row.split(",")[0]) for row in rows]


@pytest.mark.parametrize("scene", SCENES)
def test_the_fit_is_as_good_as_opencvs(gpuimg, scene):
    cv2 = pytest.importorskip("cv2")
    ours, theirs = np.zeros(2), np.zeros(2)
    for seed, share in enumerate((0.2, 0.3, 0.4, 0.5, 0.7, 0.9) * 2):
        a, b, is_true = two_views(scene, 500, share, seed)
        mask = cv2.findFundamentalMat(a, b, cv2.USAC_ACCURATE, 4, 0.999, 10_000)[1]
        found = np.bincount(is_true[inliers_of(gpuimg, a, b)], minlength=2)
        assert found[1] >= 0.9 * is_true.sum()
        ours += found
        theirs += np.bincount(is_true[mask.ravel() > 0], minlength=2)
    assert ours[1] >= 0.98 * theirs[1]
    assert ours[0] <= theirs[0]


@pytest.mark.parametrize("geometry", ["fundamental", "homography"])
def test_a_flat_scene_keeps_its_true_matches_on_both_back_ends(gpuimg, backend, geometry):
    a, b, is_true = two_views("flat", 400, 0.3, 1, noise=0.4)
    verify = "--verify -o out.csv" if backend == "cuda" else "-o out.csv"
    inliers_of(gpuimg, a, b, f"--geometry {geometry} {verify}", backend)
    found = np.loadtxt("out.csv", int, delimiter=",", skiprows=1, usecols=0)
    assert is_true[found].sum() == 120
    assert len(found) <= 124


def test_max_error_and_min_inliers_are_limits(gpuimg):
    a = np.random.default_rng(0).uniform(0, 1000, (100, 2))
    b = a + 50
    b[::10] += [0, 3]
    assert len(inliers_of(gpuimg, a, b, "--geometry homography")) == 100
    assert len(inliers_of(gpuimg, a, b, "--geometry homography --max-error 1")) == 90
    assert inliers_of(gpuimg, a, b, "--geometry homography --min-inliers 101") == []


@pytest.mark.parametrize("geometry", ["fundamental", "homography"])
def test_degenerate_matches(gpuimg, backend, geometry):
    rng = np.random.default_rng(0)
    spread, along = rng.uniform(0, 1000, (200, 2)), rng.uniform(0, 1000, (200, 1))
    cases = {
        "copy": (spread, spread),
        "line": (along * [1, 2], along * [2, 1]),
        "strays": (
            np.vstack([along * [1, 2], spread[:10]]),
            np.vstack([along * [2, 1], spread[-10:]]),
        ),
        "point": (0 * spread, 0 * spread + 5),
        "chance": (spread, rng.permutation(spread)),
        "huge": (spread * 1e35, rng.permutation(spread)),
        "few": (spread[:4], spread[:4]),
    }
    for seed, (name, views) in enumerate(cases.items()):
        for side, places in zip("ab", views, strict=True):
            save_features(f"features/{name}-{side}.txt", places, descriptors(len(places), seed))
    gpuimg(f"{SET} --geometry {geometry} --min-inliers 1", backend)
    assert {pair: len(rows) for pair, rows in read_match_list().items()} == {
        ("copy-a", "copy-b"): 200
    }


@pytest.mark.usefixtures("two_scenes")
def test_a_set_gives_colmaps_list_and_names_its_groups(gpuimg, backend):
    save_views(["lone.jpg"], 3)
    Path("features/notes.txt").write_text("taken on Monday\n")
    said = gpuimg(f"{SET} --preview links.ppm", backend).stderr
    links = read_match_list()
    assert list(links) == LINKS
    for rows in links.values():
        np.testing.assert_array_equal(rows[:150], np.arange(150)[:, None] + [0, 0])
        assert len(rows) <= 155
    assert "3 pictures is linked to no other: tree0.png, tree1.png, tree2.png" in said
    assert "no other picture: lone.jpg" in said
    assert results() == {
        **{"pictures": 8, "pairs": 28, "resumed_pairs": 0, "linked_pairs": 9},
        **{"matches": sum(map(len, links.values())), "groups": 3, "group_sizes": [4, 3, 1]},
    }
    assert np.ptp(np.asarray(Image.open("links.ppm")).astype(int), axis=2).max() > 100

    whole = Path("matches.txt").read_bytes()
    gpuimg(f"{SET} --memory 100K --threads 1")
    assert Path("matches.txt").read_bytes() == whole
    gpuimg(f"{SET} --pairs similar:3 --memory 2M", backend)
    assert Path("matches.txt").read_bytes() == whole
    assert results()["pairs"] < 28


@pytest.mark.usefixtures("two_scenes")
def test_which_pairs_are_tried(gpuimg):
    gpuimg(f"{SET} --pairs sequence:1 --geometry none")
    assert list(read_match_list()) == list(itertools.pairwise(HOUSE + TREE))
    gpuimg("match features/house/9.jpg.txt features/house/8.jpg.txt -o matches.txt")
    assert list(read_match_list()) == [("8.jpg", "9.jpg")]
    Path("files").write_text("features/tree0.png.txt\nfeatures/house\nfeatures/tree0.png.txt\n")
    gpuimg("match --from-list files -o matches.txt")
    assert list(read_match_list()) == LINKS[:6]
    for _ in range(2):
        gpuimg("match features -o features/matches.txt")
    assert list(read_match_list("features/matches.txt")) == LINKS[6:]


@pytest.mark.usefixtures("two_scenes")
@pytest.mark.parametrize(
    "text",
    [
        "house/8.jpg house/10.jpg\ntree1.png tree2.png",
        "house/8 house/10\ntree1 tree2.png",
        "# pairs\n\ntree2.png\ttree1.png\r\nhouse/8.jpg\thouse/10.jpg\r\ntree1.png tree2.png\r\n",
        '\ufeffPairs\nimage 1,image 2\n"house/8.jpg","house/10.jpg",\n,,\ntree1.png, tree2.png\n',
        "house\\8.JPG;./house/10.jpg\ntree1.png.txt features/tree2.png.txt\ntree0.png tree0.png\n",
    ],
)
def test_a_list_of_pairs_is_read_as_meant(gpuimg, text):
    Path("pairs.csv").write_bytes(text.encode())
    gpuimg(f"{SET} --pairs pairs.csv")
    assert list(read_match_list()) == [("house/8.jpg", "house/10.jpg"), ("tree1.png", "tree2.png")]
    assert results()["pairs"] == 2


@pytest.mark.usefixtures("two_scenes")
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tree0.png tree1.png\n\ntree0.png bush.png\n", "line 3: bush.png is not in the set"),
        ("a.jpg b.jpg\ntree0.png tree1.png\n", "line 1: a.jpg is not in the set"),
        ("tree0.png tree1.png tree2.png\n", "line 1 has 3 fields"),
        ("tree7 tree8\ntree0.png tree1.png\n", "line 1: tree7 is not in the set"),
        ("a b\nc d\ne f\ntree0.png tree1.png\n", "line 3: e is not in the set"),
        ("a b\n", "names no pair"),
    ],
)
def test_a_wrong_list_is_refused_by_line(gpuimg, text, words):
    Path("pairs.txt").write_text(text)
    assert words in gpuimg(f"{SET} --pairs pairs.txt", status=2).stderr


@pytest.mark.usefixtures("two_scenes")
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("features/tree0.png.txt -o m.txt", "nothing to be matched with"),
        ("one/ -o m.txt", "nothing to be matched with"),
        ("none/ -o m.txt", "no such folder"),
        (". -o m.txt", "add -r"),
        ("features/ -o m.csv", ".txt"),
        ("features/ -o features/tree0.png.txt", "input"),
        ("features/ spaced/ -o m.txt", "with a space"),
        ("features/ photo.jpg -o m.txt", "gpuimg sift"),
        ("features/ -o m.txt --pairs similar", "similar:N"),
        ("features/ -o m.txt --max-error 0", "--max-error"),
        ("features/ -o m.txt --repeat 3", "one pair"),
    ],
)
def test_a_set_that_cannot_work_is_refused_first(gpuimg, arguments, words):
    for name in ("one/a.jpg.txt", "spaced/a b.jpg.txt"):
        save_features(name, np.zeros((0, 2)), descriptors(0))
    before = set(Path().rglob("*"))
    (line,) = gpuimg(f"match {arguments}", status=2).stderr.splitlines()
    assert words in line
    assert set(Path().rglob("*")) == before


@pytest.mark.usefixtures("two_scenes")
@pytest.mark.parametrize("pairs", ["all", "similar:3"])
def test_a_bad_file_costs_only_its_own_pairs(gpuimg, pairs):
    Path("features/cut.jpg.txt").write_bytes(Path("features/tree0.png.txt").read_bytes()[:9000])
    Path("features/empty.jpg.txt").touch()
    Path("features/flat.jpg.txt").write_text("0 128\n")
    said = gpuimg(f"{SET} --pairs {pairs}", status=1).stderr
    assert "cut.jpg.txt: it is cut short" in said
    assert "empty.jpg.txt" in said
    assert "no other picture: flat.jpg" in said
    assert list(read_match_list()) == LINKS
    assert json.loads(Path("r.json").read_text())["totals"] == {"ok": 1, "failed": 2, "skipped": 0}
    shutil.copy("r.json", "first.json")
    assert "matching 0 pairs" in gpuimg(f"{SET} --pairs {pairs} --resume", status=1).stderr
    for name in ("cut", "empty"):
        shutil.copy("features/flat.jpg.txt", f"features/{name}.jpg.txt")
    gpuimg(f"{SET} --pairs {pairs} --resume")
    gpuimg("report first.json r.json")


@pytest.mark.usefixtures("two_scenes")
@pytest.mark.parametrize("shards", [3, 25])
def test_shards_in_any_order_give_one_runs_list(gpuimg, shards):
    gpuimg("match features/ -r -o whole.txt")
    command = "match features/ -r -o out/m.txt --preview out/links.ppm --resume"
    gpuimg(f"{command} --shard 0/{shards} --ratio 0.5")
    for shard in reversed(range(shards)):
        assert not Path("out/m.txt").exists()
        gpuimg(f"{command} --shard {shard}/{shards} --report reports/{shard}.json")
    assert Path("out/m.txt").read_bytes() == Path("whole.txt").read_bytes()
    assert Path("out/links.ppm").exists()
    reports = [json.loads(path.read_text()) for path in Path("reports").iterdir()]
    assert sum(report["items"][0]["results"]["pairs"] for report in reports) == 21
    last = json.loads(Path("reports/0.json").read_text())["items"][0]["results"]
    assert last["matches"] == sum(map(len, read_match_list("whole.txt").values()))
    gpuimg("report reports/")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_resume_goes_on_after_the_pairs_that_were_done(gpuimg, ending):
    save_views([f"{n}.jpg" for n in range(45)], 1, 400)
    command = f"{SET} --resume --backend cpu --threads 1 --memory 2M"
    with subprocess.Popen([PROGRAM, *command.split()], stderr=subprocess.DEVNULL) as run:
        piece = Path(".gpuimg-matches.txt.0-of-1")
        while run.poll() is None and not (piece.exists() and piece.stat().st_size > 20_000):
            time.sleep(0.001)
        run.send_signal(ending)
    assert not Path("matches.txt").exists()
    with piece.open("ab") as file:
        file.write(b"7 5000\ncut")
    gpuimg(f"{SET} --resume")
    assert 0 < results()["resumed_pairs"] < results()["linked_pairs"] == 990
    assert not piece.exists()
    resumed = Path("matches.txt").read_bytes()
    assert "up to date" in gpuimg(f"{SET} --resume").stderr
    shutil.copy("features/0.jpg.txt", "copy")
    Path("copy").replace("features/0.jpg.txt")
    gpuimg(f"{SET} --resume")
    assert results()["resumed_pairs"] == 0
    assert Path("matches.txt").read_bytes() == resumed


def test_a_config_for_batches_leaves_one_pair_alone(gpuimg):
    a = np.random.default_rng(0).uniform(0, 1000, (20, 2))
    Path("c.ini").write_text("recursive = true\nresume = true\nshard = 1/4\nfrom-list = files\n")
    assert len(inliers_of(gpuimg, a, a, "--config c.ini")) == 20


def test_real_scenes_are_told_apart(gpuimg, real_data):
    gpuimg(
        "sift data/sift/sceaux data/sift/oxford -r --max-features 2000 --keep coarse -o features/"
    )
    groups = []
    for pairs in ("similar:5", "all"):
        gpuimg(f"{SET} --pairs {pairs}")
        groups.append(results()["group_sizes"])
        assert all(Path(a).parent == Path(b).parent for a, b in read_match_list())
    assert groups[0] == groups[1]
    assert groups[0][0] == 11
