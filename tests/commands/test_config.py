"""--config: a file means what the same options mean on the command line."""

import json
from pathlib import Path

import numpy as np
import pytest

JOB = "input = a.npy\noutput = out.npy\n"
KERNEL = "1 2 1; 2 4 2; 1 2 1"


@pytest.fixture
def configured(gpuimg):
    """Runs a subcommand with this config file, and returns the report's command."""
    np.save("a.npy", np.random.default_rng(1).random((6, 8, 9), np.float32))

    def run(text, command="convolve", encoding="utf-8", status=0):
        Path("job.ini").write_bytes(text.encode(encoding))
        done = gpuimg(f"{command} --config job.ini --report r.json", status=status)
        return done.stderr if status else json.loads(Path("r.json").read_text())["command"]

    return run


def values(command, option):
    return [command[i + 1] for i, word in enumerate(command) if word == option]


def test_the_file_and_the_reported_command_equal_the_command_line(gpuimg, configured):
    command = configured(f"version = 1\n{JOB}kernel = {KERNEL}\nnormalize\ncorrelate = no\n")
    gpuimg(f"convolve a.npy -o plain.npy --kernel '{KERNEL}' --normalize")
    assert Path("out.npy").read_bytes() == Path("plain.npy").read_bytes()
    assert command[:2] == ["convolve", "a.npy"]
    assert values(command, "--kernel") == [KERNEL]
    assert "--normalize" in command
    assert not {"--config", "job.ini", "--correlate"} & set(command)


@pytest.mark.parametrize(
    "line",
    [
        "radius=2,2,1",
        "  --RADIUS\t= 2,2,1  ",
        "radius: '2,2,1' ; voxels",
        'conn = "2,2,1"',
        "radius = 2,2,1  # voxels",
        "radius = [2, 2, 1]",
        "radius = [\n 2, # x\n 2,\n 1,\n]",
        "# one\n; two\n\n[ LMax ] # three\nradius = 2,2,1",
    ],
)
def test_spellings(configured, line):
    command = configured(f"Max_Count = 3\n{JOB}{line}", "lmax")
    assert values(command, "--radius") == ["2,2,1"]
    assert values(command, "--max-count") == ["3"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows(configured, encoding):
    text = "input = a.npy\r\noutput = größe.npy\r\nkernel = -1 0 1\r\n"
    assert values(configured(text, encoding=encoding), "--kernel") == ["-1 0 1"]
    assert Path("größe.npy").exists()


def test_the_command_line_wins(configured):
    Path("b.npy").write_bytes(Path("a.npy").read_bytes())
    text = f"{JOB}kernel = box:3\nnormalize = YES\nquiet = 1\n"
    command = configured(text, "convolve b.npy -o mine.npy --normalize=false -v")
    assert values(command, "--output") == ["mine.npy"]
    assert not {"a.npy", "--normalize", "--quiet"} & set(command)


def test_repeated_options_and_inputs(configured):
    for name in ("b #1.npy", "-c.npy"):
        Path(name).write_bytes(Path("a.npy").read_bytes())
    text = "input = a.npy\ninput = ['b #1.npy', -c.npy]\noutput = out/\n"
    text += "notch = 2,1:1\nnotch = ['1,2:1', '3,0:1']\n"
    assert values(configured(text, "fft-filter"), "--notch") == ["2,1:1", "1,2:1", "3,0:1"]
    assert {path.name for path in Path("out").glob("*.npy")} == {"a.npy", "b #1.npy", "-c.npy"}
    assert values(configured(text, "fft-filter --notch 1,1:1"), "--notch") == ["1,1:1"]


def test_sections(configured):
    text = f"{JOB}radius = 2\nkernel = box:3\n[convolve]\nkernel = box:5\n[sift]\nanything = 1\n"
    assert values(configured(text), "--kernel") == ["box:5"]
    assert values(configured(text, "lmax"), "--radius") == ["2"]


def test_subcommands_off_the_pipeline(gpuimg, configured):
    configured(f"{JOB}kernel = box:3")
    Path("job.ini").write_text(
        "atol = 100\n[compare]\ninput = [a.npy, out.npy]\n"
        "[info]\ninput = a.npy\njson\n[report]\ninput = r.json\n"
    )
    gpuimg("compare --config job.ini")
    gpuimg("compare --config=job.ini --atol 0", status=1)
    done = gpuimg("info --config job.ini")
    assert json.loads(done.stdout)[0]["shape"] == [9, 8, 6]
    assert "info does not take: atol" in done.stderr
    assert "1 ok" in gpuimg("report --config job.ini").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("kernal = box:3", "did you mean kernel?"),
        ("[convolve]\nradius = 3", 'convolve has no option "radius"'),
        ("[convolv]", "did you mean [convolve]?"),
        ("output = b.npy", "already set in line 2"),
        ("border = reflekt", "give one of"),
        ("threads = many", "give a whole number"),
        ("kernel = gaussian:-1", "gaussian"),
        ("normalize = maybe", "true or false"),
        ("kernel", "kernel = VALUE"),
        ("kernel =", "no value"),
        ("kernel box:3", "option = value"),
        ("kernel = 'box:3", "never closed"),
        ("kernel = [1 2 1", "closing ]"),
        ("kernel = [[1, 2], [3, 4]]", "do not nest"),
        ("version = 2", "version 2"),
        ("config = other.ini", "cannot name another"),
        ("preview = [a.png, b.png]", "one path"),
        ("preview = 'a.png' 'b.png'", "more text"),
        ("preview = p/ ; pictures", "is the ; a comment?"),
        ("preview = p #2/", "is the # a comment?"),
        ("preview = ~/p.png", "not expanded"),
        ("preview = $HOME/p.png", "not expanded"),
        ("preview = “p/”", "straight quotes"),
    ],
)
def test_mistakes_name_file_and_line(configured, line, message):
    [error] = configured(JOB + line + "\n", status=2).splitlines()
    assert error.startswith(f"gpuimg: job.ini: line {2 + len(line.splitlines())}: ")
    assert message in error
    assert not Path("out.npy").exists()


def test_rows_in_a_list_are_not_run_together(configured):
    assert "line 3" in configured(f"{JOB}kernel = [1 2 1\n2 4 2]\n", status=2)


def test_a_range_checked_after_parsing_names_its_line(configured):
    text = "input = a.npy\noutput = out.txt\nsigma = -1\n"
    assert "job.ini: line 3: --sigma" in configured(text, "sift", status=2)
    assert "job.ini" not in configured(text, "sift --sigma=-2", status=2)


def test_missing_things(gpuimg, configured):
    assert "--kernel is required" in configured(JOB, status=2)
    assert "--kernal" in configured(JOB, "convolve --kernal box:3", status=2)
    assert "absent.ini: no such file" in gpuimg("info --config absent.ini", status=2).stderr
    assert "not plain text" in gpuimg("info --config a.npy", status=2).stderr
    assert "--config" in gpuimg("info --config absent.ini --help").stdout
