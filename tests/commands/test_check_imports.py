"""The lint step that keeps the layers apart."""

import subprocess
import sys
from pathlib import Path

import pytest

from conftest import ROOT

SCRIPT = ROOT / "scripts/check_imports.py"


@pytest.mark.parametrize(
    ("source", "header", "status"),
    [
        ("cuda/a.cu", '"core/kernels/b.hpp"', 0),
        ("core/io/pictures/a.cpp", "<OpenImageIO/imageio.h>", 0),
        ("core/ops/a.cpp", '"core/io/b.hpp"', 1),
        ("core/ops/a.cpp", '"core/ops/../io/b.hpp"', 1),
        ("core/inspect/a.cpp", '"core/pipeline/b.hpp"', 1),
        ("cli/a.cpp", '"cuda/b.hpp"', 1),
        ("core/ops/a.hpp", "<spdlog/spdlog.h>", 1),
        ("core/new/a.cpp", "<vector>", 1),
    ],
)
def test_only_includes_that_run_one_way_pass(source, header, status):
    Path(source).parent.mkdir(parents=True)
    Path(source).write_text(f"#include {header}\n")
    done = subprocess.run([sys.executable, SCRIPT, "."], capture_output=True, text=True)
    assert done.returncode == status
    assert (source in done.stdout) == bool(status)
