from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage

VOLUME = np.random.default_rng(1).integers(0, 4000, (12, 9, 14), dtype=np.uint16)


def save_slices(folder="in", volume=VOLUME):
    Path(folder).mkdir(parents=True)
    for z, plane in enumerate(volume):
        tifffile.imwrite(f"{folder}/scan 3 z{z + 1}.tif", plane)  # z10 sorts before z2 as text.
    Path(folder, "Thumbs.db").write_text("not a slice")


def test_slices_are_one_volume_in_natural_order(gpuimg):
    save_slices()
    gpuimg("convert in --stack -o a.npy")
    np.testing.assert_array_equal(np.load("a.npy"), VOLUME)
    gpuimg("compare --stack in a.npy")


def test_a_folder_gets_slices_back(gpuimg):
    save_slices()
    gpuimg("convolve in/ --stack --kernel box:3 --type f32 --memory 6K -o out/")
    written = sorted(Path("out").iterdir())
    assert [path.name for path in written] == [f"in_{z:04}.tif" for z in range(12)]
    expected = ndimage.uniform_filter(VOLUME.astype(float), 3, mode="nearest")
    np.testing.assert_allclose([tifffile.imread(path) for path in written], expected, atol=0.01)


@pytest.mark.parametrize("extension", ["png", "vol", "nii.gz"])
def test_a_volume_is_split_and_joined_again(gpuimg, extension):
    np.save("a.npy", VOLUME)
    gpuimg(f"convert a.npy --stack --format {extension} -o out/")
    gpuimg("convert out --stack -o b.npy")
    np.testing.assert_array_equal(np.load("b.npy"), VOLUME)


def test_each_folder_of_a_tree_is_a_volume(gpuimg):
    save_slices("study/a")
    save_slices("study/b.2", VOLUME[::-1])
    gpuimg("convert study -r --stack -o out/{stem}.npy")
    np.testing.assert_array_equal(np.load("out/a.npy"), VOLUME)
    np.testing.assert_array_equal(np.load("out/b.2.npy"), VOLUME[::-1])


def test_a_missing_slice_gets_a_warning(gpuimg):
    save_slices()
    Path("in/scan 3 z5.tif").unlink()
    assert "z6.tif" in gpuimg("convert in --stack -o a.npy").stderr


def test_a_preview_among_the_slices_is_left_out_with_a_warning(gpuimg):
    save_slices()
    tifffile.imwrite("in/overview.tif", VOLUME[0])
    assert "overview.tif" in gpuimg("convert in --stack -o a.npy").stderr
    np.testing.assert_array_equal(np.load("a.npy"), VOLUME)


def test_a_slice_of_another_size_is_named(gpuimg):
    save_slices()
    tifffile.imwrite("in/scan 3 z13.tif", VOLUME[0, 1:])
    assert "z13.tif" in gpuimg("convert in --stack -o out/", status=1).stderr
    assert not list(Path().glob("out/*"))


def test_the_slices_places_give_the_step_between_them(gpuimg):
    nib = pytest.importorskip("nibabel")
    Path("in").mkdir()
    for z in range(3):
        affine = nib.affines.from_matvec(np.eye(3), (1, 2, -5 * z))
        nib.save(nib.Nifti1Image(VOLUME[z].T[..., None], affine), f"in/s{z}.nii")
    gpuimg("convert in --stack -o a.nii")
    np.testing.assert_allclose(nib.load("a.nii").affine @ (0, 0, 2, 1), (1, 2, -10, 1))


def test_slices_are_not_written_among_others(gpuimg):
    save_slices()
    gpuimg("convert in --stack -o in/", status=2)
    gpuimg("convert in --stack -o out/")
    Path("in/scan 3 z12.tif").unlink()
    assert "in_0011.tif" in gpuimg("convert in --stack -o out/", status=1).stderr
