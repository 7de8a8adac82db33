"""Losses for noisy labels, for skorch nets and for plain torch.

Both take logits. They subclass :class:`~torch.nn.CrossEntropyLoss`, which is how
skorch knows to apply a softmax in ``predict_proba``.
"""

from math import inf, log

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ._parameters import check_number, check_option

__all__ = ["AbstentionLoss", "GeneralizedCrossEntropy"]

_REDUCTIONS = ("mean", "sum", "none")


class GeneralizedCrossEntropy(nn.CrossEntropyLoss):
    """The Lq loss of Zhang and Sabuncu (NeurIPS 2018).

    A sample whose label has probability ``p`` has the loss ``(1 - p**q) / q``. Its gradient
    is cross-entropy's times ``p**q``, which down-weights labels of low probability.
    Targets are class indices, or class probabilities of the logits' shape.

    Parameters
    ----------
    q : float, default=0.7
        Above 0 and at most 1. Near 0 the loss is cross-entropy. At 1 it is the
        absolute error, which is the most robust to noise but converges slowly.
    truncation : float, default=None
        If set, between 0 and 1: a label with a lower probability has a constant loss
        and no gradient. Zhang and Sabuncu use 0.5. See the notes.
    weight : Tensor of shape (n_classes,), default=None
        Class weights, as in :class:`~torch.nn.CrossEntropyLoss`.
    reduction : {"mean", "sum", "none"}, default="mean"
        The reduction of the per-sample losses.

    Notes
    -----
    An untrained net gives every label a low probability, so a fixed threshold would prune
    every sample. Zhang and Sabuncu therefore start to prune late in training. A criterion
    has no access to the epoch, so this one scales each class's threshold by the class's
    maximum probability in the batch. The threshold starts low, and approaches `truncation`
    as the net's confidence in that class increases.

    Examples
    --------
    >>> from skorch import NeuralNetClassifier
    >>> from torch import nn
    >>> from sklearn_lgd.losses import GeneralizedCrossEntropy
    >>> net = NeuralNetClassifier(
    ...     nn.Linear(4, 3), criterion=GeneralizedCrossEntropy, criterion__q=0.5
    ... )
    >>> net.initialize().criterion_
    GeneralizedCrossEntropy(q=0.5, truncation=None)
    """

    def __init__(
        self,
        q: float = 0.7,
        truncation: float | None = None,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
    ) -> None:
        check_number("q", q, 0, 1, closed="right")
        check_number("truncation", truncation, 0, 1, closed="neither", also=[None])
        check_option("reduction", reduction, _REDUCTIONS)
        super().__init__(weight, reduction=reduction)
        self.q = q
        self.truncation = truncation

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        """Return the loss of logits of shape (n_samples, n_classes)."""
        log_probabilities = _promote_to_float32(input).log_softmax(dim=1)
        if self.truncation is not None:
            log_probabilities = log_probabilities.clamp(
                min=log_probabilities.detach().amax(dim=0) + log(self.truncation)
            )
        negative_losses = torch.expm1(self.q * log_probabilities) / self.q
        weight = None if self.weight is None else self.weight.to(negative_losses.dtype)
        if not target.is_floating_point():
            return F.nll_loss(negative_losses, target, weight, reduction=self.reduction)
        if target.shape != input.shape:
            raise ValueError(
                "target must be integer classes, or probabilities of the logits' "
                f"shape {tuple(input.shape)}; got floats of shape {tuple(target.shape)}."
            )
        weighted_target = target if weight is None else target * weight
        return _reduce_losses(-(weighted_target * negative_losses).sum(dim=1), self.reduction)

    def extra_repr(self) -> str:
        """Return the parameters for the module's repr."""
        return f"q={self.q}, truncation={self.truncation}"


class AbstentionLoss(nn.CrossEntropyLoss):
    """The abstaining loss of Thulasidasan et al. (ICML 2019).

    The last logit is the abstention class. With ``p`` its probability, a sample's loss is
    ``(1 - p) * CE + alpha * log(1 / (1 - p))``, where CE is the cross-entropy over
    the real classes alone. Abstention lowers the loss once CE exceeds `alpha`.
    Targets are indices of the real classes, or probabilities over them. As in torch,
    samples with the target -100 are ignored.

    Parameters
    ----------
    alpha : float
        The penalty for abstaining, 0 or more. It may be reassigned between steps.
    weight : Tensor of shape (n_classes,), default=None
        Weights of the real classes. They scale both terms, so they change a sample's
        weight, and not its optimal abstention probability.
    label_smoothing : float, default=0.0
        As in :class:`~torch.nn.CrossEntropyLoss`, over the real classes.
    reduction : {"mean", "sum", "none"}, default="mean"
        The reduction of the per-sample losses.

    Examples
    --------
    Both samples have a label of low probability. The second abstains:

    >>> import torch
    >>> from sklearn_lgd.losses import AbstentionLoss
    >>> logits = torch.tensor([[4.0, 0.0, -9.0], [4.0, 0.0, 6.0]])
    >>> AbstentionLoss(0.5, reduction="none")(logits, torch.tensor([1, 1]))
    tensor([4.0181, 1.5422])
    """

    def __init__(
        self,
        alpha: float,
        *,
        weight: Tensor | None = None,
        label_smoothing: float = 0.0,
        reduction: str = "mean",
    ) -> None:
        check_number("alpha", alpha, 0, inf)
        check_number("label_smoothing", label_smoothing, 0, 1)
        check_option("reduction", reduction, _REDUCTIONS)
        super().__init__(weight, reduction=reduction, label_smoothing=label_smoothing)
        self.alpha = alpha

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        """Return the loss of logits of shape (n_samples, n_classes + 1)."""
        logits, abstention_logit = _promote_to_float32(input).split([input.shape[1] - 1, 1], dim=1)
        weight = None if self.weight is None else self.weight.to(logits.dtype)
        cross_entropy = F.cross_entropy(
            logits, target, weight, reduction="none", label_smoothing=self.label_smoothing
        )
        # Compute log(1 - p) from the logits, because 1 - p rounds to 0 as p approaches 1.
        log_acceptance = F.logsigmoid(logits.logsumexp(dim=1) - abstention_logit.squeeze(1))
        classification_losses = log_acceptance.exp() * cross_entropy
        if target.is_floating_point():
            if weight is not None:
                log_acceptance = log_acceptance * (target * weight).sum(dim=1)
            losses = classification_losses.sub(log_acceptance, alpha=self.alpha)
            return _reduce_losses(losses, self.reduction)
        sample_weight = target != self.ignore_index
        if weight is not None:
            sample_weight = sample_weight * weight[target * sample_weight]
        losses = classification_losses.sub(sample_weight * log_acceptance, alpha=self.alpha)
        # As in torch, the mean is weighted for class indices only.
        if self.reduction == "mean":
            return losses.sum() / sample_weight.sum()
        return _reduce_losses(losses, self.reduction)

    def extra_repr(self) -> str:
        """Return the parameters for the module's repr."""
        return f"alpha={self.alpha}"


def _promote_to_float32(logits: Tensor) -> Tensor:
    return logits.float() if logits.element_size() < 4 else logits


def _reduce_losses(losses: Tensor, reduction: str) -> Tensor:
    if reduction == "none":
        return losses
    return losses.mean() if reduction == "mean" else losses.sum()
