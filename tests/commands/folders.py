"""Making and listing the files that a command works on."""

import json
from pathlib import Path

import numpy as np


def save(path, array):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)


def files_in(folder="."):
    """Every file below the folder, hidden ones too, with its bytes."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def read_json(path):
    return json.loads(Path(path).read_text())
