"""Validate the arguments of ``fit``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from .._algorithms.training_data import TrainingData
from .._data.inputs import check_features, count_samples, read_labels
from .labels import UNLABELED, encode_labels, warn_if_marker_is_class
from .sample_arguments import SampleAxis, create_sample_axis, read_sample_argument
from .verified_labels import check_index_is_kept, encode_verified_labels
from .vote_table import (
    check_vote_table,
    check_votes_match_labels,
    encode_votes,
    get_annotator_names,
)

#: Relative to the largest weight. Training is in float32, where a smaller weight's square is 0.
_MIN_WEIGHT = np.sqrt(np.finfo(np.float32).tiny)


@dataclass(frozen=True, eq=False)
class FitInput:
    """The checked arguments of ``fit``, for all samples.

    ``subset`` lists the samples with a positive weight, and is ``None`` if all have one.
    ``annotator_names`` has an entry for each column of ``votes``.
    """

    features: Any
    classes: np.ndarray
    all_samples: TrainingData
    subset: np.ndarray | None
    annotator_names: list[Any] | None = None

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
            None if data.votes is None else data.votes.select_samples(subset),
        )


def check_training_data(X: Any, y: Any, *, missing_label: Any = None, **metadata: Any) -> FitInput:
    """Check the arguments of ``fit``. ``metadata`` is as in :func:`encode_metadata`."""
    features = check_features(X)
    classes, given_labels = encode_labels(read_labels(X) if y is None else y, missing_label)
    sample_count = len(given_labels)
    if count_samples(features) != sample_count:
        is_input_list = isinstance(X, list | tuple) and features.shape[1] == sample_count
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: X has "
            f"{count_samples(features)} and y has {sample_count}."
            + " Pass several inputs as a dict of arrays, not as a list."
            * is_input_list
        )
    if missing_label is None:
        warn_if_marker_is_class("y", classes)
    axis = create_sample_axis(X, y, sample_count)
    data, annotator_names = encode_metadata(given_labels, classes, axis, missing_label, **metadata)
    subset = None if data.weights.all() else np.flatnonzero(data.weights)
    labels = given_labels[(data.weights > 0) & (given_labels != UNLABELED)]
    if (labels == labels[:1]).all():
        qualifier = "" if subset is None else " with a positive sample_weight"
        found = f"only one class{qualifier}, {classes[labels[0]]}" if len(labels) else None
        raise ValueError(f"y has {found or 'no label' + qualifier}; training needs at least two.")
    return FitInput(features, classes, data, subset, annotator_names)


def encode_metadata(
    given_labels: NDArray[np.int64],
    classes: NDArray[Any],
    axis: SampleAxis,
    missing_label: Any = None,
    *,
    trusted: Any = None,
    verified_labels: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    votes: Any = None,
) -> tuple[TrainingData, list[Any] | None]:
    """Return the encoded per-sample arguments, and the names of the annotators in ``votes``."""
    encoded_votes = annotator_names = None
    if votes is not None:
        table = check_vote_table(votes, axis)
        _, encoded_votes = encode_votes(table, classes, missing_label)
        check_votes_match_labels(encoded_votes, given_labels, len(classes))
        annotator_names = get_annotator_names(table)
    data = TrainingData(
        given_labels,
        len(classes),
        _check_trusted(trusted, axis, given_labels),
        encode_verified_labels(verified_labels, axis, classes, missing_label),
        None if groups is None else _encode_groups(groups, axis),
        None if sample_weight is None else _normalize_weights(sample_weight, axis),
        encoded_votes,
    )
    check_index_is_kept(verified_labels, data.verified_labels, given_labels)
    return data, annotator_names


def read_complete_argument(name: str, argument: Any, axis: SampleAxis) -> NDArray[Any]:
    """Return ``trusted``, ``groups`` or ``sample_weight``, which cannot have missing values."""
    values, is_missing = read_sample_argument(name, argument, axis)
    if is_missing.any():
        replacement = {"trusted": "False", "groups": "a new group for each"}.get(name, "0")
        raise ValueError(
            f"{name} has missing values (None or NaN) for {is_missing.sum()} samples; replace "
            f"them with {replacement}."
        )
    return values


def _check_trusted(
    trusted: Any, axis: SampleAxis, given_labels: NDArray[np.int64]
) -> NDArray[np.bool_]:
    if trusted is None:
        return np.zeros(axis.count, dtype=bool)
    mask = read_complete_argument("trusted", trusted, axis)
    if mask.dtype != bool:
        raise ValueError(f"trusted must be a boolean mask; got dtype {mask.dtype}.")
    if unlabeled_count := np.count_nonzero(given_labels[mask] == UNLABELED):
        raise ValueError(
            f"trusted is True for {unlabeled_count} samples that have no label in y. Pass their "
            "labels in y or in verified_labels."
        )
    return mask


def _encode_groups(groups: Any, axis: SampleAxis) -> np.ndarray:
    """Number the groups in order of appearance, so that their names do not affect the result."""
    codes: dict[Any, int] = {}
    values = read_complete_argument("groups", groups, axis).tolist()
    return np.array([codes.setdefault(value, len(codes)) for value in values])


def _normalize_weights(sample_weight: Any, axis: SampleAxis) -> np.ndarray:
    """Return weights whose positive entries have a mean of 1."""
    weights = check_array(
        read_complete_argument("sample_weight", sample_weight, axis),
        dtype=np.float64,
        ensure_2d=False,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if not weights.any():
        raise ValueError("All values of sample_weight are zero; at least two must be positive.")
    weights = weights / weights.max()
    weights[weights < _MIN_WEIGHT] = 0
    return weights / weights[weights > 0].mean()
