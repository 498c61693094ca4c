"""What holds for every format: the sample files, awkward names, and warnings of losses."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

VOLUME_FORMATS = ["tif", "ome.tif", "nii", "nii.gz", "hdr", "nrrd", "nhdr", "mha", "mhd", "mrc"]


def info(gpuimg, *arguments):
    return json.loads(gpuimg(f"info --json {shlex.join(map(str, arguments))}").stdout)


def test_every_sample_is_read_as_expected(gpuimg, real_data):
    with (real_data / "files/expected.csv").open() as table:
        rows = list(csv.DictReader(table))
    assert rows
    for row in rows:
        path = real_data / "files" / row["file"]
        options = ["--stack"] if path.is_dir() else []
        (found,) = info(gpuimg, path, *options)
        near = {"abs": 2} if path.suffix == ".jpg" else {"rel": 1e-6}
        assert found["shape"] == [int(row[axis]) for axis in "xyz"], path
        for key in ("channels", "frames", "type"):
            assert str(found[key]) == row[key], path
        spacing = [row[f"spacing_{axis}"] for axis in "xyz"]
        expected = [pytest.approx(float(step), rel=1e-5) if step else None for step in spacing]
        assert found["spacing"] == expected, path
        for key in ("min", "max", "mean"):
            assert found[key] == pytest.approx(float(row[key]), **near), path

        gpuimg(shlex.join(["convert", str(path), *options, "--channel", "0", "-o", "a.npy"]))
        values = np.load("a.npy").reshape(-1, *found["shape"][::-1])
        probe = values[0, int(row["probe_z"]), int(row["probe_y"]), int(row["probe_x"])]
        assert float(probe) == pytest.approx(float(row["probe_value"]), **near), path


def test_a_folder_takes_each_data_set_once(gpuimg):
    np.save("a.npy", np.ones((2, 3, 4), np.int16))
    names = ["a.vol", "b.hdr", "c.nhdr", "d.mhd", "e.nii.gz"]
    for name in names:
        gpuimg(f"convert a.npy -o in/{name}")
    assert [Path(entry["path"]).name for entry in info(gpuimg, "in")] == names


@pytest.mark.parametrize("extension", [*VOLUME_FORMATS, "vol"])
def test_awkward_names_keep_values_and_spacing(gpuimg, extension):
    values = np.random.default_rng(1).random((3, 4, 5), dtype=np.float32)
    np.save("a.npy", values)
    name = f'größe 100%d "it\'s" 細胞.{extension.upper()}'
    gpuimg(f"convert a.npy --spacing 0.5,0.25,2 -o {shlex.quote(name)}")
    (found,) = info(gpuimg, name)
    assert (found["path"], found["spacing"]) == (name, [0.5, 0.25, 2])
    gpuimg(f"convert {shlex.quote(name)} -o b.npy")
    np.testing.assert_array_equal(np.load("b.npy"), values)


@pytest.mark.parametrize("extension", [*VOLUME_FORMATS, "vol"])
def test_unknown_spacing_stays_unknown(gpuimg, extension):
    np.save("a.npy", np.ones((3, 4, 5), np.float32))
    assert "warning" not in gpuimg(f"convert a.npy -o b.{extension}").stderr
    assert info(gpuimg, f"b.{extension}")[0]["spacing"] == [None] * 3


def test_a_lost_spacing_gets_a_warning(gpuimg):
    np.save("a.npy", np.ones((3, 4, 5), np.float32))
    assert "spacing" in gpuimg("convert a.npy --spacing 2 -o b.npy").stderr


@pytest.mark.parametrize("extension", ["jpg", "png", "tif"])
def test_profile_and_orientation_survive_a_filter(gpuimg, extension):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (16, 8), "teal").save("a.jpg", icc_profile=profile, exif=exif)
    gpuimg(f"convolve a.jpg --kernel box:3 -o b.{extension}")
    with Image.open(f"b.{extension}") as written:
        assert written.info["icc_profile"] == profile
        assert written.getexif()[0x0112] == 6
    (found,) = info(gpuimg, f"b.{extension}")
    assert (found["shape"], found["orientation"], found["colour_profile"]) == ([16, 8, 1], 6, True)
    warning = gpuimg(f"convert b.{extension} -o c.nii").stderr
    assert "colour profile" in warning
    assert "orientation" in warning


def test_lost_anatomical_sides_get_a_warning(gpuimg):
    nib = pytest.importorskip("nibabel")
    nib.save(nib.Nifti1Image(np.ones((3, 4, 5), np.int16), np.eye(4)), "a.nii")
    assert "RAS" in gpuimg("convert a.nii -o b.tif").stderr


def test_imagej_value_calibration_is_kept_or_its_loss_told(gpuimg):
    calibration = {"axes": "ZYX", "cf": 0, "c0": -32768.0, "c1": 1.0}
    tifffile.imwrite("a.tif", np.ones((3, 4, 5), np.uint16), imagej=True, metadata=calibration)
    gpuimg("convolve a.tif --kernel box:3 -o b.tif")
    with tifffile.TiffFile("b.tif") as written:
        assert written.imagej_metadata["c0"] == -32768
    assert "calibration" in gpuimg("convert a.tif -o b.nii").stderr


def test_a_microscopic_resolution_is_a_spacing(gpuimg):
    plane = np.ones((4, 5), np.uint8)
    tifffile.imwrite("a.tif", plane, resolution=(20000, 40000), resolutionunit="centimeter")
    (found,) = info(gpuimg, "a.tif")
    assert (found["spacing"], found["unit"]) == ([0.5, 0.25, None], "um")
