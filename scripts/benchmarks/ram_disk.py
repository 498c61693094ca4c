"""Folders of many gigabytes in the RAM disk, filled and read on all cores."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from benchmarks.harness import Harness, Row, RowSkippedError

Item = TypeVar("Item")
Value = TypeVar("Value")
THREADS = len(os.sched_getaffinity(0))
CHUNK_BYTES = 4 << 20


def on_threads(work: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))


def shares(items: Sequence[Item]) -> list[Sequence[Item]]:
    """A share for each thread, where a task for each item would cost more than its work."""
    return [items[first::THREADS] for first in range(THREADS)]


def row_in_folder(name: str, needs_gpu: bool, run: Callable[[Harness, str, Path], None]) -> Row:
    """A row with a folder of its own, which is deleted when the row ends."""

    def run_in_folder(harness: Harness, name: str) -> None:
        with tempfile.TemporaryDirectory(dir=harness.program.scratch) as folder:
            run(harness, name, Path(folder))

    return Row(name, needs_gpu, run_in_folder)


def require_room(folder: Path, size: float) -> None:
    if not folder.is_relative_to("/dev/shm"):
        raise RowSkippedError("the RAM disk /dev/shm is missing or has too little room")
    room = shutil.disk_usage(folder).free
    # A RAM disk's nominal size may be more than the memory behind it.
    if available := re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text()):
        room = min(room, 1024 * int(available[1]))
    if room < size:
        raise RowSkippedError(f"the RAM disk has {room / 1e9:.1f} GB free, not {size / 1e9:.1f}")


def fill_folder(
    folder: Path, suffix: str, count: int, distinct: int, make: Callable[[Path, int], object]
) -> list[Path]:
    """File i is a copy of file i % distinct. Links would share pages, and so flatter caches."""
    folder.mkdir()
    paths = [folder / f"{index:06}{suffix}" for index in range(count)]
    on_threads(lambda index: make(paths[index], index), range(min(distinct, count)))
    originals = [path.read_bytes() for path in paths[:distinct]]

    def copy(indices: Sequence[int]) -> None:
        for index in indices:
            paths[index].write_bytes(originals[index % distinct])

    on_threads(copy, shares(range(distinct, count)))
    return paths


def read_all(paths: Sequence[Path]) -> None:
    def read(share: Sequence[Path]) -> None:
        buffer = bytearray(CHUNK_BYTES)
        for path in share:
            with path.open("rb", buffering=0) as file:
                while file.readinto(buffer):
                    pass

    on_threads(read, shares(paths))


def fingerprint(path: Path) -> list[bytes]:
    def digest(offsets: Sequence[int]) -> bytes:
        buffer, hashed = memoryview(bytearray(CHUNK_BYTES)), hashlib.sha256()
        with path.open("rb", buffering=0) as file:
            for offset in offsets:
                hashed.update(buffer[: os.preadv(file.fileno(), [buffer], offset)])
        return hashed.digest()

    return on_threads(digest, shares(range(0, path.stat().st_size, CHUNK_BYTES)))


def differing_copies(outputs: Sequence[Path], distinct: int) -> int:
    """How many outputs of `fill_folder`'s copies are not the bytes of their original's."""
    originals = [path.read_bytes() for path in outputs[:distinct]]

    def count(indices: Sequence[int]) -> int:
        return sum(outputs[i].read_bytes() != originals[i % distinct] for i in indices)

    return sum(on_threads(count, shares(range(distinct, len(outputs)))))
