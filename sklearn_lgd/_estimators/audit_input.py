"""Validate the arguments of an audit."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from .._algorithms.training_data import TrainingData
from .._classes import find_class_indices
from .labels import UNLABELED, check_labels, encode_labels, warn_if_marker_is_class
from .sample_arguments import SampleAxis, convert_to_array, create_sample_axis, get_index
from .training_data import encode_metadata

#: Allows for probabilities that were rounded, or computed in half precision.
_SUM_TOLERANCE = 0.05


class AuditInput(NamedTuple):
    """The checked arguments of an audit. ``classes`` has the class of each probability column."""

    classes: NDArray[Any]
    data: TrainingData
    probabilities: NDArray[np.floating]
    annotator_names: list[Any] | None


def check_audit_input(
    y: Any,
    probabilities: Any,
    classes: Any = None,
    *,
    X: Any = None,
    missing_label: Any = None,
    **metadata: Any,
) -> AuditInput:
    """Check the arguments of an audit.

    ``metadata`` is as in :func:`encode_metadata`. ``X`` is only read for its pandas index.
    """
    y_classes, y_indices = encode_labels(y, missing_label)
    if missing_label is None and classes is None:
        warn_if_marker_is_class("y", y_classes)
    classes = _resolve_classes(classes, y_classes, list(getattr(probabilities, "columns", ())))
    given_labels = np.append(find_class_indices("y", y_classes, classes), UNLABELED)[y_indices]
    axis = create_sample_axis(X, y, len(given_labels))
    probabilities = _check_probabilities(probabilities, axis, len(classes))
    data, annotator_names = encode_metadata(given_labels, classes, axis, missing_label, **metadata)
    return AuditInput(classes, data, probabilities, annotator_names)


def _resolve_classes(classes: Any, y_classes: NDArray[Any], columns: list[Any]) -> NDArray[Any]:
    """Return the class of each column of the probabilities, whose names are ``columns``."""
    if y_classes.dtype.kind in "biuf":
        columns = list(map(_parse_column_name, columns))
    if classes is None:
        if len(columns) != len(y_classes) or set(columns) != set(y_classes.tolist()):
            return y_classes
        return y_classes[find_class_indices("columns", np.array(columns, object), y_classes)]
    array = convert_to_array(classes)
    if array.ndim != 1 or len(set(names := array.tolist())) != len(names):
        raise ValueError(f"classes must be a sequence of distinct labels; got {classes!r}.")
    if set(columns) == set(names) and columns not in (names, list(range(len(names)))):
        raise ValueError(
            f"The columns of probabilities are named {columns[:5]}, but classes is {names[:5]}. "
            "Omit classes to use the column names."
        )
    return check_labels(classes)


def _parse_column_name(name: Any) -> Any:
    """Return the number or boolean that a string names; CSV files and polars store no others."""
    if isinstance(name, str):
        with suppress(ValueError):
            if isinstance(value := json.loads(name.lower()), int | float):
                return value
    return name


def _check_probabilities(
    probabilities: Any, axis: SampleAxis, class_count: int
) -> NDArray[np.floating]:
    index = get_index(probabilities)
    if index is not None and not np.array_equal(index, np.arange(len(index))):
        axis.check_index("probabilities", probabilities)
    array = check_array(
        probabilities if index is not None else convert_to_array(probabilities),
        dtype=[np.float64, np.float32],
        ensure_2d=False,
        input_name="probabilities",
    )
    if array.shape != (axis.count, class_count) or class_count < 2:
        raise ValueError(
            f"The probabilities have shape {array.shape}, but there are {axis.count} labels in y "
            f"and {class_count} classes. Each of at least two classes needs a column; pass classes "
            "if y lacks some of them."
        )
    sums = array @ np.ones(class_count, dtype=array.dtype)
    if array.min() < 0 or np.abs(sums - 1).max() > _SUM_TOLERANCE:
        raise ValueError(
            "probabilities must be non-negative and sum to 1 for each sample; got a minimum of "
            f"{array.min():.3g} and sums from {sums.min():.3g} to {sums.max():.3g}. Apply a "
            "softmax to logits."
        )
    return np.asarray(array)
