"""The abstention loss, as a replacement for a net's cross-entropy criterion."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from ..losses import AbstentionLoss
from .outputs import convert_to_logits, is_distribution

_WARMUP_LOSS_RATE = 0.05


class AbstainingLoss:
    """:class:`AbstentionLoss` with the criterion's class weights, smoothing and reduction.

    While ``alpha`` is ``None`` the loss is the paper's warm-up: cross-entropy over all outputs.
    ``class_count`` is the number of outputs that stand for classes.
    """

    def __init__(self, alpha: float | None, class_count: int, is_probability: bool) -> None:
        self.alpha = alpha
        self.was_called = False
        self._class_count = class_count
        self._is_probability = is_probability
        self._loss: AbstentionLoss | None = None
        self._unpenalized_loss = AbstentionLoss(0.0)
        self._warmup_loss: torch.Tensor | None = None

    @property
    def warmup_loss(self) -> float:
        """The moving average of ``(1 - p) * CE`` over the batches of the warm-up."""
        return 0.0 if self._warmup_loss is None else float(self._warmup_loss)

    def compute_loss(self, criterion: Any, /, *args: Any, **kwargs: Any) -> torch.Tensor:
        """Return the loss for the arguments that were passed to ``criterion``."""
        self.was_called = True
        if self._loss is None:
            self._loss = AbstentionLoss(
                0.0,
                weight=criterion.weight,
                label_smoothing=getattr(criterion, "label_smoothing", 0.0),
            )
        self._loss.reduction = criterion.reduction
        logits, target = (*args, *kwargs.values())
        # skorch passes the logarithm of the output to an NLLLoss.
        if self._is_probability and not isinstance(criterion, nn.NLLLoss):
            # Some modules apply their softmax in evaluation mode only.
            logits = convert_to_logits(logits, True).where(is_distribution(logits), logits)
        if logits.shape[1] > self._class_count + 1:
            logits = torch.cat([logits[:, : self._class_count], logits[:, -1:]], dim=1)
        if self.alpha is None:
            return self._compute_warmup_loss(self._loss, logits, target)
        self._loss.alpha = self.alpha
        return self._loss.forward(logits, target)

    def state_dict(self) -> dict[str, Any]:
        """Return the state that changes during training."""
        return {"alpha": self.alpha, "warmup_loss": self._warmup_loss}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of :meth:`state_dict`."""
        self.alpha, self._warmup_loss = state["alpha"], state["warmup_loss"]

    def _compute_warmup_loss(
        self, settings: AbstentionLoss, logits: torch.Tensor, target: torch.Tensor
    ) -> torch.Tensor:
        if logits.requires_grad:
            current = self._unpenalized_loss.forward(logits.detach(), target)
            previous = current if self._warmup_loss is None else self._warmup_loss.to(current)
            self._warmup_loss = previous.lerp(current, _WARMUP_LOSS_RATE)
        return F.cross_entropy(
            logits,
            F.pad(target, (0, 1)) if target.is_floating_point() else target,
            None if settings.weight is None else F.pad(settings.weight, (0, 1)),
            reduction=settings.reduction,
            label_smoothing=settings.label_smoothing,
        )
