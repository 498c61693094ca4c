"""ImageJ hyperstacks, OME-TIFF and tifffile's own arrays, in both directions."""

import filecmp
import json
import os
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

GREY = {"photometric": "minisblack"}


def noise(shape, dtype="u2"):
    return np.random.default_rng(1).integers(0, 120, shape).astype(dtype)


@pytest.fixture
def info(gpuimg):
    return lambda arguments: json.loads(gpuimg(f"info --json {arguments}").stdout)[0]


@pytest.fixture
def through(gpuimg):
    """Converts a file, and gives the axes and values that tifffile finds in the result."""

    def run(arguments, output="out.tif"):
        gpuimg(f"convert {arguments} -o {output}")
        with tifffile.TiffFile(output) as tiff:
            return tiff.series[0].axes, tiff.series[0].asarray()

    return run


def write_described(name, planes, description, **options):
    tifffile.imwrite(name, planes, description=description, metadata=None, **GREY, **options)


def ome_xml(body, uuid="urn:uuid:0"):
    schema = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return f'<?xml version="1.0"?><OME xmlns="{schema}" UUID="{uuid}">{body}</OME>'


def ome_image(files):
    """A volume of 7x5 planes, one in each of the files."""
    data = "".join(
        f'<TiffData FirstZ="{z}" IFD="0"><UUID FileName="{name}">urn:uuid:{z}</UUID></TiffData>'
        for z, name in enumerate(files)
    )
    return (
        '<Image ID="Image:0"><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="7" SizeY="5" '
        f'SizeZ="{len(files)}" SizeC="1" SizeT="1" PhysicalSizeZ="3">{data}</Pixels></Image>'
    )


@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"truncate": True}])
def test_hyperstack_keeps_its_axes_and_geometry(info, through, options):
    if options.get("compression") == "lzw":
        pytest.importorskip("imagecodecs")
    """With `truncate` there is one directory, as above 4 GB (TIFFStack#14, scifio#317)."""
    image = noise((4, 3, 2, 5, 7))
    fields = {"axes": "TZCYX", "unit": "MICRONS", "spacing": 1500, "zunit": "nm", "xorigin": 4}
    fields |= {"finterval": 2, "tunit": "min"}
    options = options | {"imagej": True, "byteorder": ">", "resolution": ((40, 13), (4, 1))}
    tifffile.imwrite("in.tif", image, metadata=fields, **options)
    # As ImageJ spells it. Some versions of tifffile would escape the backslash, and some not.
    Path("in.tif").write_bytes(Path("in.tif").read_bytes().replace(b"MICRONS", rb"\u00B5m"))
    axes, values = through("in.tif")
    assert axes == "TZCYX"
    assert_array_equal(values, image)
    for found in info("in.tif"), info("out.tif"):
        assert (found["spacing"], found["unit"]) == ([0.325, 0.25, 1.5], "um")
        assert (found["origin"], found["frame_seconds"]) == ([-1.3, 0, 0], 120)
    with tifffile.TiffFile("out.tif") as tiff:
        assert tiff.series[0].dataoffset is not None
        assert tiff.pages[0].tags["XResolution"].value == (40, 13)
        assert (tiff.imagej_metadata["spacing"], tiff.imagej_metadata["unit"]) == (1.5, "micron")


@pytest.mark.parametrize("pages", [1, 12])
def test_description_with_too_many_planes_is_refused(gpuimg, pages):
    """TIFFStack#30."""
    write_described("in.tif", noise((pages, 5, 7)), "ImageJ=1.53\nimages=40\nslices=40\n")
    said = gpuimg("info in.tif", status=1).stderr
    assert f"counts 40 planes, but the file has {pages};" in said


@pytest.mark.parametrize("dtype", ["u1", "f4", "i4", "f8", "u8", "f2"])
def test_57_planes_are_slices(through, dtype):
    """tifffile#50."""
    image = noise((57, 5, 7), dtype)
    np.save("in.npy", image)
    axes, values = through("in.npy")
    assert (axes, values.dtype) == ("ZYX", image.dtype)
    assert_array_equal(values, image)


@pytest.mark.parametrize("order", ["TZC", "TCZ", "ZTC", "ZCT", "CTZ", "CZT"])
@pytest.mark.parametrize("ome", [True, False])
def test_named_axes_are_read_in_any_order(through, order, ome):
    image = noise((4, 3, 2, 5, 7))
    stored = image.transpose(*("TZC".index(axis) for axis in order), 3, 4)
    tifffile.imwrite("in.tif", stored, ome=ome, metadata={"axes": order + "YX"}, **GREY)
    assert_array_equal(through("in.tif")[1], image)


def test_unnamed_axes_are_not_flattened_in_silence(gpuimg, info):
    tifffile.imwrite("4d.tif", noise((2, 6, 5, 7)), **GREY)
    found = info("4d.tif")
    assert (found["shape"], found["frames"]) == ([7, 5, 6], 2)
    tifffile.imwrite("5d.tif", noise((2, 3, 6, 5, 7)), **GREY)
    assert "(2, 3, 6, 5, 7)" in gpuimg("info 5d.tif").stderr


def test_ome_keeps_names_units_and_unknown_spacing(gpuimg, info):
    names = ['<a & "b">', "488 µ"]
    fields = {"axes": "CYX", "Channel": {"Name": ["first", names[1]]}, "TimeIncrement": 250}
    fields |= {"TimeIncrementUnit": "ms", "PhysicalSizeX": 0.5}
    fields |= {"PhysicalSizeZ": 250, "PhysicalSizeZUnit": "nm"}
    tifffile.imwrite("in.ome.tif", noise((2, 5, 7)), metadata=fields, **GREY)
    xml = tifffile.tiffcomment("in.ome.tif").replace("first", "&lt;a &amp; &quot;b&quot;&gt;")
    tifffile.tiffcomment("in.ome.tif", xml.encode())
    assert gpuimg("convert in.ome.tif -o out.ome.tif").stderr.count("keep") == 0
    assert gpuimg("convert in.ome.tif -o out.tif").stderr.count("channel names") == 1
    for found in info("out.ome.tif"), info("out.tif"):
        assert (found["spacing"], found["unit"]) == ([0.5, None, 0.25], "um")
        assert found["frame_seconds"] == 0.25
    root = ElementTree.fromstring(tifffile.tiffcomment("out.ome.tif"))
    assert [channel.get("Name") for channel in root.findall(".//{*}Channel")] == names
    assert root.find(".//{*}Pixels").get("PhysicalSizeXUnit") == "µm"


@pytest.mark.parametrize("output", ["out.tif", "out.ome.tif", "out.btf"])
@pytest.mark.parametrize("spacing", [[1, 1, 1], [1e-10, 2e-10, 3]])
def test_spacing_with_no_unit_survives(gpuimg, info, output, spacing):
    np.save("in.npy", noise((2, 5, 7)))
    gpuimg(f"convert in.npy -o {output} --spacing {','.join(map(str, spacing))}")
    found = info(output)
    assert (found["spacing"], found["unit"]) == (spacing, None)


def test_a_picture_stays_plain_and_its_dpi_is_no_spacing(info, through):
    tifffile.imwrite("in.tif", noise((5, 7)), resolution=(72, 72), resolutionunit="inch")
    through("in.tif")
    assert info("out.tif")["spacing"] == [None] * 3
    with tifffile.TiffFile("out.tif") as tiff:
        assert (tiff.pages[0].description, tiff.pages[0].resolution) == ("", (72, 72))


@pytest.mark.parametrize("output", ["out.tif", "out.ome.tif"])
def test_colour_samples(through, output):
    image = noise((2, 4, 5, 7, 3), "u1")
    tifffile.imwrite("z.ome.tif", image, photometric="rgb", metadata={"axes": "TZYXS"})
    axes, values = through("z.ome.tif", output)
    assert axes == "TZYXS"
    assert_array_equal(values, image)
    tifffile.imwrite("c.ome.tif", image, photometric="rgb", metadata={"axes": "ZCYXS"})
    channels = through("c.ome.tif", "c" + output)[1]
    assert_array_equal(channels, image.transpose(0, 1, 4, 2, 3).reshape(2, 12, 5, 7))


def test_series(gpuimg, through):
    second = noise((2, 6, 9))
    with tifffile.TiffWriter("in.ome.tif") as tiff:
        for image in noise((3, 5, 7)), second:
            tiff.write(image, metadata={"axes": "ZYX"}, **GREY)
    assert "--series" in gpuimg("info in.ome.tif").stderr
    assert_array_equal(through("in.ome.tif --series 1")[1], second)
    assert "2 image" in gpuimg("info in.ome.tif --series 2", status=1).stderr


@pytest.mark.parametrize("holder", ["0.tif", "set.companion.ome"])
def test_a_set_of_files_is_one_image(gpuimg, info, through, holder):
    image, names = noise((3, 5, 7)), ["0.tif", "1.tif", "2.tif"]
    Path("set").mkdir()
    for z, name in enumerate(names):
        body = ome_image(names) if name == holder else f'<BinaryOnly MetadataFile="{holder}"/>'
        write_described(f"set/{name}", image[z], ome_xml(body, f"urn:uuid:{z}"))
    if holder not in names:
        Path("set", holder).write_text(ome_xml(ome_image(names), "urn:uuid:9"))
    assert_array_equal(through("set/1.tif")[1], image)
    assert_array_equal(through("set --stack", "stack.tif")[1], image)
    assert info("stack.tif")["spacing"] == [None, None, 3]
    gpuimg("convert set -o all/")
    assert [path.name for path in Path("all").iterdir()] == ["0.tif"]
    Path("set/2.tif").unlink()
    assert "2.tif of this OME-TIFF set is missing" in gpuimg("info set/0.tif", status=1).stderr


def test_renamed_ome_opens_but_missing_planes_are_refused(gpuimg, info):
    xml = ome_xml(ome_image(["old.tif"]))
    write_described("new.tif", noise((5, 7)), xml)
    assert info("new.tif")["spacing"] == [None, None, 3]
    write_described("new.tif", noise((5, 7)), xml.replace('SizeZ="1"', 'SizeZ="4"'))
    assert "counts 4 planes, but only 1" in gpuimg("info new.tif", status=1).stderr


@pytest.mark.parametrize("flag", ["", "--compress"])
def test_bytes_do_not_depend_on_slabs_or_threads(gpuimg, through, flag):
    image = noise((2, 2, 700, 900))
    options = {"compression": "zlib", "predictor": True, "tile": (112, 256)}
    tifffile.imwrite("in.tif", image, metadata={"axes": "ZCYX"}, **options, **GREY)
    assert_array_equal(through(f"in.tif {flag}")[1], image)
    for litter in range(1, 120, 4):  # Nor on what glibc leaves in fresh memory.
        environment = os.environ | {"MALLOC_PERTURB_": str(litter)}
        gpuimg(f"convert in.tif -o cut.tif {flag} --memory 1M --threads 1", env=environment)
        assert filecmp.cmp("cut.tif", "out.tif", shallow=False)
    assert (Path("out.tif").stat().st_size < image.nbytes) == bool(flag)


def write_pair(folder, acquisition, image, stem="img", prefix="", master=False, root_uuid=True):
    """An OME set with a file for each channel, acquired as img_C0.tif and img_C1.tif."""
    Path(folder).mkdir(exist_ok=True)
    uuids = [f"urn:uuid:{acquisition}{c}" for c in range(2)]
    data = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="3">'
        f'<UUID FileName="{prefix}img_C{c}.tif">{uuids[c]}</UUID></TiffData>'
        for c in range(2)
    )
    full = (
        '<Image ID="Image:0"><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="7" SizeY="5" '
        f'SizeZ="3" SizeC="2" SizeT="1"><Channel Name="DAPI"/><Channel Name="GFP"/>{data}'
        "</Pixels></Image>"
    )
    pointer = f'<BinaryOnly MetadataFile="{prefix}img_C0.tif" UUID="{uuids[0]}"/>'
    for c, planes in enumerate(image):
        xml = ome_xml(pointer if master and c else full, uuids[c] if root_uuid else "")
        write_described(f"{folder}/{stem}_C{c}.tif", planes, xml)


PAIR = noise((2, 3, 5, 7))


@pytest.mark.parametrize("form", [{}, {"master": True}, {"root_uuid": False}], ids=str)
def test_a_renamed_set_takes_no_files_of_its_successor(gpuimg, form):
    write_pair("in", "a", PAIR + 1000, "old", **form)
    write_pair("in", "b", PAIR, **form)
    write_pair("in", "c", PAIR + 2000, "first", **form)
    said = gpuimg("convert in -o out/", status=1).stderr
    assert said.count("original name") == 4
    assert [path.name for path in Path("out").glob("*.tif")] == ["img_C0.tif"]
    assert_array_equal(tifffile.imread("out/img_C0.tif"), PAIR.swapaxes(0, 1))


@pytest.mark.parametrize("master", [False, True])
@pytest.mark.parametrize("prefix", ["/gone/day 1/", "D:\\scans\\"])
def test_a_moved_set_goes_by_its_base_names(through, prefix, master):
    write_pair("in", "a", PAIR, prefix=prefix, master=master)
    assert_array_equal(through("in/img_C1.tif")[1], PAIR.swapaxes(0, 1))


def test_a_copied_set_reads_the_copies(through):
    prefix = f"{Path.cwd()}/first/"
    write_pair("first", "a", PAIR + 1000, prefix=prefix)
    write_pair("copy", "a", PAIR, prefix=prefix)
    assert_array_equal(through("copy/img_C0.tif")[1], PAIR.swapaxes(0, 1))


@pytest.mark.parametrize("bigtiff", [False, True])
def test_a_cut_description_is_refused(gpuimg, bigtiff):
    tifffile.imwrite("in.ome.tif", PAIR, metadata={"axes": "CZYX"}, bigtiff=bigtiff, **GREY)
    os.truncate("in.ome.tif", os.path.getsize("in.ome.tif") - 10)
    assert "truncated within its description" in gpuimg("info in.ome.tif", status=1).stderr


@pytest.mark.parametrize(
    ("name", "axes", "warning"),
    [
        ("a.ome.tif", "ZPYX", "further axis (phase)"),
        ("a.tif", "ZPYX", "axis P"),
        ("a.tif", "AZYX", "axis A"),
        ("a.ome.tif", "ZTYX", ""),
        ("a.tif", "QQYX", ""),
    ],
)
def test_an_unknown_axis_gets_a_warning(gpuimg, name, axes, warning):
    tifffile.imwrite(name, noise((3, 2, 5, 6)), metadata={"axes": axes}, **GREY)
    said = gpuimg(f"info {name}").stderr
    assert warning in said
    assert bool(said) == bool(warning)


@pytest.mark.parametrize("stored", [0, 1])
def test_a_plane_count_of_zero_is_no_plane(gpuimg, stored):
    data = '<TiffData IFD="0"/>' * stored + f'<TiffData FirstZ="{stored}" PlaneCount="0"/>'
    pixels = f'<Pixels DimensionOrder="XYZCT" SizeX="7" SizeY="5" SizeZ="2">{data}</Pixels>'
    write_described("in.tif", noise((2, 5, 7)), ome_xml(f"<Image>{pixels}</Image>"))
    assert f"counts 2 planes, but only {stored} " in gpuimg("info in.tif", status=1).stderr


@pytest.mark.parametrize(
    ("description", "named"),
    [
        ("ImageJ=1.53\nunit=um\nspacing=1,25\n", "spacing=1,25"),
        ("ImageJ=1.53\nfinterval=2 min\n", "finterval=2 min"),
        (ome_xml(ome_image(["in.tif"])).replace('SizeZ="3"', 'SizeZ="1,25"'), "SizeZ=1,25"),
        ('{"shape": [1.5, 5, 7]}', "(1.5, 5, 7)"),
    ],
)
def test_a_number_is_read_whole_or_named(gpuimg, description, named):
    write_described("in.tif", noise((5, 7)), description)
    done = gpuimg("info --json in.tif")
    assert named in done.stderr
    (found,) = json.loads(done.stdout)
    assert (found["spacing"][2], found["frame_seconds"]) == (None, None)


LUTS = list(np.random.default_rng(2).integers(0, 256, (3, 3, 256), np.uint8))
RANGES = (1.0, 100.0, 2.5, 90.0, 3.0, 80.0)


def write_composite(name, dtype="u2", **options):
    fields = {"axes": "ZCYX", "mode": "composite", "LUTs": LUTS, "Ranges": RANGES}
    tifffile.imwrite(name, noise((2, 3, 16, 16), dtype), imagej=True, metadata=fields, **options)


def fiji_view(name):
    with tifffile.TiffFile(name) as tiff:
        return tiff.imagej_metadata | {"ColorMap": tiff.pages[0].colormap}


@pytest.mark.parametrize("byteorder", "<>")
def test_luts_are_kept(gpuimg, byteorder):
    write_composite("in.tif", byteorder=byteorder)
    assert "warning" not in gpuimg("convolve in.tif --kernel gaussian:1 -o all.tif").stderr
    assert_array_equal(fiji_view("all.tif")["LUTs"], LUTS)
    assert fiji_view("all.tif")["mode"] == "composite"
    gpuimg("convert in.tif --channel 1 -o one.tif")
    gpuimg("convert one.tif -o again.tif --type u8 --compress")
    assert_array_equal(fiji_view("again.tif")["ColorMap"] >> 8, LUTS[1])
    assert_array_equal(tifffile.imread("again.tif"), tifffile.imread("in.tif")[:, 1])
    assert "LUTs" in gpuimg("convert in.tif -o out.ome.tif").stderr


def test_the_lut_of_a_lone_picture_is_kept_and_its_overlay_is_missed(gpuimg):
    table, fields = LUTS[0].astype("u2") << 8, {"Overlays": [b"Iout"]}
    tifffile.imwrite("in.tif", noise((5, 7), "u1"), imagej=True, colormap=table, metadata=fields)
    assert "overlays of ImageJ are not carried" in gpuimg("convert in.tif -o out.tif").stderr
    assert_array_equal(fiji_view("out.tif")["ColorMap"] >> 8, LUTS[0])


@pytest.mark.parametrize(
    ("command", "is_kept"),
    [
        ("convert", True),
        ("convolve --kernel gaussian:1", True),
        ("fft-filter --lowpass 0.2", True),
        ("convolve --kernel twice.npy", False),
        ("fft-filter --highpass 0.2", False),
    ],
)
def test_display_ranges_are_kept_where_values_keep_their_scale(gpuimg, command, is_kept):
    write_composite("in.tif", byteorder=">")
    np.save("twice.npy", np.full((1, 1), 2.0))
    gpuimg(f"{command} in.tif -o all.tif")
    assert fiji_view("all.tif").get("Ranges") == (RANGES if is_kept else None)
    gpuimg(f"{command} in.tif -o one.tif --channel 1")
    one = fiji_view("one.tif")
    assert (one.get("min"), one.get("max")) == (RANGES[2:4] if is_kept else (None, None))


def test_a_signed_display_range_follows_the_type(gpuimg):
    fields = {"min": 32768 - 100, "max": 32768 + 300}  # ImageJ shifts signed values.
    tifffile.imwrite("in.tif", noise((5, 7), "i2"), imagej=True, metadata=fields)
    gpuimg("convert in.tif -o same.tif")
    gpuimg("convert in.tif -o float.tif --type f32")
    assert (fiji_view("same.tif")["min"], fiji_view("float.tif")["min"]) == (32668, -100)


@pytest.mark.parametrize("planes", [0, 2])
def test_a_whole_channel_of_an_interrupted_acquisition_is_read(gpuimg, through, planes):
    write_pair("in", "a", [PAIR[0], PAIR[1, :planes]] if planes else PAIR[:1])
    for channel in "0", "DAPI":
        assert_array_equal(through(f"in/img_C0.tif --channel {channel}")[1], PAIR[0])
    gpuimg("convert in/img_C0.tif --channel 1 -o bad.tif", status=1)
    said = gpuimg("convert in/img_C0.tif -o bad.tif", status=1).stderr
    assert ("--channel 0" if planes else "img_C1.tif of this OME-TIFF set is missing") in said


def test_luma_of_measured_channels_gets_a_warning(gpuimg):
    image, rgb = noise((16, 16, 3)), {"photometric": "rgb", "metadata": None}
    description = "ImageJ=1.53\nimages=3\nchannels=3\nmode=composite\n"
    tifffile.imwrite("fiji.tif", image, description=description, **rgb)
    tifffile.imwrite("photo.tif", image, **rgb)
    assert "--channel" in gpuimg("lmax fiji.tif -o a.csv").stderr
    assert "--channel" not in gpuimg("lmax fiji.tif -o b.csv --channel 1").stderr
    assert "--channel" not in gpuimg("lmax photo.tif -o c.csv").stderr
