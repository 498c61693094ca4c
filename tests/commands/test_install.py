"""`cmake --install`, and the commit that --version names. scripts/check-install tries packages."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from conftest import PROGRAM, ROOT
from programs import run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installed tree, which has since been moved."""
    if not PROGRAM.with_name("cmake_install.cmake").exists():
        pytest.skip("the program is not in its build folder")
    folder = tmp_path_factory.mktemp("installed")
    # Naming the one component spares install_manifest.txt, which a real install may have left.
    options = ("--prefix", folder / "first", "--component", "Unspecified")
    run("cmake", "--install", PROGRAM.parent, *options)
    return (folder / "first").rename(folder / "moved here")


def test_the_moved_program_does_the_main_job_with_its_own_module(prefix):
    if b"libasan" in PROGRAM.read_bytes() or b"libtsan" in PROGRAM.read_bytes():
        pytest.skip("sanitizers hide the program's run-time path from dlopen")
    Path("gpuimg").symlink_to(prefix / "bin/gpuimg")
    samples = prefix / "share/gpuimg/samples"
    job = ("./gpuimg", "convolve", samples, "--kernel", "gaussian:2", "-o", "blurred/")
    run(*job, "--preview", "previews/{stem}.png", "--report", "report.json")
    assert all(Path("blurred", sample.name).exists() for sample in samples.iterdir())
    assert Image.open("blurred/julia.png").size == Image.open(samples / "julia.png").size

    (module,) = prefix.rglob("libgpuimg-pictures.so")
    hidden = module.rename(module.with_suffix(".hidden"))
    without = subprocess.run(job, capture_output=True, text=True)
    hidden.rename(module)
    assert without.returncode == 1
    assert "cannot load the picture formats" in without.stderr


def test_no_run_time_path_leads_to_the_checkout_or_the_current_folder(prefix):
    (module,) = prefix.rglob("libgpuimg-pictures.so")
    sections = run("readelf", "--dynamic", prefix / "bin/gpuimg", module)
    folders = ":".join(re.findall(r"\(R\w*PATH\).*\[(.*)\]", sections)).split(":")
    assert "$ORIGIN" in folders
    for folder in folders:
        assert folder.startswith(("/", "$ORIGIN"))
        assert not Path(folder).is_relative_to(PROGRAM.parent)
        assert not Path(folder).is_relative_to(ROOT)


def test_the_manual_and_the_licences_are_installed(prefix):
    for name in ("man/man1/gpuimg.1.gz", "bash-completion/completions/gpuimg"):
        assert (prefix / "share" / name).stat().st_size > 0
    docs = prefix / "share/doc/gpuimg"
    assert (docs / "docs/running.md").exists()
    links = re.findall(r"\]\((.+?)\)", (docs / "THIRD-PARTY-NOTICES.md").read_text())
    assert {"LICENSE", "licenses/GPL-3.0.txt"} <= set(links)
    assert all((docs / link).exists() for link in links)


@pytest.mark.skipif(not shutil.which("git"), reason="not installed: git")
def test_the_commit_is_that_of_a_checkout_or_an_archive_or_unknown():
    def git(*arguments):
        return run("git", "-c", "user.name=test", "-c", "user.email=test", *arguments)

    def commit_of(source):
        options = (f"-DSOURCE={Path(source).resolve()}", f"-DOUTPUT={Path.cwd()}/version.cc")
        run("cmake", *options, "-P", ROOT / "app/version_text.cmake")
        return re.search(r"commit: (\w+)", Path("version.cc").read_text())[1]

    for source in (".", "copied"):
        Path(source, "app").mkdir(parents=True)
        Path(source, "app/archived_commit.txt").write_text("$Format:%H$\n")
    shutil.copy(ROOT / ".gitattributes", ".")
    git("init")
    git("add", "app", ".gitattributes")
    git("commit", "--message", "First")
    first = git("rev-parse", "HEAD")[:12]
    git("archive", "--prefix=unpacked/", "--output=first.tar", "HEAD")
    run("tar", "xf", "first.tar")
    assert commit_of(".") == first

    watched = [Path(name) for name in Path("version.cc.d").read_text().split()[1:]]
    before = [path.read_bytes() for path in watched]
    git("commit", "--allow-empty", "--message", "Second")
    assert [path.read_bytes() for path in watched] != before  # So the build looks again.
    assert commit_of(".") == git("rev-parse", "HEAD")[:12]
    assert commit_of("unpacked") == first
    assert commit_of("copied") == "unknown"


def test_an_old_nvcc_on_the_path_is_passed_over():
    for folder, version in (("old", "11.8"), ("new", "12.4")):
        nvcc = Path(folder, "nvcc")
        nvcc.parent.mkdir()
        nvcc.write_text(f"#!/bin/sh\necho 'Cuda compilation tools, release {version}, V0'\n")
        nvcc.chmod(0o755)
    Path("pick.cmake").write_text(
        f'include("{ROOT}/packaging/find_nvcc.cmake")\nmessage(${{nvcc}})'
    )
    cmake = shutil.which("cmake") or pytest.skip("not installed: cmake")
    path = f"{Path('old').resolve()}:{Path('new').resolve()}"
    done = subprocess.run([cmake, "-P", "pick.cmake"], env={"PATH": path}, capture_output=True)
    passed_over, picked = done.stderr.decode().splitlines()
    assert "11.8 is too old" in passed_over
    assert picked.endswith("new/nvcc")
