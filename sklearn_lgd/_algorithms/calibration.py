"""Fit temperatures and class offsets to logits."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from .softmax import softmax
from .top_k_logits import GIVEN, TopKLogits

#: The range that is searched for an inverse temperature.
_MIN_SCALE, _MAX_SCALE = 0.01, 10.0
#: Estimates use a subsample of at least this size, and of this many samples a class.
_SUBSAMPLE_SIZE, _SUBSAMPLE_SIZE_PER_CLASS = 5000, 100
_OFFSET_ITERATIONS = 10
_RIDGE = 0.1
_EPSILON = np.finfo(np.float32).eps


def calibrate_logits(
    logits: TopKLogits, weights: np.ndarray, class_count: int, max_scale: float
) -> TopKLogits:
    """Return the logits under the temperature and class offsets that best predict the labels.

    This undoes overconfidence, a loss that flattens the logits, and class weights. A class without
    labels keeps its logits.
    """
    indices = _subsample(weights, class_count)
    classes, weights = logits.classes[indices].T.astype(np.intp), weights[indices]
    values = logits.logits[indices].T.astype(float)
    values -= values.mean(axis=0)
    deviation = values.std() + _EPSILON
    has_labels = np.isin(classes, classes[GIVEN])

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """The ridge penalty keeps the offset of a separable class finite."""
        scale, offsets = parameters[0] / deviation, parameters[1:]
        log_probabilities = log_softmax(
            np.where(has_labels, scale * values + offsets[classes], -np.inf), axis=0
        )
        residuals = np.exp(log_probabilities) * weights
        residuals[GIVEN] -= weights
        loss = _RIDGE * offsets @ offsets / 2 - log_probabilities[GIVEN] @ weights
        by_class = np.bincount(classes.ravel(), residuals.ravel(), class_count) + _RIDGE * offsets
        return loss, np.r_[np.vdot(residuals, values) / deviation, by_class]

    bounds = [deviation * np.array([_MIN_SCALE, max_scale])]
    bounds += [np.array([-np.inf, np.inf])] * class_count
    initial = np.r_[min(1, deviation), np.zeros(class_count)]
    parameters = minimize(compute_loss, initial, jac=True, bounds=bounds, options={"ftol": 1e-7}).x
    return logits.scale(parameters[0] / deviation).add_offsets(parameters[1:].astype(np.float32))


def fit_class_offsets(
    logits: TopKLogits, weights: np.ndarray, size_ratios: np.ndarray
) -> np.ndarray:
    """Return offsets that predict each class ``size_ratios`` times as often as its label."""
    class_count = len(size_ratios)
    indices = _subsample(weights, class_count)
    logits, weights = logits[indices], weights[indices]
    sizes = size_ratios * np.bincount(logits.given_labels, weights, class_count)
    classes, offsets = logits.classes.ravel("F").astype(np.intp), np.zeros(class_count, np.float32)
    for _ in range(_OFFSET_ITERATIONS):
        probabilities = logits.add_offsets(offsets).compute_probabilities().T * weights
        predicted_sizes = np.bincount(classes, probabilities.ravel(), class_count)
        offsets += np.log((sizes + 0.5) / (predicted_sizes + 0.5)) * (sizes > 0)
    return offsets


def estimate_accuracy(
    logits: TopKLogits, likelihoods: np.ndarray, weights: np.ndarray, class_count: int
) -> float:
    """Return the accuracy of out-of-sample logits against the true classes.

    It is their mean confidence at the temperature that best explains the given labels, averaged
    over fractions of the likelihoods' noise by how well they do. Class overlap, which the logits
    explain, then counts as error.
    """
    indices = _subsample(weights, class_count)
    logits, weights = logits[indices], weights[indices]
    likelihoods = np.asfortranarray(likelihoods[indices])
    is_given = np.arange(likelihoods.shape[1]) == GIVEN
    fits = [
        _maximize_likelihood(logits, fraction * likelihoods + (1 - fraction) * is_given, weights)
        for fraction in np.linspace(0, 1, 6, dtype=np.float32)
    ]
    scales, log_likelihoods = np.transpose(fits)
    confidences = [logits.compute_probabilities(scale).max(axis=1) for scale in scales]
    (fraction_weights,) = softmax(log_likelihoods[None])
    return float(np.average(fraction_weights @ confidences, weights=weights))


def match_confidence(logits: np.ndarray, accuracy: float) -> float:
    """Return the inverse temperature at which the mean top probability is ``accuracy``."""
    return _minimize(lambda scale: abs(softmax(logits * scale).max(axis=1).mean() - accuracy))[0]


def _maximize_likelihood(
    logits: TopKLogits, likelihoods: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """Return the best inverse temperature, and its log-likelihood."""

    def compute_loss(scale: float) -> float:
        marginal = (logits.compute_probabilities(scale) * likelihoods).sum(axis=1)
        return -np.log(marginal + _EPSILON) @ weights

    scale, loss = _minimize(compute_loss)
    return scale, -loss


def _minimize(compute_loss: Callable[[float], float]) -> tuple[float, float]:
    bounds, options = np.log([_MIN_SCALE, _MAX_SCALE]), {"xatol": 0.01}
    result = minimize_scalar(
        lambda x: compute_loss(float(np.exp(x))), bounds=bounds, options=options
    )
    return float(np.exp(result.x)), float(result.fun)


def _subsample(weights: np.ndarray, class_count: int) -> np.ndarray:
    """Return random samples with a positive weight, which also cover sorted data."""
    indices = np.flatnonzero(weights)
    count = max(_SUBSAMPLE_SIZE, _SUBSAMPLE_SIZE_PER_CLASS * class_count)
    if len(indices) <= count:
        return indices
    return np.random.default_rng(0).choice(indices, count, replace=False)
