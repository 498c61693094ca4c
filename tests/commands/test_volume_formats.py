"""NRRD, MetaImage, MRC and the .vol variants, against the libraries that users have."""

import gzip
import io
import json
import shlex
import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from folders import files_in

mrcfile = pytest.importorskip("mrcfile")
nrrd = pytest.importorskip("nrrd")
sitk = pytest.importorskip("SimpleITK")

VOLUME = (np.arange(3 * 5 * 7).reshape(3, 5, 7) * 301 + 10).astype("<u2")
RAW = VOLUME.tobytes()
NRRD = "NRRD0004\ntype: ushort\ndimension: 3\nsizes: 7 5 3\nendian: little\n"
META = "NDims = 3\nDimSize = 7 5 3\nElementType = MET_USHORT\n"
OBLIQUE = (0.6, -0.8, 0, 0.8, 0.6, 0, 0, 0, -1)


def put(name, text, data=b""):
    Path(name).write_bytes(text.encode() + data)


@pytest.fixture
def info(gpuimg):
    def describe(name):
        found = json.loads(gpuimg(f"info --json {shlex.quote(name)}").stdout)
        return found[0] if isinstance(found, list) else found

    return describe


def itk_image(dimensions, channels):
    shape = (2, 3, 5, 7)[-dimensions:] + (channels,) * (channels > 1)
    array = np.arange(np.prod(shape), dtype=np.int16).reshape(shape) - 50
    image = sitk.GetImageFromArray(array, isVector=channels > 1)
    image.SetSpacing((0.5, 0.25, 2, 1.5)[:dimensions])
    image.SetOrigin((10, -20, 30.5, 0)[:dimensions])
    direction = np.eye(4)
    direction[:3, :3] = np.reshape(OBLIQUE, (3, 3))
    image.SetDirection(direction[:dimensions, :dimensions].ravel().tolist())
    return image


def assert_same_image(found, expected):
    assert found.GetSize() == expected.GetSize()
    assert_array_equal(sitk.GetArrayFromImage(found), sitk.GetArrayFromImage(expected))
    for getter in ("GetSpacing", "GetOrigin", "GetDirection"):
        assert_allclose(getattr(found, getter)(), getattr(expected, getter)(), atol=1e-9)


@pytest.mark.parametrize(
    ("dimensions", "channels"), [(2, 1), (2, 3), (3, 1), (3, 2), (4, 1), (4, 2)]
)
@pytest.mark.parametrize(
    ("source", "target", "compress"),
    [
        ("nrrd", "mha", True),
        ("nhdr", "mhd", False),
        ("mha", "nhdr", True),
        ("mhd", "nrrd", False),
        ("mha", "mhd", True),
    ],
)
def test_itk_gets_back_what_it_wrote(gpuimg, dimensions, channels, source, target, compress):
    image = itk_image(dimensions, channels)
    sitk.WriteImage(image, f"in.{source}", compress)
    gpuimg(f"convert in.{source} -o out.{target}" + " --compress" * compress)
    assert_same_image(sitk.ReadImage(f"out.{target}"), image)


@pytest.mark.parametrize(("dimensions", "channels"), [(3, 1), (3, 2), (4, 1)])
def test_itk_opens_a_vol_by_its_header(gpuimg, dimensions, channels):
    image = itk_image(dimensions, channels)
    sitk.WriteImage(image, "in.mha")
    gpuimg("convert in.mha -o a.vol")
    gpuimg("convert a.vol.nhdr -o out.mha")
    assert_same_image(sitk.ReadImage("a.vol.nhdr"), image)
    assert_same_image(sitk.ReadImage("out.mha"), image)


@pytest.mark.parametrize("space", ["RAS", "left-anterior-superior", "LPS"])
@pytest.mark.parametrize("encoding", ["raw", "gzip", "ascii"])
def test_nrrd_voxels_keep_their_place(gpuimg, space, encoding):
    header = {
        "space": space,
        "space directions": np.reshape(OBLIQUE, (3, 3)) * [[1], [2], [3]],
        "space origin": [1, 2, 3],
        "space units": ["microns"] * 3,
        "encoding": encoding,
    }
    nrrd.write("in.nrrd", VOLUME.astype(">u2"), header, index_order="C")
    gpuimg("convert in.nrrd -o out.nrrd --compress")
    assert_same_image(sitk.ReadImage("out.nrrd"), sitk.ReadImage("in.nrrd"))
    array, header = nrrd.read("out.nrrd", index_order="C")
    assert_array_equal(array, VOLUME)
    assert header["space units"] == ["um"] * 3


@pytest.mark.parametrize("place", range(4))
def test_nrrd_channels_may_be_any_axis(gpuimg, place):
    channels = np.stack([VOLUME.T, VOLUME.T + 1])
    kinds = ["domain"] * 3
    kinds.insert(place, "list")
    nrrd.write("in.nrrd", np.moveaxis(channels, 0, place), {"kinds": kinds})
    gpuimg("convert in.nrrd -o out.nrrd")
    assert_array_equal(nrrd.read("out.nrrd")[0], channels)


@pytest.mark.parametrize(
    ("name", "header", "data"),
    [
        ("a.nhdr", "encoding: raw\nline skip: 2\nbyte skip: 3\n", b"a\nb\nxyz" + RAW),
        ("a.nhdr", "encoding: raw\nbyteskip: -1\n", b"junk" + RAW),
        (
            "a.nhdr",
            "encoding: gz\nline skip: 1\nbyte skip: 2\n",
            b"a\n" + gzip.compress(b"xy" + RAW),
        ),
        ("a.mhd", "HeaderSize = 4\n", b"junk" + RAW),
        (
            "a.mhd",
            "HeaderSize = -1\nElementByteOrderMSB = True\n",
            b"j" + VOLUME.byteswap().tobytes(),
        ),
    ],
    ids=range(5),
)
def test_skipped_bytes(values, name, header, data):
    put("5% d.bin", "", data)
    start, key = (NRRD, "data file: ") if name == "a.nhdr" else (META, "ElementDataFile = ")
    put(name, f"{start}{header}{key}5% d.bin\n")
    assert_array_equal(values(name), VOLUME)


@pytest.mark.parametrize("files", ["LIST\ns01.bin\ns02.bin\ns03.bin", "s%02d.bin 1 3 1"])
def test_one_data_file_for_each_slice(values, files):
    for z, plane in enumerate(VOLUME):
        plane.tofile(f"s{z + 1:02}.bin")
    put("a.nhdr", f"{NRRD}encoding: raw\ndata file: {files}\n")
    put("a.mhd", f"{META}ElementDataFile = {files}\n")
    assert_array_equal(values("a.nhdr"), VOLUME)
    assert_array_equal(values("a.mhd"), VOLUME)


VGI = """{volume1}
[representation]
size = 7 5 3
datatype = float
bitsperelement = 32
[file1]
Size = 7 5 3
Datatype = unsigned integer
BitsPerElement = 16
{volumeprimitive1}
[geometry]
resolution = 2 2 2
"""
PYHST = "NUM_X = 7\nNUM_Y = 5\nNUM_Z = 3\nvoxelSize = 2\nBYTEORDER = HIGHBYTEFIRST\n"
# The name of the data, the name of the header, its text, and the data.
HEADERS = [
    ("a.nrrd", "a.nrrd", NRRD + "encoding: raw\n# note\nspacings: 2 2 2\n\n", RAW),
    ("a.bin", "a.nhdr", NRRD + "data file: a.bin\nencoding: raw\nspacings: 2 2 2\n", RAW),
    ("a.mha", "a.mha", META + "ElementSize = 2 2 2\nElementDataFile = LOCAL\n", RAW),
    ("a.vol", "a.vol.INFO", PYHST, VOLUME.astype(">f4").tobytes()),
    ("a.vol", "a.vgi", VGI, RAW),
]


@pytest.mark.parametrize(
    ("data_name", "name", "text", "data"), HEADERS, ids=[row[1] for row in HEADERS]
)
@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n"), ("\n", "\n\n")])
def test_headers_from_any_editor(values, info, data_name, name, text, data, start, line_end):
    # The first value is a line feed, which must not be taken for one more empty line.
    put(data_name, "", data)
    put(name, start + text.replace("\n", line_end), data * (name == data_name))
    opened = data_name if data_name == "a.vol" else name
    assert_array_equal(values(opened), VOLUME)
    assert info(opened)["spacing"] == [2, 2, 2]


def test_mitsuba_grid_with_channels(gpuimg):
    grid = np.stack([VOLUME, VOLUME + 1, VOLUME + 2], axis=-1).astype("<f4")
    put("a.vol", "VOL\3", struct.pack("<5i6f", 1, 7, 5, 3, 3, 0, 0, 0, 1, 1, 1) + grid.tobytes())
    gpuimg("convert a.vol -o out.nrrd")
    assert_array_equal(nrrd.read("out.nrrd", index_order="C")[0], grid)


@pytest.mark.parametrize("extension", ["nrrd", "mha", "vol"])
@pytest.mark.parametrize("origin", ["", "axis mins: 1 nan 2\n"])
def test_unit_and_unknown_spacing_survive(gpuimg, info, extension, origin):
    put("a.nrrd", f'{NRRD}encoding: raw\nspacings: 2 nan 1\nunits: "µm" "" "um"\n{origin}\n', RAW)
    gpuimg(f"convert a.nrrd -o b.{extension}")
    found = info(f"b.{extension}")
    assert (found["spacing"], found["unit"]) == ([2, None, 1], "um")


@pytest.mark.parametrize("name", ["100%d 'é\".nhdr", "100%d 'é\".mhd", "LIST 2.mhd", " a.nhdr"])
def test_awkward_names(gpuimg, values, name):
    np.save("in.npy", VOLUME)
    gpuimg(f"convert in.npy -o {shlex.quote(name)}")
    assert_array_equal(values(name), VOLUME)
    assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(name)), VOLUME)


def test_a_folder_has_each_data_set_once(gpuimg):
    np.save("in.npy", VOLUME)
    for name in ["a.vol", "b.nhdr", "c.mhd"]:
        gpuimg(f"convert in.npy -o in/{name}")
    gpuimg("convert in -o out/ --format npy")
    assert sorted(files_in("out")) == ["a.npy", "b.npy", "c.npy"]


@pytest.mark.parametrize(
    ("dtype", "shape", "extension"),
    [
        ("i1", (5, 7), "mrc"),
        (">i2", (3, 5, 7), "map.gz"),
        ("u2", (2, 3, 5, 7), "mrc"),
        ("f2", (3, 5, 7), "mrc"),
        (">f4", (3, 5, 7), "rec"),
    ],
)
def test_mrc_round_trip(gpuimg, dtype, shape, extension):
    array = (np.arange(np.prod(shape)).reshape(shape) % 23 + 1).astype(dtype)
    with mrcfile.new(f"in.{extension}", array, "gzip" if "gz" in extension else None) as file:
        file.voxel_size = (1.5, 2, 2.5)
        file.header.origin = (1, 2, 3)
        file.set_extended_header(np.zeros(12, np.uint8))
        file.add_label("specimen 4")
    gpuimg(f"convert in.{extension} -o out.{extension}")
    report = io.StringIO()
    assert mrcfile.validate(f"out.{extension}", report), report.getvalue()
    with mrcfile.open(f"out.{extension}") as file:
        assert_array_equal(file.data, array)
        assert file.voxel_size.item() == (1.5, 2, 2.5)
        assert file.header.origin.item() == (1, 2, 3)
        assert "specimen 4" in file.get_labels()
        assert "gz" in extension or file.header.dmax == 23


def test_mrc_axis_order_and_start_survive_nrrd(gpuimg, info):
    with mrcfile.new("a.mrc", VOLUME.astype(">u2")) as file:
        file.voxel_size = (1, 2, 4)
        file.header.mapc, file.header.mapr, file.header.maps = 3, 1, 2
        file.header.nxstart = 5
        file.header.machst = 0
    gpuimg("convert a.mrc -o b.nrrd")
    gpuimg("convert b.nrrd -o c.mrc")
    for name in ["a.mrc", "c.mrc"]:
        assert (info(name)["spacing"], info(name)["origin"]) == ([4, 1, 2], [0, 0, 20])
    with mrcfile.open("c.mrc") as file:
        assert (file.header.mapc, file.header.mapr, file.header.maps) == (3, 1, 2)


def test_mrc_bytes_from_imod_are_unsigned(values):
    mrcfile.write("a.mrc", np.full((2, 2), -1, np.int8))
    with open("a.mrc", "r+b") as file:
        file.seek(152)
        file.write(struct.pack("<2i", 1146047817, 0))
    assert values("a.mrc").max() == 255


def test_mrc_is_in_angstrom_and_has_no_directions(gpuimg):
    sitk.WriteImage(itk_image(3, 1), "a.mha")
    assert "directions" in gpuimg("convert a.mha -o b.mrc").stderr
    with mrcfile.open("b.mrc") as file:
        assert_allclose(file.voxel_size.item(), (0.5e7, 0.25e7, 2e7))


@pytest.mark.parametrize(
    ("name", "text", "data", "cause"),
    [
        ("a.nrrd", NRRD + "encoding: raw\n\n", RAW[:-1], "truncated"),
        ("a.nrrd", NRRD + "encoding: ascii\n\n", b"1 2 3", "too few"),
        ("a.nrrd", NRRD + "encoding: bzip2\n\n", RAW, "bzip2"),
        ("a.nrrd", NRRD + "encoding: raw\n\n\n", RAW + b"\n", "unclear"),
        ("a.nrrd", NRRD + "encoding: raw\ngpuimg_version:=2\n\n", RAW, "update gpuimg"),
        ("a.nrrd", NRRD.replace("7", "-7") + "encoding: raw\n\n", RAW, "-7 voxels"),
        ("a.nhdr", NRRD + "encoding: raw\ndata file: gone.raw\n", b"", "gone.raw"),
        ("a.mha", META.replace("7 5 3", "99999 " * 3) + "ElementDataFile = LOCAL\n", RAW, "2^48"),
        ("a.mha", META + "Offset = 1 2\nElementDataFile = LOCAL\n", RAW, "Offset"),
        ("a.mhd", META, b"", "ElementDataFile"),
        ("a.mrc", "", struct.pack("<4i", 99, 99, 99, 2) + bytes(2000), "truncated"),
        ("a.mrc", "", struct.pack("<4i", 2, 2, 2, 4) + bytes(2000), "mode 4"),
    ],
    ids=range(12),
)
def test_bad_input(gpuimg, name, text, data, cause):
    put(name, text, data)
    message = gpuimg(f"convert {name} -o out.npy", status=1).stderr
    assert all(part in message for part in (name, cause, "; ")), message
    assert not Path("out.npy").exists()
