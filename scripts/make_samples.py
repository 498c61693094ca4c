"""Draws the samples in data/samples from formulas and fixed seeds: .venv/bin/python THIS_FILE."""

from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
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


if __name__ == "__main__":
    main()
