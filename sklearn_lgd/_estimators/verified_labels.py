"""Encode ``verified_labels`` as class indices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from .labels import UNLABELED, check_label_type, encode_column
from .sample_arguments import SampleAxis, get_index, read_sample_argument

#: The class index of a sample that has no verified label.
UNVERIFIED = UNLABELED
#: With fewer disagreements expected by chance, aligned labels may not differ from misaligned ones.
_MIN_CHANCE_DISAGREEMENTS = 10
_SIGNIFICANCE_LEVEL = 0.01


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


def check_index_is_kept(
    verified_labels: Any, verified: NDArray[np.int64], given: NDArray[np.int64]
) -> None:
    """Raise if a Series seems to have been renumbered from 0, as ``read_csv`` does by default.

    It then names the first samples. Those were not selected by their label quality, so their
    ``verified`` class indices would agree with the ``given`` ones more often than by chance.
    """
    index = get_index(verified_labels)
    if index is None or len(index) == len(given) or index.tolist() != list(range(len(index))):
        return
    is_compared = (verified != UNVERIFIED) & (given != UNLABELED)
    labels, known = verified[is_compared], given[given != UNLABELED]
    chances = np.bincount(known, minlength=verified.max() + 1)[labels] / len(known)
    if (1 - chances).sum() < _MIN_CHANCE_DISAGREEMENTS:
        return
    match_count = np.count_nonzero(labels == given[is_compared])
    if binom.sf(match_count - 1, len(labels), chances.mean()) > _SIGNIFICANCE_LEVEL:
        raise ValueError(
            f"verified_labels has the index 0 to {len(index) - 1} and agrees with y no better than "
            "chance, so it has probably lost the index of its samples. Read it with "
            "pandas.read_csv(path, index_col=0). If the index is correct, pass "
            "verified_labels.reindex(y.index)."
        )
