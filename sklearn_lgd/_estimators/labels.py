"""Validate and encode class labels, and the parameters that are aligned with them."""

from numbers import Real
from types import NoneType
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import column_or_1d

_MISSING_LABELS_MESSAGE = (
    "Input y contains NaN or missing labels. Drop those samples or label them."
)


def encode_labels(y: Any) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Return the sorted classes in `y`, and each sample's class index."""
    labels = check_labels(y)
    # fit_transform uses an argsort, which makes it slower than fit and then transform.
    encoder = LabelEncoder().fit(labels)
    return encoder.classes_, encoder.transform(labels).astype(np.int64, copy=False)


def check_labels(y: Any) -> NDArray[Any]:
    """Return `y` as a vector of class labels, which may share its memory."""
    labels = _convert_to_vector(y)
    if labels.dtype.kind in "OT":
        labels = _convert_object_array(labels.astype(object, copy=False))
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels.")
    if labels.dtype.kind not in "biufUO":
        raise ValueError(f"Unknown label type: {labels.dtype}. Use strings, integers or booleans.")
    if labels.dtype.kind == "f":
        _check_integer_valued(labels)
    return labels


def check_alignment(name: str, values: Any, y: Any, sample_count: int) -> None:
    """Raise unless the parameter `name` is None, or has the length and the pandas index of `y`."""
    if values is None:
        return
    if (shape := np.asarray(values).shape) != (sample_count,):
        raise ValueError(f"{name} must have shape ({sample_count},), like y; got {shape}.")
    if hasattr(y, "iloc") and hasattr(values, "iloc") and not values.index.equals(y.index):
        raise ValueError(
            f"{name} and y have different indexes, but samples are matched by position. "
            f"Pass {name}.loc[y.index]."
        )


def check_trusted(trusted: Any, y: Any, sample_count: int) -> NDArray[np.bool_]:
    """Return `trusted` as a boolean mask."""
    check_alignment("trusted", trusted, y, sample_count)
    mask = np.zeros(sample_count, dtype=bool) if trusted is None else np.asarray(trusted)
    if mask.dtype != bool:
        raise ValueError(f"trusted must be a boolean mask; got dtype {mask.dtype}.")
    return mask


def _convert_to_vector(y: Any) -> NDArray[Any]:
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    if np.ma.is_masked(y):
        raise ValueError(_MISSING_LABELS_MESSAGE)
    if isinstance(y, torch.Tensor):
        y = y.numpy(force=True)
    if not sparse.issparse(y):
        array = np.asarray(y)
        # NumPy converts all items of a list to strings if any item is a string.
        if array.dtype.kind == "U" and isinstance(y, list | tuple):
            _convert_object_array(np.array(y, dtype=object).ravel())
        y = array
    if sparse.issparse(y) or y.ndim == 0 or y.shape[1:] not in [(), (1,)]:
        raise ValueError(
            f"y should be a 1d array with one label per sample, got shape {y.shape}. "
            "Multi-label, one-hot and sparse targets are not supported."
        )
    if len(y) == 0:
        raise ValueError("y has 0 sample(s), while a minimum of 1 is required.")
    return column_or_1d(y, warn=True) if y.ndim == 2 else y


def _convert_object_array(labels: NDArray[Any]) -> NDArray[Any]:
    """Return an object array of strings unchanged, and one of numbers in a numeric dtype."""
    types = set(map(type, labels))
    if all(issubclass(label_type, str) for label_type in types):
        return labels
    if all(issubclass(label_type, Real | np.bool_) for label_type in types):
        return np.array(labels.tolist())
    type_names = sorted(label_type.__name__ for label_type in types)
    has_nan = any(isinstance(label, float) and np.isnan(label) for label in labels)
    if has_nan or NoneType in types or "NAType" in type_names:
        raise ValueError(_MISSING_LABELS_MESSAGE)
    raise ValueError(
        f"Unknown label type: y holds {' and '.join(type_names)}. "
        "Labels must be all strings or all numbers, one per sample."
    )


def _check_integer_valued(labels: NDArray[Any]) -> None:
    if np.isnan(labels).any():
        raise ValueError(_MISSING_LABELS_MESSAGE)
    if np.isinf(labels).any():
        raise ValueError("Input y contains infinity, which is not a class label.")
    if (labels != np.floor(labels)).any():
        raise ValueError(
            "Unknown label type: continuous. A classifier needs discrete classes, "
            "but y contains non-integer values, as a regression target does."
        )
