"""Simulated labels, and the out-of-sample logits of a model that was trained on them."""

import numpy as np
from scipy.special import softmax

from sklearn_lgd._algorithms.posterior import estimate_posterior
from sklearn_lgd._algorithms.top_k_logits import TopKLogits, select_top_k
from sklearn_lgd._algorithms.training_data import TrainingData


def make_symmetric_matrix(class_count, rate):
    matrix = np.full((class_count, class_count), rate / (class_count - 1))
    np.fill_diagonal(matrix, 1 - rate)
    return matrix


def simulate_labels(matrix, sample_count=2000, separation=3.5, seed=0):
    """Return dense logits, given labels and true labels of Gaussian classes.

    The logits are those of the given labels, with an estimation error. Like a net's, they keep
    growing a little with the distance from the class boundary.
    """
    rng = np.random.default_rng(seed)
    class_count = len(matrix)
    true = rng.integers(class_count, size=sample_count)
    features = separation * np.eye(class_count)[true] + rng.normal(size=(sample_count, class_count))
    given = (rng.random((sample_count, 1)) > matrix.cumsum(axis=1)[true]).sum(axis=1)
    logits = np.log(softmax(separation * features, axis=1) @ matrix + 1e-6) + 0.1 * features
    return logits + rng.normal(scale=0.1, size=logits.shape), given, true


def create_data(given, class_count, trusted=None, **metadata):
    trusted = np.zeros(len(given), dtype=bool) if trusted is None else trusted
    return TrainingData(given, class_count, trusted, np.full(len(given), -1), **metadata)


def estimate_dense_posterior(logits, given, abstains=None, **metadata):
    candidates = TopKLogits(*select_top_k(logits, given.clip(min=0)))
    return estimate_posterior(
        candidates, create_data(given, logits.shape[1], **metadata), abstains=abstains
    )
