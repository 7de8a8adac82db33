"""Estimate a center and a scale for each feature, robustly and in bounded memory."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

type FloatArray = NDArray[np.float64]
type SampleReader = Callable[[NDArray[np.intp]], FloatArray]

#: Deviations from the median are winsorized at this multiple of their upper quartile.
_WINSORIZATION_FACTOR = 10
#: The largest absolute z-score of a winsorized training value.
MAX_TRAINING_Z_SCORE = 10
#: Scaled features are clipped to this magnitude.
MAX_Z_SCORE = 20
#: Of the z-scores beyond that, those above this multiple of their upper quartile stay clipped.
_TAIL_FACTOR = 3
#: Keeps the sum of squared deviations finite in float64.
_MAX_DEVIATION = 1e140
_MAX_SUBSAMPLE_SIZE = 1024
_MAX_SUBSAMPLE_VALUES = 2**23
_BATCH_VALUES = 2**18


def estimate_center_and_scale(
    read_samples: SampleReader, n_samples: int
) -> tuple[FloatArray, FloatArray]:
    """Return the winsorized mean and standard deviation of each feature.

    `read_samples` maps sample indices to a matrix with one row for each. The scale is at
    least a tenth of the largest winsorized deviation, because a rare word or category would
    otherwise get a large z-score and be memorized. A constant feature has scale 1.
    """
    n_features = read_samples(np.arange(1)).shape[1]
    median, limit = _estimate_winsorization(_read_subsample(read_samples, n_samples, n_features))

    total, sum_of_squares, minimum, maximum = np.zeros((4, n_features))
    for batch in gen_batches(n_samples, max(1, _BATCH_VALUES // n_features)):
        deviations = read_samples(np.arange(batch.start, batch.stop)) - median
        deviations.clip(-limit, limit, out=deviations)
        total += deviations.sum(axis=0)
        sum_of_squares += np.einsum("ij,ij->j", deviations, deviations)
        minimum = np.minimum(minimum, deviations.min(axis=0))
        maximum = np.maximum(maximum, deviations.max(axis=0))
    mean = total / n_samples
    standard_deviation = np.sqrt(np.maximum(sum_of_squares / n_samples - mean**2, 0))
    max_deviation = np.maximum(maximum - mean, mean - minimum)
    scale = np.maximum(standard_deviation, max_deviation / MAX_TRAINING_Z_SCORE)
    return median + mean, np.where(scale > 0, scale, 1.0)


def estimate_tail_slope(
    read_samples: SampleReader, n_samples: int, center: FloatArray, scale: FloatArray
) -> FloatArray:
    """Return each feature's factor for the part of a z-score beyond ``MAX_TRAINING_Z_SCORE``.

    It compresses the tail to within ``MAX_Z_SCORE``, because clipping would merge the clusters
    that are far from the majority. It is 1 if the feature has no such values.
    """
    deviations = np.abs(_read_subsample(read_samples, n_samples, len(center)) - center)
    z_scores = np.minimum(deviations, scale * np.finfo(np.float32).max) / scale
    slope = np.ones(len(center))
    for column in np.flatnonzero(z_scores.max(axis=0) > MAX_Z_SCORE):
        tail = z_scores[z_scores[:, column] > MAX_Z_SCORE, column]
        end = tail[tail <= _TAIL_FACTOR * np.quantile(tail, 0.75, method="lower")].max()
        slope[column] = (MAX_Z_SCORE - MAX_TRAINING_Z_SCORE) / (end - MAX_TRAINING_Z_SCORE)
    return slope


def _read_subsample(read_samples: SampleReader, n_samples: int, n_features: int) -> FloatArray:
    size = min(n_samples, _MAX_SUBSAMPLE_SIZE, _MAX_SUBSAMPLE_VALUES // n_features + 8)
    # The seed is fixed so that the result depends on the data alone.
    return read_samples(np.sort(np.random.default_rng(0).choice(n_samples, size, replace=False)))


def _estimate_winsorization(X: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each column's median, and the largest deviation from it that is no outlier.

    The quartile is that of the nonzero deviations. The interquartile range of a sparse
    feature is 0, which would make each of its nonzero values an outlier.
    """
    median = np.sort(X, axis=0)[len(X) // 2].copy()
    deviations = np.sort(np.abs(X - median), axis=0)
    nonzero_counts = np.count_nonzero(deviations, axis=0)
    ranks = len(X) - nonzero_counts + 3 * (nonzero_counts - 1) // 4
    quartile = deviations[ranks, np.arange(X.shape[1])]
    quartile = np.where(quartile > 0, np.minimum(quartile, _MAX_DEVIATION), _MAX_DEVIATION)
    return median, _WINSORIZATION_FACTOR * quartile
