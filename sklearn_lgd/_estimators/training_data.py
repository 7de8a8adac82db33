"""Validate the arguments of ``fit``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._data.inputs import check_features, count_samples, read_labels
from .._stages.config import TrainingData
from .labels import check_alignment, check_trusted, encode_labels
from .verified_labels import check_matches_features, encode_verified_labels


@dataclass(frozen=True, eq=False)
class FitInput:
    """The checked arguments of ``fit``, for all samples.

    ``subset`` lists the samples with a positive weight, and is ``None`` if all have one.
    """

    features: Any
    classes: np.ndarray
    all_samples: TrainingData
    subset: np.ndarray | None

    def select_training_data(self) -> TrainingData:
        """Return the labels and metadata of the samples that the stages see."""
        data, subset = self.all_samples, self.subset
        if subset is None:
            return data
        assert data.sample_weight is not None
        return TrainingData(
            data.given_labels[subset],
            data.class_count,
            data.trusted[subset],
            data.verified_labels[subset],
            None if data.groups is None else np.unique_inverse(data.groups[subset])[1],
            data.sample_weight[subset],
        )


def check_training_data(
    X: Any, y: Any, *, trusted: Any, verified_labels: Any, groups: Any, sample_weight: Any
) -> FitInput:
    """Check the arguments of ``fit``, and encode labels and groups as integers."""
    features = check_features(X)
    classes, given_labels = encode_labels(read_labels(X) if y is None else y)
    sample_count = len(given_labels)
    if count_samples(features) != sample_count:
        is_input_list = isinstance(X, list | tuple) and features.shape[1] == sample_count
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: X has "
            f"{count_samples(features)} and y has {sample_count}."
            + " Pass several inputs as a dict of arrays, not as a list."
            * is_input_list
        )
    check_matches_features(verified_labels, X, y)
    check_alignment("groups", groups, y, sample_count)
    check_alignment("sample_weight", sample_weight, y, sample_count)
    data = TrainingData(
        given_labels,
        len(classes),
        check_trusted(trusted, y, sample_count),
        encode_verified_labels(verified_labels, y, classes, sample_count),
        None if groups is None else _encode_groups(groups),
        None if sample_weight is None else _check_sample_weight(sample_weight),
    )
    weights = data.sample_weight
    subset = None if weights is None or weights.all() else np.flatnonzero(weights)
    labels = given_labels if subset is None else given_labels[subset]
    if (labels == labels[0]).all():
        qualifier = "" if subset is None else " with a positive sample_weight"
        raise ValueError(
            f"y has only one class{qualifier}, {classes[labels[0]]}; training needs at least two."
        )
    return FitInput(features, classes, data, subset)


def _encode_groups(groups: Any) -> np.ndarray:
    """Number the groups in order of appearance, so that their names do not affect the result."""
    codes: dict[Any, int] = {}
    values = np.asarray(groups, dtype=object).tolist()
    encoded = np.array([codes.setdefault(value, len(codes)) for value in values])
    # NaN and pandas.NA do not compare equal to themselves.
    if any(value is None or str(value == value) != "True" for value in codes):
        raise ValueError("groups has missing values; give each such sample a group of its own.")
    return encoded


def _check_sample_weight(sample_weight: Any) -> np.ndarray:
    weights = check_array(
        sample_weight,
        dtype=np.float64,
        ensure_2d=False,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if not weights.any():
        raise ValueError("All values of sample_weight are zero; at least two must be positive.")
    return weights / weights[weights > 0].mean()
