"""One training batch."""

from typing import Any, NamedTuple

import torch


class Batch(NamedTuple):
    """The inputs of one step, with everything that the loss needs about them.

    ``labels`` are the hard labels that the net's own code receives. ``targets`` holds a
    distribution over the output columns for each sample, or ``None`` to train on ``labels``.
    ``indices`` are the samples' indices, on the device, or ``None`` if the loader hides them.
    """

    inputs: Any
    labels: Any
    targets: torch.Tensor | None = None
    sample_weight: torch.Tensor | None = None
    indices: torch.Tensor | None = None
