"""Draws the samples in data/samples from formulas and fixed seeds: .venv/bin/python THIS_FILE."""

from pathlib import Path

import nibabel
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

SAMPLES = Path(__file__).resolve().parent.parent / "data" / "samples"


def julia_set(width: int = 480, height: int = 320, oversampling: int = 3) -> NDArray[np.uint8]:
    """A colour picture with detail at every scale, so that any filter's effect shows."""
    x = np.linspace(-0.75, 0.75, width * oversampling)
    y = np.linspace(-0.5, 0.5, height * oversampling)
    z = (x + 1j * y[:, None]).ravel()
    escape = np.full(z.size, 400.0)
    inside = np.arange(z.size)
    for step in range(400):
        z = z * z + (-0.7269 + 0.1889j)
        gone = np.abs(z) > 16
        # The fractional count removes the bands between whole steps.
        escape[inside[gone]] = step + 3 - np.log2(np.log(np.abs(z[gone])))
        z, inside = z[~gone], inside[~gone]
    stops = [10, 40, 80, 130, 200, 300, 400]
    colours = np.array(
        [
            (6, 10, 40),
            (14, 52, 110),
            (30, 160, 190),
            (250, 245, 220),
            (250, 160, 40),
            (170, 40, 50),
            (30, 8, 40),
        ]
    )
    rgb = np.stack([np.interp(escape, stops, channel) for channel in colours.T], axis=-1)
    pixels = rgb.reshape(height, oversampling, width, oversampling, 3).mean(axis=(1, 3))
    # Coarser levels keep the file small.
    return np.asarray(np.round(pixels / 5) * 5, dtype=np.uint8)


def nuclei(shape: tuple[int, int, int] = (12, 80, 96), count: int = 16) -> NDArray[np.uint16]:
    """Textured ellipsoids that do not touch, blurred and with shot noise, as in a microscope."""
    rng = np.random.default_rng(1)
    grid = np.moveaxis(np.indices(shape), 0, -1)
    light = np.zeros(shape)
    centres: list[NDArray[np.float64]] = []
    while len(centres) < count:
        centre = rng.uniform((4, 7, 7), np.subtract(shape, (4, 7, 7)))
        if all(np.linalg.norm(centre - other) > 16 for other in centres):
            centres.append(centre)
            radii = rng.uniform((3, 5, 5), (4.5, 8, 8))
            light += rng.uniform(0.6, 1) * (np.linalg.norm((grid - centre) / radii, axis=-1) < 1)
    texture = 1 + 1.5 * ndimage.gaussian_filter(rng.standard_normal(shape), 1)
    photons = rng.poisson(2 + 50 * ndimage.gaussian_filter(light * texture.clip(0), 0.8))
    return np.asarray(100 + 600 * photons, dtype=np.uint16)


def zone_plate(size: int = 96) -> NDArray[np.float32]:
    """Rings whose frequency grows with the radius: filtered, it shows the filter's response."""
    axis = np.arange(size) - size / 2
    phase = np.pi * (axis**2 + axis[:, None] ** 2) / (1.5 * size)
    return np.asarray(0.5 + 0.5 * np.cos(phase), dtype=np.float32)


def with_stripes(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """In grey, under periodic noise of 60 cycles across and 20 cycles up."""
    height, width = picture.shape[:2]
    y, x = np.ogrid[:height, :width]
    stripes = 35 * np.cos(2 * np.pi * (60 * x / width - 20 * y / height))
    return np.asarray(np.round(40 + 0.68 * picture.mean(axis=-1) + stripes), dtype=np.uint8)


def confetti(size: int = 1200, count: int = 260) -> Image.Image:
    """Overlapping shapes. Unlike in the Julia set no part repeats, so a feature has one partner."""
    rng = np.random.default_rng(4)
    picture = Image.new("RGB", (size, size), (30, 40, 60))
    pen = ImageDraw.Draw(picture)
    for radius in np.geomspace(150, 22, count):
        x, y = rng.uniform(0, size, 2)
        colour = rng.uniform(40, 230) + rng.uniform(-25, 25, 3)
        sides, turn = int(rng.choice([3, 4, 5, 40])), rng.uniform(0, 360)
        pen.regular_polygon((x, y, radius), sides, turn, fill=tuple(int(c) for c in colour))
    return picture


def view(scene: Image.Image, degrees: float, width: int) -> Image.Image:
    """What a camera sees that is turned so far and takes in so many of the scene's pixels."""
    middle, across, down = scene.width / 2, width / 2, width / 3
    box = (middle - across, middle - down, middle + across, middle + down)
    turned = scene.rotate(degrees, Image.Resampling.BICUBIC)
    return turned.resize((360, 240), Image.Resampling.LANCZOS, box)


def beads(shape: tuple[int, int] = (110, 160), count: int = 45) -> NDArray[np.uint8]:
    """Points of light of uneven brightness, blurred and with shot noise."""
    rng = np.random.default_rng(2)
    light = np.zeros(shape)
    light[tuple(rng.integers(4, np.subtract(shape, 4), (count, 2)).T)] = rng.uniform(1, 3, count)
    photons = rng.poisson(8 + 900 * ndimage.gaussian_filter(light, 1.5))
    return np.asarray(photons.clip(max=255), dtype=np.uint8)


def head(shape: tuple[int, int, int] = (64, 76, 48)) -> NDArray[np.uint8]:
    """Scalp, skull, folded grey and white matter and ventricles, lit by a coil on one side.

    The axes are x, y, z, as nibabel takes them.
    """
    rng = np.random.default_rng(3)
    fine = [2 * side for side in shape]  # Twice as fine, for mixed voxels at the tissues' borders.
    x, y, z = np.meshgrid(*(np.linspace(-1.05, 1.05, side) for side in fine), indexing="ij")
    radius = np.sqrt(x**2 + y**2 + z**2)
    folds = ndimage.gaussian_filter(rng.standard_normal(fine), 3.5)
    white = radius + 0.11 * folds / folds.std() < 0.62
    ventricles = np.sqrt((np.abs(x) - 0.1 - y**2) ** 2 + (y / 4) ** 2 + (z / 3) ** 2) < 0.07
    tissues = np.select(
        [radius > 1, radius > 0.92, radius > 0.84, ventricles, white], [0, 110, 15, 30, 140], 90
    )
    anatomy = tissues.reshape(shape[0], 2, shape[1], 2, shape[2], 2).mean(axis=(1, 3, 5))
    coil = 0.6 + np.exp(-((x - 0.9) ** 2 + (y - 0.6) ** 2 + z**2) / 1.8)[::2, ::2, ::2]
    noise = rng.normal(0, 2, shape) * (anatomy > 0)  # Empty air keeps the file small.
    return np.asarray(np.round(anatomy * coil + noise).clip(0, 255), dtype=np.uint8)


def main() -> None:
    SAMPLES.mkdir(parents=True, exist_ok=True)
    Image.fromarray(julia_set()).save(SAMPLES / "julia.png", optimize=True)
    Image.fromarray(with_stripes(julia_set())).save(SAMPLES / "striped.png", optimize=True)
    tifffile.imwrite(
        SAMPLES / "nuclei.tif",
        nuclei(),
        photometric="minisblack",
        compression="zlib",
        metadata=None,
    )
    np.save(SAMPLES / "zone-plate.npy", zone_plate())
    view(confetti(), 0, 1100).save(SAMPLES / "view-a.jpg", quality=85)
    view(confetti(), 20, 900).save(SAMPLES / "view-b.jpg", quality=85)
    Image.fromarray(beads()).save(SAMPLES / "beads.png", optimize=True)
    scan = nibabel.Nifti1Image(head(), np.diag([2.5, 2.5, 2.5, 1]))
    scan.header.set_xyzt_units("mm")
    scan.to_filename(SAMPLES / "head.nii.gz")


if __name__ == "__main__":
    main()
