"""The four feature formats, against readers and writers in NumPy, and `compare` on them."""

import os
from pathlib import Path

import numpy as np
import pytest
import tifffile

FORMATS = ["txt", "key", "npz", "csv"]
COLUMNS = ["x", "y", "score", "orientation", "size"]
HEADER = ",".join(COLUMNS + [f"d{i}" for i in range(128)])
TURN = 2 * np.pi


def random_features(count=20, length=128):
    rng = np.random.default_rng(count)
    highs = [4000, 3000, 0.2, TURN, 30]
    features = {
        n: rng.uniform(0, h, count).astype("f4") for n, h in zip(COLUMNS, highs, strict=True)
    }
    return features | {"descriptors": rng.integers(0, 256, (count, length), dtype=np.uint8)}


def write(name, features, number="{}"):
    if name.lower().endswith("npz"):
        with Path(name).open("wb") as file:
            return np.savez(file, **features)
    count, length = features["descriptors"].shape
    lines = [f"{count} {length}"]
    if name.lower().endswith("csv"):
        lines = [",".join(COLUMNS + [f"d{i}" for i in range(length)])]
    for x, y, score, angle, size, values in zip(*features.values(), strict=True):
        words = [number.format(value) for value in values]
        if name.lower().endswith("txt"):
            lines.append(f"{x + 0.5} {y + 0.5} {size} {angle} " + " ".join(words))
        elif name.lower().endswith("key"):  # Lowe's own angles lie between -pi and pi.
            lines.append(f"{y} {x} {size} {(np.pi - angle) % TURN - np.pi}")
            lines += [" " + " ".join(words[i : i + 20]) for i in range(0, length, 20)]
        else:
            lines.append(f"{x},{y},{score},{angle},{size}," + ",".join(words))
    Path(name).write_text("\n".join(lines) + "\n")


def rows_of(features, rows):
    return {name: values[rows] for name, values in features.items()}


def error_of(gpuimg, name):
    write("whole.npz", random_features())
    message = gpuimg(f"compare {name} whole.npz", status=1).stderr
    assert message.count("\n") == 1
    assert message.count(name) == 1
    return message


def write_picture(name, values):
    Path(name).write_bytes(b"P5 %d %d 255\n" % values.shape[::-1] + values.astype("u1").tobytes())


def test_sift_writes_the_same_features_in_every_format(gpuimg):
    write_picture(
        "in.pgm", np.kron(np.random.default_rng(1).integers(0, 256, (60, 80)), np.ones((6, 6)))
    )
    for extension in FORMATS:
        gpuimg(f"sift in.pgm -o out.{extension}")
        gpuimg(f"compare out.{extension} out.txt --distance 0")
    arrays = np.load("out.npz")
    assert {name: array.dtype for name, array in arrays.items()} == dict.fromkeys(COLUMNS, "f4") | {
        "descriptors": "u1"
    }
    x, y, score, angle, size = (arrays[name] for name in COLUMNS)

    def expect(table, *columns):
        np.testing.assert_array_equal(table, np.column_stack([*columns, arrays["descriptors"]]))

    assert Path("out.txt").stat().st_size > 1 << 18  # More than the writer's buffer.
    assert Path("out.txt").read_text().startswith(f"{len(x)} 128\n")
    expect(np.loadtxt("out.txt", "f4", skiprows=1), x + 0.5, y + 0.5, size, angle)
    assert Path("out.csv").read_text().startswith(HEADER + "\n")
    expect(np.loadtxt("out.csv", "f4", skiprows=1, delimiter=","), x, y, score, angle, size)
    lowe = Path("out.key").read_text()
    assert [len(line.split()) for line in lowe.splitlines()] == [2] + [4, *[20] * 6, 8] * len(x)
    expect(np.array(lowe.split()[2:], "f4").reshape(-1, 132), y, x, size, -angle)


def test_files_with_no_features_are_valid_and_the_same_in_any_time_zone(gpuimg):
    write_picture("flat.pgm", np.full((40, 40), 128))
    for extension in FORMATS:
        gpuimg(f"sift flat.pgm -o out.{extension}")
        gpuimg(f"compare out.{extension} out.txt")
    assert Path("out.txt").read_text() == "0 128\n"
    assert np.load("out.npz")["descriptors"].shape == (0, 128)
    gpuimg("sift flat.pgm -o east.npz", env=os.environ | {"TZ": "JST-9"})
    assert Path("east.npz").read_bytes() == Path("out.npz").read_bytes()


@pytest.mark.parametrize("name", ["in.pgm", "in.tif", "in.ome.tif"])
def test_a_file_s_own_bit_depth_sets_the_intensity_scale(gpuimg, name):
    values = np.kron(np.random.default_rng(2).integers(0, 4096, (12, 16)), np.ones((6, 6))).astype(
        "u2"
    )
    Path("in.pgm").write_bytes(b"P5 96 72 4095\n" + values.astype(">u2").tobytes())
    tifffile.imwrite("in.tif", values, extratags=[("MaxSampleValue", "H", 1, 4095)])
    tifffile.imwrite("in.ome.tif", values, metadata={"SignificantBits": 12})
    np.save("plain.npy", values)
    gpuimg(f"sift plain.npy -o expected.npz --intensity-scale {1 / 4095}")
    gpuimg(f"sift {name} -o found.npz")
    assert len(np.load("found.npz")["x"]) > 0
    gpuimg("compare found.npz expected.npz")


@pytest.mark.parametrize("extension", [*FORMATS, "TXT", "NPZ"])
def test_features_agree_in_any_format_and_order(gpuimg, extension):
    features = random_features()
    write("a.npz", features)
    write(f"b.{extension}", rows_of(features, slice(None, None, -1)))
    output = gpuimg(f"compare b.{extension} a.npz --distance 0").stdout
    assert "100.00% of the features agree (20 of 20 and 20)" in output


@pytest.mark.parametrize(
    ("name", "resave"),
    [
        ("b.txt", lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n").replace(" ", "\t")),
        ("b.txt", str.rstrip),
        ("b.key", lambda text: text.replace("\n ", " ")),
        ("b.csv", lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ",") + ";;;\n"),
        ("b.csv", lambda text: "# " + text.upper()),
        ("b.csv", lambda text: "," + text.rstrip().replace("\n", "\n7,")),  # pandas' index.
    ],
)
@pytest.mark.parametrize("number", ["{}", "{:.6e}"])
def test_text_is_read_as_other_programs_save_it(gpuimg, name, resave, number):
    write("a.npz", random_features())
    write(name, random_features(), number)
    Path(name).write_bytes(resave(Path(name).read_text()).encode())
    gpuimg(f"compare a.npz {name}")


@pytest.mark.parametrize("dtype", ["f2", "f8", ">f4", "i8"])
def test_compressed_arrays_of_any_type_and_order_are_read(gpuimg, dtype):
    features = {name: values.astype(dtype) for name, values in random_features().items()}
    write("a.csv", {name: values.astype("f8") for name, values in features.items()})
    del features["score"]
    np.savez_compressed("b.npz", **{n: np.asfortranarray(v) for n, v in features.items()})
    gpuimg("compare a.csv b.npz")


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize("lost", [7, 4000])
def test_a_file_that_is_cut_short_is_refused(gpuimg, extension, lost):
    path = Path(f"cut.{extension}")
    write(path.name, random_features())
    path.write_bytes(path.read_bytes()[:-lost])
    assert "cut short" in error_of(gpuimg, path.name)


@pytest.mark.parametrize(
    ("count", "message"), [(19, "first line says 19"), (10**17, "holds 20 of")]
)
def test_a_wrong_count_is_refused(gpuimg, count, message):
    write("bad.txt", random_features())
    Path("bad.txt").write_text(str(count) + Path("bad.txt").read_text().removeprefix("20"))
    assert message in error_of(gpuimg, "bad.txt")


@pytest.mark.parametrize("extension", FORMATS)
def test_values_that_are_not_sift_s_are_refused(gpuimg, extension):
    name, features = f"bad.{extension}", random_features()
    write(name, random_features(length=64))
    assert "64 values" in gpuimg(f"compare {name} {name}", status=1).stderr
    write(name, features | {"descriptors": features["descriptors"] / 512})
    assert "whole numbers from 0 to 255" in error_of(gpuimg, name)
    features["x"][3] = np.nan
    write(name, features)
    assert "a keypoint holds nan" in error_of(gpuimg, name)


def test_a_damaged_or_incomplete_archive_is_refused(gpuimg):
    features = random_features()
    write("bad.npz", features | {"y": features["y"][:5]})
    assert "y has the shape (5)" in error_of(gpuimg, "bad.npz")
    write("bad.npz", {name: values for name, values in features.items() if name != "size"})
    assert "no array size" in error_of(gpuimg, "bad.npz")
    row = features["descriptors"][4].tobytes()
    Path("bad.npz").write_bytes(Path("whole.npz").read_bytes().replace(row, row[::-1]))
    assert "cannot be unpacked" in error_of(gpuimg, "bad.npz")


@pytest.mark.parametrize(
    ("name", "start", "near", "far"),
    [
        ("x", 10, 10.09, 10.11),
        ("y", 10, 9.91, 9.89),
        ("size", 2, 2.018, 2.022),
        ("orientation", 0.005, TURN - 0.01, TURN - 0.015),
        ("descriptors", 100, 102, 103),
    ],
)
def test_each_tolerance_of_compare(gpuimg, name, start, near, far):
    features = random_features()
    for file, value in [("a.csv", start), ("near.csv", near), ("far.csv", far)]:
        features[name][0] = value
        write(file, features)
    gpuimg("compare a.csv near.csv")
    assert "95.00%" in gpuimg("compare a.csv far.csv", status=1).stdout
    gpuimg("compare a.csv far.csv --distance 0.2", status=0 if name in ("x", "y") else 1)


def test_a_feature_has_one_partner_at_most(gpuimg):
    write("a.npz", rows_of(random_features(), [0, 0, 0, 1]))
    write("b.npz", rows_of(random_features(), [0, 1, 2]))
    assert (
        "50.00% of the features agree (2 of 4 and 3)"
        in gpuimg("compare a.npz b.npz", status=1).stdout
    )


def test_folders_pair_feature_files_and_pass_over_other_files(gpuimg):
    for folder in ["a", "b"]:
        Path(folder).mkdir()
        for extension in FORMATS:
            write(f"{folder}/photo.jpg.{extension}", random_features())
        Path(folder, "notes.txt").write_text(f"taken by {folder}\n")
        np.savez(f"{folder}/weights.npz", weights=[ord(folder)])
    assert gpuimg("compare a b").stdout.count("of the features agree") == 4
    write("b/photo.jpg.key", random_features(19))
    assert "FAIL photo.jpg.key" in gpuimg("compare a b", status=1).stdout
