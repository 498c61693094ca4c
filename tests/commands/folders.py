"""Making and listing the files that a command works on."""

import json
from pathlib import Path

import numpy as np

JOURNAL = ".gpuimg-resume"


def save(path, array):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)


def files_in(folder="."):
    """Every file below the folder, hidden ones too, with its bytes; but no resume journal."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in paths
        if JOURNAL not in path.parts
    }


def same_files(a, b):
    """A plain bool, since pytest takes minutes to show how two large files differ."""
    return files_in(a) == files_in(b)


def read_json(path):
    return json.loads(Path(path).read_text())
