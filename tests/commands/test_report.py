"""What a run tells about itself: --report, --repeat, --verify and --preview."""

import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from folders import read_json
from oracle import assert_within_bound, blur, noise

STAGES = ("read", "upload", "compute", "download", "write")


def test_json_report_of_repeated_runs(gpuimg, backend):
    image = noise((5, 60, 70))
    np.save("in.npy", image)
    done = gpuimg(
        "convolve in.npy -o o.npy --kernel gaussian:1 --repeat 3 --report r.json", backend
    )
    assert done.stdout == ""
    # Each repeat must start from the input, not from the one before.
    assert_within_bound(np.load("o.npy"), blur(image, 1), image)

    report = read_json("r.json")
    assert report.keys() >= {"version", "parameters", "devices"}
    assert (report["schema"], report["backend"]) == (1, backend)
    assert report["command"][:2] == ["convolve", "in.npy"]
    assert report["totals"].items() >= {"ok": 1, "failed": 0, "skipped": 0}.items()
    (item,) = report["items"]
    expected = {"input": "in.npy", "outputs": ["o.npy"], "status": "ok", "error": None}
    assert {key: item[key] for key in expected} == expected
    assert item["shape"] == [70, 60, 5]
    assert all(item["ms"][stage] >= 0 for stage in STAGES)
    assert 0 < item["ms"]["compute"] < 1e3 * report["wall_s"]


def test_csv_report_has_a_row_per_input_and_quotes_names(gpuimg):
    names = ["a.npy", 'b, "new".npy']
    for name in names:
        np.save(name, noise((9, 9)))
    gpuimg(f"convolve a.npy '{names[1]}' -o out/ --kernel box:3 --report r.csv")
    table = csv.DictReader(Path("r.csv").read_text().splitlines())
    rows = list(table)
    assert [(row["input"], row["status"]) for row in rows] == [(name, "ok") for name in names]
    for stage in STAGES:
        (column,) = (name for name in table.fieldnames if stage in name)
        assert float(rows[1][column]) >= 0


def test_verify_prints_both_back_ends(gpuimg, cuda):
    image = noise((90, 110))
    np.save("in.npy", image)
    done = gpuimg("convolve in.npy -o out.npy --kernel gaussian:2 --verify", cuda)
    said = (done.stdout + done.stderr).lower()
    assert "cpu" in said
    assert "diff" in said
    assert_within_bound(np.load("out.npy"), blur(image, 2), image)


def test_auto_says_which_back_end_it_took(gpuimg):
    np.save("in.npy", noise((9, 9)))
    done = gpuimg("convolve in.npy -o out.npy --kernel box:3 --report r.json", backend=None)
    # The CPU ends so small a job before CUDA would start.
    assert read_json("r.json")["backend"] == "cpu"
    assert "cpu" in done.stderr.lower()


@pytest.mark.parametrize("shape", [(60, 80), (5, 60, 80)], ids=["plane", "volume"])
def test_preview_is_stretched_to_be_seen(gpuimg, shape):
    np.save("in.npy", np.broadcast_to(np.linspace(0, 1e-3, 80, dtype=np.float32), shape))
    gpuimg("convolve in.npy -o out.npy --kernel box:3 --preview p.png")
    levels = np.unique(np.asarray(Image.open("p.png").convert("L")))
    assert len(levels) > 50
