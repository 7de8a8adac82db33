"""The hard labels, soft targets and sample weights of a training run."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from .batch import Batch
from .devices import move_to_device

#: Soft targets of at most this many values are stored as a dense matrix, which is faster to index.
_MAX_DENSE_SIZE = 2**22
#: Relative to the mean. It has no effect on a float32 sum, and mixup can still divide by it.
_MIN_WEIGHT = 1e-12


@dataclass(frozen=True, eq=False)
class TargetSpec:
    """How a net's criterion takes targets.

    Class ``i`` is column ``class_columns[i]`` of ``column_count``. Hard labels are column
    indices of type ``label_dtype``.
    """

    class_columns: np.ndarray
    column_count: int
    label_dtype: torch.dtype
    device: torch.device

    def encode_labels(self, class_indices: np.ndarray) -> torch.Tensor:
        """Convert class indices to hard labels on the host."""
        return torch.from_numpy(self.class_columns[class_indices]).to(self.label_dtype)


class TargetStore:
    """The targets of every sample: hard labels until :meth:`set_soft_targets` is called.

    With soft targets, ``labels`` is resampled from them in each epoch. Code that only sees hard
    labels, such as a loss that bypasses the criterion, then optimizes the same expected loss.
    """

    def __init__(
        self, labels: np.ndarray, spec: TargetSpec, sample_weight: np.ndarray | None = None
    ) -> None:
        self.spec = spec
        self.labels = spec.encode_labels(labels)
        self.sample_weight = None
        if sample_weight is not None:
            normalized = (sample_weight / sample_weight.mean()).clip(_MIN_WEIGHT).astype(np.float32)
            self.sample_weight = move_to_device(normalized, spec.device)
        uniform = np.bincount(spec.class_columns, minlength=spec.column_count).astype(np.float32)
        self._uniform_target = move_to_device(uniform / uniform.sum(), spec.device)
        self._soft_targets: dict[str, torch.Tensor] = {}

    def set_soft_targets(self, classes: np.ndarray, probabilities: np.ndarray) -> None:
        """Give sample ``i`` the probability ``probabilities[i, j]`` of class ``classes[i, j]``.

        If a row of ``probabilities`` sums to less than 1, the remainder is distributed uniformly
        over all classes.
        """
        class_columns = self.spec.class_columns
        arrays = {
            "columns": class_columns.astype(np.int32)[classes],
            "probabilities": np.array(probabilities, dtype=np.float32, order="C"),
        }
        self._soft_targets = move_to_device(
            {name: torch.from_numpy(array) for name, array in arrays.items()}, self.spec.device
        )
        if len(classes) * self.spec.column_count <= _MAX_DENSE_SIZE:
            indices = torch.arange(len(classes), device=self.spec.device)
            self._soft_targets = {"dense": self._gather_soft_targets(indices)}

    def resample_labels(self, rng: np.random.Generator) -> None:
        """Sample ``labels`` from the soft targets, in place."""
        stored = self._soft_targets
        if not stored:
            return
        quantiles = move_to_device(rng.random((2, len(self.labels), 1), "f"), self.spec.device)
        if "dense" in stored:
            self.labels.copy_(sample_columns(stored["dense"], quantiles[0])[:, 0])
            return
        probabilities = stored["probabilities"]
        columns = stored["columns"].gather(1, sample_columns(probabilities, quantiles[0]))
        is_remainder = quantiles[0] >= probabilities.sum(1, keepdim=True)
        uniform_columns = sample_columns(self._uniform_target, quantiles[1])
        self.labels.copy_(torch.where(is_remainder, uniform_columns, columns)[:, 0])

    def get_batch(
        self, inputs: Any, labels: Any, indices: np.ndarray | None, needs_targets: bool = False
    ) -> Batch:
        """Add soft targets and weights to a batch; one-hot targets if ``needs_targets``."""
        targets = weights = device_indices = None
        labels = move_to_device(labels, self.spec.device)
        if indices is None and self.sample_weight is not None:
            raise ValueError(
                "sample_weight requires a DataLoader that keeps the order and the labels of the "
                "samples within each batch; iterator_train or its collate_fn changes them."
            )
        if indices is not None:
            device_indices = move_to_device(indices, self.spec.device)
            if self._soft_targets:
                targets = self._gather_soft_targets(device_indices)
            if self.sample_weight is not None:
                weights = self.sample_weight.index_select(0, device_indices)
        is_label_vector = isinstance(labels, torch.Tensor) and labels.numel() == len(labels)
        if targets is None and needs_targets and is_label_vector:
            targets = F.one_hot(labels.reshape(-1).long(), self.spec.column_count).float()
        return Batch(inputs, labels, targets, weights, device_indices)

    def state_dict(self) -> dict[str, Any]:
        """Return the state that changes during training."""
        return {"labels": self.labels, "soft_targets": self._soft_targets}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of :meth:`state_dict`."""
        self.labels.copy_(state["labels"])
        self._soft_targets = move_to_device(state["soft_targets"], self.spec.device)

    def _gather_soft_targets(self, indices: torch.Tensor) -> torch.Tensor:
        stored = self._soft_targets
        if "dense" in stored:
            return stored["dense"].index_select(0, indices)
        probabilities = stored["probabilities"].index_select(0, indices)
        remainder = (1 - probabilities.sum(1, keepdim=True)).clamp_min_(0)
        columns = stored["columns"].index_select(0, indices).long()
        return (remainder * self._uniform_target).scatter_add_(1, columns, probabilities)


def sample_columns(probabilities: torch.Tensor, quantiles: torch.Tensor) -> torch.Tensor:
    """Return the column at each quantile of the distributions along the last dimension."""
    cumulative = probabilities.cumsum(-1)
    # The upper bound keeps a rounding error from selecting a column of probability 0.
    bounded = quantiles.minimum(cumulative[..., -1:] * (1 - 1e-6))
    return torch.searchsorted(cumulative, bounded, right=True).clamp_max_(cumulative.shape[-1] - 1)
