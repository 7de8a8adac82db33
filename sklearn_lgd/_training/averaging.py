"""An exponential moving average of a net's weights."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from .._constants import Constants
from .weights import ModuleWeights, Snapshot

#: Consecutive steps are similar, so updates are accumulated until their decay is below this.
_MAX_PENDING_DECAY = 0.97
#: The size of the temporary buffer with which the average and the weights are swapped.
_SWAP_SIZE = 2**18


class ExponentialMovingAverage:
    """``average += rate * (weights - average)``, with ``rate = 1 / window``.

    The window is ``training_fraction`` of the steps, and at most ``max_averaged_steps``. torch's
    ``AveragedModel`` copies frozen parameters and turns ``-inf`` buffers into NaN.
    """

    def __init__(self, weights: ModuleWeights) -> None:
        self._weights = weights
        self._averages: Snapshot = {}
        self._step = 0
        self._pending_decay = 1.0

    def add(self, indices: Iterable[int]) -> None:
        """Start to average these tensors, unless they are sparse or hold integers or infinities."""
        for index in indices:
            tensor = self._weights[index]
            is_inexact = tensor.is_floating_point() or tensor.is_complex()
            if is_inexact and tensor.layout == torch.strided and tensor.isfinite().all():
                # Half precision would round small updates to zero.
                dtype = torch.promote_types(tensor.dtype, torch.float32)
                self._averages[index] = tensor.to(dtype, copy=True)

    def step(self) -> None:
        """Account for one optimizer step."""
        window = min(1 + Constants.training_fraction * self._step, Constants.max_averaged_steps)
        self._step += 1
        self._pending_decay *= 1 - 1 / window
        if self._pending_decay < _MAX_PENDING_DECAY:
            self._update()

    @contextmanager
    def apply(self) -> Iterator[None]:
        """Put the average into the modules inside the block."""
        self._update()
        # A swap needs no copy, but would round the average of a half-precision tensor.
        originals = {
            index: self._weights[index].clone()
            for index, average in self._averages.items()
            if average.dtype != self._weights[index].dtype
        }
        self._weights.load({index: self._averages[index] for index in originals})
        swapped = [index for index in self._averages if index not in originals]
        self._swap(swapped)
        try:
            yield
        finally:
            self._weights.load(originals)
            self._swap(swapped)

    def load_into_modules(self) -> None:
        """Replace the weights by their average."""
        self._update()
        self._weights.load(self._averages)

    def state_dict(self) -> dict[str, Any]:
        """Return the state that changes during training."""
        return {"averages": self._averages, "step": self._step, "decay": self._pending_decay}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of :meth:`state_dict`."""
        self._step, self._pending_decay = state["step"], state["decay"]
        self._averages = {
            index: average.to(self._weights[index].device)
            for index, average in state["averages"].items()
        }

    def _update(self) -> None:
        self._weights.enter_training_mode()
        if self._pending_decay < 1:
            for index, average in self._averages.items():
                average.lerp_(self._weights[index].to(average.dtype), 1 - self._pending_decay)
        self._pending_decay = 1.0

    def _swap(self, indices: Iterable[int]) -> None:
        for index in indices:
            pair = torch.atleast_1d(self._weights[index], self._averages[index])
            chunk_count = pair[0].numel() // _SWAP_SIZE + 1
            for first, second in zip(*(tensor.chunk(chunk_count) for tensor in pair), strict=True):
                buffer = first.clone()
                first.copy_(second)
                second.copy_(buffer)
