import gzip
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

nib = pytest.importorskip("nibabel")
sitk = pytest.importorskip("SimpleITK")

VOXELS = np.random.default_rng(1).integers(-500, 3000, (9, 8, 7), dtype=np.int16)  # x, y, z.


def oblique(spacing=(0.5, 1.25, 3), angles=(10, -25, 40), origin=(-31, 12.5, 7)):
    """Left-handed, too."""
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * spacing
    affine[:3, 0] *= -1
    affine[:3, 3] = origin
    return affine


def save_with_both_forms(name, kind=None):
    image = (kind or nib.Nifti1Image)(VOXELS, None)
    image.set_qform(oblique(), code=1)
    image.set_sform(oblique(angles=(0, 5, 90), origin=(1, 2, 3)), code=4)
    image.header.set_xyzt_units("mm", "sec")
    image.header["descrip"] = "TE=2.1"
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"kept"))
    nib.save(image, name)
    return nib.load(name)


def info(gpuimg, name):
    return json.loads(gpuimg(f"info --json {name}").stdout)[0]


@pytest.mark.parametrize("kind", ["Nifti1Image", "Nifti2Image"])
@pytest.mark.parametrize("command", ["convert", "convolve --kernel box:3"])
def test_both_forms_come_back_as_they_came(gpuimg, kind, command):
    before = save_with_both_forms("a.nii.gz", getattr(nib, kind))
    gpuimg(f"{command} a.nii.gz -o b.nii.gz")
    after = nib.load("b.nii.gz")
    assert after.header.binaryblock == before.header.binaryblock
    assert after.header.extensions[0].get_content() == b"kept"


def test_a_crop_moves_both_forms(gpuimg):
    before = save_with_both_forms("a.nii")
    gpuimg("convolve a.nii --kernel box:3,5,1 --size valid -o b.nii")
    after = nib.load("b.nii")
    for form in ("get_qform", "get_sform"):
        moved = getattr(before, form)() @ nib.affines.from_matvec(np.eye(3), (1, 2, 0))
        np.testing.assert_allclose(getattr(after, form)(), moved, atol=1e-5)


def test_an_sform_that_disagrees_with_pixdim_gets_one_warning(gpuimg):
    image = nib.Nifti1Image(VOXELS, np.diag([2.0, 2, 2, 1]))
    image.header.set_zooms((1, 1, 1.5))
    nib.save(image, "a.nii")
    assert info(gpuimg, "a.nii")["spacing"] == [1, 1, 1.5]
    assert gpuimg("convert a.nii -o b.nii").stderr.count("warning") == 1
    assert Path("b.nii").read_bytes() == Path("a.nii").read_bytes()


@pytest.mark.parametrize("between", ["nrrd", "nhdr", "mha", "mhd", "vol"])
def test_each_voxel_stays_at_its_place_in_the_world(gpuimg, between):
    nib.save(nib.Nifti1Image(VOXELS, oblique()), "a.nii")
    gpuimg(f"convert a.nii -o b.{between}")
    gpuimg(f"convert b.{between} -o c.nii")
    back = nib.load("c.nii")
    np.testing.assert_array_equal(back.get_fdata(), VOXELS)
    np.testing.assert_allclose(back.get_sform(), oblique(), atol=1e-5)
    np.testing.assert_allclose(back.get_qform(), oblique(), atol=1e-4)
    middle = sitk.ReadImage("b.vol.nhdr" if between == "vol" else f"b.{between}")
    lps = (oblique() @ (2, 3, 4, 1))[:3] * (-1, -1, 1)
    np.testing.assert_allclose(middle.TransformIndexToPhysicalPoint((2, 3, 4)), lps, atol=1e-4)


@pytest.mark.parametrize("name", ["b.nii", "B.NII.GZ", "b.hdr", "B.IMG", "b.hdr.gz"])
def test_frames_and_channels_keep_their_axes(gpuimg, name):
    values = np.random.default_rng(2).random((12, 11, 10, 3, 2), dtype=np.float32)
    image = nib.Nifti1Image(values, np.eye(4), nib.Nifti1Header(endianness=">"), dtype="f4")
    nib.save(image, "a.nii.gz")
    gpuimg(f"convolve a.nii.gz --kernel box:3 --memory 12K -o {name}")
    expected = ndimage.uniform_filter(values, (3, 3, 3, 1, 1), mode="nearest")
    np.testing.assert_allclose(nib.load(name).get_fdata(), expected, atol=1e-5)
    described = info(gpuimg, name)
    assert (described["shape"], described["frames"], described["channels"]) == ([12, 11, 10], 3, 2)


def test_a_scaled_file_is_written_as_floats(gpuimg):
    image = nib.Nifti1Image(VOXELS, np.eye(4))
    image.header.set_slope_inter(0.25, -7)
    nib.save(image, "a.nii")
    assert info(gpuimg, "a.nii")["type"] == "i16"
    gpuimg("convert a.nii -o b.nii")
    assert nib.load("b.nii").get_data_dtype() == np.float32
    np.testing.assert_array_equal(nib.load("b.nii").get_fdata(), VOXELS * 0.25 - 7)


def test_analyze_is_read(gpuimg):
    nib.save(nib.AnalyzeImage(VOXELS, np.diag([2.0, 3, 4, 1])), "a.hdr")
    gpuimg("convert a.img -o b.npy")
    np.testing.assert_array_equal(np.load("b.npy"), VOXELS.T)
    assert info(gpuimg, "a.hdr")["spacing"] == [2, 3, 4]


def test_unknown_spacing_stays_unknown_and_long_axes_take_version_two(gpuimg):
    values = np.arange(80000, dtype=np.int32).reshape(2, 40000)
    np.save("a.npy", values)
    gpuimg("convert a.npy -o b.nii")
    assert info(gpuimg, "b.nii")["spacing"] == [None] * 3
    np.testing.assert_array_equal(nib.Nifti2Image.load("b.nii").get_fdata(), values.T)


def test_compression_changes_no_byte_with_slabs_or_threads(gpuimg):
    values = np.random.default_rng(3).integers(0, 50, (40, 300, 500), dtype=np.uint16)
    np.save("a.npy", values)
    gpuimg("convert a.npy -o one.nii.gz --threads 1")
    gpuimg("convert a.npy -o two.nii.gz --memory 1M")
    assert Path("one.nii.gz").read_bytes() == Path("two.nii.gz").read_bytes()
    assert gzip.decompress(Path("one.nii.gz").read_bytes()).endswith(values.tobytes())
    # Wrapping reads the far end first, and every halo goes back in the stream.
    command = "--kernel box:1,1,5 --border wrap --type f32 --memory 16M"
    gpuimg(f"convolve one.nii.gz {command} -o b.npy")
    expected = ndimage.uniform_filter1d(values.astype(float), 5, axis=0, mode="wrap")
    np.testing.assert_allclose(np.load("b.npy"), expected, atol=1e-4)


def test_gzip_members_joined_end_to_end_are_read(gpuimg):
    plain = nib.Nifti1Image(VOXELS, np.eye(4)).to_bytes()
    parts = [plain[:100], plain[100:777], plain[777:], b""]
    Path("a.nii.gz").write_bytes(b"".join(gzip.compress(part) for part in parts))
    gpuimg("convert a.nii.gz -o b.npy")
    np.testing.assert_array_equal(np.load("b.npy"), VOXELS.T)


def with_huge_shape(plain):
    return plain[:42] + np.full(3, 30000, "<i2").tobytes() + plain[48:]


def with_wrong_checksum(plain):
    packed = gzip.compress(plain)
    return packed[:-8] + (zlib.crc32(plain) ^ 1).to_bytes(4, "little") + packed[-4:]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda plain: plain[:-1],
        lambda plain: plain[:200],
        lambda plain: b"#?RADIANCE\n" * 50,
        lambda plain: gzip.compress(plain)[:-30],
        lambda plain: gzip.compress(plain)[:-2],
        lambda plain: gzip.compress(plain[:-10]),
        lambda plain: gzip.compress(with_huge_shape(plain)),
        with_wrong_checksum,
    ],
)
def test_a_damaged_file_gets_one_line_and_no_output(gpuimg, spoil):
    Path("a.nii.gz").write_bytes(spoil(nib.Nifti1Image(VOXELS, np.eye(4)).to_bytes()))
    (line,) = gpuimg("convert a.nii.gz -o b.npy", status=1).stderr.splitlines()
    assert "a.nii.gz" in line
    assert [path.name for path in Path().iterdir()] == ["a.nii.gz"]
