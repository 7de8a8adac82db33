"""A batch rule that weights the samples by the logits of their training steps."""

import numpy as np
import torch

from .._constants import Constants
from .._data.batch import Batch
from .._data.devices import move_to_device
from .._data.target_store import TargetSpec
from .outputs import convert_to_logits


class WeightingRule:
    """Weights each sample by the posterior of its target classes, and averages its logits.

    The posterior is that of the last :meth:`set_state`, times ``exp(gain * (z - average))`` for
    the step's logits ``z``. Column ``j`` of sample ``i`` is class ``classes[i, j]``. A batch that
    is not traced to its samples is left unweighted.
    """

    def __init__(
        self, classes: np.ndarray, spec: TargetSpec, is_probability: bool, gain: float
    ) -> None:
        self._is_probability, self._gain = is_probability, gain
        columns = np.ascontiguousarray(spec.class_columns[classes])
        self._columns = move_to_device(columns, spec.device)

    def __call__(self, batch: Batch, scores: torch.Tensor) -> Batch:
        if (indices := batch.indices) is None:
            return batch
        # A binary net may return its one score as a column.
        logits = convert_to_logits(
            scores.squeeze(1) if scores.ndim == 2 else scores, self._is_probability
        ).float()
        logits = logits.gather(1, self._columns.index_select(0, indices))
        average, log_posterior, is_target = self._state.index_select(1, indices)
        posterior = log_posterior.add(logits - average, alpha=self._gain).softmax(1)
        self._state[0, indices] = average.lerp(logits, Constants.recording_rate)
        # The floor keeps a batch without any target from dividing by 0.
        weights = (posterior * is_target).sum(1).clamp_min_(1e-6)
        weights /= weights.mean()
        if batch.sample_weight is not None:
            weights *= batch.sample_weight
        return batch._replace(sample_weight=weights)

    def get_logits(self) -> np.ndarray:
        """Return the moving average of each sample's logits."""
        return self._state[0].numpy(force=True).copy()

    def set_state(self, logits: np.ndarray, posterior: np.ndarray, is_target: np.ndarray) -> None:
        """Replace the average logits, the posterior, and the mask of the target classes."""
        log_posterior = np.log(posterior + np.finfo(np.float32).tiny)
        state = np.array([logits, log_posterior, is_target], np.float32, order="C")
        self._state = move_to_device(state, self._columns.device)
