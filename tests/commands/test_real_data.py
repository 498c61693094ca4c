"""Real photographs and a real volume, from $GPUIMG_TEST_DATA."""

import numpy as np
import tifffile
from PIL import Image

from folders import files_in, read_json
from oracle import assert_within_bound, blur


def test_volume_converted_to_vol(gpuimg, backend, real_data):
    volume = tifffile.imread(real_data / "cells/xbrain.tif")
    gpuimg("convert data/cells/xbrain.tif -o in.vol")
    verify = "--verify" if backend == "cuda" else ""
    gpuimg(f"convolve in.vol -o out.vol --kernel gaussian:2 {verify}", backend)
    output = np.fromfile("out.vol", "<f4").reshape(volume.shape)
    assert_within_bound(output, blur(volume, 2), volume)


def test_folder_of_photographs(gpuimg, backend, real_data):
    names = {path.name for path in real_data.glob("sift/sceaux/*.jpg")}
    verify = "--verify" if backend == "cuda" else ""
    gpuimg(
        f"convolve data/sift/sceaux -o out --kernel gaussian:2 --report r.json {verify}", backend
    )
    assert set(files_in("out")) == names
    assert read_json("r.json")["totals"]["ok"] == len(names)

    photo = np.asarray(Image.open(real_data / "sift/sceaux" / min(names)))
    expected = blur(photo, (2, 2, 0))
    error = np.abs(np.asarray(Image.open(f"out/{min(names)}")) - expected).mean()
    # Writing a JPEG costs up to a level on average; the blur itself changes several.
    assert error < 1.2 < np.abs(photo - expected).mean()
