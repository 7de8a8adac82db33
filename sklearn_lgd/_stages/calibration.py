"""Choose the temperature of ``predict_proba``."""

import numpy as np

from .._algorithms.calibration import estimate_accuracy, match_confidence
from .._algorithms.posterior import Posterior
from .training import FitContext

#: The number of samples whose confidence is averaged, at most.
_MAX_SAMPLE_COUNT = 500


def calibrate_net(fit: FitContext, posterior: Posterior, rng: np.random.Generator) -> float:
    """Return the inverse temperature at which the net's mean confidence is its accuracy."""
    data = fit.data
    accuracy = posterior.expected_accuracy
    # Verified labels and votes measure the noise, whereas given labels confound it with overlap.
    if not data.is_verified.any() and data.votes is None:
        arguments = posterior.likelihoods, data.weights * data.is_labeled, data.class_count
        accuracy = estimate_accuracy(posterior.logits, *arguments)
    indices = np.sort(rng.permutation(data.sample_indices)[:_MAX_SAMPLE_COUNT])
    (logits,) = fit.net.predict_in_batches(indices, lambda z, _: (z[:, : data.class_count],))
    sample_count = len(data.given_labels)
    return match_confidence(logits, (accuracy * sample_count + 0.5) / (sample_count + 1))
