"""Simulated labels, and the out-of-sample logits of a model that was trained on them."""

import numpy as np
from scipy.special import softmax

from sklearn_lgd._algorithms.noise_model import fit_noise_model
from sklearn_lgd._algorithms.top_k_logits import TopKLogits, select_top_k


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


def estimate_posterior(logits, given, memorization_bias=0, **options):
    top_k = TopKLogits(*select_top_k(logits, given))
    model = fit_noise_model(top_k, logits.shape[1], memorization_bias=memorization_bias, **options)
    posterior = model.compute_anchor_posterior(model.scale_logits(top_k), calibrate=True)
    return model.enforce_min_noise_rate(posterior)
