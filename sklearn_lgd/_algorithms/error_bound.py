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
from scipy.special import bdtr, bdtri

#: The approximate ratio between the accepted-sample counts at consecutive starting points.
_START_RATIO = 4
#: The rates from 0.0001 to 0.999 with three significant digits, which print exactly.
_REPORTED_RATES = np.concat([np.arange(100, 1000) / 10**exponent for exponent in (6, 5, 4, 3)])


def find_bounded_threshold(
    scores: np.ndarray, is_error: np.ndarray, max_error_rate: float, confidence: float
) -> float:
    """Return the highest threshold whose samples, ``scores <= threshold``, satisfy the bound."""
    thresholds, ranks = np.unique(scores, return_inverse=True)
    accepted_counts = np.bincount(ranks).cumsum()
    error_counts = np.bincount(ranks, is_error).cumsum()
    index = _find_last_passing_index(accepted_counts, error_counts, max_error_rate, confidence)
    if index is None:
        raise ValueError(
            f"No threshold bounds the error rate by max_error_rate={max_error_rate} at "
            f"confidence={confidence} with {len(scores)} samples. "
            + _describe_remedy(accepted_counts, error_counts, max_error_rate, confidence)
        )
    return float(thresholds[index])


def _find_last_passing_index(
    accepted_counts: np.ndarray, error_counts: np.ndarray, max_error_rate: float, confidence: float
) -> int | None:
    """Return the index of the highest threshold that a sequence of tests passes, if any."""
    start_counts, significance = _plan_starts(accepted_counts[-1], max_error_rate, confidence)

    def compute_passes(indices: np.ndarray | slice) -> np.ndarray:
        return bdtr(error_counts[indices], accepted_counts[indices], max_error_rate) <= significance

    starts = np.searchsorted(accepted_counts, start_counts[start_counts <= accepted_counts[-1]])
    for start in starts[compute_passes(starts)]:
        return int(start + np.append(compute_passes(slice(start, None)), False).argmin() - 1)
    return None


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
    n_samples, min_count = accepted_counts[-1], _compute_min_count(max_error_rate, 1 - confidence)
    remedy = ""
    if n_samples < min_count:
        remedy = f"At least {min_count} samples are needed, and more if any is misclassified. "
    # No rate passes below the lowest Clopper-Pearson bound. Above it, passing is not monotonic in
    # the rate, because the starts depend on it, which rules out a bisection.
    min_rate = np.fmin.reduce(bdtri(error_counts, accepted_counts, 1 - confidence), initial=1)
    for rate in _REPORTED_RATES[max(max_error_rate, min_rate) <= _REPORTED_RATES]:
        index = _find_last_passing_index(accepted_counts, error_counts, rate, confidence)
        if index is not None:
            return (
                f"{remedy}The lowest error rate that these samples can certify is {rate:g}, at a "
                f"coverage of {accepted_counts[index] / n_samples:.3g}. Raise max_error_rate, or "
                "add samples."
            )
    return f"{remedy}These samples certify no error rate below 1."
