"""Robust column scales, for algorithms that compare samples by their features."""

from collections.abc import Callable

import numpy as np

#: Maps ascending sample indices to a 2-D array of their features.
type FeatureReader = Callable[[np.ndarray], np.ndarray]

#: The number of samples that the scales are estimated on.
REFERENCE_SAMPLE_COUNT = 128
#: The fraction of extreme values that is ignored at each end of a distribution.
TAIL_FRACTION = 0.05
_VALUES_PER_BATCH = 2**17


def estimate_column_scales(reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and its range without the tails, at least the median range."""
    reference = np.sort(reference, axis=0)
    tail_count = int(TAIL_FRACTION * len(reference))
    low, center, high = reference[[tail_count, len(reference) // 2, -1 - tail_count]].astype(float)
    ranges = high - low
    # Without this floor, a constant column that holds only jitter would count as much as any other.
    min_range = np.median(ranges[ranges > 0]) if (ranges > 0).any() else 1.0
    return center, np.fmax(ranges, min_range)


def compute_batch_size(n_features: int) -> int:
    """Return the number of samples to read at a time."""
    return max(_VALUES_PER_BATCH // max(n_features, 1), 1)
