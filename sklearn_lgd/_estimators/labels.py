"""Validate class labels, and convert them to and from class indices."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import DataConversionWarning

from .._classes import find_class_indices
from .sample_arguments import Column, convert_to_array, read_sample_argument

#: The class index of a sample that has no label.
UNLABELED = -1
#: Fewer classes are often -1 and 1, or -1, 0 and 1.
_MIN_CLASS_COUNT_FOR_MARKER = 4


def encode_labels(y: Any, missing_label: Any = None) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Return the sorted classes in `y`, and each sample's class index or ``UNLABELED``."""
    column = _read_labels(y, missing_label, allow_unlabeled=True)
    classes = find_classes(column.values)
    return classes, encode_column("y", column, classes)


def check_labels(y: Any) -> NDArray[Any]:
    """Return `y` as a vector of class labels, none of which is missing. It may share memory."""
    return _read_labels(y, missing_label=None, allow_unlabeled=False).values


def find_classes(labels: NDArray[Any]) -> NDArray[Any]:
    """Return the sorted distinct `labels`, in a dtype that ``np.load`` reads without pickle."""
    if labels.dtype != object:
        return np.unique(labels)
    classes = np.array(sorted(set(labels)), dtype=object)
    strings = classes.astype(str)
    # A fixed-width string loses its trailing null characters.
    return strings if strings.tolist() == classes.tolist() else classes


def encode_column(
    name: str, column: Column, classes: NDArray[Any], remedy: str = ""
) -> NDArray[np.int64]:
    """Return each entry's index in `classes`, or ``UNLABELED`` where it is missing."""
    class_indices = np.full(len(column.is_missing), UNLABELED, dtype=np.int64)
    class_indices[~column.is_missing] = find_class_indices(name, column.values, classes, remedy)
    return class_indices


def decode_labels(
    class_indices: NDArray[np.integer], classes: NDArray[Any], missing_label: Any = None
) -> NDArray[Any]:
    """Return the label of each class index.

    ``UNLABELED`` becomes `missing_label`. If that is None, it becomes NaN among floats.
    """
    if (class_indices != UNLABELED).all():
        return classes[class_indices]
    if missing_label is None and classes.dtype.kind == "f":
        missing_label = classes.dtype.type(np.nan)
    kinds = {classes.dtype.kind, np.asarray(missing_label).dtype.kind}
    has_common_dtype = kinds == {"U"} or kinds <= set("iuf")
    # UNLABELED indexes the appended entry.
    labels = np.append(classes if has_common_dtype else classes.astype(object), missing_label)
    return labels[class_indices]


def check_label_type(name: str, labels: NDArray[Any], remedy: str = "") -> None:
    """Raise unless `labels` are all strings, all booleans or all whole numbers."""
    if labels.dtype == object:
        types = set(map(type, labels))
        if not all(issubclass(label_type, str) for label_type in types):
            type_names = sorted(label_type.__name__ for label_type in types)
            raise ValueError(
                f"Unknown label type: {name} holds {' and '.join(type_names)}. Labels must be all "
                f"strings or all numbers. Use None or NaN for a missing label, or name another "
                f"marker in missing_label. {remedy}".rstrip()
            )
    elif labels.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold class labels.")
    elif labels.dtype.kind not in "biufU":
        raise ValueError(f"Unknown label type: {labels.dtype}. Use strings, integers or booleans.")
    elif labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError(f"Input {name} contains infinity, which is not a class label.")
    elif labels.dtype.kind == "f" and (labels != np.floor(labels)).any():
        raise ValueError(
            f"Unknown label type: continuous. A classifier needs discrete classes, but {name} "
            f"contains non-integer values, as a regression target does. {remedy}".rstrip()
        )


def warn_if_marker_is_class(
    name: str, classes: NDArray[Any], min_class_count: int = _MIN_CLASS_COUNT_FOR_MARKER
) -> None:
    """Warn of the class "", or of -1 as the only negative one of `min_class_count` or more."""
    is_numeric = classes.dtype.kind in "if"
    suspects = classes[classes < 0].tolist() if is_numeric else classes[:1].tolist()
    if suspects == [""] or (suspects == [-1] and len(classes) >= min_class_count):
        marker = "-1" if is_numeric else '""'
        warnings.warn(
            f"{name} holds {marker}, which is treated as a class. If it marks a missing label, set "
            f"missing_label={marker}, or replace it with None or NaN.",
            stacklevel=2,
        )


def _read_labels(y: Any, missing_label: Any, allow_unlabeled: bool) -> Column:
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    y = y if hasattr(y, "shape") else convert_to_array(y)
    column = read_sample_argument("y", y, missing_label=missing_label)
    if len(y.shape) == 2:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Please change the shape "
            "of y to (n_samples,), for example using ravel().",
            DataConversionWarning,
            stacklevel=2,
        )
    if len(column.is_missing) == 0:
        raise ValueError("y has 0 sample(s), while a minimum of 1 is required.")
    if column.is_missing.all() or (column.is_missing.any() and not allow_unlabeled):
        raise ValueError(
            f"Input y contains NaN or missing labels for {column.is_missing.sum()} of its "
            f"{len(column.is_missing)} samples. Drop those samples or label them."
        )
    check_label_type("y", column.values)
    return column
