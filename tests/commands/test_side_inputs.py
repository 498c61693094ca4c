"""Files in work at once share a kernel, a mask or a model. Quick enough for ThreadSanitizer."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from folders import files_in, read_json, same_files, save

FILES, SHAPE = 8, (8, 64, 64)


def texture(shape, seed):
    noise = np.random.default_rng(seed).random(shape, dtype=np.float32)
    return (ndimage.gaussian_filter(noise, 1.5) - 0.5) * 4 + 0.6


def make_inputs(shape=SHAPE):
    for i in range(FILES):
        save(f"in/{i}.npy", texture(shape, i))


def save_side_input(gpuimg, name, array):
    """Compressed where the format can be, since those readers keep the most state."""
    if name.endswith(".tif"):
        tifffile.imwrite(name, array, compression="zlib", rowsperstrip=8, photometric="minisblack")
    else:
        np.save("side.npy", array)
        gpuimg(f"convert side.npy -o {name} --compress")


def check_side_by_side(gpuimg, command, backend):
    gpuimg(f"{command} -o one/ --threads 1", backend)
    gpuimg(f"{command} -o many/ --threads 4", backend)
    assert len(set(files_in("one").values())) == FILES
    assert same_files("one", "many")


@pytest.mark.parametrize("mask", ["m.tif", "m.nii.gz", "m.nrrd"])
def test_a_mask_of_gains(gpuimg, backend, mask):
    shape = (48, 32, 32)  # Each plane is a read, and a chance for two workers to meet.
    make_inputs(shape)
    save_side_input(gpuimg, mask, texture(shape, 99))
    check_side_by_side(gpuimg, f"fft-filter in --mask {mask}", backend)


@pytest.mark.parametrize("method", ["direct", "fft"])
@pytest.mark.parametrize("kernel", ["k.txt", "k.tif"])
def test_a_kernel_file(gpuimg, backend, kernel, method):
    make_inputs()
    np.savetxt("k.txt", texture((3, 5), 99))
    save_side_input(gpuimg, "k.tif", texture((3, 3, 5), 99))
    check_side_by_side(gpuimg, f"convolve in --kernel {kernel} --method {method}", backend)


def test_a_mask_for_features(gpuimg, backend):
    make_inputs(SHAPE[1:])
    save_side_input(gpuimg, "m.tif", np.tri(*SHAPE[1:], 20, dtype=np.uint8))
    check_side_by_side(gpuimg, "sift in --mask m.tif", backend)


def test_a_mask_for_a_bias_field(gpuimg, backend):
    shape = (8, 20, 20)
    make_inputs(shape)
    save_side_input(gpuimg, "m.nii.gz", (texture(shape, 99) > 0.5).astype(np.uint8))
    check_side_by_side(gpuimg, "biascorrect in --degree 1 --mask m.nii.gz", backend)


def test_a_saved_bias_model(gpuimg, backend):
    make_inputs()
    gpuimg("biascorrect in/0.npy --degree 1 -o fit.npy --save-model m.json")
    check_side_by_side(gpuimg, "biascorrect in --apply m.json", backend)


def test_the_vote_model_while_pictures_and_volumes_take_turns(gpuimg, backend):
    for i in range(FILES):
        save(f"in/{i}.npy", texture((12, 24, 24) if i % 2 else (48, 48), i))
    check_side_by_side(gpuimg, "ivote3 in --radius 2 --threshold 0", backend)


def test_the_second_set_of_a_match(gpuimg, backend):
    picture = texture((96, 96), 1)
    save("a.npy", picture)
    save("b.npy", picture[8:, 8:])
    gpuimg("sift a.npy b.npy --format npz -o .")
    command = "match a.npz b.npz --cross-check"
    gpuimg(f"{command} -o one.csv --threads 1", backend)
    gpuimg(f"{command} -o many.csv --threads 4 --report r.json", backend)
    assert read_json("r.json")["items"][0]["results"]["matches"] > 20
    assert Path("one.csv").read_text() == Path("many.csv").read_text()
