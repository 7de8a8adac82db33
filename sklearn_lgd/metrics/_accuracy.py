"""Estimate the accuracy against the true labels, from noisy labels and a few verified ones."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import UndefinedMetricWarning

from .._algorithms.stratified_mean import compute_stratified_interval, estimate_stratified_mean
from .._estimators.labels import (
    UNLABELED,
    check_label_type,
    encode_column,
    find_classes,
    warn_if_marker_is_class,
)
from .._estimators.sample_arguments import create_sample_axis, read_sample_argument
from .._estimators.verified_labels import UNVERIFIED, check_index_is_kept, encode_verified_labels
from .._parameters import check_number

#: The condition of each stratum. A sample belongs to the first one that it meets.
_STRATUM_CONDITIONS = (
    "y_pred equals baseline_pred",
    "y is missing",
    "y equals y_pred",
    "y equals baseline_pred",
    "y differs from the predictions",
)


class AccuracyEstimate(NamedTuple):
    """The result of :func:`estimate_accuracy`: an estimate, and the limits of its interval."""

    estimate: float
    low: float
    high: float


def estimate_accuracy(
    y: ArrayLike,
    y_pred: ArrayLike,
    *,
    verified_labels: Any,
    baseline_pred: ArrayLike | None = None,
    confidence: float = 0.95,
) -> AccuracyEstimate:
    """Estimate the accuracy against the true labels, from noisy labels and a few verified ones.

    The samples are stratified by which prediction ``y`` agrees with, if any, and the verified
    labels measure each stratum. They must be a random sample within each stratum, but the strata
    may be reviewed at different rates. A review of the lowest-quality labels is not such a sample.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The given labels, which may be incorrect. None or NaN marks an unlabeled sample.
    y_pred : array-like of shape (n_samples,)
        The predictions of a model that was not fitted on these verified labels. Pass ``y`` to
        measure the given labels; unlabeled samples are then omitted.
    verified_labels : Series or array-like of shape (n_samples,)
        The true labels of some samples: a Series on part of the index of ``y``, or an array like
        ``y`` with None or NaN elsewhere. Each must occur in ``y`` or in the predictions.
    baseline_pred : array-like of shape (n_samples,), default=None
        If set, estimate the accuracy of ``y_pred`` minus that of these predictions. Only the
        samples where the two differ need a review.
    confidence : float, default=0.95
        The probability, over draws of the verified samples, that the interval holds the value.

    Returns
    -------
    result : named tuple of float
        ``(estimate, low, high)``, for the accuracy on these ``n_samples``. The interval has no
        width once all of them are verified.

    Warns
    -----
    UndefinedMetricWarning
        If a stratum has no verified label. The interval then spans every value that the stratum
        can have, and the estimate uses the midpoint.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_lgd.metrics import estimate_accuracy
    >>> rng = np.random.default_rng(0)
    >>> y_true = rng.integers(2, size=5000)
    >>> y, y_pred = y_true ^ (rng.random(5000) < 0.2), y_true ^ (rng.random(5000) < 0.1)
    >>> print((y_pred == y).mean().round(2), (y_pred == y_true).mean().round(2))
    0.72 0.9
    >>> verified_labels = np.where(np.arange(5000) < 200, y_true, np.nan)
    >>> np.round(estimate_accuracy(y, y_pred, verified_labels=verified_labels), 2)
    array([0.89, 0.84, 0.92])
    """
    check_number("confidence", confidence, 0, 1, closed="neither")
    outcomes, strata = compute_outcomes(y, y_pred, verified_labels, baseline_pred)
    estimate = estimate_stratified_mean(outcomes, strata)
    values = (estimate, *compute_stratified_interval(outcomes, strata, confidence))
    return AccuracyEstimate(*(values if baseline_pred is None else (2 * v - 1 for v in values)))


def compute_outcomes(
    y: Any, y_pred: Any, verified_labels: Any, baseline_pred: Any = None, classes: Any = ()
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return each sample's outcome, or NaN where it is unknown, and the index of its stratum.

    The outcome is 1 if `y_pred` is correct and 0 if not. With `baseline_pred`, it is the mean of
    that and of 1 for an incorrect baseline. `classes` are valid verified labels even if unused.
    """
    predictions = {"y_pred": y_pred}
    if baseline_pred is not None:
        predictions["baseline_pred"] = baseline_pred
    verified, given, predicted, *baselines = _encode_labels(
        y, predictions, verified_labels, classes
    )
    outcomes = np.where(verified == UNVERIFIED, np.nan, predicted == verified)
    is_tied = equals_baseline = np.zeros(len(given), dtype=bool)
    for baseline in baselines:
        is_tied, equals_baseline = predicted == baseline, given == baseline
        outcomes = np.where(is_tied, 0.5, (outcomes + (baseline != verified)) / 2)
    conditions = [is_tied, given == UNLABELED, given == predicted, equals_baseline]
    strata = np.select(conditions, range(len(conditions)), len(conditions))
    for stratum in np.setdiff1d(strata, strata[~np.isnan(outcomes)]):
        warnings.warn(
            f"verified_labels covers none of the {np.sum(strata == stratum)} of {len(strata)} "
            f"samples where {'the predictions differ and ' * len(baselines)}"
            f"{_STRATUM_CONDITIONS[stratum]}, so the estimate can be biased by their share. Verify "
            "a random sample of them.",
            UndefinedMetricWarning,
            stacklevel=3,
        )
    return outcomes, strata


def _encode_labels(
    y: Any, predictions: dict[str, Any], verified_labels: Any, known_classes: Any
) -> NDArray[np.int64]:
    """Return the class indices of `verified_labels`, `y` and each prediction, one row each."""
    columns = {"y": read_sample_argument("y", y)}
    axis = create_sample_axis(None, y, len(columns["y"].is_missing))
    columns |= {name: read_sample_argument(name, pred, axis) for name, pred in predictions.items()}
    labels = set(known_classes)
    for name, column in columns.items():
        check_label_type(name, column.values)
        labels.update(find_classes(column.values).tolist())
        if (column.is_missing & ~columns["y"].is_missing).any():
            raise ValueError(f"{name} holds None or NaN for a sample that has a label in y.")
    if len({isinstance(label, str) for label in labels}) > 1:
        dtypes = ", ".join(f"{name}: {column.values.dtype}" for name, column in columns.items())
        raise ValueError(f"The labels must be all strings or all numbers; got the dtypes {dtypes}.")
    classes = np.array(sorted(labels))
    rows = np.array([encode_column(name, column, classes) for name, column in columns.items()])
    is_predicted = (rows[1:] != UNLABELED).all(axis=0)
    if not is_predicted.any():
        raise ValueError("y_pred has 0 predictions, while a minimum of 1 is required.")
    verified = encode_verified_labels(verified_labels, axis, classes)
    check_index_is_kept(verified_labels, verified, rows[0])
    warn_if_marker_is_class("verified_labels", classes[np.unique(verified[verified != UNVERIFIED])])
    return np.vstack([verified, rows])[:, is_predicted]
