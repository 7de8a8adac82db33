"""Interleaved timing, so that drift in a machine's speed affects all contenders equally."""

import time
from collections.abc import Callable
from dataclasses import dataclass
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

    def time_interleaved(self, n_repeats: int, *functions: Callable[[], object]) -> list[float]:
        """Return the median seconds of each function. Odd repeats run in reverse order."""
        seconds = np.empty((1 if self.quick else n_repeats, len(functions)))
        for repeat, row in enumerate(seconds):
            for index in range(len(functions))[:: -1 if repeat % 2 else 1]:
                start = self.read_clock()
                functions[index]()
                row[index] = self.read_clock() - start
        return np.median(seconds, axis=0).tolist()
