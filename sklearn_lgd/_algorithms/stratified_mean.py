"""The mean of an outcome over a finite population, from a random sample of each stratum.

Outcomes are from 0 to 1, and NaN where they are not observed. Each stratum gets an Agresti-Coull
interval with a finite population correction. The distances from the strata's means to their limits
are added in quadrature, which is the method of variance estimates recovery (MOVER). Wilson's
narrower limits would undercover in that sum, so they serve only a single stratum. A stratum without
observations contributes 1/2 to the mean, and its whole range to the interval.
"""

import numpy as np
from scipy.special import ndtri


def estimate_stratified_mean(
    outcomes: np.ndarray, strata: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Return the sum of the strata's observed means, each weighted by its stratum's share."""
    weights = np.ones(len(strata)) if weights is None else weights
    observed_weights = np.bincount(strata, weights * ~np.isnan(outcomes))
    sums = np.bincount(strata, weights * np.nan_to_num(outcomes))
    means = np.divide(sums, observed_weights, np.full(len(sums), 0.5), where=observed_weights > 0)
    return float(np.average(means, weights=np.bincount(strata, weights)))


def compute_stratified_interval(
    outcomes: np.ndarray, strata: np.ndarray, confidence: float
) -> tuple[float, float]:
    """Return the limits of a two-sided confidence interval around the unweighted estimate."""
    quantile = ndtri((1 + confidence) / 2)
    distances, unobserved_count = np.zeros((1, 2)), 0
    is_single = strata.min() == strata.max()
    for stratum in np.unique(strata):
        values = outcomes[strata == stratum]
        observed = values[~np.isnan(values)]
        if len(observed) == 0:
            unobserved_count += len(values)
        else:
            stratum_distances = _compute_distances(observed, len(values), quantile, is_single)
            distances = np.vstack([distances, len(values) * stratum_distances])
    below, above = (np.linalg.norm(distances, axis=0) + unobserved_count / 2) / len(strata)
    estimate = estimate_stratified_mean(outcomes, strata)
    return max(estimate - float(below), 0.0), min(estimate + float(above), 1.0)


def _compute_distances(
    observed: np.ndarray, size: int, quantile: float, is_wilson: bool
) -> np.ndarray:
    """Return the distances from the mean to the lower and upper limit, in a stratum of ``size``."""
    count, mean = len(observed), observed.mean()
    # Outcomes between 0 and 1 vary less than binary ones with the same mean. Agresti and Coull's
    # pseudo-observations, at 0 and 1, keep the ratio of the two variances positive.
    smoothed_mean = (observed.sum() + quantile**2 / 2) / (count + quantile**2)
    variance_deficit = observed @ (1 - observed) / (count + quantile**2)
    variance_ratio = 1 - variance_deficit / (smoothed_mean * (1 - smoothed_mean))
    scale = quantile**2 * variance_ratio * (size - count) / max(size - 1, 1) / count
    center = (mean + scale / 2) / (1 + scale)
    variance = (mean * (1 - mean) + scale / 4) / (1 + scale) if is_wilson else center * (1 - center)
    half_width = np.sqrt(variance * scale / (1 + scale))
    return np.abs(np.clip([center - half_width, center + half_width], 0, 1) - mean)
