import json
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage


def coordinates(shape):
    """X, Y and Z of the polynomial model, for a z, y, x shape."""
    grid = np.ogrid[tuple(map(slice, shape))]
    return [2 * (g - n // 2) / n for g, n in zip(grid, shape, strict=True)][::-1]


def monomials(shape, degree):
    x, y, z = coordinates(shape)
    for total in range(1, degree + 1):
        for a in range(total, -1, -1):
            for b in range(total - a, -1, -1):
                yield x**a * y**b * z ** (total - a - b)


def polynomial(shape, part):
    terms = zip(part["weights"], part["corrections"], monomials(shape, part["degree"]), strict=True)
    return sum(weight * (monomial - correction) for weight, correction, monomial in terms)


@cache
def head(shape=(56, 70, 62), kind="coil"):
    """A noisy scan of three tissues, its mask and its field."""
    random = np.random.default_rng(4)
    x, y, z = coordinates(shape)
    mask = x * x + y * y + (z * z if shape[0] > 9 else 0 * z) < 0.75
    pattern = ndimage.gaussian_filter(random.normal(size=shape), 3)
    tissue = np.select([pattern > 1.4 * pattern.std(), pattern > 0], [35.0, 70.0], 110.0) * mask
    field = 1 + 0.2 * x - 0.15 * y * y + (0.1 * x * z if shape[0] > 9 else 0 * z)
    if kind == "coil":
        field = field + 0.3 * np.exp(-((x + 0.3) ** 2 + (y - 0.2) ** 2) / 0.2)
    noise = random.normal(0, 2, (2, *shape))
    scan = np.hypot(ndimage.gaussian_filter(tissue, 0.4) * field + noise[0], noise[1])
    return np.float32(scan), mask, field


def error(found, field, mask):
    return 100 * np.log(found / field)[mask].std()


@pytest.fixture
def correct(gpuimg):
    """Gives the corrected scan and the field."""

    def run(scan, mask=None, options="", backend="cpu"):
        np.save("in.npy", scan)
        if mask is not None:
            np.save("mask.npy", mask)
            options += " --mask mask.npy"
        gpuimg(
            f"biascorrect in.npy -o out.npy --field field.npy --report r.json {options}", backend
        )
        return np.load("out.npy"), np.load("field.npy")

    return run


def results():
    return json.loads(Path("r.json").read_text())["items"][0]["results"]


@pytest.mark.parametrize(("degree", "add_degree"), [(1, 4), (2, 0), (0, 2), (3, 1), (4, 0)])
def test_a_model_is_applied_by_the_formula(correct, backend, degree, add_degree):
    random = np.random.default_rng(degree)
    scan = random.normal(50, 30, (7, 10, 13)).astype(np.float32)
    model = {"schema": 1, "model": "polynomial"}
    for key, order, size in (("multiplicative", degree, 0.05), ("additive", add_degree, 5)):
        if order:
            weights, corrections = random.normal(0, 1, (2, (3, 9, 19, 34)[order - 1]))
            model[key] = {
                "degree": order,
                "weights": [*weights * size],
                "corrections": [*corrections / 9],
            }
    Path("model.json").write_text("\ufeff" + json.dumps(model, indent=1).replace("\n", "\r\n"))
    out, field = correct(scan, None, "--apply model.json", backend)
    factor = 1 + (polynomial(scan.shape, model["multiplicative"]) if degree else 0)
    shift = polynomial(scan.shape, model["additive"]) if add_degree else 0
    np.testing.assert_allclose(out, scan * factor + shift, atol=1e-4)
    np.testing.assert_allclose(1 / field, factor, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "options"), [("coil", ""), ("plain", "--degree 2"), ("plain", "--degree 4")]
)
def test_a_fit_finds_the_field_keeps_the_mean_and_can_be_repeated(correct, backend, kind, options):
    scan, mask, planted = head(kind=kind)
    out, field = correct(scan, mask, f"{options} --save-model m.json", backend)
    assert error(field, planted, mask) < 0.2 * error(1, planted, mask)
    assert out[mask].mean() == pytest.approx(scan[mask].mean(), rel=1e-3)
    assert 0.3 < field.min() < field.max() < 3
    np.testing.assert_allclose(out, scan / field, rtol=1e-6)
    assert results()["converged"]
    assert results()["criterion_after"] < results()["criterion_before"]
    np.testing.assert_array_equal(correct(scan, None, "--apply m.json", backend)[0], out)


def test_the_smooth_models_file_means_what_the_manual_says(correct):
    scan, mask, _ = head()
    _, field = correct(scan, mask, "--save-model m.json")
    model = json.loads(Path("m.json").read_text())
    part = model["smooth"]
    powers = [
        (a, b, t - a - b)
        for t in range(1, 9)
        for a in range(t, -1, -1)
        for b in range(t - a, -1, -1)
    ]
    weights = np.zeros((9, 9, 9))
    weights[tuple(np.transpose(powers))] = part["weights"]
    boxes = zip(scan.shape[::-1], part["first"], part["last"], strict=True)
    axes = [
        np.clip(2 * (np.arange(n) - first) / (last - first) - 1, -1, 1) for n, first, last in boxes
    ]
    logarithm = part["constant"] + np.polynomial.legendre.leggrid3d(*axes, weights).T
    np.testing.assert_allclose(1 / field, np.clip(np.exp(-logarithm), *model["clamp"]), rtol=2e-5)


@pytest.mark.parametrize("options", ["--add-degree 1", "--degree 1 --add-degree 1"])
def test_an_additive_ramp_is_removed_and_the_contrast_stays(correct, options):
    scan, mask, planted = head()
    clean = scan / planted
    out, _ = correct(clean + 20 + 15 * coordinates(scan.shape)[1], mask, options)
    assert (out - clean)[mask].std() < 1
    assert out[mask].mean() == pytest.approx(clean[mask].mean() + 20, rel=5e-3)


@pytest.mark.parametrize("options", ["", "--degree 2"])
def test_bad_voxels_labels_scale_and_no_mask_change_little(correct, options):
    scan, mask, _ = head(kind="plain")
    _, expected = correct(scan, mask, options)
    random = np.random.default_rng(0)
    bad = random.choice(np.float32([-50, 0, np.nan, np.inf]), scan.shape)
    spoilt = np.where(random.random(scan.shape) < 0.01, bad, scan)
    for other, other_mask, most in (
        (spoilt, mask, 0.4),
        (scan * 1e-20, mask, 0.1),
        (scan, None, 0.8),
    ):
        _, field = correct(other, other_mask, options)
        assert np.isfinite(field).all()
        assert error(field, expected, mask) < most
    labels = np.uint8(mask * random.integers(1, 256, scan.shape))
    np.testing.assert_array_equal(correct(scan, labels, options)[1], expected)


@pytest.mark.parametrize("options", ["", "--degree 2"])
@pytest.mark.parametrize("planes", [1, 3])
def test_a_plane_and_a_thin_slab_work(correct, planes, options):
    scan, mask, planted = head((planes, 130, 120), "plain")
    _, field = correct(scan, mask, options)
    assert error(field.reshape(scan.shape), planted, mask) < 0.25 * error(1, planted, mask)
    _, stiff = correct(scan, mask, "--model smooth")
    assert error(stiff.reshape(scan.shape), planted, mask) < 0.8 * error(1, planted, mask)


def test_a_series_is_fitted_once_and_planes_one_by_one(correct):
    scan, mask, planted = head()
    series = np.stack([scan, scan[::-1] * 2])
    out, field = correct(series, mask)
    np.testing.assert_array_equal(field, correct(scan, mask)[1])
    np.testing.assert_allclose(out, series / field, rtol=1e-6)
    scan, mask, planted = (part[0] for part in head((1, 130, 120), "plain"))
    _, fields = correct(np.stack([scan, scan[:, ::-1], 0 * scan]), mask, "--per-plane")
    assert (fields[2] == 1).all()
    assert max(error(fields[0], planted, mask), error(fields[1, :, ::-1], planted, mask)) < 2.5


def test_twice_the_resolution_and_little_memory_give_the_same_field(correct, backend):
    scan, mask, _ = head()
    _, coarse = correct(scan, mask, "", backend)
    fine = [np.kron(part, np.ones((2, 2, 2), part.dtype)) for part in (scan, mask)]
    _, field = correct(*fine, "", backend)
    assert (
        error(ndimage.zoom(field, 0.5, order=1, grid_mode=True, mode="nearest"), coarse, mask) < 0.5
    )
    np.testing.assert_array_equal(correct(*fine, "--memory 3M", backend)[1], field)
    assert results()["slabs"] > 3


AFFINE = np.array([[1.9, 0.6, 0, -40], [-0.6, 1.9, 0, 10], [0, 0, 2.5, 3], [0, 0, 0, 1]])


def save_nifti(path, data, affine=AFFINE):
    Path(path).parent.mkdir(exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(np.float32(data).T, affine), path)


@pytest.mark.parametrize("options", ["", "--degree 2"])
def test_a_study_keeps_its_geometry_and_models_carry_to_other_grids(gpuimg, options):
    scan, mask, _ = head()
    save_nifti("scans/a.nii.gz", scan)
    save_nifti("masks/a.nii", mask, AFFINE + np.eye(4, k=3) * 1e-5)
    sides = "--field fields/ --save-model models/ --preview p.ppm"
    gpuimg(f"biascorrect scans --mask masks/{{stem}}.nii -o out/ {sides} {options}")
    before, after = (nibabel.load(f"{folder}/a.nii.gz").header for folder in ("scans", "out"))
    assert all(
        before[key].tobytes() == after[key].tobytes()
        for key in ("srow_x", "srow_y", "srow_z", "pixdim", "quatern_d")
    )
    assert Image.open("p.ppm").width > 2000

    to_old = np.array([[0, -1.2, 0.2, 45], [1.1, 0, 0.1, 12], [0.1, 0, 1.5, 10], [0, 0, 0, 1]])
    save_nifti("other/a.nii", np.ones((20, 25, 35)), AFFINE @ to_old)
    gpuimg("biascorrect other --apply models/ -o moved/")
    field = nibabel.load("fields/a.nii.gz").get_fdata()
    expected = ndimage.affine_transform(field, to_old, output_shape=(35, 25, 20), order=1)
    np.testing.assert_allclose(1 / nibabel.load("moved/a.nii").get_fdata(), expected, rtol=0.02)


def test_the_dark_side_of_a_surface_coil_is_found(correct, backend):
    scan, mask, field = head()
    coil = np.exp(1.1 * coordinates(scan.shape)[1])
    _, found = correct(np.float32(scan * coil), None, "", backend)
    assert error(found, field * coil, mask) < 3
    low, high = np.quantile(found[mask], [0.01, 0.99])
    assert (results()["field_low"], results()["field_high"]) == pytest.approx((low, high), rel=0.1)
    assert results()["evenness_gain"] > 0.2


@pytest.mark.parametrize("options", ["", "--degree 3"])
def test_stiffness_and_weights_keep_a_lesion(correct, backend, options):
    scan, mask, field = head(kind="plain")
    x, y, z = coordinates(scan.shape)
    lesion = np.exp(-((x - 0.3) ** 2 + y**2 + z**2) / 0.1)
    scan = np.float32(scan * (1 + 0.3 * lesion))
    np.save("weights.npy", np.where(lesion > 0.05, 1e-3, 7.0))
    errors = [
        error(correct(scan, mask, f"{options} {more}", backend)[1], field, mask)
        for more in ("", "--weights weights.npy")
    ]
    assert errors[1] < 0.75 * errors[0]
    _, stiff = correct(scan, mask, f"{options} --stiffness 1e6", backend)
    assert error(stiff, 1, mask) < 0.5
    np.save("weights.npy", np.where(mask, 3, 1e-6))
    np.testing.assert_array_equal(
        correct(scan, mask | True, f"{options} --weights weights.npy")[1],
        correct(scan, mask, options)[1],
    )


@pytest.mark.parametrize("memory", ["1G", "3M"])
def test_the_mean_of_some_frames_is_fitted(correct, memory):
    scan, mask, _ = head()
    series = np.stack(
        [scan * (1 + slope * coordinates(scan.shape)[0]) for slope in (0.5, 0.2, -0.1, 0.3)]
    ).astype("f4")
    for options, frames in (("all", [0, 1, 2, 3]), ("3,1 --frames 1:", [1, 3])):
        out, field = correct(series, mask, f"--fit-frames {options} --memory {memory}")
        np.testing.assert_allclose(out[-1], series[-1] / field, 1e-5)
        np.testing.assert_allclose(field, correct(series[frames].mean(0), mask)[1], 1e-3)


def test_a_mask_is_placed_by_its_geometry(gpuimg):
    scan, mask, _ = head()
    mask = np.uint8(mask & (coordinates(scan.shape)[0] < 0.5))
    affine = nibabel.affines.from_matvec(np.diag([2, 2, 3]), [5, -6, 7])
    nibabel.save(nibabel.Nifti1Image(scan, affine), "scan.nii")
    plain = nibabel.Nifti1Image(mask, affine)
    finer = affine @ nibabel.affines.from_matvec(np.diag([0.5, 1, 1]), [-0.25, 0, 0])
    masks = [
        plain,
        plain.as_reoriented([[2, -1], [0, 1], [1, -1]]),
        plain.slicer[2:, 3:, :50],
        nibabel.Nifti1Image(mask.repeat(2, 0), finer),
    ]
    for number, image in enumerate(masks):
        nibabel.save(image, "mask.mgz")
        gpuimg(f"biascorrect scan.nii --mask mask.mgz --weights mask.mgz -o {number}.nii")
        gpuimg(f"compare 0.nii {number}.nii")
    nibabel.save(nibabel.Nifti1Image(mask, affine + np.eye(4, k=3) * 500), "far.nii")
    assert (
        "does not overlap"
        in gpuimg("biascorrect scan.nii --mask far.nii -o a.nii", status=1).stderr
    )


def test_a_mask_that_may_be_wrong_gets_a_warning(gpuimg):
    scan, mask, _ = head((28, 35, 31))
    save_nifti("scan.nii", scan)
    moved = AFFINE @ nibabel.affines.from_matvec(np.eye(3), [9, 0, 0])
    for values, affine, options, words in [
        (mask, moved, "", "puts it elsewhere"),
        (np.roll(mask, 14, 2), AFFINE, "", "dark or negative"),
        (mask[14:15], AFFINE, "", "one plane"),
        (mask, AFFINE, "--spacing 5,5,5", "wrote"),
        (mask, AFFINE, "--per-plane", "wrote"),
    ]:
        save_nifti("mask.nii", values, affine)
        said = gpuimg(f"biascorrect scan.nii --mask mask.nii -o a.nii {options}").stderr
        assert words in said.splitlines()[0]
    save_nifti("mask.nii", 0 * mask)
    assert (
        "mask is empty"
        in gpuimg("biascorrect scan.nii --mask mask.nii -o a.nii --per-plane", status=1).stderr
    )


def test_a_report_lists_the_scans_that_stand_out(gpuimg):
    scan, mask, _ = head((28, 35, 31))
    y = coordinates(scan.shape)[1]
    Path("in").mkdir()
    for name, slope in zip("abcdefg", [0, 0.02, 0.04, -0.02, -0.04, 0.7, 2], strict=True):
        np.save(f"in/{name}.npy", scan * np.exp(slope * y))
    np.save("mask.npy", mask)
    said = gpuimg("biascorrect in --mask mask.npy -o out/ --report r.json").stderr
    assert said.count("warning") == 1
    listed = gpuimg("report r.json -o page.html").stdout
    assert [name for name in "abcdefg" if f"in/{name}.npy" in listed] == ["f", "g"]
    assert "more than coils make" in Path("page.html").read_text()


PART = {"degree": 1, "weights": [0.1, 0, 0], "corrections": [0, 0, 0]}
MODEL = {"schema": 1, "model": "polynomial", "multiplicative": PART}


@pytest.mark.parametrize(
    ("arguments", "model", "status", "words"),
    [
        ("in.npy --mask empty.npy", {}, 1, "mask is empty"),
        ("in.npy --weights empty.npy", {}, 1, "weights are 0"),
        ("in.npy --weights signed.npy", {}, 1, "negative"),
        ("in.npy --fit-frames 0,3", {}, 1, "names frame 3"),
        ("in.npy --fit-frames first", {}, 2, "give all"),
        ("in.npy --stiffness 0", {}, 2, "from 0.001"),
        ("in.npy --mask sparse.npy", {}, 1, "too few"),
        ("small.npy", {}, 1, "constant"),
        ("empty.npy", {}, 1, "no positive"),
        ("in.npy --degree 5", {}, 2, "from 1 to 4"),
        ("in.npy --add-degree 0", {}, 2, "from 1 to 4"),
        ("in.npy --degree 2 --model smooth", {}, 2, "polynomial"),
        ("in.npy --degree 2 --apply m.json", {}, 2, "fits nothing"),
        ("in.npy --apply m.json --save-model m.json", {}, 2, "replace an input"),
        ("in.npy --apply m.json", MODEL | {"schema": 2}, 1, "m.json: its version is 2"),
        ("in.npy --apply m.json", MODEL | {"additive": PART | {"degree": 2}}, 1, "needs 9"),
        ("in.npy --apply m.json", MODEL | {"Additive": PART}, 1, "spelling"),
        ("in.npy --apply m.json", MODEL | {"additive": PART | {"clamp": [0, 1]}}, 1, "clamp"),
        ("in.npy --apply m.json --per-plane", MODEL, 2, "--per-plane"),
        ("in.npy --apply m.json", [MODEL], 1, "missing"),
        ("in.npy --apply in.npy", {}, 1, "not a bias model"),
    ],
)
def test_bad_input(gpuimg, arguments, model, status, words):
    scan = np.random.default_rng(0).random((9, 9, 9))
    arrays = {
        "in": scan,
        "empty": scan * 0,
        "signed": scan - 0.01,
        "small": np.ones((4, 4)),
        "sparse": np.eye(27).reshape(9, 9, 9) * (scan > 0.9),
    }
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)
    Path("m.json").write_text(json.dumps(model))
    assert words in gpuimg(f"biascorrect {arguments} -o out.npy", status=status).stderr
    assert len(list(Path().iterdir())) == 6


@pytest.mark.parametrize("options", ["", "--degree 3"])
def test_back_ends_agree(correct, cuda, options):
    correct(head()[0], None, f"--verify {options}", cuda)
    assert results()["verify"]["agree"]


def test_a_real_scan_is_evened_and_its_tissues_stay_apart(gpuimg, real_data):
    gpuimg("biascorrect data/mri/aomic-t1.nii.gz --mask data/mri/aomic-labels.nii.gz -o out.nii")
    labels = nibabel.load(real_data / "mri/aomic-labels.nii.gz").get_fdata()
    out = nibabel.load("out.nii").get_fdata()
    white, grey = out[ndimage.binary_erosion(labels == 3)], out[labels == 2]
    assert white.std() / white.mean() <= 0.0545
    assert (white.std() + grey.std()) / (white.mean() - grey.mean()) <= 0.363


def test_planes_of_a_real_scan_get_nearly_the_whole_scans_field(correct, gpuimg, real_data):
    gpuimg("convert data/mri/aomic-t1.nii.gz data/mri/aomic-labels.nii.gz -o whole/ --format npy")
    scan, mask = np.load("whole/aomic-t1.npy"), np.load("whole/aomic-labels.npy") > 0
    _, whole = correct(scan, mask)
    for cut in (np.s_[:, :, 93], np.s_[:, 120], np.s_[100], np.s_[:, :, 92:95], np.s_[:, 115:125]):
        _, field = correct(scan[cut], mask[cut])
        assert error(field, whole[cut], mask[cut]) < 0.6 * error(1, whole[cut], mask[cut])
