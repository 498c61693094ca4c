"""Runs clang-tidy in parallel on every host source of a build folder: tidy.py FOLDER [FILE...].

Parsing the libraries' headers makes each file slow, so a clean result is remembered, as ccache
does, under a hash of the checks, the compiler's options and every file that the source includes.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpuimg" / "tidy"
# The options were written for g++, whose own warnings the build checks.
TIDY = ["clang-tidy", "--quiet", "--extra-arg=-Wno-everything"]


@functools.cache
def file_digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def cache_entry(entry: dict[str, str], version: str) -> Path | None:
    """The file that marks this source as clean, or None when its includes cannot be listed."""
    command = [word for word in shlex.split(entry["command"]) if word != "-Werror"]
    output = command.index("-o")
    del command[output : output + 2]
    rule = subprocess.run([*command, "-M"], cwd=entry["directory"], capture_output=True, text=True)
    if rule.returncode != 0:
        return None
    included = shlex.split(rule.stdout.replace("\\\n", " "))[1:]
    digest = hashlib.sha256(" ".join([version, *TIDY, *command]).replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", *(Path(entry["directory"], name) for name in included)]:
        # A unit of several sources names them by this checkout's path.
        if path.suffix != ".cxx":
            digest.update(file_digest(path))
    return CACHE / digest.hexdigest()


def is_clean(folder: Path, version: str, entry: dict[str, str]) -> bool:
    marker = cache_entry(entry, version)
    if marker and marker.exists():
        return True
    run = subprocess.run([*TIDY, "-p", str(folder), entry["file"]], capture_output=True, text=True)
    if run.returncode != 0:
        print(run.stdout + run.stderr, end="", flush=True)
    elif marker:
        marker.touch()
    return run.returncode == 0


def sources_in(unit: Path) -> set[Path]:
    """CMake's .cxx files include the sources of one folder."""
    included = re.findall(r'#include "(.+\.cpp)"', unit.read_text())
    return {unit, *(Path(name).resolve() for name in included)}


def main() -> int:
    folder = Path(sys.argv[1])
    chosen = {Path(name).resolve() for name in sys.argv[2:]}
    database = json.loads((folder / "compile_commands.json").read_text())
    sources = {Path(entry["file"]).resolve(): entry for entry in database}
    entries = [
        entry
        for path, entry in sources.items()
        if path.suffix in {".cpp", ".cxx"} and (not chosen or chosen & sources_in(path))
    ]
    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(functools.partial(is_clean, folder, version), entries))
    print(f"{sum(clean)} of {len(clean)} units are clean")
    return 0 if clean and all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
