"""The expected loss under soft targets and sample weights, for any criterion."""

from collections.abc import Callable
from dataclasses import dataclass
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
_BINARY_CRITERIA = (nn.BCEWithLogitsLoss, nn.BCELoss)
#: Criteria that are known to return each sample's loss with ``reduction="none"``.
_PER_SAMPLE_CRITERIA = (*_SOFT_TARGET_CRITERIA, *_BINARY_CRITERIA, nn.NLLLoss)


@dataclass
class _CriterionCall:
    """A call of the criterion, in which ``labels`` is one of the arguments."""

    forward: LossFunction
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    labels: torch.Tensor

    def compute_loss(self) -> torch.Tensor:
        return self.forward(*self.args, **self.kwargs)

    def compute_resampled_loss(self, offsets: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Return the loss of the samples at ``offsets`` in the batch, with ``labels``."""

        def select(value: Any) -> Any:
            if value is self.labels:
                return labels.reshape(-1, *value.shape[1:]).to(value.dtype)
            return _select_samples(value, offsets, len(self.labels))

        kwargs = {name: select(value) for name, value in self.kwargs.items()}
        return self.forward(*map(select, self.args), **kwargs)


class SoftTargetLoss:
    """Substitutes a batch's soft targets for its labels in a call of the criterion.

    Sample weights change only the value of the result, which a line search and the history
    read. :meth:`Objective.settle_batch` applies them to the gradient.
    """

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
        """Return ``forward(*args, **kwargs)`` for the batch's targets and sample weights."""
        arguments = (*args, *kwargs.values())
        labels = next((a for a in arguments[1:] if _holds_labels(a, batch.labels)), None)
        if labels is None:
            return forward(*args, **kwargs)
        call, weights = _CriterionCall(forward, args, kwargs, labels), batch.sample_weight
        if weights is None:
            return self._compute_unweighted_loss(batch, criterion, call)
        if type(criterion) not in _PER_SAMPLE_CRITERIA:
            loss = self._compute_unweighted_loss(batch, criterion, call)
            return self._weight_value(loss, batch, call)
        reduction, criterion.reduction = criterion.reduction, "none"
        try:
            losses = self._compute_unweighted_loss(batch, criterion, call)
        finally:
            criterion.reduction = reduction
        losses = self._weight_value(losses, batch, call)
        if reduction == "mean":
            return _normalize_class_weights(losses.mean(), batch, criterion)
        return losses.sum() if reduction == "sum" else losses

    def _compute_unweighted_loss(
        self, batch: Batch, criterion: Any, call: _CriterionCall
    ) -> torch.Tensor:
        if batch.targets is None:
            return call.compute_loss()
        output, labels = (*call.args, *call.kwargs.values())[0], call.labels
        if type(criterion) in _BINARY_CRITERIA:
            return call.forward(output, batch.targets[:, 1].reshape(labels.shape).to(labels.dtype))
        if type(criterion) in _SOFT_TARGET_CRITERIA and criterion.ignore_index < 0:
            dtype = torch.promote_types(output.dtype, batch.targets.dtype)
            loss = call.forward(output, batch.targets.to(dtype))
            is_mean = criterion.reduction == "mean"
            return _normalize_class_weights(loss, batch, criterion) if is_mean else loss
        loss = call.compute_resampled_loss(_repeat_offsets(labels), self._sample_labels(batch))
        if loss.ndim:
            return loss.unflatten(0, (_REPEAT_COUNT, -1)).mean(0)
        return loss / self._get_reduction_factor(call)

    def _weight_value(self, loss: torch.Tensor, batch: Batch, call: _CriterionCall) -> torch.Tensor:
        """Return ``loss`` with the weighted value and its own gradient."""
        weights, value = batch.sample_weight, loss.detach()
        assert weights is not None
        if loss.shape[:1] == weights.shape:
            return loss.addcmul(value, weights.reshape(-1, *[1] * (loss.ndim - 1)) - 1)
        # The criterion reduces the batch, so samples are repeated in proportion to their weights.
        slots = torch.arange(_REPEAT_COUNT * len(weights), device=weights.device)
        offsets = sample_columns(weights, (slots + 0.5) * weights.mean() / _REPEAT_COUNT)
        if batch.targets is None:
            labels = call.labels[offsets]
        else:
            labels = self._sample_labels(batch)[slots % _REPEAT_COUNT, offsets]
        with torch.no_grad():
            mean = call.compute_resampled_loss(offsets, labels) / self._get_reduction_factor(call)
        return loss + (weights.mean() * mean - value)

    def _sample_labels(self, batch: Batch) -> torch.Tensor:
        """Return labels at evenly spaced quantiles of the targets, with one column per sample."""
        assert batch.targets is not None
        if self._sampled_batch is not batch:
            # A line search evaluates one batch many times, and needs the same labels.
            offsets = self._rng.random((len(batch.targets), 1), dtype=np.float32)
            quantiles = (np.arange(_REPEAT_COUNT, dtype=np.float32) + offsets) / _REPEAT_COUNT
            columns = sample_columns(batch.targets, move_to_device(quantiles, batch.targets.device))
            self._sampled_batch, self._sampled_labels = batch, columns.T
        return self._sampled_labels

    def _get_reduction_factor(self, call: _CriterionCall) -> torch.Tensor:
        """Return the factor by which repeating the samples scales the loss: 1 for a mean."""
        if self._reduction_factor is None:
            offsets = _repeat_offsets(call.labels)
            with torch.no_grad():
                repeated_loss = call.compute_resampled_loss(offsets, call.labels[offsets])
                ratio = repeated_loss.sum() / call.compute_loss().sum()
            self._reduction_factor = torch.where(ratio > _REPEAT_COUNT / 2, _REPEAT_COUNT, 1)
        return self._reduction_factor


def _normalize_class_weights(loss: torch.Tensor, batch: Batch, criterion: Any) -> torch.Tensor:
    """Divide a mean over samples by their mean class weight, as torch does for hard labels."""
    if criterion.weight is None or type(criterion) in _BINARY_CRITERIA:
        return loss
    if batch.targets is None:
        return loss / criterion.weight[batch.labels].mean()
    return loss / (batch.targets * criterion.weight).sum(1).mean()


def _repeat_offsets(labels: torch.Tensor) -> torch.Tensor:
    return torch.arange(len(labels), device=labels.device).repeat(_REPEAT_COUNT)


def _holds_labels(argument: Any, labels: torch.Tensor) -> bool:
    """Return whether ``argument`` is ``labels``, or a copy in any shape or dtype."""
    if argument is labels:
        return True
    if not isinstance(argument, torch.Tensor) or argument.numel() != labels.numel():
        return False
    return bool((argument.reshape(-1) == labels.reshape(-1).to(argument.device)).all())


def _select_samples(value: Any, offsets: torch.Tensor, sample_count: int) -> Any:
    """Index every tensor in ``value`` that has one entry per sample."""
    if isinstance(value, dict):
        entries = {k: _select_samples(entry, offsets, sample_count) for k, entry in value.items()}
        return type(value)(**entries)
    if isinstance(value, tuple | list):
        items = (_select_samples(entry, offsets, sample_count) for entry in value)
        return getattr(value, "_make", type(value))(items)
    if isinstance(value, torch.Tensor) and value.shape[:1] == (sample_count,):
        return value.index_select(0, offsets.to(value.device))
    return value
