"""Metrics for selective classification, in which a classifier may abstain."""

import warnings

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import confusion_matrix_at_thresholds
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from .._estimators.labels import check_labels


def coverage(abstained: ArrayLike) -> float:
    """Return the fraction of samples that were accepted, that is, not abstained on.

    Parameters
    ----------
    abstained : array-like of bool of shape (n_samples,)
        True where the model abstains.

    Returns
    -------
    coverage : float
        From 0 to 1.

    Examples
    --------
    >>> from sklearn_lgd.metrics import coverage
    >>> coverage([False, False, False, True])
    0.75
    """
    return float(_compute_acceptance_mask(abstained).mean())


def selective_accuracy(y_true: ArrayLike, y_pred: ArrayLike, abstained: ArrayLike) -> float:
    """Return the accuracy on the accepted samples.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted label of each sample.
    abstained : array-like of bool of shape (n_samples,)
        True where the model abstains.

    Returns
    -------
    accuracy : float
        From 0 to 1, or NaN with a warning if no sample was accepted.

    Examples
    --------
    >>> from sklearn_lgd.metrics import selective_accuracy
    >>> selective_accuracy(["a", "b", "b"], ["a", "a", "a"], [False, False, True])
    0.5
    """
    errors, is_accepted = compute_error_mask(y_true, y_pred), _compute_acceptance_mask(abstained)
    check_consistent_length(errors, is_accepted)
    if not is_accepted.any():
        message = "Selective accuracy is undefined because abstained is True for all samples."
        warnings.warn(message, UndefinedMetricWarning, stacklevel=2)
        return np.nan
    return float(np.mean(~errors[is_accepted]))


def risk_coverage_curve(
    y_true: ArrayLike, y_pred: ArrayLike, abstention_score: ArrayLike
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Return the error rate at each coverage that a threshold on the score gives.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted label of each sample.
    abstention_score : array-like of shape (n_samples,)
        Higher for less confident predictions, such as one minus the top probability.

    Returns
    -------
    coverage : ndarray of shape (n_thresholds,)
        The fraction of samples whose score is at most the threshold, increasing to 1.
    risk : ndarray of shape (n_thresholds,)
        The error rate on those samples.
    thresholds : ndarray of shape (n_thresholds,)
        The distinct scores, in increasing order. Tied samples are accepted together.

    Examples
    --------
    >>> from sklearn_lgd.metrics import risk_coverage_curve
    >>> risk_coverage_curve([0, 1, 1, 1], [0, 1, 1, 0], [0.1, 0.2, 0.2, 0.9])
    (array([0.25, 0.75, 1.  ]), array([0.  , 0.  , 0.25]), array([0.1, 0.2, 0.9]))
    """
    n_accepted, n_errors, thresholds = _count_errors_by_threshold(y_true, y_pred, abstention_score)
    return n_accepted / n_accepted[-1], n_errors / n_accepted, thresholds


def aurc(y_true: ArrayLike, y_pred: ArrayLike, abstention_score: ArrayLike) -> float:
    """Return the area under the risk-coverage curve; lower is better.

    It is the mean, over every ``m``, of the error rate on the ``m`` samples with the
    lowest scores. Ties are averaged over all their permutations, so the sample order is
    irrelevant and a constant score gives the overall error rate.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted label of each sample.
    abstention_score : array-like of shape (n_samples,)
        Higher for less confident predictions.

    Returns
    -------
    area : float
        From 0 to 1.

    Examples
    --------
    >>> from sklearn_lgd.metrics import aurc
    >>> aurc([0, 1, 1, 1], [0, 1, 1, 0], [0.1, 0.2, 0.2, 0.9])
    0.0625
    """
    n_accepted, n_errors, _ = _count_errors_by_threshold(y_true, y_pred, abstention_score)
    sample_counts = np.arange(1, n_accepted[-1] + 1)
    expected_errors = np.interp(sample_counts, np.r_[0, n_accepted], np.r_[0, n_errors])
    return float(np.mean(expected_errors / sample_counts))


def _count_errors_by_threshold(
    y_true: ArrayLike, y_pred: ArrayLike, abstention_score: ArrayLike
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Count the samples and the errors at or below each distinct score."""
    errors = compute_error_mask(y_true, y_pred)
    scores = column_or_1d(abstention_score, dtype=np.float64)
    check_array(scores, ensure_2d=False, input_name="abstention_score")
    check_consistent_length(errors, scores)
    # scikit-learn counts the samples at or above each threshold, so the scores are negated.
    counts = confusion_matrix_at_thresholds(errors, -scores, pos_label=True)
    _, n_correct, _, n_errors, thresholds = counts
    return n_correct + n_errors, n_errors, -thresholds


def compute_error_mask(y_true: ArrayLike, y_pred: ArrayLike) -> NDArray[np.bool_]:
    """Return whether each prediction differs from its label."""
    y_true, y_pred = check_labels(y_true), check_labels(y_pred)
    check_consistent_length(y_true, y_pred)
    if isinstance(y_true[0], str) != isinstance(y_pred[0], str):
        raise ValueError(
            "y_true and y_pred must both be strings, or both be numbers; got the dtypes "
            f"{y_true.dtype} and {y_pred.dtype}."
        )
    return y_true != y_pred


def _compute_acceptance_mask(abstained: ArrayLike) -> NDArray[np.bool_]:
    mask = np.asarray(abstained)
    if mask.dtype != bool or mask.ndim != 1 or len(mask) == 0:
        raise ValueError(
            "abstained must hold a boolean for each sample, as abstains(X) returns; "
            f"got {mask.dtype} of shape {mask.shape}."
        )
    return ~mask
