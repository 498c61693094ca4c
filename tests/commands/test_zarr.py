"""Reading and writing OME-Zarr, against four other programs."""

import json
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from scipy import ndimage

from stores import edit_json, files_in, hidden_files, noise, part, read_array, write_array

VALUES = noise((9, 21, 30))
VALUES[:4, :8, :16] = 0  # Chunks that are left out.
LITTLE, BIG, CRC = part("bytes", endian="little"), part("bytes", endian="big"), {"name": "crc32c"}
BLOSC = part("blosc", cname="lz4", clevel=5, shuffle="bitshuffle", typesize=2, blocksize=0)
ZSTD, GZIP = part("zstd", level=1, checksum=True), part("gzip", level=1)
TURN = part("transpose", order=[2, 0, 1])


def sharding(codecs, chunk=(2, 4, 8), index=(LITTLE, CRC), **more):
    return part("sharding_indexed", chunk_shape=chunk, codecs=codecs, index_codecs=index, **more)


def write_v3(codecs, path="a.zarr", **more):
    write_array(
        path, VALUES, chunk_grid=part("regular", chunk_shape=[4, 8, 16]), codecs=codecs, **more
    )


def info(gpuimg, arguments):
    return json.loads(gpuimg(f"info {arguments} --json").stdout)[0]


@pytest.mark.parametrize(
    "compressor",
    [None, {"id": "blosc", "shuffle": -1}, {"id": "zstd"}, {"id": "zlib"}, {"id": "gzip"}],
)
@pytest.mark.parametrize(
    ("order", "dtype", "separator"), [("C", "<u2", "."), ("F", ">u2", "/"), ("C", ">f8", "/")]
)
def test_version_2_is_read(values, compressor, order, dtype, separator):
    write_array(
        "a.zarr",
        VALUES,
        2,
        chunks=[4, 8, 16],
        compressor=compressor,
        order=order,
        dtype=dtype,
        dimension_separator=separator,
    )
    np.testing.assert_array_equal(values("a.zarr"), VALUES)


@pytest.mark.parametrize(
    "codecs",
    [
        [LITTLE],
        [BIG, BLOSC],
        [TURN, LITTLE, ZSTD, CRC],
        [TURN, TURN, LITTLE, CRC, GZIP, ZSTD],
        [sharding([LITTLE, BLOSC])],
        [sharding([TURN, BIG, GZIP], index=[BIG], index_location="start")],
        [TURN, sharding([TURN, LITTLE], chunk=(8, 2, 4))],
    ],
)
@pytest.mark.parametrize(
    "keys", [{"name": "default"}, part("default", separator="."), {"name": "v2"}]
)
def test_version_3_is_read(values, codecs, keys):
    write_v3(codecs, chunk_key_encoding=keys)
    np.testing.assert_array_equal(values("a.zarr/"), VALUES)


@pytest.mark.parametrize(
    ("dtype", "fill", "meant"),
    [
        ("float32", "NaN", np.nan),
        ("float32", "0x3fc00000", 1.5),
        ("float16", "-Infinity", -np.inf),
        ("float64", float("nan"), np.nan),
        ("uint64", 2**64 - 1, 2**64 - 1),
        ("int8", -3, -3),
        ("bool", True, 1),
    ],
)
def test_a_missing_chunk_is_the_fill_value(values, dtype, fill, meant):
    write_array("a.zarr", np.zeros((3, 4), dtype))
    edit_json("a.zarr/zarr.json", lambda metadata: metadata.update(fill_value=fill))
    found = values("a.zarr")
    np.testing.assert_array_equal(found, np.full((3, 4), meant, found.dtype))


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_pythons_bare_arrays(gpuimg, values, version):
    import zarr

    series = noise((3, 4, 10, 12), np.float32)
    zarr.create_array("a", data=series, chunks=(2, 3, 4, 5), zarr_format=version)
    np.testing.assert_array_equal(values("a"), series)
    assert info(gpuimg, "a")["frames"] == 3
    zarr.create_array(
        "b.zarr",
        data=series[0],
        chunks=(2, 5, 4),
        shards=(4, 10, 8),
        dimension_names=["y", "x", "c"],
    )
    np.testing.assert_array_equal(values("b.zarr")[:, 0], series[0].transpose(2, 0, 1))


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_stores_of_ome_writers(gpuimg, values, version):
    import ngff_zarr
    import zarr
    from ome_zarr import format, writer

    image = noise((2, 3, 8, 40, 36))
    space = {"z": 5, "y": 0.5, "x": 0.25}
    first = ngff_zarr.to_ngff_image(
        image,
        "tczyx",
        space,
        {"z": 1, "y": 2, "x": 3},
        axes_units=dict.fromkeys("zyx", "micrometer"),
    )
    ngff_zarr.to_ngff_zarr(
        "a.zarr",
        ngff_zarr.to_multiscales(first, [2], ngff_zarr.Methods.ITKWASM_BIN_SHRINK, 16),
        version=version,
    )
    group = zarr.open_group("b.zarr", zarr_format=2 if version == "0.4" else 3)
    writer.write_image(
        image,
        group,
        axes="tczyx",
        fmt=format.FormatV04() if version == "0.4" else format.FormatV05(),
    )
    for store in ("a.zarr", "b.zarr"):
        np.testing.assert_array_equal(values(store).reshape(image.shape), image)
        attributes = zarr.open_group(store).attrs.asdict()
        level = (
            f"{store}/" + attributes.get("ome", attributes)["multiscales"][0]["datasets"][1]["path"]
        )
        gpuimg(f"convert {store} --level 1 --channel 2 --frames 1: -o level.npy")
        np.testing.assert_array_equal(np.load("level.npy"), read_array(level)[1, 2])
        assert info(gpuimg, level) | {"path": store} == info(gpuimg, f"{store} --level 1")
    found = info(gpuimg, "a.zarr")
    assert (found["spacing"], found["origin"], found["unit"]) == ([0.25, 0.5, 5], [3, 2, 1], "um")


def write_image(path, values):
    """As bioformats2raw does."""
    write_array(f"{path}/0", values[None, None], 2, dtype=">u2", dimension_separator="/")
    axes = [{"name": name} for name in "tczyx"]
    for axis, unit in zip(
        axes, ["millisecond", None, "micrometer", "nanometer", "nanometer"], strict=True
    ):
        axis.update({"unit": unit} if unit else {})
    level = [
        {"type": "scale", "scale": [1, 1, 2, 50, 40]},
        {"type": "translation", "translation": [0, 0, 1, 2, 3]},
    ]
    multiscale = {
        "version": "0.4",
        "axes": axes,
        "datasets": [{"path": "0", "coordinateTransformations": level}],
        "coordinateTransformations": [{"type": "scale", "scale": [250, 1, 1, 2, 2]}],
    }
    write_group(path, multiscales=[multiscale], omero={"channels": [{"label": "DAPI"}]})


def write_group(path, **attributes):
    Path(path).mkdir(parents=True, exist_ok=True)
    Path(path, ".zgroup").write_text('{"zarr_format": 2}')
    Path(path, ".zattrs").write_text(json.dumps(attributes))


def test_nested_chunks_need_not_say_so(values):
    write_image("a.zarr", VALUES)
    edit_json("a.zarr/0/.zarray", lambda metadata: metadata.pop("dimension_separator"))
    np.testing.assert_array_equal(values("a.zarr"), VALUES)


def test_several_images_go_by_series(gpuimg, values):
    write_group("in/raw.zarr", **{"bioformats2raw.layout": 3})
    write_group("in/plate.zarr", plate={"wells": [{"path": "A/1"}, {"path": "B/1"}]})
    for number, well in enumerate("AB"):
        write_image(f"in/raw.zarr/{number}", VALUES + number)
        write_group(f"in/plate.zarr/{well}/1", well={"images": [{"path": "0"}]})
        write_image(f"in/plate.zarr/{well}/1/0", VALUES + number)
    assert gpuimg("convert in -r -o out/ --format npy").stderr.count("holds 2 images") == 2
    assert sorted(path.name for path in Path("out").glob("*.npy")) == ["plate.npy", "raw.npy"]
    gpuimg("convert in --series 1 -o out/ --stack")
    gpuimg("convert in/plate.zarr/A/1/0 in/plate.zarr/B/1/0/ -o out/")
    for name in ("raw", "plate", "plate_B_1_0"):
        np.testing.assert_array_equal(values(f"out/{name}.zarr"), VALUES + 1)
    assert "--series below" in gpuimg("info in/raw.zarr --series 2", status=1).stderr
    found = info(gpuimg, "in/raw.zarr/1")
    assert (found["spacing"], found["origin"], found["unit"]) == (
        [80, 100, 2000],
        [6, 4, 1000],
        "nm",
    )
    assert (found["frame_seconds"], found["channel_names"]) == (0.25, ["DAPI"])


def halved(values, steps):
    padded = np.pad(
        values, [(0, -n % step) for n, step in zip(values.shape, steps, strict=True)], "edge"
    )
    shape = [
        size for n, step in zip(padded.shape, steps, strict=True) for size in (n // step, step)
    ]
    means = padded.reshape(shape).mean(tuple(range(1, len(shape), 2)), np.float64)
    return (means if values.dtype.kind == "f" else np.floor(means + 0.5)).astype(values.dtype)


@pytest.mark.parametrize("version", [2, 3])
def test_other_programs_read_ours(gpuimg, version):
    from ome_zarr.io import parse_url
    from ome_zarr.reader import Reader

    image = noise((2, 2, 21, 70, 300))
    described = {
        "axes": "TCZYX",
        "PhysicalSizeX": 2,
        "PhysicalSizeY": 2,
        "PhysicalSizeZ": 5,
        "TimeIncrement": 3,
        "Channel": {"Name": ['a"b', "GFP"]},
    }
    tifffile.imwrite("in.ome.tif", image, metadata=described)
    gpuimg(
        f"convert in.ome.tif -o a.ome.zarr --zarr-format {version}"
        " --levels 5 --chunks 16,12,4 --memory 1M"
    )
    subprocess.run(
        [Path(sys.executable).with_name("ome-zarr-models"), "validate", "a.ome.zarr"], check=True
    )
    node = next(Reader(parse_url("a.ome.zarr"))())
    assert node.metadata["channel_names"] == ['a"b', "GFP"]
    for level, theirs in enumerate(node.data):
        np.testing.assert_array_equal(theirs, image)
        np.testing.assert_array_equal(read_array(f"a.ome.zarr/{level}"), image)
        image = halved(image, (1, 1, 2 if level else 1, 2, 2))
    scale, translation = node.metadata["coordinateTransformations"][4]
    assert (scale["scale"], translation["translation"]) == (
        [3, 1, 40, 32, 32],
        [0, 0, 17.5, 15, 15],
    )
    ours, original = info(gpuimg, "a.ome.zarr"), info(gpuimg, "in.ome.tif")
    assert ours == original | {"path": "a.ome.zarr", "levels": 5, "chunks": [16, 12, 4]}


@pytest.mark.parametrize("seed", range(12))
def test_any_shape_type_and_memory_give_the_same_bytes(gpuimg, seed):
    rng = np.random.default_rng(seed)
    shape, chunks = rng.choice([1, 2, 7, 33, 90], 3), rng.choice([1, 3, 5, 8], 3)
    dtype = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "u2"][seed]
    image = (noise(shape, int, seed) - (0 if dtype[0] == "u" else 60)).astype(dtype)
    np.save("in.npy", image)
    command = f"convert in.npy --levels 9 --chunks {'{},{},{}'.format(*np.add(chunks, [3, 3, 0]))}"
    gpuimg(f"{command} -o a.zarr")
    gpuimg(f"{command} -o b.zarr --memory 1500K --threads 3")
    assert files_in("a.zarr") == files_in("b.zarr")
    for level in range(info(gpuimg, "a.zarr")["levels"]):
        np.testing.assert_array_equal(read_array(f"a.zarr/{level}").reshape(image.shape), image)
        image = halved(image, (2, 2, 2))
    assert image.size == 1


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "f8"])
def test_chunks_of_several_blocks_are_read_by_others_whether_they_shrink_or_not(gpuimg, dtype):
    import zarr

    values = np.random.default_rng(0).integers(0, 256, (3, 400, 333 * int(dtype[1])), np.uint8)
    values = np.nan_to_num(values.view(dtype))
    values[1] = np.arange(333)
    np.save("in.npy", values)
    gpuimg("convert in.npy -o a.zarr --levels 1 --chunks 333,400,3")
    gpuimg("convert a.zarr -o back.npy")
    for read in (read_array("a.zarr/0"), zarr.open_array("a.zarr/0")[:], np.load("back.npy")):
        np.testing.assert_array_equal(read, values)


def test_a_block_that_reaches_the_gpu_in_layers(gpuimg, cuda):
    """Of a series, only the first frame is read before CUDA starts."""
    values = np.random.default_rng(0).integers(0, 1000, (2, 150, 600, 700), np.uint16)
    np.save("in.npy", values)
    gpuimg("convert in.npy -o in.zarr --levels 1")
    for name in ("in.npy", "in.zarr"):
        gpuimg(f"convolve {name} --crop :,:,7:150 --kernel 2 -o out.npy", cuda)
        np.testing.assert_array_equal(np.load("out.npy"), 2 * values[:, 7:])


def test_cells_are_counted_without_scratch_where_no_disk_would_hold_it(gpuimg):
    write_v3([LITTLE])
    grid = part("regular", chunk_shape=[32, 128, 128])
    edit_json(
        "a.zarr/zarr.json", lambda node: node.update(shape=[8192, 65536, 65536], chunk_grid=grid)
    )
    assert "no scratch" in gpuimg("ivote3 a.zarr --radius 4 --memory 8G -o a.csv --dry-run").stderr


def test_only_many_chunks_decoded_again_give_a_warning_of_halos(gpuimg):
    np.save("in.npy", noise((64, 512, 512)))
    gpuimg("convert in.npy -o in.zarr --levels 1")
    blur = "convolve in.zarr --kernel gaussian:1 -o out.npy --memory"
    assert "halos" in gpuimg(f"{blur} 6M").stderr
    assert "halos" not in gpuimg(f"{blur} 16M").stderr


def test_anatomy_and_colour_survive(gpuimg):
    affine = np.array([[0, 0, 2, 5], [-1, 0, 0, 6], [0, 1.5, 0, 7], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(VALUES, affine), "in.nii")
    gpuimg("convert in.nii -o a.zarr --levels 2")
    gpuimg("convert a.zarr -o out.nii")
    np.testing.assert_allclose(nibabel.load("out.nii").affine, affine)
    assert info(gpuimg, "a.zarr --level 1")["origin"] == [6, 5.5, 7.75]
    tifffile.imwrite("rgb.tif", noise((20, 30, 3), np.uint8))
    gpuimg("convert rgb.tif -o rgb.zarr")
    found = info(gpuimg, "rgb.zarr")
    assert (found["channel_names"], found["spacing"]) == (["red", "green", "blue"], [None] * 3)


def test_slices_become_a_store_in_one_pass_and_a_crop_reads_little(gpuimg):
    image = noise((40, 128, 128))
    image[32:] = 0
    Path("slices").mkdir()
    for z, plane in enumerate(image):
        tifffile.imwrite(f"slices/z{z}.tif", plane, compression="zlib")

    def bytes_read(command):
        gpuimg(f"{command} --report r.json")
        return json.loads(Path("r.json").read_text())["items"][0]["results"]["bytes_read"]

    read = bytes_read("convert slices --stack -o a.zarr/ --chunks 16,16,4 --memory 1M")
    assert read < 1.3 * sum(map(len, files_in("slices").values()))
    np.testing.assert_array_equal(read_array("a.zarr/0"), image)
    assert bytes_read("convert a.zarr --crop 16:32,20:30,4:8 -o part.npy") < 3500
    np.testing.assert_array_equal(np.load("part.npy"), image[4:8, 20:30, 16:32])
    assert bytes_read("convert a.zarr --crop :,:,32: -o part.npy") == 0


def test_every_subcommand_takes_stores(gpuimg, backend):
    image = np.float32(ndimage.gaussian_filter(noise((20, 50, 60), float), 2))
    np.save("in.npy", image)
    np.save("labels.npy", noise(image.shape))
    for name in ("in", "labels"):
        gpuimg(f"convert {name}.npy -o {name}.zarr --chunks 16,8,4")
    for kind in ("npy", "zarr"):
        gpuimg(
            f"convolve in.{kind} --kernel gaussian:1 ! resize --bin 2 -o {kind}/a.{kind}", backend
        )
        gpuimg(
            f"ivote3 in.{kind} --radius 3 --threshold 0 --per-plane --measure"
            f" --labels labels.{kind} --votes {kind}/v.{kind} -o {kind}.csv",
            backend,
        )
    assert Path("npy.csv").read_text() == Path("zarr.csv").read_text()
    for name in "av":
        gpuimg(f"compare npy/{name}.npy zarr/{name}.zarr")
    gpuimg("compare zarr zarr")
    gpuimg("compare in.zarr labels.zarr --diff d.zarr", status=1)
    np.testing.assert_allclose(read_array("d.zarr/0"), abs(image - np.load("labels.npy")), 1e-6)


def test_only_a_store_is_replaced(gpuimg):
    np.save("in.npy", VALUES)
    Path("mine.zarr").mkdir()
    Path("mine.zarr/notes.txt").write_text("mine")
    assert "no Zarr store" in gpuimg("convert in.npy -o mine.zarr", status=1).stderr
    assert files_in("mine.zarr") == {"notes.txt": b"mine"}
    gpuimg("convert in.npy -o a.zarr --zarr-format 2")
    for command, words in [
        ("a.zarr -o a.zarr/", "would replace an input"),
        ("a.zarr/0 -o a.zarr", "would replace an input"),
        ("in.npy -o a.zarr --report a.zarr/r.json", "inside this store"),
        ("in.npy -o s3://bucket/a.zarr", "only local"),
        ("a.zarr -o b.tif --levels 1", "give --level"),
    ]:
        assert words in gpuimg(f"convert {command}", status=2).stderr
    gpuimg("convert in.npy -o a.zarr")
    assert sorted(files_in("a.zarr")) == ["0/c/0/0/0", "0/zarr.json", "zarr.json"]
    assert not hidden_files()


@pytest.mark.parametrize("memory", ["1M", "1G"])
def test_a_full_disk_leaves_the_older_store(gpuimg, memory):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    np.save("in.npy", noise((40, 100, 100)))
    gpuimg("convert in.npy --crop :9,:9 -o a.zarr")
    older = files_in("a.zarr")
    said = gpuimg(
        f"convert in.npy -o a.zarr --chunks 16,16,4 --memory {memory}",
        status=1,
        preexec_fn=limit_files,
    ).stderr
    assert "a.zarr: cannot write" in said
    assert files_in("a.zarr") == older
    assert not hidden_files()


def refusal(gpuimg, store="a.zarr"):
    said = gpuimg(f"convert {store} -o out.npy --memory 64M", status=1).stderr
    assert len(said.splitlines()) == 1
    assert "; " in said
    assert not Path("out.npy").exists()
    return said


@pytest.mark.parametrize(
    "codecs", [[LITTLE], [LITTLE, BLOSC], [LITTLE, ZSTD], [LITTLE, GZIP], [sharding([LITTLE, CRC])]]
)
def test_a_damaged_chunk_is_named(gpuimg, codecs):
    write_v3(codecs)
    chunk = Path("a.zarr/c/1/1/0")
    whole = chunk.read_bytes()
    damages = [whole[:-5], b"", whole[:3], whole + bytes(9000)]
    if codecs[-1] not in (LITTLE, BLOSC):
        damages += [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in (40, -6)]
    for damaged in damages:
        chunk.write_bytes(damaged)
        assert str(chunk) in refusal(gpuimg)
    chunk.unlink()
    chunk.symlink_to("not fetched")
    assert str(chunk) in refusal(gpuimg)


@pytest.mark.parametrize(
    "entry", [(0, 2**40), (2**63, 128), (2**64 - 1, 128), (1000, 128), (0, 0), (0, 1024)]
)
def test_an_index_that_lies(gpuimg, entry):
    write_v3([sharding([LITTLE], index=[LITTLE])])
    shard = Path("a.zarr/c/1/1/0")
    shard.write_bytes(shard.read_bytes()[:-16] + np.array(entry, "<u8").tobytes())
    assert str(shard) in refusal(gpuimg)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"shape": [2**40] * 3}, "limits"),
        ({"shape": [9, -1, 3]}, '"shape"'),
        ({"shape": [9, 0, 3]}, "limits"),
        ({"shape": [1] * 6}, "6 dimensions"),
        ({"shape": [60000] * 3}, "2^32 chunks"),
        ({"chunk_grid": part("regular", chunk_shape=[2000] * 3)}, "1 GiB"),
        ({"chunk_grid": part("regular", chunk_shape=[700] * 3)}, "--memory"),
        ({"chunk_grid": part("rectilinear")}, "rectilinear"),
        ({"codecs": [LITTLE, {"name": "bz2"}]}, "bz2"),
        ({"codecs": [sharding([sharding([LITTLE])])]}, "sharding_indexed"),
        ({"codecs": [sharding([LITTLE], chunk=(3, 3, 3))]}, "do not divide"),
        ({"codecs": [part("transpose", order=[0, 0, 7]), LITTLE]}, '"order"'),
        ({"codecs": 3}, "damaged"),
        ({"data_type": "complex64"}, "complex64"),
        ({"fill_value": 70000}, "fill_value"),
        ({"zarr_format": 4}, "version 4"),
        ({"attributes": json.loads("[" * 99 + "]" * 99)}, "nested"),
    ],
)
def test_wrong_metadata_of_an_array(gpuimg, change, words):
    write_v3([LITTLE])
    edit_json("a.zarr/zarr.json", lambda metadata: metadata.update(change))
    assert words in refusal(gpuimg)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"datasets": [{"path": "../b.zarr"}]}, "inside the store"),
        ({"datasets": [{"path": "/"}]}, "inside the store"),
        ({"datasets": [{"path": "7"}]}, "a.zarr/7 has no"),
        ({"datasets": []}, "damaged"),
        ({"axes": ["y", "x"]}, "2 axes"),
        ({"axes": list("tzzyx")}, "of one kind"),
        ({"version": "0.6"}, "OME-Zarr 0.6"),
        ({"coordinateTransformations": [{"type": "scale", "scale": [1]}]}, "1 numbers"),
    ],
)
def test_wrong_metadata_of_an_image(gpuimg, change, words):
    write_image("a.zarr", VALUES)
    edit_json("a.zarr/.zattrs", lambda metadata: metadata["multiscales"][0].update(change))
    assert words in refusal(gpuimg)


def test_what_is_no_store(gpuimg):
    write_group("group.zarr")
    write_v3([LITTLE], "group.zarr/raw")
    assert "such as group.zarr/raw" in refusal(gpuimg, "group.zarr")
    shutil.copytree("group.zarr/raw/c", "begun.zarr/0")
    assert "has no zarr.json" in refusal(gpuimg, "begun.zarr")
    assert "only local" in refusal(gpuimg, "https://example.invalid/a.zarr/")
    assert "no pyramid" in refusal(gpuimg, "group.zarr/raw --level 1")
