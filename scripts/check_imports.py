"""Checks that includes run one way, and libraries stay in their place: check_imports.py [ROOT]."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each layer may include, and through those whatever they may.
LAYERS: dict[str, tuple[str, ...]] = {
    "core/base": (),
    "core/image": ("core/base",),
    "core/backend": ("core/image",),
    "core/io": ("core/image",),
    "core/flow": ("core/backend", "core/io"),
    "core/ops": ("core/flow",),
    "core/cpu": ("core/ops",),
    "core/compare": ("core/cpu",),
    "core/preview": ("core/cpu",),
    "core/summary": ("core/io",),
    "core/job": ("core/compare", "core/preview"),
    "core/batch": ("core/job",),
    "cuda": ("core/ops",),
    "cli": ("core/batch", "core/summary"),
    "app": ("cli", "cuda"),
}
# These reach files only through core/flow.
KNOW_NO_FILE = {"core/ops", "core/cpu", "cuda"}
# The only folder in which headers that start like this may be included.
LIBRARIES = {
    "OpenImageIO/": "core/io/pictures",
    "blosc": "core/io/zarr",
    "CLI/": "cli",
    "spdlog/": "cli",
    "cuda": "cuda",
    "cufft": "cuda",
    "cub/": "cuda",
    "hwy/": "core/cpu",
    "fftw3": "core/cpu",
}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def layer_of(path: str) -> str:
    folders = path.split("/")[:-1]
    return "/".join(folders[: 2 if path.startswith("core/") else 1])


def reach(layer: str) -> set[str]:
    return {layer}.union(*map(reach, LAYERS[layer]))


def faults_in(path: str, text: str) -> Iterator[str]:
    layer = layer_of(path)
    if layer not in LAYERS:
        yield f"{path}: {layer} is no layer; add it to scripts/check_imports.py"
        return
    for number, line in enumerate(text.splitlines(), 1):
        if not (found := INCLUDE.match(line)):
            continue
        bracket, header = found.groups()
        homes = [home for start, home in LIBRARIES.items() if header.startswith(start)]
        if bracket == "<" or (homes and layer_of(header) not in LAYERS):
            allowed = all(path.startswith(f"{home}/") for home in homes)
        else:
            allowed = ".." not in header and layer_of(header) in reach(layer)
            allowed &= layer not in KNOW_NO_FILE or layer_of(header) != "core/io"
        if not allowed:
            yield f"{path}:{number}: {layer} may not include {header}"


def main() -> int:
    root = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parent.parent
    faults = [
        fault
        for top in ("app", "cli", "core", "cuda")
        for path in sorted((root / top).rglob("*"))
        if path.suffix in {".cpp", ".hpp", ".cu", ".cuh"}
        for fault in faults_in(str(path.relative_to(root)), path.read_text())
    ]
    print("\n".join(faults) or "Includes run one way")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
