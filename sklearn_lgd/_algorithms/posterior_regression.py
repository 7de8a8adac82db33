"""A multinomial regression of the true class, with a ridge penalty toward the label posterior.

For a sample with posterior ``q``, prediction ``p``, given label ``g`` and covariates
``x``, the corrected posterior is the softmax over its candidate classes ``c`` of::

    (1 + a) log q[c] + b log p[c] + d [c == g] + M[g, c] + W[c] . x

Every coefficient has a normal prior with mean 0, so few observations leave ``q`` nearly
unchanged. ``M`` and ``W`` capture noise that follows the features, such as that of keyword rules,
which the given labels alone cannot reveal. The unlabeled samples share one row of ``M``.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

#: Added to probabilities before the logarithm, so that the regression can raise any class.
_PROBABILITY_FLOOR = 1e-3
#: The prior standard deviation of ``a``, ``b`` and ``M``, which move many samples at once. That of
#: ``d`` and ``W`` is 1.
_SHARED_PRIOR_SCALE = 0.6


@dataclass(frozen=True, eq=False)
class Candidates:
    """Each sample's candidate ``classes``, with their ``predictions`` and ``posterior``.

    The arrays have one row a sample. Column 0 is the given label, unless that is -1: unlabeled.
    """

    given_labels: np.ndarray
    classes: np.ndarray
    predictions: np.ndarray
    posterior: np.ndarray

    def __getitem__(self, indices: np.ndarray) -> Candidates:
        return Candidates(*(array[indices] for array in vars(self).values()))


def fit_regression(
    observed: Candidates, features: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> Callable[[Candidates, np.ndarray], np.ndarray]:
    """Return a map from candidates and their features to the corrected posterior."""
    class_ids, pair_ids = np.unique(observed.classes), np.unique(_encode_pairs(observed))
    offsets, design = _build_design(observed, pair_ids)
    columns = np.searchsorted(class_ids, observed.classes)
    shared_count = design.shape[1]

    def compute_feature_terms(coefficients: np.ndarray) -> np.ndarray:
        scores = features @ coefficients.reshape(-1, len(class_ids))
        return np.take_along_axis(scores, columns, axis=1)

    def compute_residuals(logits: np.ndarray) -> tuple[float, np.ndarray]:
        log_posterior = log_softmax(logits, axis=1)
        loss = -weights @ np.vecdot(targets, log_posterior)
        return loss, weights[:, None] * (np.exp(log_posterior) - targets)

    def compute_shared_terms(coefficients: np.ndarray) -> np.ndarray:
        return offsets + (design @ coefficients).reshape(offsets.shape)

    def compute_joint_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        shared, by_feature = np.split(coefficients, [shared_count])
        logits = compute_shared_terms(shared) + compute_feature_terms(by_feature)
        loss, residuals = compute_residuals(logits)
        by_class = np.zeros((len(features), len(class_ids)))
        np.put_along_axis(by_class, columns, residuals, axis=1)
        return loss, np.append(residuals.ravel() @ design, features.T @ by_class)

    joint_count = shared_count + features.shape[1] * len(class_ids)
    shared, by_feature = np.split(_minimize_ridge(compute_joint_loss, joint_count), [shared_count])

    # W fits each observation's own label, which leaves too little of the noise to the other
    # coefficients. They are refitted on feature terms without that contribution.
    feature_terms = compute_feature_terms(by_feature)
    _, residuals = compute_residuals(compute_shared_terms(shared) + feature_terms)
    feature_terms += np.vecdot(features, features)[:, None] * residuals

    def compute_shared_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        loss, residuals = compute_residuals(compute_shared_terms(coefficients) + feature_terms)
        return loss, residuals.ravel() @ design

    shared = _minimize_ridge(compute_shared_loss, shared_count)
    # The last column, of zeros, is for the classes that no observation has as a candidate.
    feature_weights = np.pad(by_feature.reshape(-1, len(class_ids)), [(0, 0), (0, 1)])

    def predict(candidates: Candidates, features: np.ndarray) -> np.ndarray:
        offsets, design = _build_design(candidates, pair_ids)
        columns = _find_columns(class_ids, candidates.classes)
        logits = offsets + (design @ shared).reshape(offsets.shape)
        return softmax(logits + np.take_along_axis(features @ feature_weights, columns, 1), axis=1)

    return predict


def _minimize_ridge(
    compute_loss: Callable[[np.ndarray], tuple[float, np.ndarray]], coefficient_count: int
) -> np.ndarray:
    def compute_penalized_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = compute_loss(coefficients)
        return loss + coefficients @ coefficients / 2, gradient + coefficients

    initial, options = np.zeros(coefficient_count), {"ftol": 1e-7, "maxcor": 5}
    return minimize(compute_penalized_loss, initial, jac=True, method="L-BFGS-B", options=options).x


def _build_design(
    candidates: Candidates, pair_ids: np.ndarray
) -> tuple[np.ndarray, sparse.csr_array]:
    """Return ``log q``, and a row for each candidate with the covariates of a, b, d and M."""
    log_posterior = np.log(candidates.posterior + _PROBABILITY_FLOOR)
    values = np.full((*log_posterior.shape, 4), _SHARED_PRIOR_SCALE)
    values[..., 0] *= log_posterior
    values[..., 1] *= np.log(candidates.predictions + _PROBABILITY_FLOOR)
    values[..., 2] = candidates.classes == candidates.given_labels[:, None]
    columns = np.tile(np.arange(4), (*log_posterior.shape, 1))
    columns[..., 3] += _find_columns(pair_ids, _encode_pairs(candidates))
    arrays = values.ravel(), columns.ravel(), np.arange(0, values.size + 1, 4)
    return log_posterior, sparse.csr_array(arrays, shape=(log_posterior.size, 4 + len(pair_ids)))


def _encode_pairs(candidates: Candidates) -> np.ndarray:
    """Return one integer for each pair of a given label and a candidate class."""
    return (candidates.given_labels[:, None].astype(np.int64) << 32) + candidates.classes


def _find_columns(sorted_ids: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Return the position of each of ``ids`` in ``sorted_ids``, or its length if absent."""
    positions = np.searchsorted(sorted_ids, ids)
    return np.where(sorted_ids.take(positions, mode="clip") == ids, positions, len(sorted_ids))
