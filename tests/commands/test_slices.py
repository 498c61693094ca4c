import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from folders import files_in, read_json, save

VOLUME = np.random.default_rng(1).integers(0, 4000, (12, 9, 14), dtype=np.uint16)


def save_slices(folder="in", volume=VOLUME):
    Path(folder).mkdir(parents=True)
    for z, plane in enumerate(volume):
        tifffile.imwrite(f"{folder}/scan 3 z{z + 1}.tif", plane)  # z10 sorts before z2 as text.
    Path(folder, "Thumbs.db").write_text("not a slice")


def test_slices_are_one_volume_in_natural_order(gpuimg):
    save_slices()
    gpuimg("convert in --stack -o a.npy")
    np.testing.assert_array_equal(np.load("a.npy"), VOLUME)
    gpuimg("compare --stack in a.npy")


def test_a_folder_gets_slices_back(gpuimg):
    save_slices()
    gpuimg("convolve in/ --stack --kernel box:3 --type f32 --memory 6K -o out/")
    written = sorted(Path("out").iterdir())
    assert [path.name for path in written] == [f"in_{z:04}.tif" for z in range(12)]
    expected = ndimage.uniform_filter(VOLUME.astype(float), 3, mode="nearest")
    np.testing.assert_allclose([tifffile.imread(path) for path in written], expected, atol=0.01)


@pytest.mark.parametrize("extension", ["png", "vol", "nii.gz"])
def test_a_volume_is_split_and_joined_again(gpuimg, extension):
    np.save("a.npy", VOLUME)
    gpuimg(f"convert a.npy --stack --format {extension} -o out/")
    gpuimg("convert out --stack -o b.npy")
    np.testing.assert_array_equal(np.load("b.npy"), VOLUME)


def test_each_folder_of_a_tree_is_a_volume(gpuimg):
    save_slices("study/a")
    save_slices("study/b.2", VOLUME[::-1])
    gpuimg("convert study -r --stack -o out/{stem}.npy")
    np.testing.assert_array_equal(np.load("out/a.npy"), VOLUME)
    np.testing.assert_array_equal(np.load("out/b.2.npy"), VOLUME[::-1])


def test_a_missing_slice_gets_a_warning(gpuimg):
    save_slices()
    Path("in/scan 3 z5.tif").unlink()
    assert "z6.tif" in gpuimg("convert in --stack -o a.npy").stderr


def test_a_preview_among_the_slices_is_left_out_with_a_warning(gpuimg):
    save_slices()
    tifffile.imwrite("in/overview.tif", VOLUME[0])
    assert "overview.tif" in gpuimg("convert in --stack -o a.npy").stderr
    np.testing.assert_array_equal(np.load("a.npy"), VOLUME)


def test_a_slice_of_another_size_is_named(gpuimg):
    save_slices()
    tifffile.imwrite("in/scan 3 z13.tif", VOLUME[0, 1:])
    assert "z13.tif" in gpuimg("convert in --stack -o out/", status=1).stderr
    assert not list(Path().glob("out/*"))


def test_the_slices_places_give_the_step_between_them(gpuimg):
    nib = pytest.importorskip("nibabel")
    Path("in").mkdir()
    for z in range(3):
        affine = nib.affines.from_matvec(np.eye(3), (1, 2, -5 * z))
        nib.save(nib.Nifti1Image(VOLUME[z].T[..., None], affine), f"in/s{z}.nii")
    gpuimg("convert in --stack -o a.nii")
    np.testing.assert_allclose(nib.load("a.nii").affine @ (0, 0, 2, 1), (1, 2, -10, 1))


def test_slices_are_not_written_among_others(gpuimg):
    save_slices()
    gpuimg("convert in --stack -o in/", status=2)
    gpuimg("convert in --stack -o out/")
    Path("in/scan 3 z12.tif").unlink()
    assert "in_0011.tif" in gpuimg("convert in --stack -o out/", status=1).stderr


@pytest.mark.parametrize(
    "command",
    [
        "convolve v.npy --kernel d/v_0002.npy",
        "convolve v.npy --kernel link.npy",
        "convert v.npy --format png --preview d/v_0003.png",
    ],
)
def test_no_slice_replaces_an_input_or_another_output(gpuimg, command):
    save("v.npy", VOLUME)
    save("d/v_0002.npy", np.ones((3, 3), np.float32))
    Path("link.npy").symlink_to("d/v_0002.npy")
    before = files_in()
    assert "d/v_000" in gpuimg(f"{command} --stack -o d/", status=2).stderr
    assert files_in() == before


def test_no_output_replaces_the_data_file_of_a_slice(gpuimg):
    save("v.npy", VOLUME)
    gpuimg("convert v.npy --stack --format mhd -o d/")
    assert "replace an input" in gpuimg("convert d --stack -o d/v_0002.raw", status=2).stderr


def save_channels(name="brain_C{c:02}_Z{z}.tif"):
    """Returns the first channel's names, sorted as a shell does it."""
    Path("in").mkdir(exist_ok=True)
    for c, z in np.ndindex(2, len(VOLUME)):
        tifffile.imwrite("in/" + name.format(c=c, z=z), VOLUME[z] + c)
    return sorted("in/" + name.format(c=0, z=z) for z in range(len(VOLUME)))


def test_named_planes_are_one_volume(gpuimg):
    names = save_channels()
    gpuimg(f"convert {' '.join(names)} --stack -o a.npy")
    np.testing.assert_array_equal(np.load("a.npy"), VOLUME)
    gpuimg("convert --from-list - --stack -o {stem}.npy", input="\n".join(names * 2))
    np.testing.assert_array_equal(np.load("brain_C00_Z.npy"), VOLUME)
    (image,) = json.loads(gpuimg(f"info --json --stack {' '.join(names)}").stdout)
    assert image["shape"] == [14, 9, 12]
    gpuimg(f"lmax {' '.join(names)} --stack --radius 2 -o tables/")
    table = gpuimg("lmax a.npy --radius 2 -o -").stdout
    assert files_in("tables") == {"brain_C00_Z.csv": table.encode()}


def test_named_volumes_and_the_planes_of_other_folders_stay_separate(gpuimg):
    names = save_channels()
    for name in ("in/v1.npy", "in/v2.npy"):
        save(name, VOLUME[:5])
    for name in ("two/1.npy", "two/2.npy", "lone/p.npy"):
        save(name, VOLUME[0])
    inputs = f"in/v1.npy {' '.join(names)} in/v2.npy two/1.npy two/2.npy lone/p.npy"
    done = gpuimg(f"convert {inputs} --stack -o out/{{stem}}.nii --report r.json")
    assert [(item["outputs"], item["shape"][2]) for item in read_json("r.json")["items"]] == [
        ([f"out/{stem}.nii"], planes)
        for stem, planes in [("v1", 5), ("brain_C00_Z", 12), ("v2", 5), ("two", 2), ("p", 1)]
    ]
    assert "warning: lone/p.npy" in done.stderr


def test_named_planes_are_watched_and_guarded_and_fail_together(gpuimg):
    names = save_channels()
    command = f"convert {' '.join(names)} --stack --resume -o"
    gpuimg(f"{command} a.npy")
    assert "up to date" in gpuimg(f"{command} a.npy").stderr
    tifffile.imwrite(names[-1], VOLUME[0])
    assert "up to date" not in gpuimg(f"{command} a.npy").stderr
    assert "replace an input" in gpuimg(f"{command} {names[-1]}", status=2).stderr
    Path(names[3]).write_text("not a slice")
    assert Path(names[3]).name in gpuimg(f"{command} b.npy", status=1).stderr
    assert not Path("b.npy").exists()


@pytest.mark.parametrize(
    "name", ["brain_C{c:02}_Z{z}.tif", "s1_z{z}_ch{c}.tif", "ch{c}_stack{z}_{c}88nm.tif"]
)
def test_numbers_that_form_a_grid_are_refused(gpuimg, name):
    save_channels(name)
    error = gpuimg("convert in --stack -o a.npy", status=1).stderr
    assert "grid" in error
    assert "name the slices" in error


@pytest.mark.parametrize(
    "name", [lambda z: f"z{z / 2:.1f}", lambda z: f"{z}_at_{100 + 7 * z}"], ids=["decimal", "time"]
)
def test_two_numbers_that_count_along_z_are_no_grid(gpuimg, name):
    for z, plane in enumerate(VOLUME):
        save(f"in/{name(z)}.npy", plane)
    gpuimg("convert in --stack -o a.npy")
    np.testing.assert_array_equal(np.load("a.npy"), VOLUME)


def test_a_later_slice_has_its_say_once(gpuimg):
    for z, plane in enumerate(VOLUME):
        save(f"in/{z}.npy", plane)
    for z in (3, 4):
        with open(f"in/{z}.npy", "ab") as file:
            file.write(bytes(10))
    warnings = gpuimg("convert in --stack -q -o a.npy --threads 1").stderr.splitlines()
    assert len(warnings) == 1
    assert "slice 3.npy: 10 bytes after the data" in warnings[0]


@pytest.mark.parametrize("named", [False, True])
def test_resume_watches_the_data_files_of_slices(gpuimg, named):
    np.save("v.npy", VOLUME)
    gpuimg("convert v.npy --stack --format mhd -o d/")
    inputs = " ".join(map(str, Path("d").glob("*.mhd"))) if named else "d"
    gpuimg(f"convert {inputs} --stack -o r.npy --resume")
    VOLUME[0].tofile("d/v_0001.raw")
    gpuimg(f"convert {inputs} --stack -o r.npy --resume")
    np.testing.assert_array_equal(np.load("r.npy")[1], VOLUME[0])
