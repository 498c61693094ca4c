"""Runs both sides of each row for SciPy and OpenCV in docs/other-tools.md."""

import cv2
import numpy as np
import pytest
from scipy import fft, ndimage, signal

from manual import table
from oracle import noise
from pictures import places, scene

LIBRARIES = {"np": np, "cv2": cv2, "fft": fft, "ndimage": ndimage, "signal": signal}


def rows(heading):
    return pytest.mark.parametrize(("theirs", "ours"), table("docs/other-tools.md", heading))


def check_filter(gpuimg, theirs, ours, a, k):
    np.save("a.npy", a)
    np.save("k.npy", k)
    gpuimg(f"{ours} a.npy -o out.npy")
    expected = eval(theirs, LIBRARIES | {"a": a, "k": k})
    # Values are about 1, so this is float32's rounding. A wrong border or centre is off by 0.01.
    np.testing.assert_allclose(np.load("out.npy"), expected, rtol=0, atol=5e-5)


# The kernels are lopsided and have an even side, so that a flip or a shift shows.
@rows("SciPy")
def test_scipy(gpuimg, theirs, ours):
    check_filter(gpuimg, theirs, ours, noise((14, 27, 32)), noise((3, 4, 5)))


@rows("OpenCV")
def test_opencv(gpuimg, theirs, ours):
    check_filter(gpuimg, theirs, ours, noise((37, 52)), noise((4, 5)))


def test_the_stated_differences_from_scipy(convolve):
    a, odd, even = noise((1, 20)), noise((1, 5)), noise((1, 4))
    for k, shift in [(odd, 0), (even, 1)]:
        theirs = signal.convolve(a, k, "same")[:, shift:]
        ours = convolve(a, k, "--border constant")[:, : 20 - shift]
        np.testing.assert_allclose(ours, theirs, atol=1e-5)

    a, k = np.uint8([[1, 200]]), np.float32([[1.75]])
    assert ndimage.convolve(a, k).tolist() == [[1, 350 - 256]]
    assert convolve(a, k).tolist() == [[2, 255]]


def test_opencv_blurs_bytes_within_a_level(convolve):
    a = scene(120, 160)
    ours = convolve(a, "gaussian:2", "--border mirror")
    assert cv2.absdiff(ours, cv2.GaussianBlur(a, (0, 0), 2)).max() <= 1


@rows("Features")
def test_opencv_features(gpuimg, theirs, ours):
    picture = scene(180, 240)
    np.save("a.npy", picture)
    gpuimg(f"{ours} a.npy -o a.npz")
    found = np.load("a.npz")
    points, descriptors = eval(theirs, LIBRARIES).detectAndCompute(picture, None)

    matches = cv2.BFMatcher().match(descriptors, np.float32(found["descriptors"]))
    nearest = [match.trainIdx for match in matches]
    offsets = places(found)[nearest] - [point.pt for point in points]
    same = np.hypot(*offsets.T) < 1
    # Each row's value moves the count by more than this, so an option that did nothing would fail.
    assert len(found["x"]) == pytest.approx(len(points), rel=0.2)
    assert same.mean() > 0.7
    sizes = found["size"][nearest] / [point.size for point in points]
    assert np.median(sizes[same]) == pytest.approx(0.5, rel=0.05)
    turns = found["orientation"][nearest] - np.radians([point.angle for point in points])
    assert np.median(np.cos(turns[same])) > 0.99


@rows("Matching")
def test_opencv_matching(gpuimg, theirs, ours):
    descriptors = {}
    for name, degrees in [("a", 0), ("b", 20)]:
        np.save("in.npy", ndimage.rotate(scene(120, 160), degrees))
        gpuimg(f"sift in.npy -o {name}.npz")
        descriptors[name] = np.float32(np.load(f"{name}.npz")["descriptors"])
    gpuimg(f"{ours} a.npz b.npz -o pairs.csv")
    pairs = np.loadtxt("pairs.csv", int, delimiter=",", skiprows=1, usecols=(0, 1))
    expected = [[match.queryIdx, match.trainIdx] for match in eval(theirs, LIBRARIES | descriptors)]
    assert len(expected) > 50
    assert pairs.tolist() == expected
