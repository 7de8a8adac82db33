"""Align ``verified_labels`` with ``y``, and encode them as class indices."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

#: The class index of a sample that has no verified label.
UNVERIFIED = -1


def encode_verified_labels(
    verified_labels: Any, y: Any, classes: NDArray[Any], n_samples: int
) -> NDArray[np.int64]:
    """Return each sample's verified label as an index into ``classes``, or ``UNVERIFIED``.

    ``y`` is the caller's own object, and is only read for its pandas index.
    """
    encoded = np.full(n_samples, UNVERIFIED, dtype=np.int64)
    if verified_labels is None:
        return encoded
    values = _convert_to_object_vector(verified_labels)
    if _has_index(verified_labels) and _has_index(y):
        sample_indices = _match_index(verified_labels.index, y.index)
    else:
        _check_order_is_unambiguous(verified_labels, len(values), n_samples)
        sample_indices = np.arange(n_samples)
    is_verified = np.array([not _is_missing(value) for value in values], dtype=bool)
    encoded[sample_indices[is_verified]] = _encode_classes(values[is_verified], classes)
    return encoded


def check_matches_features(verified_labels: Any, X: Any, y: Any) -> None:
    """Raise if a Series would be matched by position although the index of ``X`` differs."""
    is_positional = _has_index(verified_labels) and _has_index(X) and not _has_index(y)
    if is_positional and not verified_labels.index.equals(X.index):
        raise ValueError(
            "verified_labels and X have different indexes, and y has none. Pass y as a Series on "
            "the index of X, or verified_labels as an array in the order of y."
        )


def _has_index(labels: Any) -> bool:
    return hasattr(labels, "iloc")


def _is_missing(value: Any) -> bool:
    # pandas.NA has no truth value, and pandas is optional.
    is_na = type(value).__name__ == "NAType"
    return value is None or is_na or (isinstance(value, float | np.floating) and value != value)


def _convert_to_object_vector(labels: Any) -> NDArray[np.object_]:
    if isinstance(labels, torch.Tensor):
        labels = labels.numpy(force=True)
    # tolist() replaces masked entries with None.
    values = np.array(labels.tolist() if np.ma.isMaskedArray(labels) else labels, dtype=object)
    if values.ndim == 0 or values.shape[1:] not in [(), (1,)]:
        raise ValueError(
            "verified_labels must be a 1-D array like y, or a pandas Series; got "
            f"{type(labels).__name__} of shape {values.shape}."
        )
    return values.ravel()


def _match_index(verified_index: Any, y_index: Any) -> NDArray[np.intp]:
    """Return the position in ``y_index`` of each entry of ``verified_index``."""
    if verified_index.equals(y_index):
        return np.arange(len(y_index))
    # Such entries also come from cross-validation, but that looks the same as a wrong index.
    unknown_entries = verified_index[~verified_index.isin(y_index)]
    if len(unknown_entries):
        raise ValueError(
            f"{len(unknown_entries)} entries of the index of verified_labels are not in the index "
            f"of y, such as {unknown_entries[:3].tolist()}. Check that both use the same index. "
            "Searches and cross-validation only split a parameter that is aligned with y, so give "
            "them verified_labels.reindex(y.index)."
        )
    sample_indices = y_index.get_indexer_for(verified_index)
    if not verified_index.is_unique or len(sample_indices) != len(verified_index):
        raise ValueError(
            "verified_labels cannot be aligned with y, because entries of its index are repeated "
            f"in {'y' if verified_index.is_unique else 'verified_labels'}. Use a unique index, or "
            "pass an array like y."
        )
    return np.asarray(sample_indices)


def _check_order_is_unambiguous(verified_labels: Any, label_count: int, n_samples: int) -> None:
    # A Series index cannot stand for positions in y, because cross-validation renumbers those.
    if _has_index(verified_labels) and not (
        label_count == n_samples and verified_labels.index.is_monotonic_increasing
    ):
        raise ValueError(
            f"verified_labels is a Series of {label_count} entries, but y has no index to align "
            f"it with. Pass y as a Series, or verified_labels as an array of {n_samples} entries "
            "in the order of y."
        )
    if label_count != n_samples:
        raise ValueError(
            f"verified_labels has {label_count} entries, but y has {n_samples}. Pass one entry for "
            "each sample, with None or NaN where it is not verified, or a Series on part of the "
            "index of y."
        )


def _encode_classes(labels: NDArray[np.object_], classes: NDArray[Any]) -> list[int]:
    # True equals 1, so a mask would pass for labels of the classes 0 and 1.
    if classes.dtype != bool and any(isinstance(label, bool | np.bool_) for label in labels):
        raise ValueError(
            f"verified_labels holds booleans, but y has dtype {classes.dtype}. Pass the verified "
            "classes, with None or NaN elsewhere. A boolean mask belongs in trusted."
        )
    class_indices = {label: index for index, label in enumerate(classes.tolist())}
    unknown_labels = list(dict.fromkeys(label for label in labels if label not in class_indices))
    if unknown_labels:
        raise ValueError(
            f"verified_labels holds {unknown_labels[:5]}, but the classes are "
            f"{np.array2string(classes, separator=', ', threshold=20)}. Use None or NaN for a "
            "sample that is not verified. To add a class, write it into y."
        )
    return [class_indices[label] for label in labels]
