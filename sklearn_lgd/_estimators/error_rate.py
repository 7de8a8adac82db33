"""Validate the arguments of a bound on the error rate, and find its abstention threshold."""

from typing import Any

from sklearn.utils import check_consistent_length

from .._algorithms.error_bound import find_bounded_threshold
from .._parameters import check_number
from .labels import check_labels


def check_bound_parameters(max_error_rate: float, confidence: float) -> None:
    """Raise a ValueError unless both parameters are strictly between 0 and 1."""
    check_number("max_error_rate", max_error_rate, 0, 1, closed="neither")
    check_number("confidence", confidence, 0, 1, closed="neither")


def find_error_rate_threshold(
    classes: Any, y: Any, y_pred: Any, scores: Any, max_error_rate: float, confidence: float
) -> float:
    """Return the highest of `scores` up to which the error rate of `y_pred` is within the bound."""
    labels = check_labels(y)
    check_consistent_length(scores, labels)
    if set(classes.tolist()).isdisjoint(labels.tolist()):
        raise ValueError(
            f"y has no label in classes_={classes}; its first labels are {labels[:3]}."
        )
    return find_bounded_threshold(scores, y_pred != labels, max_error_rate, confidence)
