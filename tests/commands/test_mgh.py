"""FreeSurfer's volumes, against nibabel."""

import gzip
import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

AFFINE = nibabel.affines.from_matvec(
    Rotation.from_rotvec([0.3, -1, 2]).as_matrix() * [1, -2, 3], [10, -20, 30]
)


def save(path, dtype="f4", shape=(5, 6, 7)):
    values = np.random.default_rng(0).integers(0, 200, shape).astype(dtype)
    image = nibabel.MGHImage(values, AFFINE)
    image.header["tr"], image.header["te"] = 2500, 30
    nibabel.save(image, path)
    return values


@pytest.mark.parametrize("kind", ["mgz", "mgh"])
@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("u1", (5, 6, 7)), ("i2", (4, 3, 2, 3)), ("i4", (9, 1, 2)), ("f4", (5, 6, 7))],
)
def test_values_and_geometry_go_both_ways(gpuimg, kind, dtype, shape):
    values = save(f"in.{kind}", dtype, shape)
    gpuimg(f"convert in.{kind} -o a.nii")
    gpuimg(f"convert a.nii -o b.{kind}")
    gpuimg(f"convert in.{kind} --crop 1:,: -o c.{kind}")
    for name in ("a.nii", f"b.{kind}"):
        image = nibabel.load(name)
        np.testing.assert_array_equal(image.get_fdata(), values)
        np.testing.assert_allclose(image.affine, AFFINE, atol=1e-4)
        assert image.get_data_dtype().str[1:] == dtype
    assert nibabel.load(f"b.{kind}").header["tr"] == (2500 if len(shape) == 4 else 0)
    cropped = nibabel.load(f"c.{kind}")
    np.testing.assert_allclose(cropped.affine[:, 3], AFFINE @ [1, 0, 0, 1], atol=1e-4)
    assert cropped.header["te"] == 30


def test_what_follows_the_values_is_optional_and_carried(gpuimg):
    save("in.mgh")
    whole = Path("in.mgh").read_bytes()
    Path("bare.mgh").write_bytes(whole[:28] + bytes(2) + whole[30:-20])
    assert json.loads(gpuimg("info bare.mgh --json").stdout)[0]["axis_order"] == "LIA"
    Path("tagged.mgz").write_bytes(gzip.compress(whole + b"some tags"))
    gpuimg("convert tagged.mgz -o out.mgh")
    assert Path("out.mgh").read_bytes().endswith(whole[284:] + b"some tags")


def test_a_cut_file_is_refused_and_the_batch_goes_on(gpuimg):
    save("good.mgz")
    packed = Path("good.mgz").read_bytes()
    cuts = [
        packed[:20],
        packed[:-4],
        packed[: len(packed) // 2],
        gzip.decompress(packed)[:-30],
        bytes(999),
    ]
    for number, data in enumerate(cuts):
        Path(f"cut{number}.mgz").write_bytes(data)
    said = gpuimg("convert . -o out/", status=1).stderr
    assert all(f"cut{number}.mgz: " in said for number in range(len(cuts)))
    assert [path.name for path in Path("out").glob("*.mgz")] == ["good.mgz"]
