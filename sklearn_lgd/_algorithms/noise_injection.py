"""Sample the corrupted label for each kind of noise.

Each function takes one uniform variate from [0, 1) per sample, and returns encoded labels.
A sample's result depends on no other sample's variate.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax
from sklearn.utils import gen_batches

type IntArray = NDArray[np.int64]
type FloatArray = NDArray[np.float64]

_BATCH_VALUES = 2**18


def sample_any_class(variates: FloatArray, n_classes: int) -> IntArray:
    """Sample uniformly from all classes."""
    return (variates * n_classes).astype(np.int64)


def sample_other_class(labels: IntArray, variates: FloatArray, n_classes: int) -> IntArray:
    """Sample uniformly from the classes other than each sample's label."""
    return (labels + 1 + sample_any_class(variates, n_classes - 1)) % n_classes


def sample_from_matrix(labels: IntArray, variates: FloatArray, matrix: FloatArray) -> IntArray:
    """Sample from the distribution ``matrix[label]`` for each label."""
    noisy_labels = np.empty_like(labels)
    for label, indices in _group_by_class(labels):
        cdf = np.cumsum(matrix[label])
        noisy_labels[indices] = np.searchsorted(cdf / cdf[-1], variates[indices], "right")
    return noisy_labels


def sample_from_features(
    labels: IntArray,
    variates: FloatArray,
    n_classes: int,
    X: Any,
    sample_indices: IntArray,
    seed: int,
) -> IntArray:
    """Sample another class for each of ``X[sample_indices]``, as in Xia et al. (2020).

    Each class has its own standard normal projection of the features. The softmax of that
    projection over the other classes is the sampling distribution.
    """
    n_features = int(np.prod(X.shape[1:]))
    values_per_sample = n_classes if sparse.issparse(X) else max(n_classes, n_features)
    noisy_labels = np.empty_like(labels)
    for label, class_indices in _group_by_class(labels):
        rng = np.random.RandomState([seed, label])
        projection = rng.standard_normal((n_features, n_classes))
        for batch in gen_batches(len(class_indices), max(1, _BATCH_VALUES // values_per_sample)):
            indices = class_indices[batch]
            logits = X[sample_indices[indices]].reshape(len(indices), n_features) @ projection
            logits[:, label] = -np.inf
            cdf = softmax(logits, axis=1).cumsum(axis=1)
            noisy_labels[indices] = (cdf <= variates[indices, None] * cdf[:, -1:]).sum(axis=1)
    return noisy_labels


def _group_by_class(labels: IntArray) -> Iterator[tuple[int, IntArray]]:
    order = np.argsort(labels)
    classes, starts = np.unique(labels[order], return_index=True)
    return zip(classes.tolist(), np.split(order, starts[1:]), strict=False)
