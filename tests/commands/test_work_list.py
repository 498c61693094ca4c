"""Which inputs are taken, and where their outputs go."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

from folders import files_in, read_json, save
from oracle import assert_within_bound, blur, noise


@pytest.fixture(autouse=True)
def images():
    names = ["a.npy", "b.npy", "deep/a.npy"]
    images = {name: noise((9, 11 + i)) for i, name in enumerate(names)}
    for name, image in images.items():
        save(f"in/{name}", image)
    return images


def test_folder_is_not_descended_and_strangers_are_passed_over(gpuimg):
    for name in ("Thumbs.db", ".hidden.npy", "notes.docx"):
        Path("in", name).write_text("not an image")
    gpuimg("convert in -o out")
    assert set(files_in("out")) == {"a.npy", "b.npy"}


def test_recursive_output_mirrors_the_tree(gpuimg, backend, images):
    gpuimg("convolve in -r -o out/ --kernel gaussian:1", backend)
    assert set(files_in("out")) == set(images)
    for name, image in images.items():
        assert_within_bound(np.load(f"out/{name}"), blur(image, 1), image)


@pytest.mark.parametrize(
    ("arguments", "outputs"),
    [
        ("in/a.npy -o out/", {"a.npy"}),
        ("in/a.npy in/b.npy -o out", {"a.npy", "b.npy"}),
        ("in -o out/{stem}_new.tif", {"a_new.tif", "b_new.tif"}),
        ("in -o out/new_{name}", {"new_a.npy", "new_b.npy"}),
        ("in -r -o out/{dir}/{stem}.tif", {"a.tif", "b.tif", "deep/a.tif"}),
        ("in/a.npy -o out/ --format vol", {"a.vol", "a.vol.nhdr"}),
    ],
)
def test_output_names(gpuimg, arguments, outputs):
    gpuimg(f"convert {arguments}")
    assert set(files_in("out")) == outputs


def test_format_changes_the_contents_too(gpuimg, images):
    gpuimg("convert in -o out/ --format tif")
    np.testing.assert_array_equal(tifffile.imread("out/b.tif"), images["b.npy"])


def test_volume_and_its_header_are_one_input(gpuimg):
    gpuimg("convert in/a.npy -o raw/ --format vol")
    gpuimg("convert raw -o out/ --format npy --report r.json")
    assert [item["input"] for item in read_json("r.json")["items"]] == ["raw/a.vol"]


def test_older_output_is_replaced(gpuimg, images):
    save("out.npy", np.zeros((99, 99)))
    gpuimg("convert in/a.npy -o out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), images["a.npy"])


def test_failed_input_does_not_stop_the_rest(gpuimg, backend):
    Path("in/aa.npy").write_bytes(Path("in/a.npy").read_bytes()[:-40])
    done = gpuimg("convolve in -o out/ --kernel box:3 --report r.json", backend, status=1)
    assert "aa.npy" in done.stderr
    assert set(files_in("out")) == {"a.npy", "b.npy"}
    report = read_json("r.json")
    assert (report["totals"]["ok"], report["totals"]["failed"]) == (2, 1)
    (failed,) = (item for item in report["items"] if item["status"] != "ok")
    assert failed["input"] == "in/aa.npy"
    assert failed["error"]


def test_dir_never_leads_out_of_the_output_folder(gpuimg, tmp_path):
    (tmp_path / "raw").mkdir()
    np.save(tmp_path / "raw/a.npy", np.ones((2, 2), np.uint8))
    gpuimg(f"convert ../{tmp_path.name}/raw/a.npy -o out/{{dir}}/{{stem}}.tif")
    assert (tmp_path / "out" / tmp_path.name / "raw/a.tif").exists()


def test_a_link_hides_no_folder_and_a_loop_ends(gpuimg, tmp_path):
    (tmp_path / "tree/real").mkdir(parents=True)
    np.save(tmp_path / "tree/real/a.npy", np.ones((2, 2), np.uint8))
    (tmp_path / "tree/latest").symlink_to("real")
    (tmp_path / "tree/real/loop").symlink_to("..")
    gpuimg("convert tree -r -o out/")
    written = {str(path.relative_to(tmp_path / "out")) for path in tmp_path.glob("out/**/*.npy")}
    assert written == {"latest/a.npy", "real/a.npy"}


def test_images_in_an_output_folder_among_the_inputs_are_named(gpuimg):
    command = "lmax in -r --radius 1 -q -o 'in/deep/{stem}.csv'"
    assert "warning: in/deep: its images are left out" in gpuimg(command).stderr
    Path("in/deep/a.npy").rename("in/deep/c.npy")
    assert gpuimg(f"{command} in/deep").stderr == ""
    assert Path("in/deep/c.csv").exists()
    for _ in range(2):
        assert gpuimg("lmax in -r --radius 1 -q -o in/tables/").stderr == ""


@pytest.mark.parametrize(
    ("command", "field"),
    [
        ("convert in/a.npy -o out/{stme}.tif", "{stme}"),
        ("convert in -o out/{dir}/{Stem}.tif", "{Stem}"),
        ("convert in -o out/{stem}.{ext}", "{ext}"),
        ("convert in/a.npy -o out/{}.tif", "{}"),
        ("convert in/a.npy -o out/{stem.tif", "{stem.tif"),
        ("convert in -o out/ --preview out/{nam}.png", "{nam}"),
        ("sift in -o out/ --mask masks/{stm}.png", "{stm}"),
        ("fft-filter in/a.npy -o out/ --spectrum {folder}/", "{folder}"),
        ("convert in -o out/{original-file-name}.tif", "{original-file-name}"),
        ("compare in in --diff out/{file}.png", "{file}"),
    ],
)
def test_a_mistyped_field_is_refused(gpuimg, command, field):
    assert f"{field} is no field" in gpuimg(command, status=2).stderr
    assert not Path("out").exists()


def test_braces_that_are_no_slip_stay_text(gpuimg):
    Path("{old}").mkdir()
    for folder in ("{old}", "{3f2504e0-4f89-11d3-9a0c-0305e82c3301}"):
        gpuimg(f"convert in -o {folder}/{{stem}}.tif")
        assert set(files_in(folder)) == {"a.tif", "b.tif"}
