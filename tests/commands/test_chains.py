"""Steps joined by !: the result of separate commands through float32 files, however it is cut."""

import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from cells import positions, read_table
from folders import files_in, read_json, save
from pictures import places, scene

BORDERS = ("nearest", "reflect", "mirror", "wrap", "constant")
BLUR = "convolve a.npy --kernel gaussian:1"


def texture(shape, seed=0):
    noise = np.random.default_rng(seed).random(shape, dtype=np.float32)
    return np.uint16(np.clip(2000 + (ndimage.gaussian_filter(noise, 0.8) - 0.5) * 900, 0, None))


def one_by_one(gpuimg, source, steps, output, backend="cpu"):
    for number, step in enumerate(steps):
        name, _, options = step.partition(" ")
        is_last = number == len(steps) - 1
        target = output if is_last else f"step{number}.nrrd"
        floats = "" if target.endswith(".csv") else "--type f32"
        gpuimg(f"{name} {source} {options} -o {target} {floats}", backend)
        source = target


def chained(source, steps):
    name, _, options = steps[0].partition(" ")
    return " ! ".join([f"{name} {source} {options}", *steps[1:]])


def random_steps(random):
    """Up to three filters, and perhaps a search where they have kept the grid."""

    def convolve(size):
        kernel = random.choice(["gaussian:1", "box:4,3,2", "dog:1:1.5", "disk:2", "sobel-x"])
        per_plane = " --per-plane" if random.random() < 0.2 else ""
        method = "direct" if kernel == "disk:2" else "separable"
        options = f"--border {random.choice(BORDERS)} --method {method} --size {size}{per_plane}"
        return f"convolve --kernel {kernel} {options}"

    ends_in_points = random.random() < 0.5
    choices = [lambda: convolve("same"), lambda: convolve("same"), lambda: "convert"]
    if not ends_in_points:
        choices += [
            lambda: convolve("full"),
            lambda: f"resize --bin {random.choice(['2', '3,2,1'])}",
            lambda: f"resize --max-size {random.integers(60, 150)}",
        ]
    steps = [choices[random.integers(len(choices))]() for _ in range(random.integers(1, 4))]
    searches = [
        "lmax --radius 2,3,1 --subvoxel",
        "lmax --per-plane --max-count 40",
        "ivote3 --radius 3 --iterations 2",
    ]
    return [*steps, random.choice(searches)] if ends_in_points else steps


def check_random_chain(gpuimg, values, seed, backend):
    random = np.random.default_rng(seed)
    shape = (
        random.choice([1, 1, 3]),
        random.choice([1, 7, 12]),
        random.integers(40, 70),
        random.integers(150, 300),
    )
    save("a.npy", texture(shape, seed))
    source = f"in.{random.choice(['npy', 'nii.gz', 'tif'])}"
    gpuimg(f"convert a.npy -o {source} {'--compress' if seed % 2 else ''}")
    steps = random_steps(random)
    is_table = steps[-1].startswith(("lmax", "ivote3"))
    extension = "csv" if is_table else random.choice(["npy", "nii.gz"])
    one_by_one(gpuimg, "a.npy", steps, f"expected.{extension}", backend)

    def read(name):
        if not is_table:
            return values(name)
        table = read_table(name)
        return table[[key for key in table.dtype.names if "_" not in key]].tolist()

    expected, counts = read(f"expected.{extension}"), []
    floats = int(np.prod(shape[1:])) * 4
    for memory in ("1G", max(floats // 2, 250_000), max(floats // 8, 40_000)):
        command = f"{chained(source, steps)} -o out.{extension} --memory {memory} --report r.json"
        done = gpuimg(command + ("" if is_table else " --type f32"), backend, status=None)
        if counts and "not even the smallest block" in done.stderr:
            continue
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        assert np.array_equal(read(f"out.{extension}"), expected), command
        counts.append(read_json("r.json")["items"][0]["results"]["slabs"])
    return counts


@pytest.mark.parametrize("seed", range(0, 48, 8))
def test_a_chain_equals_its_steps_under_any_budget(gpuimg, values, seed):
    counts = [check_random_chain(gpuimg, values, seed + i, "cpu") for i in range(8)]
    assert sum(max(blocks) > 1 for blocks in counts) >= 4


@pytest.mark.parametrize("seed", [1, 2, 3, 5])
def test_a_chain_equals_its_steps_on_the_gpu(gpuimg, values, cuda, seed):
    assert check_random_chain(gpuimg, values, seed, cuda)


@pytest.mark.parametrize(
    "steps",
    [
        ["fft-filter --highpass 3 --pad", "convolve --kernel gaussian:1 --border wrap"],
        ["convolve --kernel box:3", "fft-filter --lowpass 20 --per-plane", "resize --bin 2"],
        ["fft-filter --lowpass 30", "fft-filter --notch 5,5:2"],
        ["biascorrect --degree 1", "convolve --kernel gaussian:1"],
        ["resize --bin 1,1,2", "biascorrect --degree 1"],
    ],
    ids=" ! ".join,
)
def test_steps_that_see_the_whole_frame(gpuimg, backend, steps):
    save("a.npy", texture((2, 16, 60, 140)))
    one_by_one(gpuimg, "a.npy", steps, "expected.npy", backend)
    for memory in ("1G", "500K"):
        gpuimg(
            f"{chained('a.npy', steps)} -o out.npy --type f32 --memory {memory} --report r.json",
            backend,
        )
        assert_allclose(np.load("out.npy"), np.load("expected.npy"), rtol=0, atol=0.02)
    assert read_json("r.json")["items"][0]["results"]["slabs"] > 1


def test_colours_are_filtered_apart_and_then_mixed(gpuimg, backend):
    tifffile.imwrite(
        "a.tif", np.uint8(texture((90, 200, 4)) % 251), photometric="rgb", extrasamples=[2]
    )
    steps = ["convolve --kernel gaussian:1 --border wrap", "lmax --radius 2"]
    one_by_one(gpuimg, "a.tif", steps, "expected.csv", backend)
    gpuimg(f"{chained('a.tif', steps)} -o out.csv --memory 100K", backend)
    assert_array_equal(read_table(), read_table("expected.csv"))


def test_the_output_is_float_where_any_step_s_would_be(gpuimg):
    save("a.npy", texture((20, 30)))
    for step, dtype in (
        ("convolve --kernel box:3", np.uint16),
        ("convolve --kernel log:1", np.float32),
    ):
        gpuimg(chained("a.npy", [step, "resize --bin 2", "convert -o out.npy"]))
        assert np.load("out.npy").dtype == dtype


def test_points_and_features_are_in_the_voxels_of_the_file(gpuimg):
    spot = np.zeros((30, 40, 50), np.float32)
    spot[14, 21, 33] = 1
    save("a.npy", ndimage.gaussian_filter(spot, 3))
    steps = ["resize --bin 2,3,2", "convolve --kernel box:3 --size full", "lmax --subvoxel"]
    gpuimg(f"{chained('a.npy', steps)} --crop 1:,2:,1: -o out.csv")
    assert_allclose(positions(read_table()), [[33, 21, 14]], atol=0.1)

    save("b.npy", scene(240, 320))
    gpuimg("resize b.npy --bin 2 --crop 20:,10: --type f32 -o small.npy")
    gpuimg(f"sift small.npy --intensity-scale {1 / 255} -o small.npz")
    gpuimg("resize b.npy --bin 2 --crop 20:,10: ! sift -o b.npz --preview b.png")
    small, mapped = np.load("small.npz"), np.load("b.npz")
    assert len(small["x"]) > 20
    assert_allclose(places(mapped), places(small) * 2 + (20.5, 10.5), atol=1e-3)
    assert_allclose(mapped["size"], 2 * small["size"], rtol=1e-6)


def test_the_report_has_each_step(gpuimg, backend):
    save("a.npy", texture((8, 30, 40)))
    gpuimg(f"{BLUR} --per-plane --report r.json ! lmax --radius 2 -o out.csv --repeat 2", backend)
    (item,) = read_json("r.json")["items"]
    blur, search = item["steps"]
    assert (blur["subcommand"], search["subcommand"]) == ("convolve", "lmax")
    assert blur["parameters"]["kernel"] == "gaussian:1"
    assert (blur["parameters"]["per_plane"], search["parameters"]["per_plane"]) == (True, False)
    assert blur["results"]["kernel_shape"] == "9x9"
    assert search["results"]["points"] == item["results"]["points"] == len(read_table())
    assert min(blur["compute_ms"], search["compute_ms"]) > 0
    assert blur["compute_ms"] + search["compute_ms"] == pytest.approx(item["ms"]["compute"])
    assert item["results"]["bytes_read"] == pytest.approx(Path("a.npy").stat().st_size, abs=200)


@pytest.mark.parametrize(
    "end",
    [
        "resize --bin 2 -o out.npy",
        "biascorrect --degree 1 -o out.npy",
        "lmax --radius 2 -o out.csv",
    ],
)
def test_verify_compares_the_end_of_a_chain(gpuimg, cuda, end):
    save("a.npy", texture((16, 60, 140)))
    gpuimg(f"{BLUR} ! fft-filter --lowpass 30 ! {end} --verify --memory 2M --report r.json", cuda)
    assert read_json("r.json")["items"][0]["results"]["verify"]["agree"]


def test_side_outputs_belong_to_their_step(gpuimg, backend):
    save("a.npy", texture((8, 40, 50)))
    steps = [
        "convolve --kernel box:3",
        "fft-filter --lowpass 9 --spectrum {0}/s1.npy",
        "biascorrect --degree 1 --field {0}/f.npy --save-model {0}/m.json",
        "fft-filter --lowpass 8 --spectrum {0}/s2.npy",
        "ivote3 --radius 3 --per-plane --votes {0}/v.npy --preview {0}/p.png",
    ]
    one_by_one(gpuimg, "a.npy", [step.format("apart") for step in steps], "apart/out.csv", backend)
    gpuimg(chained("a.npy", steps).format("chain") + " -o chain/out.csv", backend)
    assert set(files_in("chain")) == set(files_in("apart"))
    for name in ("s1.npy", "s2.npy", "f.npy", "v.npy"):
        expected = np.load(f"apart/{name}")
        assert_allclose(np.load(f"chain/{name}"), expected, atol=1e-3 * expected.max())


def test_resume_watches_every_step(gpuimg):
    for name in "ab":
        save(f"in/{name}.npy", texture((20, 30)))

    def skipped(first, second):
        gpuimg(
            f"convolve in --kernel {first} ! lmax --radius {second} "
            "-o out/ --resume --report r.json"
        )
        return read_json("r.json")["totals"]["skipped"]

    runs = [("box:3", 1), ("box:3", 1), ("box:3", 2), ("box:5", 2), ("box:5", "2 --per-plane")]
    assert [skipped(*run) for run in runs] == [0, 2, 0, 0, 0]


def test_a_config_serves_every_step(gpuimg):
    save("a.npy", texture((2, 8, 30, 40)))
    Path("job.ini").write_text(
        "threads = 1\nborder = wrap\n"
        "[convolve]\nkernel = box:3\noutput = blurred.npy\nframes = 1:\n"
        "[lmax]\nradius = 2\noutput = out.csv\nframes = 0:1\n"
    )
    gpuimg("convolve a.npy ! convolve --kernel box:5 --config job.ini ! lmax")
    gpuimg(
        "convolve a.npy --frames 1: --kernel box:3 --border wrap "
        "! convolve --kernel box:5 --border wrap ! lmax --radius 2 -o expected.csv"
    )
    assert_array_equal(read_table(), read_table("expected.csv"))
    assert not Path("blurred.npy").exists()


@pytest.mark.parametrize(
    ("rest", "status", "words"),
    [
        ("-o out.csv ! ! lmax", 2, "step 2 is empty"),
        ("-o out.npy ! --type u8", 2, "step 2 has no subcommand"),
        ("! lmx -o out.csv", 2, "step 2 (lmx): there is no subcommand"),
        ("! info -o out.csv", 2, "step 2 (info): it takes no image"),
        ("! lmax ! resize --bin 2 -o out.npy", 2, "step 3 (resize): no step can follow lmax"),
        ("-o out.csv ! lmax -o out.csv", 2, "step 2 (lmax): --output is already given in step 1"),
        ("! lmax --radius 1 --radius 2 -o out.csv", 2, "step 2 (lmax): --radius is given more"),
        ("! lmax --kernel box:3 -o out.csv", 2, "step 2 (lmax): lmax has no option --kernel"),
        ("! lmax a.npy -o out.csv", 2, 'step 2 (lmax): "a.npy" is no option'),
        ("! lmax", 2, "step 2 (lmax): --output is required"),
        ("! resize -o out.npy", 2, "step 2 (resize): resize takes either"),
        ("--crop 5:5,: ! lmax -o out.csv", 2, 'step 1 (convolve): --crop is "5:5,:"; 5:5 is empty'),
        (
            "--crop 40:,: ! lmax -o out.csv",
            1,
            "a.npy: step 1 (convolve): --crop 40:,0:,0: lies outside",
        ),
        ("! sift -o out.csv", 1, "a.npy: step 2 (sift): it has 8 planes"),
        ("! lmax --radius 2um -o out.csv", 1, "a.npy: step 2 (lmax): --radius is in um"),
        ("! biascorrect --mask m.npy -o out.npy", 1, "step 2 (biascorrect): m.npy: no such file"),
    ],
)
def test_a_wrong_chain_gets_one_line_that_names_its_step(gpuimg, rest, status, words):
    save("a.npy", texture((8, 30, 40)))
    Path("out.csv").write_text("earlier")
    before = files_in()
    (line,) = gpuimg(f"{BLUR} {rest}", backend=None, status=status).stderr.splitlines()
    assert words in line
    assert files_in() == before


def test_a_dry_run_says_how_it_would_cut(gpuimg):
    save("a.npy", texture((32, 128, 128)))
    command = f"{BLUR} ! fft-filter --lowpass 50 -o out/a.npy --report r.json"
    assert "a.npy: 1 block of 128x128x32, and no scratch" in gpuimg(f"{command} --dry-run").stderr
    done = gpuimg(f"{command} --memory 1M --dry-run")
    assert done.stdout == "a.npy -> out/a.npy\n"
    blocks = re.search(r"a.npy: (\d+) blocks of \S+, and 3M of scratch", done.stderr)[1]
    assert set(files_in()) == {"a.npy"}
    gpuimg(f"{command} --memory 1M")
    assert read_json("r.json")["items"][0]["results"]["slabs"] == int(blocks)


@pytest.mark.parametrize("target", ["in.nii.gz", "in.tif --compress", "in/ --stack --format png"])
def test_a_file_that_is_decoded_in_order_is_read_once(gpuimg, target):
    save("a.npy", texture((24, 200, 300)))
    gpuimg(f"convert a.npy -o {target}")
    gpuimg(f"{BLUR} ! lmax --radius 3 -o expected.csv")
    source = Path(target.split()[0])
    size = sum(map(len, files_in(source).values())) if source.is_dir() else source.stat().st_size
    command = f"convolve {source} --stack --kernel gaussian:1 ! lmax --radius 3 -o out.csv"
    gpuimg(f"{command} --memory 2M --report r.json")
    assert_array_equal(positions(read_table()), positions(read_table("expected.csv")))
    results = read_json("r.json")["items"][0]["results"]
    assert results["slabs"] > 4
    assert size * 0.9 < results["bytes_read"] < size * 1.2


def test_halos_that_triple_the_work_get_one_warning_with_a_size_that_would_do(gpuimg):
    save("a.npy", texture((40, 160, 200)))
    command = "convolve a.npy --kernel gaussian:3 -q -o out.npy --memory"
    (warning,) = gpuimg(f"{command} 800K").stderr.splitlines()
    enough = re.search(r"halos make .* --memory (\S+) would do", warning)[1]
    assert gpuimg(f"{command} {enough}").stderr == ""


def test_a_dry_run_knows_side_outputs_and_what_a_format_holds(gpuimg):
    save("a.npy", texture((32, 128, 128)))
    command = "fft-filter a.npy --lowpass 3 --memory 1M --dry-run"
    assert "3M of scratch" not in gpuimg(f"{command} -o out.npy").stderr
    assert "3M of scratch" in gpuimg(f"{command} -o out.npy --spectrum s.npy").stderr
    assert "JPEG" in gpuimg(f"{command} -o out.jpg", status=1).stderr


def test_a_fit_does_not_make_its_input_again_for_each_pass(gpuimg):
    save("a.npy", texture((32, 128, 128)))
    gpuimg(f"{BLUR} ! biascorrect --degree 1 -o expected.npy")
    gpuimg(f"{BLUR} ! biascorrect --degree 1 -o out.npy --memory 3M --report r.json")
    assert_array_equal(np.load("out.npy"), np.load("expected.npy"))
    assert read_json("r.json")["items"][0]["results"]["bytes_read"] < 1.5 * 32 * 128 * 128 * 2


@pytest.mark.parametrize("per_plane", ["", "--per-plane"])
@pytest.mark.parametrize(
    "step",
    [
        "lmax --radius 3 --subvoxel --max-count 150",
        "lmax --minima",
        "ivote3 --radius 4 --subvoxel",
        "convolve --kernel dog:1:2 --border mirror",
        "convolve --kernel gaussian:4,4,9",
        "resize --bin 2",
    ],
)
def test_frames_that_go_together_give_what_each_gives_alone(gpuimg, backend, step, per_plane):
    series = np.float32(np.random.default_rng(0).poisson(4, (5, 9, 50, 70)))
    series[:, 2:7, 20:27, 30:37] += 30
    series[1] *= 3
    series[2, 4, 9, 9] = np.nan
    save("a.npy", series)
    extension = "csv" if step.startswith(("lmax", "ivote3")) else "npy"
    gpuimg(f"{step} a.npy {per_plane} -o together.{extension}", backend)
    alone = "60K" if per_plane and step.startswith("lmax") else "400K"
    gpuimg(f"{step} a.npy {per_plane} -o alone.{extension} --memory {alone}", backend)
    assert Path(f"together.{extension}").read_bytes() == Path(f"alone.{extension}").read_bytes()


@pytest.mark.parametrize("options", ["--lowpass 5", "--highpass 3 --pad", "--mask m.npy"])
@pytest.mark.parametrize("per_plane", ["", "--per-plane"])
def test_frames_that_share_an_fft_give_what_each_gives_alone(gpuimg, backend, options, per_plane):
    random = np.random.default_rng(0)
    series = random.random((3, 6, 20, 30), np.float32)
    save("m.npy", random.random(series.shape[1:], np.float32))
    save("a.npy", series)
    save("last.npy", series[-1])
    gpuimg(f"fft-filter a.npy last.npy {options} {per_plane} -o out/", backend)
    np.testing.assert_allclose(np.load("out/a.npy")[-1], np.load("out/last.npy"), atol=1e-5)
