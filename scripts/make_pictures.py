"""Makes docs/pictures from gpuimg's previews of the samples: .venv/bin/python THIS_FILE.

GPUIMG_BIN names the program, if it is not build/gpuimg.
"""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("GPUIMG_BIN", ROOT / "build/gpuimg")).resolve()
LARGEST = (1500, 600)  # Pixels. With JPEG, this keeps each picture under 150 KB.

# Each operation's arguments, with the samples' folder as the current one, and its output's format.
EXAMPLES = {
    "convolve": ("julia.png --kernel gaussian:2", "png"),
    "fft-filter": ("striped.png --notch 60,-20:1", "png"),
    "lmax": ("beads.png --radius 3 --threshold 40", "csv"),
    "ivote3": ("nuclei.tif --radius 6,6,4", "csv"),
    "sift": ("julia.png --max-features 250 --keep strongest", "npz"),
    "match": ("view-a.jpg view-b.jpg --ratio 0.25", "csv"),
    "biascorrect": ("head.nii.gz", "nii"),
}


def preview(operation: str, arguments: str, extension: str) -> Image.Image:
    with tempfile.TemporaryDirectory() as scratch:
        result, picture = Path(scratch, f"result.{extension}"), Path(scratch, "preview.png")
        command = [str(PROGRAM), operation, *shlex.split(arguments), "--backend", "cpu", "-q"]
        outputs = ["-o", str(result), "--preview", str(picture)]
        subprocess.run(command + outputs, cwd=ROOT / "data/samples", check=True)
        return Image.open(picture).convert("RGB")


def main() -> None:
    for operation, (arguments, extension) in EXAMPLES.items():
        picture = preview(operation, arguments, extension)
        picture.thumbnail(LARGEST, Image.Resampling.LANCZOS)
        # Colour at full resolution, or the thin yellow marks would fade.
        picture.save(
            ROOT / f"docs/pictures/{operation}.jpg", quality=80, subsampling=0, optimize=True
        )


if __name__ == "__main__":
    main()
