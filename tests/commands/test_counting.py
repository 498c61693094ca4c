"""--mask, --measure, --labels, --counts and the previews of lmax and ivote3."""

import csv
import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

from cells import f1, make_cells, positions, read_table


def noise(shape, dtype=np.uint16, seed=0):
    return np.random.default_rng(seed).integers(1, 250, shape).astype(dtype)


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def voxels(table):
    return tuple(positions(table).round().astype(int).T[::-1])


def save_nifti(path, zyx, affine, unit):
    image = nibabel.Nifti1Image(zyx.T, affine, dtype=zyx.dtype)
    image.header.set_xyzt_units(unit)
    nibabel.save(image, path)


def measured(channel, point, radius):
    grid = np.ogrid[tuple(map(slice, channel.shape))][::-1]
    squared = sum(
        ((g - p) / max(r, 1e-6)) ** 2 for g, p, r in zip(grid, point, radius, strict=True)
    )
    shell = (squared >= 2.25 - 1e-9) & (squared <= 4 + 1e-9)
    return np.nanmean(channel[squared <= 1 + 1e-9]), np.nanmedian(channel[shell])


@pytest.mark.parametrize(
    ("dtype", "steps", "radius"),
    [
        (np.uint16, "lmax in.tif --radius 3,3,2", (3, 3, 2)),
        (np.int16, "lmax in.tif --radius 2 --per-plane --compress", (2, 2, 0)),
        (np.float32, "resize in.tif --bin 3,3,1 ! lmax --radius 1 --memory 200K", (3, 3, 1)),
    ],
)
def test_measurements_are_of_each_unfiltered_channel(gpuimg, backend, dtype, steps, radius):
    image = noise((2, 9, 2, 45, 60), dtype)
    if dtype == np.float32:
        image[:, ::2, 1, ::3] = np.nan
    names = ["DAPI", 'a,"b"']
    metadata = {"axes": "TZCYX", "Channel": {"Name": names}}
    tifffile.imwrite("in.tif", image, ome=True, metadata=metadata, compression="zlib")
    gpuimg(f"{steps} --channel 0 --max-count 9 --measure -o out.csv", backend)
    rows = rows_of("out.csv")
    assert list(rows[0])[4:] == [
        "frame",
        *(f"{a}_{b}" for b in names for a in ("mean", "background")),
    ]
    for row in rows:
        for channel, name in enumerate(names):
            values = np.float64(image[int(row["frame"]), :, channel])
            expected = measured(values, [float(row[axis]) for axis in "xyz"], radius)
            found = float(row[f"mean_{name}"]), float(row[f"background_{name}"])
            assert found == pytest.approx(expected, rel=1e-6)


def test_blocks_change_no_measurement_or_label(gpuimg):
    np.save("in.npy", noise((20, 200, 300)))
    np.save("labels.npy", noise((5, 20, 30)))
    command = "lmax in.npy --radius 4 --measure --labels labels.npy --crop 7:,3:,1: -o -"
    assert gpuimg(f"{command} --memory 300K").stdout == gpuimg(command).stdout


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64])
def test_a_coarse_atlas_covers_the_same_view_and_its_labels_are_exact(gpuimg, dtype):
    np.save("in.npy", noise((12, 40, 60)))
    atlas = noise((3, 8, 10), dtype) + (2**60 if dtype == np.int64 else 614454277)
    np.save("atlas.npy", atlas)
    gpuimg("lmax in.npy --crop 11:,5:,2: --labels atlas.npy -o out.csv")
    z, y, x = voxels(read_table())
    assert [int(row["label"]) for row in rows_of("out.csv")] == list(atlas[z // 4, y // 5, x // 6])


def test_an_atlas_is_placed_by_its_geometry_in_any_unit_and_direction(gpuimg):
    scan = np.diag([2.0, 2, 5, 1])
    scan[:3, 3] = 100, -50, 20
    save_nifti("in.nii", noise((12, 40, 60)), scan, "micron")
    # x and y are swapped, one runs backwards, and a part of the scan lies outside.
    to_mm = np.array(
        [[0, -0.011, 0, 0.1903], [0.009, 0, 0, -0.0402], [0, 0, 0.02, 0.021], [0, 0, 0, 1]]
    )
    atlas = noise((3, 7, 9), np.int32)
    save_nifti("atlas.nii.gz", atlas, to_mm, "mm")
    gpuimg("lmax in.nii --labels atlas.nii.gz -o out.csv")
    table = read_table()
    world = nibabel.affines.apply_affine(scan, positions(table)) / 1000
    nearest = np.floor(nibabel.affines.apply_affine(np.linalg.inv(to_mm), world) + 0.5).astype(int)
    expected = np.pad(atlas, 9)[tuple(nearest.T[::-1] + 9)]
    assert 0.2 < np.mean(expected == 0) < 0.8
    np.testing.assert_array_equal(table["label"], expected)

    gpuimg("lmax in.nii --mask atlas.nii.gz -o out.csv")
    np.testing.assert_array_equal(positions(read_table()), positions(table)[expected > 0])


def test_spacings_that_disagree_with_no_origin_get_a_warning(gpuimg):
    np.save("in.npy", noise((40, 60)))
    tifffile.imwrite(
        "half.tif",
        np.ones((10, 8), np.uint8),
        imagej=True,
        resolution=(1 / 4, 1 / 4),
        metadata={"unit": "um"},
    )
    done = gpuimg("lmax in.npy --spacing 1,1,1um --mask half.tif -o out.csv")
    assert "half.tif: by its spacing it covers another field of view" in done.stderr
    assert read_table()["x"].max() in (30, 31)


def test_a_mask_comes_before_the_count_and_the_threshold(gpuimg, backend):
    dim, centres = make_cells((1, 200, 200), (6, 6, 0), 30, 2, contrast=(20, 30))
    bright, _ = make_cells((1, 200, 200), (6, 6, 0), 30, 2, contrast=(2000, 3000))
    np.save("in.npy", np.concatenate([dim, bright], 2))
    np.save("mask.npy", np.float32([[0.5, -1]]))
    gpuimg("ivote3 in.npy --radius 6 --mask mask.npy -o out.csv", backend)
    table = read_table()
    assert f1(positions(table), centres, (6, 6, 0)) >= 0.95
    assert table["x"].max() < 200
    gpuimg("lmax in.npy --crop :195,: --max-count 7 -o all.csv")
    gpuimg(
        "lmax in.npy --crop :195,: --max-count 7 --mask mask.npy -o out.csv --memory 100K", backend
    )
    assert Path("all.csv").read_text() == Path("out.csv").read_text()
    gpuimg("lmax in.npy --max-count 7 --mask mask.npy -o out.csv", backend)
    assert [x < 200 for x in read_table()["x"]] == [True] * 7


def test_a_mask_above_the_sections_of_a_config_file_is_not_for_searches(gpuimg):
    np.save("in.npy", noise((20, 30)))
    np.save("mask.npy", np.zeros((20, 30), np.uint8))
    Path("job.ini").write_text("mask = mask.npy\n")
    assert gpuimg("lmax in.npy -o - --config job.ini").stdout == gpuimg("lmax in.npy -o -").stdout
    Path("job.ini").write_text("[lmax]\nmask = mask.npy\n")
    assert gpuimg("lmax in.npy -o - --config job.ini").stdout == "x,y,z,score\n"


def make_batch():
    """The rows that its counts should have."""
    for folder in ("in", "atlases"):
        Path(folder).mkdir()
    expected = []
    for name, spots in (("=a", [(0, 1), (0, 8), (1, 6), (1, 8)]), ("b,c", [(1, 2)]), ("d", [])):
        image = np.zeros((2, 1, 5, 10), np.uint8)
        for frame, x in spots:
            image[frame, 0, 2, x] = 9
        np.save(f"in/{name}.npy", image)
        np.save(f"atlases/{name}.npy", np.int16([[-4, 7]]))
        for frame in (0, 1):
            labels = [-4 if x < 5 else 7 for own, x in spots if own == frame]
            counts = [(label, labels.count(label)) for label in sorted(set(labels))] or [(0, 0)]
            expected += [[f"in/{name}.npy", *map(str, (frame, *count))] for count in counts]
    return expected


def counted():
    return [list(row.values()) for row in rows_of("counts.csv")]


def test_counts_hold_the_whole_batch_through_failures_and_resuming(gpuimg):
    expected = make_batch()
    command = "lmax in --labels atlases/ -o out/ --resume --report r.json"
    Path("atlases/d.npy").rename("away.npy")
    gpuimg(command, status=1)
    gpuimg(f"{command} --counts counts.csv", status=1)
    assert Path("counts.csv").read_text().startswith("input,frame,label,count\n")
    assert counted() == expected[:-2]
    Path("away.npy").rename("atlases/d.npy")
    gpuimg(f"{command} --counts counts.csv")
    assert json.loads(Path("r.json").read_text())["totals"]["skipped"] == 2
    assert counted() == expected


def test_the_last_shard_merges_the_counts(gpuimg):
    expected = make_batch()
    command = "lmax in --labels atlases/ -o out/ --counts counts.csv"
    gpuimg(f"{command} --shard 1/4 --threshold 99")
    for shard in (3, 0, 2, 1):
        assert not Path("counts.csv").exists()
        gpuimg(f"{command} --shard {shard}/4")
    assert counted() == expected
    Path("counts.csv").unlink()
    gpuimg(f"{command} --shard 2/4 --resume")
    assert counted() == expected


def test_counts_need_no_labels_and_no_table(gpuimg):
    np.save("=a.npy", np.float32([[0, 1, 0, 2, 0]]))
    gpuimg("lmax =a.npy -o out.tif --counts counts.csv")
    assert counted() == [["'=a.npy", "0", "", "2"]]


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--labels halves.npy", 1, "halves.npy: it holds 0.5, but labels are whole"),
        ("--labels far.nii", 1, "far.nii: by their origins and spacings it does not overlap"),
        ("--mask far.nii", 1, "does not overlap in.nii"),
        ("--mask series.npy", 1, "3 frames"),
        ("--labels colours.png", 1, "several channels"),
        ("--labels none.npy", 1, "none.npy"),
        ("--counts counts.xlsx", 2, ".csv"),
        ("--counts out.csv", 2, "out.csv"),
        ("--threshold high", 2, "or auto"),
    ],
)
@pytest.mark.parametrize("search", ["lmax", "ivote3 --radius 2"])
def test_bad_input(gpuimg, search, options, status, words):
    far = np.eye(4)
    save_nifti("in.nii", noise((6, 9, 9)), far, "mm")
    far[1, 3] = 40
    save_nifti("far.nii", noise((6, 9, 9)), far, "mm")
    np.save("halves.npy", np.pad([[0.5]], 4))
    np.save("series.npy", noise((3, 6, 9, 9)))
    Image.fromarray(noise((9, 9, 3), np.uint8)).save("colours.png")
    assert words in gpuimg(f"{search} in.nii -o out.csv {options}", status=status).stderr
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 3000), (1, 1500, 40), (2, 3, 1), (700, 9, 9)])
@pytest.mark.parametrize("options", ["--threshold auto", "--per-plane", "--threshold 999 --minima"])
def test_any_shape_has_a_preview(gpuimg, shape, options):
    np.save("in.npy", noise(shape))
    gpuimg(f"lmax in.npy -o out.csv --preview p.png {options}")
    assert max(Image.open("p.png").size) < 2600


def test_a_previewed_plane_has_only_its_own_rings(gpuimg):
    def yellow(planes):
        image = np.zeros((planes, 120, 120), np.uint8)
        for z in range(planes):
            image[z, 10 + z % 10 * 11, 10 + z // 10 * 11] = 9
        np.save("in.npy", image)
        gpuimg("lmax in.npy --per-plane -o out.csv --preview p.png")
        return (np.asarray(Image.open("p.png")) == (255, 200, 60)).all(axis=2).sum()

    assert yellow(90) == yellow(3) > yellow(2)


def test_a_mask_that_leaves_nothing_or_is_turned_gets_a_warning(gpuimg):
    np.save("in.npy", noise((40, 90)))
    np.save("closed.npy", np.zeros((20, 45), np.uint8))
    np.save("turned.npy", np.ones((90, 40), np.uint8))
    said = gpuimg("lmax in.npy --mask closed.npy -o out.csv").stderr
    assert "inside the mask" in said
    assert "stretched" not in said
    assert "stretched" in gpuimg("lmax in.npy --mask turned.npy -o out.csv").stderr


@pytest.mark.parametrize("folder", ["atlas", "atlas/brain"])
def test_labels_may_be_slices_beside_a_volume_of_slices(gpuimg, folder):
    labels = noise((4, 20, 30), seed=1)
    for name, volume in (("brain", noise((4, 20, 30))), (folder, labels)):
        Path(name).mkdir(parents=True)
        for z, plane in enumerate(volume):
            tifffile.imwrite(f"{name}/z{z}.tif", plane)
    gpuimg("lmax brain/ --stack --labels atlas/ -o out.csv")
    table = read_table()
    np.testing.assert_array_equal(table["label"], labels[voxels(table)])
