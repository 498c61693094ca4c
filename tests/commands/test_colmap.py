"""The manual's recipe, with the real COLMAP."""

import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from conftest import PROGRAM, ROOT
from pictures import scene
from two_views import read_match_list

pytestmark = pytest.mark.skipif(not shutil.which("colmap"), reason="COLMAP is not installed")
MANUAL = (ROOT / "docs/sift.md").read_text()
RECIPE = re.search(r"```sh\n(gpuimg sift photos/.*?)```", MANUAL, re.DOTALL)[1]


def run(script):
    environment = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_colmap_imports_rich_and_empty_files():
    Path("photos/more").mkdir(parents=True)
    Image.fromarray(scene(120, 160)).save("photos/a.png")
    Image.fromarray(np.zeros((120, 160), np.uint8)).save("photos/more/flat.png")
    run(RECIPE.partition("mkdir")[0])
    written = np.loadtxt("features/a.png.txt", skiprows=1)
    with closing(sqlite3.connect("scene.db")) as database:
        rich, flat = database.execute("SELECT rows, data FROM descriptors ORDER BY image_id")
    assert flat[0] == 0
    np.testing.assert_array_equal(np.frombuffer(rich[1], np.uint8).reshape(-1, 128), written[:, 4:])


def test_the_recipe_registers_every_photo(real_data):
    shutil.copytree(real_data / "sift/sceaux", "photos/castle")
    figures = dict(re.findall(r"([A-Z][a-z ]+): ([\d.]+)", run(RECIPE)))
    assert figures["Registered images"] == "11"
    # OpenCV's features give about 4,000 points. COLMAP varies from run to run.
    assert int(figures["Points"]) >= 4900
    assert float(figures["Mean reprojection error"]) <= 0.5
    with closing(sqlite3.connect("scene.db")) as database:
        (imported,) = database.execute("SELECT sum(rows) FROM two_view_geometries").fetchone()
    assert imported == sum(map(len, read_match_list().values()))


@pytest.mark.parametrize("option", ["--SiftMatching.use_gpu", "--FeatureMatching.use_gpu"])
def test_the_recipe_takes_the_option_that_this_colmap_has(option):
    """COLMAP 3.13 renamed it. A shell function stands in for each version."""
    help_text = f"  --SiftMatching.max_ratio arg (=0.8)\n  {option} arg (=1)"
    stand_in = f'colmap() {{ if [ "$2" = -h ]; then echo "{help_text}" >&2; else echo "$@"; fi; }}'
    matching = RECIPE[RECIPE.index("use_gpu=") : RECIPE.index("mkdir")]
    assert run(f"{stand_in}\n{matching}").split()[-2:] == [option, "0"]
