"""`gpuimg match`, against NumPy."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

HEADER = "index_a,index_b,x_a,y_a,x_b,y_b,distance"


def save_features(path, descriptors):
    """Returns the places, as rows of x and y."""
    count = len(descriptors)
    x, y = np.random.default_rng(count).uniform(0, 500, (2, count)).astype(np.float32)
    ones = np.ones(count, np.float32)
    np.savez(path, x=x, y=y, score=ones, orientation=ones, size=ones, descriptors=descriptors)
    return np.column_stack([x, y])


def read_pairs(text):
    header, *lines = text.splitlines()
    assert header == HEADER
    return np.array([line.split(",") for line in lines], float).reshape(-1, 7)


@pytest.fixture
def sets():
    """a.npz has copies of b.npz's rows, some of them twice, under more and more noise."""
    random = np.random.default_rng(1)
    b = random.integers(0, 256, (523, 128), np.uint8)
    noise = random.normal(size=(301, 128)) * np.linspace(0, 160, 301)[:, None]
    a = (b[random.integers(0, len(b), 301)] + noise).clip(0, 255).astype(np.uint8)
    return a, b, save_features("a.npz", a), save_features("b.npz", b)


@pytest.fixture
def pictures():
    """What is at (x, y) in a.png is at (x - 24, y - 16) in b.png."""
    noise = cv2.GaussianBlur(np.random.default_rng(2).random((200, 260)), (0, 0), 2)
    scene = cv2.normalize(noise, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
    cv2.imwrite("a.png", scene[:-16, :-24])
    cv2.imwrite("b.png", scene[16:, 24:])


@pytest.mark.parametrize(
    ("options", "ratio", "mutual"), [("", 0.8, False), ("--ratio 0.9 --cross-check", 0.9, True)]
)
def test_pairs_are_numpys(gpuimg, backend, sets, options, ratio, mutual):
    a, b, places_a, places_b = sets
    distances = np.linalg.norm(a[:, None].astype(float) - b, axis=2)
    nearest, (first, second) = distances.argmin(axis=1), np.sort(distances, axis=1)[:, :2].T
    keep = first < ratio * second
    if mutual:
        keep &= distances.argmin(axis=0)[nearest] == np.arange(len(a))
    assert 50 < keep.sum() < 280
    expected = np.column_stack([np.arange(len(a)), nearest, places_a, places_b[nearest], first])

    done = gpuimg(f"match a.npz b.npz {options}", backend)
    np.testing.assert_allclose(read_pairs(done.stdout), expected[keep], rtol=2e-7)  # Float32's.


@pytest.mark.usefixtures("sets")
def test_table_file_and_report(gpuimg):
    done = gpuimg("match a.npz b.npz -o out/pairs.csv --report r.json --repeat 3", backend=None)
    pairs, report = (
        read_pairs(Path("out/pairs.csv").read_text()),
        json.loads(Path("r.json").read_text()),
    )
    (item,) = report["items"]
    assert done.stdout == ""
    assert f"wrote {len(pairs)} matches" in done.stderr
    assert "too small to need a GPU" in done.stderr
    assert item["results"] == {"matches": len(pairs), "features_a": 301, "features_b": 523}
    assert item["ms"]["compute"] > 0
    assert report["parameters"] == {"ratio": 0.8, "cross_check": False, "repeat": 3}


@pytest.mark.usefixtures("cuda", "sets")
def test_verify_keeps_its_verdict_out_of_the_table(gpuimg):
    done = gpuimg("match a.npz b.npz --cross-check --verify", backend=None)
    assert len(read_pairs(done.stdout)) > 50
    assert "pairs that differ 0 " in done.stderr


@pytest.mark.parametrize(
    ("inputs", "count"), [("a.npz few.npz", 0), ("a.npz few.npz", 1), ("few.npz a.npz", 0)]
)
def test_too_few_features_give_an_empty_table(gpuimg, sets, inputs, count):
    save_features("few.npz", sets[0][:count])
    assert gpuimg(f"match {inputs}").stdout == HEADER + "\n"


@pytest.mark.usefixtures("pictures")
def test_pictures_match_where_they_overlap(gpuimg, backend):
    done = gpuimg("match a.png b.png --preview p.png", backend)
    pairs = read_pairs(done.stdout)
    errors = np.abs(pairs[:, 2:4] - pairs[:, 4:6] - (24, 16)).max(axis=1)
    assert len(pairs) > 100
    assert np.mean(errors < 0.5) > 0.9
    assert cv2.imread("p.png").shape[1] >= 2 * 236


@pytest.mark.usefixtures("pictures")
def test_feature_files_stand_for_their_pictures(gpuimg):
    gpuimg("sift a.png -o a.png.txt")
    direct = read_pairs(gpuimg("match a.png b.png --preview direct.png").stdout)
    by_file = read_pairs(gpuimg("match a.png.txt b.png --preview by-file.png").stdout)
    np.testing.assert_allclose(by_file, direct, atol=0.01)  # Text rounds the places.
    assert cv2.imread("by-file.png").shape == cv2.imread("direct.png").shape
    refusal = gpuimg("match a.png.txt b.png --preview a.png", status=2).stderr
    assert "would replace an input" in refusal


@pytest.mark.usefixtures("sets")
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("a.npz b.npz --ratio 0", 2, "--ratio is 0"),
        ("a.npz b.npz --ratio 1.5", 2, "at most 1"),
        ("a.npz b.npz -o pairs.png", 2, "give a .csv"),
        ("a.npz b.csv -o ./b.csv", 2, "would replace an input"),
        ("a.npz b.npz -o x.csv --report x.csv", 2, "would be written here"),
        ("a.npz b.npz --preview p.png", 2, "a.npz: --preview needs the picture"),
        ("a.npz b.npz -o x.csv --memory 10K", 1, "needs 1M"),
        ("a.npz absent.npz -o x.csv", 1, "absent.npz: "),
        ("a.npz cut.npz -o x.csv", 1, "cut.npz: "),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_file(gpuimg, arguments, status, message):
    Path("b.csv").write_text("x,y\n")
    Path("cut.npz").write_bytes(Path("b.npz").read_bytes()[:30_000])
    before = set(Path().iterdir())
    (line,) = gpuimg(f"match {arguments}", status=status).stderr.splitlines()
    assert message in line
    assert set(Path().iterdir()) == before
