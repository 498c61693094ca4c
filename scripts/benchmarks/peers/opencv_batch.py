"""A folder of JPEGs as a fast OpenCV script does it: opencv_batch.py blur|sift INPUTS OUTPUTS."""

import multiprocessing
import os
import signal
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np

SIGMA, TAPS, FEATURES = 3, 25, 8192
NUMERALS = np.array([b" %d" % value for value in range(256)])  # Padded with zero bytes.


def blur(outputs: Path, path: Path) -> None:
    picture = cv2.imread(str(path))
    blurred = cv2.GaussianBlur(picture, (TAPS, TAPS), SIGMA, borderType=cv2.BORDER_REPLICATE)
    cv2.imwrite(str(outputs / path.name), blurred, [cv2.IMWRITE_JPEG_QUALITY, 95])


def sift(outputs: Path, path: Path) -> None:
    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    points, descriptors = cv2.SIFT_create(FEATURES).detectAndCompute(grey, None)
    lines = [b"%d 128\n" % len(points)]
    for point, numerals in zip(points, NUMERALS[descriptors.astype(np.uint8)], strict=True):
        place = (point.pt[0] + 0.5, point.pt[1] + 0.5, point.size / 2, point.angle * np.pi / 180)
        lines.append(b"%.3f %.3f %.3f %.4f%b\n" % (*place, numerals.tobytes()))
    (outputs / f"{path.name}.txt").write_bytes(b"".join(lines).translate(None, b"\0"))


def main(operation: str, inputs: str, outputs: str) -> None:
    cv2.setNumThreads(1)
    work = partial({"blur": blur, "sift": sift}[operation], Path(outputs))
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # Takes the workers along.
        pool.map(work, sorted(Path(inputs).iterdir()), chunksize=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
