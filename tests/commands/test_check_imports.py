"""The lint steps that keep the layers apart, and the names distinct."""

import subprocess
import sys
from pathlib import Path

import pytest

from conftest import ROOT

SCRIPT = ROOT / "scripts/check_imports.py"


@pytest.mark.parametrize(
    ("source", "header", "status"),
    [
        ("cuda/a.cu", '"core/backend/b.hpp"', 0),
        ("core/io/pictures/a.cpp", "<OpenImageIO/imageio.h>", 0),
        ("core/ops/a.cpp", '"core/io/b.hpp"', 1),
        ("core/ops/a.cpp", '"core/ops/../io/b.hpp"', 1),
        ("core/compare/a.cpp", '"core/job/b.hpp"', 1),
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


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ("class Input {\n};", "struct Input final : Base {\n};", 1),
        ("inline int half(int a) { return 1; }", "inline int half(int b) { return 2; }", 1),
        ("inline constexpr int side = 1;", "inline constexpr int side = 2;", 1),
        ("inline int half(int a) { return 1; }", "inline int half(float a) { return 2; }", 0),
        ("class Input {\n};", "class Input;", 0),
        ("class Input {\n};", "namespace {\nclass Input {\n};\n}  // namespace", 0),
    ],
)
def test_two_definitions_of_one_name_are_found(first, second, status):
    Path("core").mkdir()
    for name, text in (("a.hpp", first), ("b.cpp", second)):
        Path("core", name).write_text(f"namespace gpuimg {{\n{text}\n}}  // namespace gpuimg\n")
    script = ROOT / "scripts/check_names.py"
    done = subprocess.run([sys.executable, script, "."], capture_output=True, text=True)
    assert done.returncode == status
    assert ("core/a.hpp and core/b.cpp" in done.stdout) == bool(status)
