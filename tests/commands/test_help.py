"""--help, --version, slips of the keyboard, and what is generated from the table of subcommands."""

import gzip
import os
import pty
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from conftest import PROGRAM, launch

SUBCOMMANDS = re.findall(r"^  ([a-z][\w-]+)  ", launch(["--help"]).stdout, re.MULTILINE)
# Counts and ratios. Any other option that takes a number must name its unit.
PURE_NUMBERS = {
    *("--add-degree", "--degree", "--edge", "--intensity-scale", "--iterations", "--layers"),
    *("--max-count", "--max-features", "--order", "--quality", "--ratio", "--repeat"),
    *(
        "--series",
        "--threads",
        "--level",
        "--levels",
        "--min-inliers",
        "--stiffness",
        "--zarr-format",
    ),
}
UNITS = r"voxel|pixel|degrees|[Bb]ytes|cycles|units|--unit|fraction|white is 1"


def page_of(subcommand):
    done = launch([subcommand, "--help"])
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def options_of(subcommand):
    """Each option's last name, the form of its value, its text, and its heading."""
    for block in page_of(subcommand).split("\n\n"):
        heading, *entries = re.split(r"\n  (?=-)", block)
        for entry in entries:
            label, text = re.split(r"\s{2,}", entry, maxsplit=1)
            name, _, form = label.split(", ")[-1].partition(" ")
            yield name, form, " ".join(text.split()), heading


def examples_of(subcommand):
    return [line.strip() for line in page_of(subcommand).split("Examples:\n")[1].splitlines()]


def test_the_first_page_lists_the_subcommands(gpuimg):
    assert {"convolve", "fft-filter", "biascorrect", "report"} <= set(SUBCOMMANDS)
    assert gpuimg("", status=2).stderr == gpuimg("--help").stdout


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_help_shows_defaults_and_units(subcommand):
    options = list(options_of(subcommand))
    assert len(options) >= 5
    for name, form, text, heading in options:
        if form and not form.startswith(("FILE", "PATH", "DIR")):
            assert re.search(r"\((default\b.+|required)\)$", text), name
        if re.fullmatch(r"N|NUMBER|SIZE|.*X,K?Y.*", form) and name not in PURE_NUMBERS:
            assert re.search(UNITS, text + heading, re.IGNORECASE), name
    assert max(map(len, page_of(subcommand).split("Examples:")[0].splitlines())) <= 80


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_help_has_two_examples_that_lack_only_their_files(subcommand):
    examples = examples_of(subcommand)
    assert len(set(examples)) == 2
    for example in examples:
        program, *arguments = shlex.split(example)
        assert (program, arguments[0]) == ("gpuimg", subcommand)
        assert "no such f" in launch(arguments).stderr.lower(), example


@pytest.mark.parametrize(
    ("command", "meant"),
    [
        ("convolv a.tif -o b.tif", "convolve"),
        ("fft_filter", "fft-filter"),
        ("ivote --help", "ivote3"),
        ("comapre --config absent.ini", "compare"),
        ("convolve a.tif -o b.tif --kernal box:3", "--kernel"),
        ("convolve a.tif -o b.tif --kernel box:3 --normalise", "--normalize"),
        ("compare a.tif b.tif --atoll=1", "--atol"),
    ],
)
def test_a_mistyped_name_gets_the_nearest(gpuimg, command, meant):
    (line,) = gpuimg(command, backend=None, status=2).stderr.splitlines()
    assert f"did you mean {meant}?" in line


@pytest.mark.parametrize("word", ["help", "version"])
def test_a_word_like_no_name_gets_no_guess(gpuimg, word):
    assert gpuimg(word, status=2).stderr.endswith('"; see `gpuimg --help`\n')


def test_a_list_with_spaces_is_refused_unless_the_number_is_a_folder(gpuimg):
    command = "lmax --radius 6 4 -o out/"
    assert "with commas, as 6,4" in gpuimg(command, status=2).stderr
    os.mkdir("4")
    assert "holds no images" in gpuimg(command, status=1).stderr


def test_version_describes_the_build_and_starts_no_cuda(gpuimg):
    done = gpuimg("--version", env=os.environ | {"LD_DEBUG": "files"})
    assert re.fullmatch(
        r"gpuimg \d+\.\d+\.\d+\ncommit: ([0-9a-f]{12}|unknown)\n"
        r"back ends: cpu(\nGPU architectures: none|, cuda [\d.]+\nGPU architectures: .+)\n",
        done.stdout,
    )
    assert ("made without CUDA" in gpuimg("info").stdout) == done.stdout.endswith("none\n")
    assert "file=libc.so" in done.stderr
    assert "file=libcuda" not in done.stderr


@pytest.mark.skipif(not shutil.which("man"), reason="not installed: man")
def test_the_man_page_renders_without_warnings_and_holds_all_help():
    page = PROGRAM.with_name("gpuimg.1.gz")
    assert (
        launch(["--version"]).stdout.splitlines()[0] in gzip.decompress(page.read_bytes()).decode()
    )
    done = subprocess.run(
        ["man", "--warnings", "--local-file", page],
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | {"MANWIDTH": "300", "LC_ALL": "C.UTF-8"},
    )
    assert done.stderr == ""
    shown = " ".join(done.stdout.split())
    for subcommand in SUBCOMMANDS:
        for name, form, text, _ in options_of(subcommand):
            assert " ".join(f"{name} {form} {text}".split()) in shown
        assert all(example in shown for example in examples_of(subcommand))


def after_tab(typed):
    """The line that an interactive bash holds after these keys and a tab."""
    terminal, bash_side = pty.openpty()
    script = shlex.quote(str(PROGRAM.with_name("gpuimg.bash")))
    with subprocess.Popen(
        ["bash", "--norc", "-i"],
        stdin=bash_side,
        stdout=bash_side,
        stderr=bash_side,
        start_new_session=True,
        env={"PATH": os.environ["PATH"], "TERM": "dumb", "INPUTRC": os.devnull, "HISTFILE": ""},
    ) as bash:
        keep_line = """bind -x '"~": printf %s "$READLINE_LINE" >line; exit'"""
        os.write(terminal, f"source {script}; {keep_line}\n{typed}\t~".encode())
        try:
            bash.wait(timeout=30)
        finally:
            bash.kill()
            os.close(terminal)
            os.close(bash_side)
    return Path("line").read_text()


@pytest.mark.parametrize(
    ("typed", "added"),
    [
        ("gpuimg bi", "ascorrect "),
        ("gpuimg con", "v"),
        ("gpuimg convolve --ker", "nel "),
        ("gpuimg lmax --ker", ""),
        ("gpuimg convolve a.tif ! i", "vote3 "),
        ("gpuimg convolve a.tif ! lmax --rad", "ius "),
        ("gpuimg convolve --border mi", "rror "),
        ("gpuimg convolve --border=wr", "ap "),
        ("gpuimg convolve a.tif --backend cu", "da "),
        ("gpuimg convolve --normalize my", r"\ scan.tif "),
        ("gpuimg convolve -o res", "ults/"),
        ("gpuimg convolve --report=res", "ults/"),
        ("gpuimg convolve --threads my", ""),
    ],
)
def test_bash_completes(typed, added):
    Path("my scan.tif").touch()
    Path("results").mkdir()
    assert after_tab(typed) == typed + added
