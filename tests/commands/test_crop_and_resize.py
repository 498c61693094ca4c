"""--crop, --frames, resize and kernel sizes with units: the values, and where they lie."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from cells import positions, read_table
from folders import read_json, save
from pictures import places, scene

cv2 = pytest.importorskip("cv2")
nib = pytest.importorskip("nibabel")

SERIES = np.random.default_rng(0).integers(0, 4000, (4, 10, 70, 90), dtype=np.uint16)
AFFINE = np.array([[0, -2, 0, 11], [0.5, 0, 0, -7], [0, 0, 3, 5], [0, 0, 0, 1]])


def save_nifti(name, array):
    image = nib.Nifti1Image(array.T, AFFINE)
    image.header.set_xyzt_units("mm")
    nib.save(image, name)


def bytes_read():
    return read_json("r.json")["items"][0]["results"]["bytes_read"]


@pytest.mark.parametrize("name", ["a.npy", "a.nii.gz", "a.tif", "a.ome.tif --compress", "a.nrrd"])
def test_a_crop_is_cut_to_the_image(gpuimg, name):
    save("in.npy", SERIES)
    gpuimg(f"convert in.npy -o {name}")
    gpuimg(f"convert {name.split()[0]} --crop 13:50,:31,7:99 --frames 2: -o out.npy")
    assert_array_equal(np.load("out.npy"), SERIES[2:, 7:, :31, 13:50])


@pytest.mark.parametrize("options", [{}, {"tile": (64, 64), "compression": "zlib"}])
def test_a_crop_reads_little(gpuimg, options):
    picture = np.random.default_rng(1).integers(0, 256, (1000, 1200, 3), dtype=np.uint8)
    tifffile.imwrite("a.tif", picture, **options)
    gpuimg("convert a.tif --crop 500:600,300:400 -o out.tif --report r.json")
    assert_array_equal(tifffile.imread("out.tif"), picture[300:400, 500:600])
    assert 100 * 100 * 3 <= bytes_read() < picture.size / 20


def test_a_command_sees_only_the_crop_and_the_origin_moves(gpuimg, backend):
    save_nifti("a.nii", SERIES[0])
    gpuimg("convolve a.nii --kernel gaussian:1 --crop 13:50,5:,2:9 --type f32 -o out.nii", backend)
    out = nib.load("out.nii")
    expected = ndimage.gaussian_filter(np.float64(SERIES[0, 2:9, 5:, 13:50]), 1, mode="nearest")
    assert_allclose(out.get_fdata().T, expected, atol=0.02)
    assert_allclose(out.affine @ (1, 1, 1, 1), AFFINE @ (14, 6, 3, 1), atol=1e-4)


def test_points_keep_the_file_s_voxels_and_frames(gpuimg):
    series = np.zeros(SERIES.shape, np.uint8)
    series[2, 5, 40, 30], series[2, 5, 2, 30], series[1, 5, 40, 33] = 9, 8, 7
    save_nifti("a.nii", series)
    gpuimg("lmax a.nii -o all.csv")
    gpuimg("lmax a.nii --crop 20:,10:,3: --frames 2:3 -o out.csv")
    assert_array_equal(positions(read_table()), [[30, 40, 5]])
    assert Path("out.csv").read_text().splitlines() == [
        Path("all.csv").read_text().splitlines()[i] for i in (0, 2)
    ]
    gpuimg("lmax a.nii --crop 20:,10:,3: --frames 2:3 -o out.npy")
    assert_array_equal(np.load("out.npy"), series[2, 3:, 10:, 20:])
    assert "last frame, which is 3" in gpuimg("lmax a.nii --frames 4: -o o.csv", status=1).stderr


@pytest.mark.parametrize("command", ["sift a.npy", "resize a.npy --bin 2 ! sift"])
def test_a_mask_lies_on_the_whole_file(gpuimg, command):
    save("a.npy", np.stack([scene(200, 300)] * 3))
    mask = np.zeros((200, 300), np.uint8)
    mask[:120, 180:] = 1
    save("mask.npy", mask)
    gpuimg(
        f"{command} --per-plane --mask mask.npy --crop 100:,40:,2: -o out.npz".replace(
            "bin 2", "bin 2,2,1"
        )
    )
    x, y = places(np.load("out_0002.npz")).T
    assert len(x) > 3
    assert x.min() > 178
    assert 40 < y.min() < y.max() < 122


@pytest.mark.parametrize("bin_", [(2, 2, 2), (4, 3, 1), (7, 100, 4)])
def test_bin_is_the_mean_of_each_box(gpuimg, backend, bin_):
    volume = np.float32(SERIES[0])
    volume[3, 4, 5] = np.nan
    save_nifti("a.nii", volume)
    gpuimg(f"resize a.nii --bin {','.join(map(str, bin_))} -o out.nii", backend)
    expected = np.float64(volume)
    for axis, step in enumerate(bin_[::-1]):
        starts, known = np.arange(0, volume.shape[axis], step), np.isfinite(expected)
        with np.errstate(invalid="ignore"):
            expected = np.add.reduceat(
                np.where(known, expected, 0), starts, axis
            ) / np.add.reduceat(known * 1, starts, axis)
    out = nib.load("out.nii")
    assert_allclose(out.get_fdata().T, expected, atol=0.01)
    steps = np.minimum(bin_, volume.shape[::-1])
    assert_allclose(
        out.affine @ (1, 0, 1, 1), AFFINE @ (*(steps * (1.5, 0.5, 1.5) - 0.5), 1), atol=1e-4
    )


@pytest.mark.parametrize(("side", "shape"), [(37, (29, 37)), (45, (35, 45)), (200, (70, 90))])
def test_max_size_shrinks_by_area(gpuimg, backend, side, shape):
    save("a.npy", np.float32(SERIES[0]))
    gpuimg(f"resize a.npy --max-size {side} -o out.npy", backend)
    expected = [
        cv2.resize(np.float32(plane), shape[::-1], interpolation=cv2.INTER_AREA)
        for plane in SERIES[0]
    ]
    assert_allclose(np.load("out.npy"), expected, atol=0.02)


@pytest.mark.parametrize(
    "options", ["--bin 0", "--bin 1.5", "--bin 2 --max-size 9", "--max-size 0"]
)
def test_a_wrong_size_is_refused(gpuimg, options):
    save("a.npy", SERIES[0])
    assert options.split()[0] in gpuimg(f"resize a.npy {options} -o out.npy", status=2).stderr


@pytest.mark.parametrize(
    ("kernel", "in_voxels"),
    [
        ("gaussian:3mm", "gaussian:6,1.5,1"),
        ("box:6000um", "box:12,3,2"),
        ("dog:1,2,3mm:2", "dog:2,1,1:2"),
    ],
)
def test_kernel_sizes_take_units(gpuimg, kernel, in_voxels):
    save_nifti("a.nii", SERIES[0])
    gpuimg(f"convolve a.nii --kernel {kernel} -o out.npy")
    gpuimg(f"convolve a.nii --kernel {in_voxels} -o expected.npy")
    assert_array_equal(np.load("out.npy"), np.load("expected.npy"))
    save("a.npy", SERIES[0])
    assert "--spacing" in gpuimg(f"convolve a.npy --kernel {kernel} -o b.npy", status=1).stderr


def test_nifti_times_follow_a_crop(gpuimg):
    image = nib.Nifti1Image(SERIES.T, AFFINE)
    image.header.set_zooms((0.5, 2, 3, 2))
    image.header["toffset"], image.header["slice_code"], image.header["slice_end"] = 1, 1, 9
    nib.save(image, "a.nii")
    for crop, slices in ((":,5:", (1, 9)), (":,:,2:", (0, 0))):
        gpuimg(f"convert a.nii --frames 2: --crop {crop} -o out.nii")
        header = nib.load("out.nii").header
        assert (header["toffset"], header["slice_code"], header["slice_end"]) == (5, *slices)


def test_the_focal_length_in_pixels_follows_a_resize(gpuimg):
    pillow = pytest.importorskip("PIL.Image")
    photo, sensor_resolution = 0x8769, 0xA20E
    exif = pillow.Exif()
    rational = pytest.importorskip("PIL.TiffImagePlugin").IFDRational
    exif[photo] = {sensor_resolution: rational(1000)}
    pillow.fromarray(scene(60, 80)).save("a.jpg", exif=exif)
    gpuimg("resize a.jpg --max-size 32 -o out.jpg")
    assert pillow.open("out.jpg").getexif().get_ifd(photo)[sensor_resolution] == 400


def test_a_point_in_a_partly_filled_bin_is_drawn(gpuimg):
    save("a.npy", np.float32(np.pad([[5]], ((8, 0), (8, 0)))))
    gpuimg("resize a.npy --bin 4 ! lmax --threshold 1 -o out.npy")
    assert_array_equal(np.load("out.npy"), np.load("a.npy"))
