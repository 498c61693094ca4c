"""Zarr stores by way of TensorStore, which is the other reader and writer in these tests."""

import json
from pathlib import Path

import numpy as np
import tensorstore


def _spec(path, version):
    return {
        "driver": "zarr3" if version == 3 else "zarr",
        "kvstore": {"driver": "file", "path": str(Path(path).resolve())},
    }


def read_array(path):
    version = 3 if Path(path, "zarr.json").exists() else 2
    return tensorstore.open(_spec(path, version)).result().read().result()


def write_array(path, values, version=3, **metadata):
    spec = _spec(path, version) | {"metadata": metadata}
    kind = {} if "dtype" in metadata else {"dtype": values.dtype}
    tensorstore.open(spec, create=True, shape=values.shape, **kind).result().write(values).result()


def part(name, **configuration):
    return {"name": name, "configuration": configuration}


def edit_json(path, change):
    metadata = json.loads(Path(path).read_text())
    change(metadata)
    Path(path).write_text(json.dumps(metadata))


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


def hidden_files():
    return sorted(path.name for path in Path().glob(".gpuimg-*") if path.name != ".gpuimg-resume")


def noise(shape, dtype=np.uint16, seed=0):
    return np.random.default_rng(seed).integers(0, 120, shape).astype(dtype)
