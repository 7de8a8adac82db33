"""Score each evaluation on the reverse samples, keep the best, and decide when to stop."""

from typing import Any

import numpy as np

from .._constants import Constants
from .memorization import ControlGroup, remove_memorization_bias
from .top_k_logits import GIVEN, SHIFTED, TopKLogits


def compute_lor_metrics(
    predicted: np.ndarray, logits: TopKLogits, is_reverse: np.ndarray
) -> dict[str, float]:
    """Return the accuracies of Algorithm 1 and their ratio, in which 0 counts as half a sample."""
    is_given, is_shifted = (predicted == logits.classes[:, column] for column in (GIVEN, SHIFTED))
    reverse_count = int(is_reverse.sum()) or np.nan
    leftover_accuracy = float(is_given[~is_reverse].mean())
    reverse_accuracy = int(is_shifted[is_reverse].sum()) / reverse_count
    return {
        "leftover_acc": leftover_accuracy,
        "reverse_acc": reverse_accuracy,
        "original_acc": int(is_given[is_reverse].sum()) / reverse_count,
        "lor": leftover_accuracy / max(reverse_accuracy, 0.5 / reverse_count),
    }


def compute_guarded_score(logits: TopKLogits, control: ControlGroup, bias: float) -> float:
    """Return the mean spherical score, ``p[y] / |p|``, of the reverse samples' given labels.

    Training never saw these labels, so it is a held-out score once the memorization bias of the
    shifted labels is removed. It is proper like the log loss, but bounded, so that incorrect labels
    do not favor an untrained net. Without reverse samples, all samples are scored.
    """
    weights = None
    if control.is_reverse.any():
        logits = remove_memorization_bias(logits[control.is_reverse], bias, SHIFTED)
        weights = control.reverse_weights
    return float(np.average(np.sqrt(logits.compute_probabilities(2)[:, GIVEN]), weights=weights))


def is_above_chance(logits: TopKLogits) -> bool:
    """Return whether the balanced accuracy exceeds that of the same predictions, shuffled.

    Each probability is relative to its class's mean, so that a rare class is predicted too.
    """
    probabilities, classes = logits.compute_prior(), logits.classes.astype(np.intp)
    totals = np.bincount(classes.ravel("F"), probabilities.ravel("F"))
    predicted, labels = logits.select_classes(probabilities / totals[classes]), logits.given_labels
    sizes = np.bincount(labels, minlength=predicted.max() + 1)[labels]
    chance = np.bincount(predicted, minlength=labels.max() + 1)[labels] / len(labels)
    gain = (((predicted == labels) - chance) / sizes).sum()
    standard_error = np.sqrt((chance * (1 - chance) / sizes**2).sum())
    return bool(gain > Constants.significance_threshold * standard_error)


class EarlyStopping:
    """Tracks the best score from ``min_epoch`` on. ``patience`` is in epochs, or "auto"."""

    def __init__(self, patience: int | str | None, min_epoch: int) -> None:
        self.patience = patience
        self.min_epoch = min_epoch
        self.best_score = -np.inf
        self.best_epoch = self.best_step = 0
        self.is_above_chance = False

    def update(self, score: float, epoch: int, step: int, is_above_chance: bool) -> bool:
        """Record an evaluation, and return whether it is the best."""
        self.is_above_chance |= is_above_chance
        if epoch >= self.min_epoch:
            if score <= self.best_score:
                return False
            self.best_score = score
        self.best_epoch, self.best_step = epoch, step
        return True

    def should_stop(self, epoch: int, step: int) -> bool:
        """Return whether the patience has run out at the end of ``epoch``."""
        if self.patience != "auto":
            return self.patience is not None and epoch - self.best_epoch >= int(self.patience)
        step_count = np.clip(self.best_step, Constants.patience_steps / 2, Constants.patience_steps)
        has_waited = bool(step - self.best_step >= step_count)
        # Some nets stay at chance accuracy for several epochs before they learn.
        return self.is_above_chance and has_waited and self.has_peaked(step)

    def has_peaked(self, step: int) -> bool:
        """Return whether training has gone on for ``training_fraction`` beyond the best step."""
        return step >= (1 + Constants.training_fraction) * self.best_step

    def state_dict(self) -> dict[str, Any]:
        """Return the state that :meth:`update` changes."""
        return dict(vars(self))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of :meth:`state_dict`."""
        vars(self).update(state)
