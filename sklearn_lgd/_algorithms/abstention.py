"""The abstention penalty, and the decisions that follow from a net's k + 1 logits."""

import numpy as np

from .._constants import Constants
from .softmax import softmax


def compute_auto_alpha(class_count: int, cross_entropy: float) -> float:
    """Return the mean loss, clipped to lie not far below that of a random label, log k.

    A sample's optimal ``1 - p`` is ``alpha / CE``, so the net abstains on samples whose labels
    are less predictable than average. Below the lower bound, it would do so on clean data too.
    """
    chance_loss = np.log(class_count)
    lower_bound = min(Constants.min_alpha_fraction * chance_loss, Constants.min_alpha)
    return float(np.clip(cross_entropy, lower_bound, chance_loss))


def compute_ramp_alpha(warmup_loss: float, epoch: int, warmup: int, max_epochs: int) -> float:
    """Return the paper's penalty: from 1/64 of the warm-up loss, linearly to 1 at the end."""
    remaining = (max_epochs - epoch) / max(max_epochs - warmup - 1, 1)
    return 1 - remaining * (1 - warmup_loss / 64)


def compute_cross_entropy(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each sample's loss over the real classes."""
    return -np.log(softmax(logits[:, :-1])[np.arange(len(labels)), labels] + 1e-12)


def compute_abstention_scores(logits: np.ndarray) -> np.ndarray:
    """Return one minus the largest probability of a real class, which ranks better than ``p``."""
    return 1 - softmax(logits.astype(np.float64))[:, :-1].max(axis=1)


def decide_abstention(logits: np.ndarray, threshold: float | None = None) -> np.ndarray:
    """Return whether each score exceeds ``threshold``, or else the extra output is the largest."""
    if threshold is None:
        return logits.argmax(axis=1) == logits.shape[1] - 1
    return compute_abstention_scores(logits) > threshold


def find_rate_threshold(scores: np.ndarray, rate: float) -> float:
    """Return the score that is exceeded by the fraction of ``scores`` nearest to ``rate``."""
    if rate in (0, 1):
        return np.inf if rate == 0 else -np.inf
    values, counts = np.unique(scores, return_counts=True)
    exceeding = 1 - np.cumsum(counts) / len(scores)
    return float(values[np.abs(exceeding - rate).argmin()])
