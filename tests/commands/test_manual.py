"""Runs the commands of the README and the manual, and follows their links.

A page's sh blocks run in order, in a folder that looks like the checkout. A block is left out only
if the line above it is `<!-- not run: REASON -->`, or if it calls a SET_UP program. One that calls
gpuimg always needs that line.
"""

import csv
import os
import re
import shlex
import shutil
import subprocess
from fnmatch import fnmatch
from itertools import pairwise
from pathlib import Path

import cv2
import nibabel
import numpy as np
import pytest
import tifffile

from conftest import PROGRAM, ROOT
from manual import PAGES, anchors, blocks, prose, relative_links
from pictures import scene

SAMPLES = ROOT / "data/samples"
# These install, build, test or time the project itself.
SET_UP = re.compile(
    r"^ *(\w+=\S* )*(scripts/(run|test|lint|bench)|\.ci/run|cmake|cpack|ctest|ninja|git"
    r"|sudo|apt|apt-get|dpkg|conda|mamba|micromamba|compute-sanitizer)\s",
    re.MULTILINE,
)
CALLS_GPUIMG = re.compile(r"^ *(\S*/)?gpuimg [a-z-]", re.MULTILINE)
WRITES = {
    *("-o", ">", "--preview", "--report", "--junit", "--field", "--save-model", "--votes"),
    "--counts",
    *("--spectrum", "--save-mask", "--dump-rounds", "--database_path", "--output_path"),
}
OTHER_PROGRAMS = {
    "docs/sift.md": "colmap",
    "docs/clusters.md": "parallel",
    "docs/whole-brain.md": "parallel",
}


def is_run(block):
    return block.language == "sh" and not block.excuse and not SET_UP.search(block.text)


def place(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def stacks():
    for name in ["day1/a.tif", "day2/a.tif"]:
        place(SAMPLES / "nuclei.tif", f"stacks/{name}")


def job_file():
    stacks()
    Path("job.ini").write_text(
        next(b.text for b in blocks("docs/config.md") if b.language == "ini")
    )


def study():
    head = SAMPLES / "head.nii.gz"
    scan = nibabel.load(head)
    nibabel.save(nibabel.Nifti1Image(np.uint8(scan.get_fdata() > 40), scan.affine), "mask.nii.gz")
    for subject in ["sub-01", "sub-02"]:
        start = f"{subject}/anat/{subject}"
        place(head, f"{start}_T1w.nii.gz")
        place("mask.nii.gz", f"masks/{start}_T1w.nii.gz")
        place("mask.nii.gz", f"derivatives/masks/{start}_desc-brain_mask.nii.gz")
    place(head, "echo-1.nii.gz")
    place(head, "echo-2.nii.gz")


def photos():
    """The corner of a building, whose two walls are seen from three places."""
    size = np.array([400, 300])
    focal = 1.2 * size[0]  # What COLMAP assumes of a photo with no EXIF.
    lens = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
    walls = {side: scene(240, 160, seed) for seed, side in enumerate([-1, 1])}
    Path("photos").mkdir()
    for number, angle in enumerate([-0.2, 0.0, 0.2]):
        turn, _ = cv2.Rodrigues(np.array([0, angle, 0]))
        views = []
        for side, wall in walls.items():
            # From a wall's pixel to the camera's space, in which the corner is 380 pixels away.
            across, down, corner = turn @ [0.85 * side, 0, 0.53], [0, 1, 0], [0, -120, 380]
            to_photo = lens @ np.column_stack([across, down, corner])
            views.append(cv2.warpPerspective(wall, to_photo, size))
        cv2.imwrite(f"photos/{number}.png", np.maximum(*views))


def point_tables():
    Path("found.csv").write_text("x,y,z\n10,10,5\n40,22,8\n")
    Path("truth.csv").write_text("x,y,z\n41,20,8\n12,10,6\n")


def slices():
    Path("slices").mkdir()
    for z, plane in enumerate(tifffile.imread(SAMPLES / "nuclei.tif")):
        tifffile.imwrite(f"slices/z{z}.tif", plane)


def brain():
    stacks()
    slices()
    Path("slices").rename("brain")
    atlas = np.arange(8, dtype=np.int16).reshape(2, 2, 2)
    nibabel.save(nibabel.Nifti1Image(atlas, np.diag([0.096, 0.08, 0.03, 1])), "atlas.nii.gz")


# What each page takes the reader to have.
READERS_FILES = {
    "docs/biascorrect.md": study,
    "docs/clusters.md": stacks,
    "docs/compare.md": point_tables,
    "docs/config.md": job_file,
    "docs/formats.md": slices,
    "docs/counting.md": brain,
    "docs/whole-brain.md": brain,
    "docs/sift.md": photos,
}


def named_outputs(script):
    """As globs, in which a pattern's fields and the shell's variables stand for anything."""
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        for option, path in pairwise(words):
            if option in WRITES and path != "-" and "--dry-run" not in words:
                yield re.sub(r"\$\(.*?\)|\$?\{.*?\}|\$\w+|^~", "*", path).rstrip("/")


def files():
    return {(str(path), path.stat().st_mtime_ns) for path in Path().rglob("*") if path.is_file()}


def run_page(page):
    shutil.copytree(ROOT / "data", "data")
    shutil.copytree(ROOT / "scripts/cluster", "scripts/cluster")
    Path("build").mkdir()
    Path("build/gpuimg").symlink_to(PROGRAM)
    if page in READERS_FILES:
        READERS_FILES[page]()
    # A page may write to the reader's home folder.
    variables = {"PATH": f"{Path('build').resolve()}:{os.environ['PATH']}", "HOME": os.getcwd()}

    for block in filter(is_run, blocks(page)):
        before = files()
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", block.text],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, block.text + done.stdout + done.stderr
        written = [f"./{name}" for name, _ in files() - before]
        for output in named_outputs(block.text):
            glob = output if output.startswith("*") else f"./{output}"
            assert any(fnmatch(name, glob) or fnmatch(name, f"{glob}/*") for name in written), (
                f"{output} was not written by\n{block.text}"
            )


@pytest.mark.parametrize("page", [page for page in PAGES if any(map(is_run, blocks(page)))])
def test_commands_succeed_and_write_what_they_name(page):
    if page in OTHER_PROGRAMS and not shutil.which(OTHER_PROGRAMS[page]):
        pytest.skip(f"not installed: {OTHER_PROGRAMS[page]}")
    run_page(page)


def test_the_counts_of_nuclei_are_right():
    run_page("docs/counting.md")
    rows = csv.DictReader(Path("wells.csv").read_text().splitlines())
    counts = {row["input"]: row["count"] for row in rows}
    assert counts == {"stacks/day1/a.tif": "16", "stacks/day2/a.tif": "16"}


@pytest.mark.parametrize("page", PAGES)
def test_no_command_escapes(page):
    assert "```" not in prose(page), "a fence that is not understood"
    for block in blocks(page):
        assert block.language not in {"bash", "shell", "console"}, "mark commands as sh"
        if block.language != "sh":
            assert not CALLS_GPUIMG.search(block.text), f"mark this as sh:\n{block.text}"
        elif not is_run(block):
            assert block.excuse or not CALLS_GPUIMG.search(block.text), (
                f"split this block, or say why it is not run:\n{block.text}"
            )
            subprocess.run(["bash", "-n", "-c", block.text], check=True)
            for script in re.findall(r"(?<![\w/])scripts/[\w./-]+", block.text):
                assert (ROOT / script).exists()


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in relative_links(page):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
