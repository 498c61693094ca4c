"""What a row works with: the program, shared inputs, the peers' processors and the results."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks import camera
from benchmarks.processors import Array, Device, Processor, Work
from benchmarks.program import Program
from benchmarks.results import Result

Shape = tuple[int, ...]  # In NumPy's order: z, y, x.
Peer = Callable[[], Work]  # Loads and prepares, outside the clock, and gives the work to time.


class PeerSkippedError(Exception):
    """The peer was left out on purpose; the text says why."""


class RowSkippedError(Exception):
    """The row cannot run here; the text says why."""


@dataclass
class Harness:
    program: Program
    threads: int
    with_peers: bool
    scale: float = 1
    results: list[Result] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)  # A remark and the rows it is about.

    def note(self, text: str, *rows: str) -> None:
        self.notes.setdefault(text, []).extend(rows)

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def new_result(self, name: str, group: str | None = None) -> Result:
        """Recorded at once, so that figures taken before a failure are kept."""
        self.results.append(Result(name, group))
        return self.results[-1]

    def camera_input(self, shape: Shape) -> Path:
        """A 16-bit .npy of camera data, made on first use."""
        path = self.program.scratch / f"{'x'.join(map(str, shape))}.npy"
        if not path.exists():
            np.save(path, camera.image(shape))
        return path

    def camera_values(self, shape: Shape) -> Array:
        """The same as the peers take it, which is as floats."""
        return np.load(self.camera_input(shape)).astype(np.float32)

    @cached_property
    def device(self) -> Device | None:
        try:
            return Device()
        except Exception as error:
            self.note(
                f"No GPU peer or copy was timed, as CuPy did not start ({describe(error)}). "
                "Set PYTHON to an interpreter that has CuPy and PyTorch"
            )
            return None

    def race(
        self, result: Result, processor: Processor, ours: Array, peers: Mapping[str, Peer]
    ) -> None:
        """Times each peer and checks its output against ours."""
        self.race_with(
            result, processor, peers, lambda name, out: check_agreement(result, name, ours, out)
        )

    def race_with(
        self,
        result: Result,
        processor: Processor,
        peers: Mapping[str, Peer],
        check: Callable[[str, Array], None],
    ) -> None:
        """Times each peer, and gives its name and its output to `check`."""
        if not self.with_peers:
            return
        for name, prepare in peers.items():
            try:
                result.peers_ms[name], theirs = processor.measure(prepare())
            except PeerSkippedError as reason:
                self.note(f"{name} was skipped, as {reason}", result.name)
            except Exception as error:
                self.note(f"{name} did not run ({describe(error)})", result.name)
            else:
                check(name, theirs)


@dataclass(frozen=True)
class Row:
    name: str  # What --only matches.
    needs_gpu: bool
    run: Callable[[Harness, str], None]  # Takes the row's name, and adds one result or several.


def check_agreement(result: Result, name: str, ours: Array, theirs: Array) -> None:
    if ours.shape != theirs.shape:
        result.errors.append(f"our shape is {ours.shape}, but {name}'s is {theirs.shape}")
        return
    difference = abs(ours - theirs)
    largest = float(difference.max())
    result.differences[name] = largest if math.isfinite(largest) else None
    if not largest <= result.tolerance:  # Also true for NaN.
        place = [int(i) for i in np.unravel_index(int(difference.argmax()), ours.shape)][::-1]
        result.errors.append(
            f"differs from {name} by {largest:.3g} at {place}; {result.tolerance:.3g} is allowed"
        )


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"
