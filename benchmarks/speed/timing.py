"""Interleaved timing, so that drift in a machine's speed affects all contenders equally."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch


class Comparison(NamedTuple):
    """The seconds of an operation of this package, and of its reference."""

    operation: str
    reference: str
    seconds: float
    reference_seconds: float


@dataclass(frozen=True)
class Settings:
    """``quick`` uses a hundredth of the samples and one repeat, to check that the code runs."""

    device: str = "cpu"
    quick: bool = False
    data_directory: Path = Path()

    def scale_count(self, n_samples: int) -> int:
        return max(n_samples // 100, min(n_samples, 200)) if self.quick else n_samples

    def read_clock(self) -> float:
        """Return the time after the device has finished its queued work."""
        if self.device.startswith("cuda"):
            torch.cuda.synchronize(self.device)
        return time.perf_counter()

    def time_call(self, function: Callable[[], object]) -> float:
        start = self.read_clock()
        function()
        return self.read_clock() - start

    def time_interleaved(self, n_repeats: int, *functions: Callable[[], object]) -> list[float]:
        """Return the median seconds of each function."""
        return self.measure_interleaved(n_repeats, [partial(self.time_call, f) for f in functions])

    def measure_interleaved(
        self, n_repeats: int, measures: Sequence[Callable[[], float]], max_seconds: float = np.inf
    ) -> list[float]:
        """Return the median of the seconds that each of ``measures`` returns.

        Odd repeats run in reverse order. A first repeat of ``max_seconds`` or more is the only one.
        """
        seconds = [[measure() for measure in measures]]
        if not self.quick and sum(seconds[0]) < max_seconds:
            for repeat in range(1, n_repeats):
                step = -1 if repeat % 2 else 1
                seconds.append([measure() for measure in measures[::step]][::step])
        return np.median(seconds, axis=0).tolist()
