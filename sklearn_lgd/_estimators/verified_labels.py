"""Encode ``verified_labels`` as class indices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .labels import UNLABELED, check_label_type, encode_column
from .sample_arguments import SampleAxis, read_sample_argument

#: The class index of a sample that has no verified label.
UNVERIFIED = UNLABELED


def encode_verified_labels(
    verified_labels: Any, axis: SampleAxis, classes: NDArray[Any], missing_label: Any = None
) -> NDArray[np.int64]:
    """Return each sample's verified label as an index into ``classes``, or ``UNVERIFIED``."""
    if verified_labels is None:
        return np.full(axis.count, UNVERIFIED, dtype=np.int64)
    column = read_sample_argument(
        "verified_labels", verified_labels, axis, missing_label=missing_label, aligns_on_index=True
    )
    check_label_type("verified_labels", column.values)
    # True equals 1, so a mask would pass for labels of the classes 0 and 1.
    if column.values.dtype == bool and len(column.values) and classes.dtype != bool:
        raise ValueError(
            f"verified_labels holds booleans, but y has dtype {classes.dtype}. Pass the verified "
            "classes, with None or NaN elsewhere. A boolean mask belongs in trusted."
        )
    remedy = "Use None or NaN for a sample that is not verified. To add a class, write it into y."
    return encode_column("verified_labels", column, classes, remedy)
