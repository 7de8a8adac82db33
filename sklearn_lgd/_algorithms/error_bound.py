"""Choose an abstention threshold under a finite-sample bound on the error rate.

Each threshold gets an exact binomial test of "the error rate among the accepted samples exceeds
``max_error_rate``". The search is fixed-sequence testing with several starting points: from each
start, the threshold rises until a test fails, and the starts share ``1 - confidence`` equally. A
sequence can only pass an invalid threshold by passing the first one, so the number of thresholds
needs no further correction.

The starts are order statistics of the scores. The bound is therefore exact for independent samples
if the true error rate crosses ``max_error_rate`` once as the threshold rises.
"""

import math

import numpy as np
from scipy.special import bdtr

#: The approximate ratio between the accepted-sample counts at consecutive starting points.
_START_RATIO = 4


def find_bounded_threshold(
    scores: np.ndarray, is_error: np.ndarray, max_error_rate: float, confidence: float
) -> float:
    """Return the highest threshold whose samples, ``scores <= threshold``, satisfy the bound."""
    thresholds, ranks = np.unique(scores, return_inverse=True)
    accepted_counts = np.bincount(ranks).cumsum()
    error_counts = np.bincount(ranks, is_error).cumsum()
    start_counts, significance = _plan_starts(len(scores), max_error_rate, confidence)
    p_values = bdtr(error_counts, accepted_counts, max_error_rate)
    passes = np.append(p_values <= significance, False)
    for start in np.searchsorted(accepted_counts, start_counts):
        if passes[start]:
            return float(thresholds[start + passes[start:].argmin() - 1])
    raise ValueError(
        f"No threshold bounds the error rate by max_error_rate={max_error_rate} at "
        f"confidence={confidence} with {len(scores)} samples. "
        + _describe_remedy(accepted_counts, error_counts, max_error_rate, confidence)
    )


def _compute_min_count(max_error_rate: float, significance: float) -> int:
    """Return the number of accepted samples that pass the test if none is an error."""
    return math.floor(math.log(significance) / math.log1p(-max_error_rate)) + 1


def _plan_starts(
    n_samples: int, max_error_rate: float, confidence: float
) -> tuple[np.ndarray, float]:
    """Return the accepted-sample count at each start, descending, and each test's significance."""
    min_count = _compute_min_count(max_error_rate, 1 - confidence)
    max_count = max(n_samples / 2, min_count)
    start_count = 1 + round(math.log(max_count / min_count, _START_RATIO))
    significance = (1 - confidence) / start_count
    counts = np.geomspace(max_count, _compute_min_count(max_error_rate, significance), start_count)
    return counts.round().astype(int), significance


def _describe_remedy(
    accepted_counts: np.ndarray, error_counts: np.ndarray, max_error_rate: float, confidence: float
) -> str:
    n_samples = int(accepted_counts[-1])
    min_count = _compute_min_count(max_error_rate, 1 - confidence)
    if n_samples < min_count:
        return f"At least {min_count} samples are needed, and more if any is misclassified."
    # An error rate over fewer than min_count samples is too imprecise to extrapolate.
    is_testable = accepted_counts >= min_count
    coverages = accepted_counts[is_testable] / n_samples
    error_rates = (error_counts / accepted_counts)[is_testable]
    for needed_count in np.geomspace(1.1 * n_samples, 100 * n_samples, 15).astype(int):
        counts, significance = _plan_starts(needed_count, max_error_rate, confidence)
        rates = error_rates[np.searchsorted(coverages, counts / needed_count)]
        if (bdtr(np.ceil(rates * counts), counts, max_error_rate) <= significance).any():
            return (
                f"At the observed error rates, about {needed_count} samples are needed. "
                "Add samples, or raise max_error_rate."
            )
    return (
        f"At least {min_count} accepted samples are needed, and the lowest error rate over that "
        f"many or more is {error_rates.min():.3g}, so more samples are unlikely to help. "
        "Raise max_error_rate."
    )
