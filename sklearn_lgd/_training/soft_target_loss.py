"""The expected loss under soft targets, for any criterion."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from .._data.batch import Batch
from .._data.devices import move_to_device
from .._data.target_store import sample_columns
from ..losses import GeneralizedCrossEntropy

type LossFunction = Callable[..., torch.Tensor]

#: Labels sampled from each target when the criterion accepts only hard labels.
_REPEAT_COUNT = 16
_SOFT_TARGET_CRITERIA = (nn.CrossEntropyLoss, GeneralizedCrossEntropy)


class SoftTargetLoss:
    """Substitutes a batch's soft targets for its labels in a call of the criterion."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._sampled_batch: Batch | None = None
        self._sampled_labels = torch.empty(0)
        self._reduction_factor: torch.Tensor | None = None

    def compute_loss(
        self,
        batch: Batch,
        criterion: Any,
        forward: LossFunction,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> torch.Tensor:
        """Return ``forward(*args, **kwargs)`` with the batch's labels replaced by its targets."""
        assert batch.targets is not None
        arguments = (*args, *kwargs.values())
        labels = next((a for a in arguments[1:] if _holds_labels(a, batch.labels)), None)
        if labels is None:
            return forward(*args, **kwargs)
        output = arguments[0]
        if type(criterion) in (nn.BCEWithLogitsLoss, nn.BCELoss):
            return forward(output, batch.targets[:, 1].reshape(labels.shape).to(labels.dtype))
        if type(criterion) in _SOFT_TARGET_CRITERIA and criterion.ignore_index < 0:
            dtype = torch.promote_types(output.dtype, batch.targets.dtype)
            loss = forward(output, batch.targets.to(dtype))
            if criterion.weight is not None and criterion.reduction == "mean":
                # torch divides by the total weight for hard labels, but not for soft targets.
                return loss / (batch.targets * criterion.weight).sum(1).mean()
            return loss
        return self._compute_sampled_loss(batch, labels, forward, args, kwargs)

    def _compute_sampled_loss(
        self, batch: Batch, labels: torch.Tensor, forward: LossFunction, args: Any, kwargs: Any
    ) -> torch.Tensor:
        """Average the loss over labels at evenly spaced quantiles of each target."""
        assert batch.targets is not None
        sample_count = len(labels)
        if self._sampled_batch is not batch:
            # A line search evaluates one batch many times, and needs the same labels.
            offsets = self._rng.random((sample_count, 1), dtype=np.float32)
            quantiles = (np.arange(_REPEAT_COUNT, dtype=np.float32) + offsets) / _REPEAT_COUNT
            columns = sample_columns(batch.targets, move_to_device(quantiles, labels.device))
            self._sampled_batch, self._sampled_labels = batch, columns.T.flatten()

        def call_repeated(repeated_labels: torch.Tensor) -> torch.Tensor:
            def repeat(value: Any) -> Any:
                return repeated_labels if value is labels else _repeat(value, sample_count)

            return forward(*map(repeat, args), **{k: repeat(v) for k, v in kwargs.items()})

        if self._reduction_factor is None:
            # A criterion that sums over samples grows with the repetitions; a mean does not.
            with torch.no_grad():
                repeated_loss = call_repeated(_repeat(labels, sample_count)).sum()
                ratio = repeated_loss / forward(*args, **kwargs).sum()
            self._reduction_factor = torch.where(ratio > _REPEAT_COUNT / 2, _REPEAT_COUNT, 1)
        loss = call_repeated(self._sampled_labels.reshape(-1, *labels.shape[1:]).to(labels.dtype))
        if loss.ndim:
            return loss.unflatten(0, (_REPEAT_COUNT, sample_count)).mean(0)
        return loss / self._reduction_factor


def _holds_labels(argument: Any, labels: torch.Tensor) -> bool:
    """Return whether ``argument`` is ``labels``, or a copy in any shape or dtype."""
    if argument is labels:
        return True
    if not isinstance(argument, torch.Tensor) or argument.numel() != labels.numel():
        return False
    return bool((argument.reshape(-1) == labels.reshape(-1).to(argument.device)).all())


def _repeat(value: Any, sample_count: int) -> Any:
    """Repeat every tensor in ``value`` that has one entry per sample."""
    if isinstance(value, dict):
        return type(value)(**{name: _repeat(entry, sample_count) for name, entry in value.items()})
    if isinstance(value, tuple | list):
        entries = (_repeat(entry, sample_count) for entry in value)
        return getattr(value, "_make", type(value))(entries)
    if isinstance(value, torch.Tensor) and value.shape[:1] == (sample_count,):
        return value.repeat(_REPEAT_COUNT, *[1] * (value.ndim - 1))
    return value
