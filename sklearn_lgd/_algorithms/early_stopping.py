"""Score each evaluation on the reverse samples, keep the best, and decide when to stop."""

from typing import Any

import numpy as np

from .calibration import compute_log_likelihood, maximize_likelihood
from .constants import Constants
from .memorization import ControlGroup, remove_memorization_bias
from .top_k_logits import GIVEN, SHIFTED, TopKLogits

#: With a lower scale, a net that has memorized all labels would score like a calibrated one.
_MIN_LOGIT_SCALE = 0.8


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
    """Return the geometric mean probability of the reverse samples' given labels.

    Training never saw these labels, so this is a held-out likelihood once the memorization bias
    of the shifted labels is removed. Slight overconfidence is removed too, so that a net
    whose accuracy still rises is not stopped. Without reverse samples, all samples are scored.
    """
    weights = None
    if control.is_reverse.any():
        logits = remove_memorization_bias(logits[control.is_reverse], bias, SHIFTED)
        weights = control.reverse_weights
    is_given = np.arange(logits.logits.shape[1]) == GIVEN
    scale = maximize_likelihood(
        logits.logits, is_given, weights, lower_bound=_MIN_LOGIT_SCALE, upper_bound=1
    )
    return float(np.exp(compute_log_likelihood(scale * logits.logits, is_given, weights)))


class EarlyStopping:
    """Tracks the best score from ``min_epoch`` on. ``patience`` is in epochs, or "auto"."""

    def __init__(self, patience: int | str | None, min_epoch: int, constants: Constants) -> None:
        self.patience = patience
        self.min_epoch = min_epoch
        self.constants = constants
        self.best_score = -np.inf
        self.best_epoch = self.best_step = 0
        self.is_above_chance = self.is_trained = False

    def update(
        self, score: float, epoch: int, step: int, *, bias: float, is_above_chance: bool
    ) -> bool:
        """Record an evaluation with its memorization ``bias``; return whether it is the best."""
        constants = self.constants
        self.is_above_chance |= is_above_chance
        # On few samples, a net that has hardly trained can have the best score by chance.
        self.is_trained |= (
            step >= constants.patience_steps or bias >= constants.memorization_bias_range[1]
        )
        if self.is_trained and epoch >= self.min_epoch:
            if score <= self.best_score:
                return False
            self.best_score = score
        self.best_epoch, self.best_step = epoch, step
        return True

    def should_stop(self, epoch: int, step: int) -> bool:
        """Return whether the patience has run out at the end of ``epoch``."""
        constants, idle_epochs = self.constants, epoch - self.best_epoch
        if self.patience != "auto":
            return self.patience is not None and idle_epochs >= int(self.patience)
        # Some nets stay at chance accuracy for several epochs before they learn.
        min_patience = (
            constants.patience_epochs if self.is_above_chance else constants.chance_patience_epochs
        )
        return (
            idle_epochs >= max(min_patience, constants.patience_fraction * self.best_epoch)
            and step - self.best_step >= constants.patience_steps
        )

    def has_peaked(self, step: int) -> bool:
        """Return whether training has gone on for ``patience_fraction`` beyond the best step."""
        return step >= (1 + self.constants.patience_fraction) * self.best_step

    def state_dict(self) -> dict[str, Any]:
        """Return the state that :meth:`update` changes."""
        names = ("best_score", "best_epoch", "best_step", "is_above_chance", "is_trained")
        return {name: getattr(self, name) for name in names}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of :meth:`state_dict`."""
        vars(self).update(state)
