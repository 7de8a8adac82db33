"""Estimate and remove the influence of a sample's training label on its own logits.

Training on label ``t`` raises its logit by ``bias * (1 - p_t)``, where ``p_t`` is the probability
that the net would give to ``t`` without that sample: one gradient step of size ``bias``.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from .._constants import Constants
from .top_k_logits import GIVEN, SHIFTED, TopKLogits

_FIXED_POINT_ITERATIONS = 4
#: The upper end of the search for the bias, in logits.
_MAX_BIAS = 6.0


@dataclass(frozen=True, eq=False)
class ControlGroup:
    """Reverse samples, and leftover samples that are weighted to have the same classes.

    ``is_reverse`` refers to the sorted ``sample_indices``. Each array of weights sums to 1.
    """

    sample_indices: np.ndarray
    is_reverse: np.ndarray
    reverse_weights: np.ndarray
    leftover_weights: np.ndarray

    def estimate_bias(self, logits: TopKLogits, column: int) -> float:
        """Return the bias whose removal gives both sets the same mean probability in ``column``.

        The reverse samples were trained on column ``SHIFTED``, the leftover ones on ``GIVEN``.
        """
        if not self.is_reverse.any():
            return 0.0
        reverse_mean = _create_mean_function(
            logits[self.is_reverse], self.reverse_weights, SHIFTED, column
        )
        leftover_mean = _create_mean_function(
            logits[~self.is_reverse], self.leftover_weights, GIVEN, column
        )
        sign = 1 if column == SHIFTED else -1
        return _solve_bias(lambda x: sign * (reverse_mean(x) - leftover_mean(x)))


def create_control_group(
    reverse_indices: np.ndarray,
    leftover_indices: np.ndarray,
    labels: np.ndarray,
    trusted: np.ndarray,
    sample_weight: np.ndarray,
) -> ControlGroup:
    """Weight the leftover samples like the reverse ones: by class, and without trusted samples."""
    epsilon = 1e-9
    indices = np.union1d(reverse_indices, leftover_indices)
    is_reverse = np.isin(indices, reverse_indices)
    labels, weights = labels[indices], sample_weight[indices] * (~trusted[indices] + epsilon)
    reverse_sizes = np.bincount(labels, weights * is_reverse) + epsilon
    leftover_sizes = np.bincount(labels, weights * ~is_reverse)
    reverse, leftover_labels = weights[is_reverse], labels[~is_reverse]
    leftover = (
        weights[~is_reverse] * reverse_sizes[leftover_labels] / leftover_sizes[leftover_labels]
    )
    return ControlGroup(indices, is_reverse, reverse / reverse.sum(), leftover / leftover.sum())


def remove_memorization_bias(logits: TopKLogits, bias: float, column: int = GIVEN) -> TopKLogits:
    """Return the out-of-sample logits of samples that were trained on the class in ``column``."""
    offsets = _compute_offsets(logits.compute_probabilities()[:, column], bias)
    return logits.subtract_offsets(offsets, column)


def estimate_bias_from_folds(logits: TopKLogits, out_of_fold: TopKLogits) -> float:
    """Return the bias that explains how much lower the given labels' out-of-fold logits are.

    The folds' nets take fewer steps, so their logits are first scaled to the same deviation.
    """
    values, fold_values = (
        z - z.mean(axis=1, keepdims=True) for z in (logits.logits, out_of_fold.logits)
    )
    scale = values.std() / (fold_values.std() + 1e-9)
    differences = values - scale * fold_values
    gap = (differences[:, GIVEN] - differences[:, GIVEN + 1 :].mean(axis=1)).mean()
    complement = 1 - out_of_fold.compute_probabilities(scale)[:, GIVEN].mean()
    return float(np.clip(gap / (complement + 1e-9), 0, _MAX_BIAS))


def _compute_offsets(probabilities: np.ndarray, bias: float) -> np.ndarray:
    """Solve ``offset = bias * (1 - p)``, where ``p`` is the probability after its subtraction."""
    complement = 1 - probabilities
    offsets = bias * complement
    for _ in range(_FIXED_POINT_ITERATIONS - 1):
        offsets = bias * complement / (complement + probabilities * np.exp(-offsets))
    return offsets


def _create_mean_function(
    logits: TopKLogits, weights: np.ndarray, trained_column: int, column: int
) -> Callable[[float], float]:
    """Return the map from a bias to the mean sharpened probability in ``column`` without it."""
    trained = logits.compute_probabilities()[:, trained_column]
    sharpened = logits.compute_probabilities(Constants.inverse_temperature)

    def compute_mean(bias: float) -> float:
        factor = np.exp(-Constants.inverse_temperature * _compute_offsets(trained, bias))
        total = 1 - sharpened[:, trained_column] + sharpened[:, trained_column] * factor
        numerator = sharpened[:, column] * (factor if column == trained_column else 1)
        return float((numerator / total) @ weights)

    return compute_mean


def _solve_bias(compute_gap: Callable[[float], float]) -> float:
    """Return the root of a decreasing function, clipped to the range of the bias."""
    if not compute_gap(0.0) > 0:
        return 0.0
    if compute_gap(_MAX_BIAS) >= 0:
        return _MAX_BIAS
    return float(brentq(compute_gap, 0, _MAX_BIAS, xtol=0.01))
