"""A multinomial regression of the true class, with a ridge penalty toward the label posterior.

For a sample with posterior ``q``, prediction ``p``, given label ``g`` and blocks of covariates
``x_j``, the corrected posterior is the softmax over its candidate classes ``c`` of::

    (1 + a) log q[c] + b log p[c] + d [c == g] + M[g, c] + sum_j (1 + s_j) W_j[c] . x_j

Every coefficient has a normal prior with mean 0, so few observations leave ``q`` nearly unchanged.
``M`` and ``W`` capture noise that follows the features, such as that of keyword rules, which the
given labels alone cannot reveal. The unlabeled samples share one row of ``M``.

``W`` can fit any few labels, so it is cross-fitted: the other coefficients are fitted on its
held-out terms. The scale ``1 + s_j`` of a block that predicts nothing then falls to 0.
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
#: ``d``, ``s`` and ``W`` is 1.
_SHARED_PRIOR_SCALE = 0.6
_FOLD_COUNT = 3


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
    observed: Candidates, blocks: list[np.ndarray], targets: np.ndarray, weights: np.ndarray
) -> Callable[[Candidates, list[np.ndarray]], np.ndarray]:
    """Return a map from candidates and their blocks of covariates to the corrected posterior."""
    class_ids, pair_ids = np.unique(observed.classes), np.unique(_encode_pairs(observed))
    offsets, design = _build_design(observed, pair_ids)
    covariates = np.hstack([np.empty((len(targets), 0)), *blocks])
    boundaries = np.cumsum([block.shape[1] for block in blocks])[:-1]
    observed_columns, shared_count = np.searchsorted(class_ids, observed.classes), design.shape[1]

    def compute_loss(
        shared: np.ndarray, block_sum: np.ndarray, weights: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Return the cross-entropy, and its gradient with respect to the logits."""
        logits = offsets + (design @ shared).reshape(offsets.shape) + block_sum
        log_posterior = log_softmax(logits, axis=1)
        loss = -weights @ np.vecdot(targets, log_posterior)
        return loss, weights[:, None] * (np.exp(log_posterior) - targets)

    def fit_matrix(weights: np.ndarray) -> np.ndarray:
        """Return ``W`` of all blocks, which is fitted jointly with the shared coefficients."""

        def compute_joint_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            shared, matrix = np.split(coefficients, [shared_count])
            scores = covariates @ matrix.reshape(-1, len(class_ids))
            block_sum = np.take_along_axis(scores, observed_columns, axis=1)
            loss, residuals = compute_loss(shared, block_sum, weights)
            by_class = np.zeros_like(scores)
            np.put_along_axis(by_class, observed_columns, residuals, axis=1)
            return loss, np.append(residuals.ravel() @ design, covariates.T @ by_class)

        count = shared_count + covariates.shape[1] * len(class_ids)
        return _minimize_ridge(compute_joint_loss, count)[shared_count:].reshape(-1, len(class_ids))

    def compute_block_terms(
        matrix: np.ndarray, candidates: Candidates, blocks: list[np.ndarray]
    ) -> np.ndarray:
        """Return ``W[c] . x``, with the shape (sample, candidate, block)."""
        columns = _find_columns(class_ids, candidates.classes)
        # The last column, of zeros, is for the classes that no observation has as a candidate.
        matrices = np.split(np.pad(matrix, [(0, 0), (0, 1)]), boundaries)
        terms = np.empty((*columns.shape, len(blocks)))
        for index, block in enumerate(blocks):
            terms[..., index] = np.take_along_axis(block @ matrices[index], columns, axis=1)
        return terms

    mean_matrix = np.zeros((covariates.shape[1], len(class_ids)))
    held_out_terms = np.empty((*offsets.shape, len(blocks)))
    folds = np.random.default_rng(0).permutation(len(targets)) % _FOLD_COUNT
    for fold in range(_FOLD_COUNT if blocks else 0):
        matrix = fit_matrix(weights * (folds != fold))
        held_out_terms[folds == fold] = compute_block_terms(matrix, observed, blocks)[folds == fold]
        mean_matrix += matrix / _FOLD_COUNT

    def compute_held_out_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        shared, scales = np.split(coefficients, [shared_count])
        loss, residuals = compute_loss(shared, held_out_terms @ (1 + scales), weights)
        return loss, np.append(residuals.ravel() @ design, np.tensordot(residuals, held_out_terms))

    coefficients = _minimize_ridge(compute_held_out_loss, shared_count + len(blocks))
    shared, scales = np.split(coefficients, [shared_count])

    def predict(candidates: Candidates, blocks: list[np.ndarray]) -> np.ndarray:
        offsets, design = _build_design(candidates, pair_ids)
        block_sum = compute_block_terms(mean_matrix, candidates, blocks) @ (1 + scales).clip(min=0)
        return softmax(offsets + (design @ shared).reshape(offsets.shape) + block_sum, axis=1)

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
