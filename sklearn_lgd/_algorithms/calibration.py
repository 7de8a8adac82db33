"""Fit temperatures, and the offsets that remove a class-prior bias."""

import numpy as np
from scipy.optimize import minimize_scalar

from .softmax import softmax

#: The range that is searched for an inverse temperature.
_BOUNDS = (0.1, 10.0)
_TOLERANCE = 0.01
_OFFSET_ITERATIONS = 30


def compute_log_likelihood(
    logits: np.ndarray, likelihoods: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Return the mean of ``log sum_j softmax(logits)[i, j] * likelihoods[i, j]``."""
    marginal = (softmax(logits) * likelihoods).sum(axis=1)
    return float(np.average(np.log(marginal + np.finfo(np.float32).eps), weights=weights))


def maximize_likelihood(
    logits: np.ndarray,
    likelihoods: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    lower_bound: float = _BOUNDS[0],
    upper_bound: float = _BOUNDS[1],
) -> float:
    """Return the inverse temperature that maximizes :func:`compute_log_likelihood`."""
    result = minimize_scalar(
        lambda x: -compute_log_likelihood(logits * np.float32(np.exp(x)), likelihoods, weights),
        bounds=np.log([lower_bound, upper_bound]),
        options={"xatol": _TOLERANCE},
    )
    return float(np.exp(result.x))


def match_confidence(
    logits: np.ndarray, accuracy: float, weights: np.ndarray | None = None
) -> float:
    """Return the inverse temperature at which the mean top probability is ``accuracy``."""

    def compute_error(x: float) -> float:
        confidence = softmax(logits * np.float32(np.exp(x))).max(axis=1)
        return abs(float(np.average(confidence, weights=weights)) - accuracy)

    result = minimize_scalar(compute_error, bounds=np.log(_BOUNDS), options={"xatol": _TOLERANCE})
    return float(np.exp(result.x))


def compute_class_offsets(
    logits: np.ndarray, class_sizes: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the offsets of the logits that make the mean prediction match ``class_sizes``."""
    epsilon = np.finfo(np.float32).eps
    target = class_sizes / class_sizes.sum() + epsilon
    offsets = np.zeros(len(target), dtype=np.float32)
    for _ in range(_OFFSET_ITERATIONS):
        mean = np.average(softmax(logits + offsets), axis=0, weights=weights)
        offsets += np.log(target / (mean + epsilon))
    return offsets
