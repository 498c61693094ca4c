"""Headers as people and other programs write them: read as ITK reads them, or not in silence."""

import gzip
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

mrcfile = pytest.importorskip("mrcfile")
nib = pytest.importorskip("nibabel")
nrrd = pytest.importorskip("nrrd")
sitk = pytest.importorskip("SimpleITK")

# The first byte is a line feed, which must not be taken for part of the header's end.
VOLUME = (np.arange(3 * 5 * 7).reshape(3, 5, 7) * 301 + 10).astype("<u2")
RAW = VOLUME.tobytes()
NRRD = "NRRD0004\ntype: ushort\ndimension: 3\nsizes: 7 5 3\nendian: little\nencoding: raw\n"
META = "NDims = 3\nDimSize = 7 5 3\nElementType = MET_USHORT\n"
LOCAL = "ElementDataFile = LOCAL\n"
LPS = "space: LPS\nspace directions: (1,0,0) (0,1,0) (0,0,1)\n"
PYHST = "NUM_X = 7\nNUM_Y = 5\nNUM_Z = 3\n"
VGI = "[file1]\nSize = 7 5 3\nDatatype = unsigned integer\nBitsPerElement = 16\n"


def put(name, text, data=b""):
    Path(name).write_bytes(text.encode() + data)


def put_image(name, text):
    """Writes a header with VOLUME's values, and returns the name to open."""
    if name in ("a.nrrd", "a.mha"):
        put(name, text + ("\n" if name == "a.nrrd" else LOCAL), RAW)
        return name
    put(name, text)
    VOLUME.astype("<f4" if name == "a.vol.info" else "<u2").tofile("a.vol")
    return "a.vol"


def itk_values(name):
    return sitk.GetArrayFromImage(sitk.ReadImage(name))


def assert_same_place(found, expected):
    for getter in ("GetSpacing", "GetOrigin", "GetDirection"):
        # NIfTI holds float32.
        assert_allclose(getattr(found, getter)(), getattr(expected, getter)(), atol=1e-5)


@pytest.fixture
def warnings(gpuimg):
    """Converts a file, and returns the warnings but those of what the output cannot hold."""

    def convert(name, output="out.npy"):
        lines = gpuimg(f"convert {name} -o {output}").stderr.splitlines()
        return [line for line in lines if "warning" in line and "does not keep" not in line]

    return convert


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.mha", META + "ElementSpacing = 1,25 1,25 2,5\n", "comma"),
        ("a.mha", META + "Offset = 10,5 20 30\n", "comma"),
        ("a.mha", META + "TransformMatrix = 0,6 0,8 0 -0,8 0,6 0 0 0 1\n", "comma"),
        ("a.mha", META + "HeaderSize = 1,024\n", "comma"),
        ("a.mha", META.replace("3\n", "2\n", 1).replace("5 3", "15") + "Offset = 1,5 2\n", "comma"),
        ("a.mha", META + "ElementSpacing = 1 250 1 250 2\n", "3 numbers"),
        ("a.mha", META + "Offset = 1 2 3\nOffset = 4 5 6\n", "disagree"),
        ("a.nrrd", NRRD + "spacings: 1,25 1,25 2,5\n", "comma"),
        ("a.nrrd", NRRD + "spacings: 1 1 1\naxis mins: 0,5 1 2\n", "comma"),
        ("a.nrrd", NRRD + LPS.replace("(1,0,0)", "(1,25,0,0)"), "comma"),
        ("a.nrrd", NRRD + "space directions: (1,5,0,0) (0,1,5,0) (0,0,2,5)\n", "comma"),
        ("a.nrrd", NRRD + LPS + "space origin: (10,5,20,30)\n", "comma"),
        ("a.nrrd", NRRD + LPS + "space origin: (10,20)\n", "3 numbers"),
        ("a.nrrd", NRRD + LPS + 'space units: "um" "um" "mm"\n', "one unit"),
        ("a.nrrd", NRRD + "endian: big\n", "disagree"),
        ("a.nrrd", NRRD + "kinds: domain domain domian\n", "domian"),
        ("a.vol.info", PYHST + "voxelSize = 1,25\n", "comma"),
        ("a.vgi", VGI + "[geometry]\nresolution = 1,25 1,25 2,5\n", "comma"),
    ],
    ids=lambda value: value.splitlines()[-1],
)
def test_a_value_is_read_whole_or_refused(gpuimg, name, text, cause):
    opened = put_image(name, text)
    (line,) = gpuimg(f"convert {opened} -o out.npy", status=1).stderr.splitlines()
    assert opened in line
    assert cause in line


def test_values_as_text_with_decimal_commas_are_refused(gpuimg):
    header = "NRRD0004\ntype: float\ndimension: 2\nsizes: 2 2\nencoding: text\n\n"
    put("a.nrrd", header + "1,5 2,5\n3,5 4,5\n")
    assert "comma" in gpuimg("convert a.nrrd -o out.npy", status=1).stderr
    put("a.nrrd", header + "1.5,2.5\n3.5,4.5\n")
    gpuimg("convert a.nrrd -o out.npy")
    assert_array_equal(np.load("out.npy"), [[1.5, 2.5], [3.5, 4.5]])


def test_a_numpy_memory_order_that_is_no_boolean_is_refused(gpuimg):
    np.save("a.npy", np.asfortranarray(VOLUME))
    Path("a.npy").write_bytes(Path("a.npy").read_bytes().replace(b"True", b"true"))
    assert "fortran_order" in gpuimg("convert a.npy -o out.npy", status=1).stderr


@pytest.mark.parametrize(
    "text",
    [
        META + "ElementByteOrderMSB: True\n",
        META + "ElementSpacing := 2 3 4\n",
        META + "ImagePosition = 10 20 30\n",
        META + "ImagePosition = 10 20 30\nOffset = 1 2 3\n",
        META + "Origin = 10 20 30\nOffset = 1 2 3\n",
        META + "Comment = one\nComment = two\nPatientName = a: b\n",
        "NDims = 2\nDimSize = 7 15\nElementType = MET_USHORT\nElementSpacing = 2 3 4\n",
    ],
    ids=range(7),
)
def test_metaimage_lines_mean_what_they_mean_to_itk(warnings, text):
    assert not warnings(put_image("a.mha", text), "out.mha")
    assert_array_equal(itk_values("out.mha"), itk_values("a.mha"))
    assert_same_place(sitk.ReadImage("out.mha"), sitk.ReadImage("a.mha"))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.nrrd", NRRD.replace("endian: little\n", ""), "endian"),
        ("a.nrrd", NRRD + "endain: big\n", "endain: big"),
        ("a.nrrd", NRRD + "spacings = 2 2 2\n", "spacings = 2 2 2"),
        ("a.nrrd", NRRD + LPS.replace("LPS", "RAI"), "space: RAI"),
        ("a.nrrd", NRRD + LPS + "space units: um um um\n", "um um um"),
        ("a.vol.nhdr", NRRD + "spacing: 2 2 2\ndata file: a.vol\n", "spacing: 2 2 2"),
        ("a.mha", META + "ElementByteOrderMSB True\n", "ElementByteOrderMSB True"),
        ("a.vol.info", PYHST + "BYTEORDER HIGHBYTEFIRST\n", "HIGHBYTEFIRST"),
        ("a.vgi", VGI + "SkipHeader 4\n", "SkipHeader 4"),
    ],
    ids=range(9),
)
def test_a_line_that_has_no_effect_is_named(warnings, name, text, words):
    (warning,) = warnings(put_image(name, text))
    assert words in warning
    assert_array_equal(np.load("out.npy"), VOLUME)


def test_a_line_after_the_data_file_is_named(warnings):
    put("a.raw", "", RAW)
    put("a.mhd", META + "ElementDataFile = a.raw\nElementByteOrderMSB = True\n")
    assert "ElementByteOrderMSB" in warnings("a.mhd")[0]
    assert_array_equal(np.load("out.npy"), itk_values("a.mhd"))


def test_comments_and_other_programs_keys_need_no_warning(warnings):
    text = NRRD.replace("ushort", "uchar").replace("7 5", "14 5").replace("endian: little\n", "")
    assert not warnings(put_image("a.nrrd", text + "# note\nexif:Make:=a: b\ncontent: a:=b\n"))


@pytest.mark.parametrize("line_end", ["\r", "\r\n", "\r\r\n"])
@pytest.mark.parametrize(
    ("name", "text", "data"),
    [
        ("a.nhdr", NRRD + "# note\ndata file: a.raw\n", b""),
        ("a.nrrd", NRRD + "\n", RAW),
        ("a.mhd", META + "ElementDataFile = LIST\na.raw\n", b""),
        ("a.mha", META + LOCAL, RAW),
    ],
    ids=range(4),
)
def test_any_line_end(warnings, name, text, data, line_end):
    put("a.raw", "", RAW)
    put(name, text.replace("\n", line_end), data)
    assert not warnings(name)
    assert_array_equal(np.load("out.npy"), VOLUME)


def files_with(spare):
    """The bytes of VOLUME in each format, with `spare` after the values."""
    nifti = nib.Nifti1Image(VOLUME.T, np.eye(4)).to_bytes()
    mrcfile.write("whole.mrc", VOLUME)
    np.save("whole.npy", VOLUME)
    mrc, npy = Path("whole.mrc").read_bytes(), Path("whole.npy").read_bytes()
    as_text = " ".join(map(str, np.frombuffer(RAW + spare, "<u2"))).encode() + b"\n"
    return {
        "a.nii": nifti + spare,
        "a.nii.gz": gzip.compress(nifti + spare),
        "members.nii.gz": gzip.compress(nifti) + gzip.compress(spare),
        "a.mrc": mrc + spare,
        "a.mrc.gz": gzip.compress(mrc + spare),
        "a.npy": npy + spare,
        "skip.nrrd": (NRRD + "byte skip: 2\n\nxy").encode() + RAW + spare,
        "gzip.nrrd": (NRRD.replace("raw", "gzip") + "\n").encode() + gzip.compress(RAW + spare),
        "text.nrrd": (NRRD.replace("raw", "text") + "\n").encode() + as_text,
        "a.mha": (META + "CompressedData = True\n" + LOCAL).encode() + zlib.compress(RAW + spare),
        "a.pgm": b"P5 7 15 65535\n" + VOLUME.byteswap().tobytes() + spare + b"\n",
        "text.pgm": b"P2 7 15 65535\n" + as_text,
    }


@pytest.mark.parametrize("spare", [b"", RAW], ids=["exact", "twice"])
def test_more_data_than_the_header_counts_gets_one_warning(warnings, spare):
    for name, content in files_with(spare).items():
        put(name, "", content)
        found = warnings(name, f"out/{name}.npy")
        assert ["after the data" in line for line in found] == [True] * bool(spare), name
        assert_array_equal(np.load(f"out/{name}.npy").ravel(), VOLUME.ravel())


def test_slice_files_that_are_too_long_get_one_warning(warnings):
    for z, plane in enumerate(VOLUME):
        put(f"s{z}.raw", "", plane.tobytes() * 2)
    put("a.mhd", META + "ElementDataFile = s%d.raw 0 2 1\n")
    (warning,) = warnings("a.mhd")
    assert "s0.raw" in warning


@pytest.mark.parametrize(
    ("files", "too_many"),
    [
        ("s%03d.raw", False),
        ("s%03d.raw 2", False),
        ("s%03d.raw 1 5 2", False),
        ("s%03d.raw 1 5 1", True),
        ("LIST 2D\n" + "\n".join(f"s00{z}.raw" for z in (5, 4, 3, 2, 1)), True),
    ],
    ids=range(5),
)
def test_metaimage_takes_one_file_for_each_slice(warnings, files, too_many):
    for number in range(1, 6):
        (VOLUME[0] + number).tofile(f"s{number:03}.raw")
    put("a.mhd", f"{META}ElementDataFile = {files}\n")
    assert ["first 3" in line for line in warnings("a.mhd")] == [True] * too_many
    assert_array_equal(np.load("out.npy"), itk_values("a.mhd"))


def test_nrrd_data_files_may_hold_rows_or_slabs(gpuimg, warnings):
    for y, row in enumerate(VOLUME.reshape(15, 7)):
        row.tofile(f"r{y}.raw")
    put("a.nhdr", NRRD + "data file: r%d.raw 0 14 1 1\n")
    assert not warnings("a.nhdr")
    assert_array_equal(np.load("out.npy"), itk_values("a.nhdr"))

    put("all.raw", "", RAW)
    slabs = "data file: LIST 3\nall.raw\nall.raw\n"
    put("b.nhdr", NRRD.replace("7 5 3", "7 5 6") + slabs)
    assert not warnings("b.nhdr", "b.npy")
    assert_array_equal(np.load("b.npy"), np.concatenate([VOLUME, VOLUME]))
    put("c.nhdr", NRRD + slabs)
    assert "2 data files" in gpuimg("convert c.nhdr -o c.npy", status=1).stderr


def test_an_offset_wins_over_an_element_origin_as_in_itk(gpuimg):
    put_image("a.mha", META + "Offset = 4 5 6\nElementOrigin = 1 2 3\n")
    gpuimg("convert a.mha -o b.mha")
    assert_same_place(sitk.ReadImage("b.mha"), sitk.ReadImage("a.mha"))


def test_a_pattern_with_no_step(values):
    for z, plane in enumerate(VOLUME):
        plane.tofile(f"w{z + 1}.raw")
    put("a.mhd", META + "ElementDataFile = w%d.raw 1 3\n")
    assert_array_equal(values("a.mhd"), VOLUME)


def test_a_name_that_only_looks_like_a_pattern(values):
    put("my%20data.raw", "", RAW)
    put("a.mhd", META + "ElementDataFile = my%20data.raw\n")
    assert_array_equal(values("a.mhd"), VOLUME)


def test_a_nrrd_header_over_a_compressed_nifti(gpuimg, warnings):
    nifti = nib.Nifti1Image(VOLUME.T, np.eye(4)).to_bytes()
    put("a.nhdr", NRRD.replace("raw", "gzip") + "byte skip: -1\ndata file: a.nii.gz\n")
    put("a.nii.gz", "", gzip.compress(nifti[:400]) + gzip.compress(nifti[400:]))
    assert not warnings("a.nhdr")
    assert_array_equal(np.load("out.npy"), VOLUME)
    put("a.nii.gz", "", gzip.compress(RAW[1:]))
    assert "too soon" in gpuimg("convert a.nhdr -o short.npy", status=1).stderr


@pytest.mark.parametrize(
    ("own_unit", "spacing", "unit", "zooms"),
    [
        ("mm", "500,500,2000um", "mm", (0.5, 0.5, 2)),
        ("micron", "0.5,0.5,2mm", "micron", (500, 500, 2000)),
        ("mm", "0.5,0.5,2", "mm", (0.5, 0.5, 2)),
        ("unknown", "500,500,2000um", "micron", (500, 500, 2000)),
    ],
)
def test_spacing_reaches_nifti_with_its_unit(gpuimg, own_unit, spacing, unit, zooms):
    image = nib.Nifti1Image(VOLUME.T, nib.affines.from_matvec(np.eye(3), (10, -20, 30.1)))
    image.set_qform(image.affine, code=1)
    image.header.set_xyzt_units(own_unit, "sec")
    nib.save(image, "a.nii")
    gpuimg(f"convert a.nii --spacing {spacing} -o b.nii")
    after = nib.load("b.nii")
    assert after.header.get_xyzt_units() == (unit, "sec")
    expected = nib.affines.from_matvec(np.diag(zooms).astype(float), (10, -20, 30.1))
    assert_allclose(after.get_sform(), expected, atol=1e-5)
    assert_allclose(after.get_qform(), expected, atol=1e-5)


def test_a_spacing_of_one_replaces_an_unknown_one(gpuimg):
    np.save("a.npy", VOLUME)
    gpuimg("convert a.npy -o a.nii")
    gpuimg("convert a.nii --spacing 1,1,2 -o b.nii")
    assert json.loads(gpuimg("info --json b.nii").stdout)[0]["spacing"] == [1, 1, 2]


@pytest.mark.parametrize("dimensions", [2, 4])
def test_a_nrrd_space_with_no_name_is_lps(gpuimg, dimensions):
    image = sitk.Image([4, 3, 2, 2][:dimensions], sitk.sitkInt16)
    image.SetOrigin((10, 20, 30, 0)[:dimensions])
    sitk.WriteImage(image, "a.nrrd")
    assert "space" not in nrrd.read_header("a.nrrd")
    gpuimg("convert a.nrrd -o b.nii")
    assert_same_place(sitk.ReadImage("b.nii"), image)

    # ITK drops the space's name from our files too, and keeps our keys.
    gpuimg("convert b.nii -o c.nrrd")
    sitk.WriteImage(sitk.ReadImage("c.nrrd"), "d.nrrd")
    gpuimg("convert d.nrrd -o e.nii")
    assert_same_place(sitk.ReadImage("e.nii"), image)


def test_our_own_space_with_no_name_stays_unknown(gpuimg):
    placed = LPS.replace("space: LPS", "space dimension: 3") + "space origin: (10,20,30)\n"
    put_image("a.nrrd", NRRD + placed + "gpuimg_version:=1\n")
    assert json.loads(gpuimg("info --json a.nrrd").stdout)[0]["world"] is None
    gpuimg("convert a.nrrd -o b.nii")
    assert_array_equal(nib.load("b.nii").affine[:3, 3], (10, 20, 30))


@pytest.mark.parametrize(
    ("space", "frame", "is_lost"),
    [("RAS", np.eye(3), True), ("LPS", np.eye(3)[::-1], True), ("LPS", np.eye(3), False)],
)
def test_a_measurement_frame_that_matters_is_not_lost_in_silence(warnings, space, frame, is_lost):
    header = {
        "space": space,
        "kinds": ["vector", "domain", "domain", "domain"],
        "space directions": np.vstack([np.full(3, np.nan), np.eye(3)]),
        "measurement frame": frame,
    }
    nrrd.write("a.nrrd", np.ones((3, 4, 5, 6), np.float32), header)
    found = warnings("a.nrrd", "b.nrrd")
    assert ["measurement frame" in line for line in found] == [True] * is_lost


@pytest.mark.parametrize("intent", ["displacement vector", "vector"])
@pytest.mark.parametrize("output", ["b.nrrd", "b.mha", "b.nii.gz"])
def test_vectors_that_itk_will_read_otherwise_get_a_warning(warnings, intent, output):
    image = nib.Nifti1Image(np.ones((4, 5, 6, 1, 3), np.float32), np.eye(4))
    image.header.set_intent(intent)
    nib.save(image, "a.nii")
    found = warnings("a.nii", output)
    differ = not np.array_equal(itk_values("a.nii"), itk_values(output))
    assert ["displacement" in line for line in found] == [True] * differ
