"""The two places where peers run, each with its own arrays and its own clock."""

import statistics
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any  # NumPy's, CuPy's or PyTorch's.
Work = Callable[[], Array]

MAX_REPEATS = 30


class Processor(ABC):
    budget_ms: float  # About how long the timed repeats of one piece of work may take in all.

    @abstractmethod
    def array(self, data: Array) -> Array:
        """The data as this processor's kind of array."""

    @abstractmethod
    def times_ms(self, work: Work, repeats: int) -> list[float]: ...

    def measure(self, work: Work) -> tuple[float, Array]:
        """The median time of warm runs, and the output."""
        output = self.array(work())  # Compiles, plans and allocates.
        times = self.times_ms(work, 1)
        repeats = min(MAX_REPEATS, int(self.budget_ms / max(times[0], 1e-3)))
        if repeats > 0:
            times += self.times_ms(work, max(repeats, 2))
        return statistics.median(times), output


class Host(Processor):
    budget_ms = 700

    def array(self, data: Array) -> Array:
        return np.asarray(data)

    def times_ms(self, work: Work, repeats: int) -> list[float]:
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            work()
            times.append(1e3 * (time.perf_counter() - start))
        return times


class Device(Processor):
    """The first GPU. CuPy, PyTorch and NPP all use its default stream, which the events time."""

    budget_ms = 80

    def __init__(self) -> None:
        import cupy

        self._cupy = cupy
        cupy.cuda.Device().synchronize()

    def array(self, data: Array) -> Array:
        if isinstance(data, np.ndarray | self._cupy.ndarray):
            return self._cupy.asarray(data)
        return self._cupy.from_dlpack(data)

    def times_ms(self, work: Work, repeats: int) -> list[float]:
        cuda = self._cupy.cuda
        events = [cuda.Event() for _ in range(repeats + 1)]
        # Queued without waiting, so that Python's share of a call hides behind the previous one.
        events[0].record()
        for event in events[1:]:
            work()
            event.record()
        events[-1].synchronize()
        return [float(cuda.get_elapsed_time(events[i], events[i + 1])) for i in range(repeats)]

    def copy_ms(self, source: Array) -> float:
        target = self._cupy.empty_like(source)

        def copy() -> Array:
            target.data.copy_from_device_async(source.data, source.nbytes)
            return target

        return self.measure(copy)[0]

    def release_memory(self) -> None:
        """Empties the peers' pools, so that the next gpuimg process finds the memory free."""
        self._cupy.get_default_memory_pool().free_all_blocks()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()
