"""A batch rule that weights the samples, and records the logits of the training steps."""

import numpy as np
import torch

from .._constants import Constants
from .._data.batch import Batch
from .._data.devices import move_to_device
from .._data.target_store import TargetSpec
from .outputs import convert_to_logits


class RecordingRule:
    """Multiplies each sample's weight by ``weights``, and averages its logits on the device.

    ``logits[i, j]`` is of class ``classes[i, j]``. A sample that no batch is traced to keeps its
    logits and its weight.
    """

    def __init__(
        self, classes: np.ndarray, logits: np.ndarray, spec: TargetSpec, is_probability: bool
    ) -> None:
        self._device, self._is_probability = spec.device, is_probability
        self._columns = move_to_device(
            np.ascontiguousarray(spec.class_columns[classes]), spec.device
        )
        self.set_state(logits, np.ones(len(classes)))

    def __call__(self, batch: Batch, scores: torch.Tensor) -> Batch:
        if (indices := batch.indices) is None:
            return batch
        logits = convert_to_logits(scores, self._is_probability).float()
        logits = logits.gather(1, self._columns.index_select(0, indices))
        self._logits[indices] = self._logits[indices].lerp_(logits, Constants.recording_rate)
        weights = self._weights.index_select(0, indices)
        if batch.sample_weight is not None:
            weights = weights * batch.sample_weight
        return batch._replace(sample_weight=weights)

    def get_logits(self) -> np.ndarray:
        """Return the moving average of the logits of each sample's candidate classes."""
        return self._logits.numpy(force=True).copy()

    def set_state(self, logits: np.ndarray, weights: np.ndarray) -> None:
        """Replace the recorded logits and the weights, which are scaled to a mean of 1."""
        self._logits, self._weights = (
            move_to_device(np.array(values, np.float32, order="C"), self._device)
            for values in (logits, weights / weights.mean())
        )
