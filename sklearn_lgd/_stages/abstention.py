"""The abstention penalty of each epoch, abstention as evidence, and its threshold."""

import warnings

import numpy as np

from .._algorithms import abstention
from .._algorithms.training_data import TrainingData
from .._training.abstaining_loss import AbstainingLoss
from .._training.trainer import Progress
from .config import AbstentionConfig
from .training import FitContext


class AbstentionSchedule:
    """Sets the ``alpha`` of ``loss`` for each epoch of selection."""

    def __init__(
        self, loss: AbstainingLoss, config: AbstentionConfig, data: TrainingData, max_epochs: int
    ) -> None:
        self.warmup_epochs = _count_warmup_epochs(config, max_epochs)
        self._loss = loss
        self._config = config
        self._data = data
        self._max_epochs = max_epochs
        loss.alpha = self._compute_alpha(epoch=1, cross_entropy=0.0)

    def reduce_batch(self, logits: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each sample's cross-entropy, and whether the net abstains on it."""
        losses = abstention.compute_cross_entropy(logits, self._data.given_labels[indices])
        return losses, abstention.decide_abstention(logits)

    def update(
        self, progress: Progress, losses: np.ndarray, abstains: np.ndarray
    ) -> dict[str, float]:
        """Return the metrics of an evaluation, and set the next epoch's ``alpha``."""
        alpha = np.nan if self._loss.alpha is None else self._loss.alpha
        if progress.is_epoch_end:
            self._loss.alpha = self._compute_alpha(progress.epoch + 1, float(losses.mean()))
        return {"alpha": alpha, "abstention_rate": float(abstains.mean())}

    def _compute_alpha(self, epoch: int, cross_entropy: float) -> float | None:
        if epoch <= self.warmup_epochs:
            return None
        if self._config.alpha == "ramp":
            return abstention.compute_ramp_alpha(
                self._loss.warmup_loss, epoch, self.warmup_epochs, self._max_epochs
            )
        return compute_constant_alpha(self._config, self._data.class_count, cross_entropy)


def compute_constant_alpha(
    config: AbstentionConfig, class_count: int, cross_entropy: float
) -> float:
    """Return the penalty for any ``alpha`` except "ramp", given the net's mean loss."""
    if config.alpha == "auto":
        return abstention.compute_auto_alpha(class_count, cross_entropy)
    return float(config.alpha)


def check_abstentions(abstains: np.ndarray, fit: FitContext) -> np.ndarray | None:
    """Return ``abstains``, or ``None`` with a warning if they are too many to mark label issues."""
    config = fit.config
    assert config.abstention is not None
    if (abstention_rate := np.average(abstains, weights=fit.data.weights)) > 0.5:
        warnings.warn(
            f"With alpha={config.abstention.alpha!r}, the net abstains on {abstention_rate:.0%} of "
            "the training samples, so abstentions are not reported as label issues. Raise alpha, "
            "or check that X predicts y.",
            stacklevel=3,
        )
        return None
    return abstains


def estimate_abstention_threshold(fit: FitContext) -> float | None:
    """Return the score that the fraction ``abstention_rate`` of the held-out samples exceeds."""
    if fit.config.abstention is None or (rate := fit.config.abstention.abstention_rate) is None:
        return None
    held_out = fit.split.held_out_indices
    (scores,) = fit.net.predict_in_batches(
        held_out if len(held_out) else fit.data.sample_indices,
        lambda logits, _: (abstention.compute_abstention_scores(logits),),
    )
    return abstention.find_rate_threshold(scores, rate)


def _count_warmup_epochs(config: AbstentionConfig, max_epochs: int) -> int:
    if config.warmup == "auto":
        return 0 if config.alpha == "auto" else min(max(max_epochs // 10, 1), max_epochs - 1)
    if int(config.warmup) >= max_epochs:
        raise ValueError(
            f"warmup={config.warmup} leaves no epoch to learn abstention in; it must be "
            f"below the net's max_epochs={max_epochs}."
        )
    return int(config.warmup)
