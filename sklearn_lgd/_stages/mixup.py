"""Choose the strength of mixup, which prevents memorization but can teach incorrect labels."""

import numpy as np

from .._algorithms.softmax import softmax
from .._constants import Constants
from .._skorch.runner import TrainedWeights
from .training import FitContext

#: The number of pairs of samples whose midpoints measure the intrusion rate.
_MIDPOINT_COUNT = 512


def choose_mixup_alpha(
    fit: FitContext,
    weights: TrainedWeights,
    noise_rate: float,
    bias: float,
    rng: np.random.Generator,
) -> float:
    """Return an alpha that rises with the memorized noise, and falls with the intrusion rate."""
    if not fit.net.supports_mixup:
        return 0.0
    fit.net.load_weights(weights)
    indices = rng.permutation(fit.data.sample_indices)[:_MIDPOINT_COUNT]
    logits = (part[:, : fit.data.class_count] for part in fit.net.predict_mixtures(indices, rng))
    benefit = bias - Constants.intrusion_cost * compute_intrusion_rate(*logits)
    return float(np.clip(Constants.mixup_gain * noise_rate * benefit, 0, 1))


def compute_intrusion_rate(
    logits: np.ndarray, partner_logits: np.ndarray, midpoint_logits: np.ndarray
) -> float:
    """Return the fraction of midpoints of two samples that are typical samples of a third class.

    This is frequent with few features or ordered classes.
    """
    predicted, midpoint_classes = logits.argmax(axis=1), midpoint_logits.argmax(axis=1)
    confidence = softmax(logits).max(axis=1)
    median_confidence = np.ones(logits.shape[1])
    for label in np.unique(predicted):
        median_confidence[label] = np.median(confidence[predicted == label])
    is_third = (midpoint_classes != predicted) & (midpoint_classes != partner_logits.argmax(axis=1))
    is_typical = softmax(midpoint_logits).max(axis=1) > median_confidence[midpoint_classes]
    return float(np.mean(is_third & is_typical))
