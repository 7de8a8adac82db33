"""The majority vote of several annotators."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
lazy import pandas as pd

from .._algorithms.votes import Votes
from .labels import UNLABELED, decode_labels, warn_if_marker_is_class
from .sample_arguments import get_index
from .vote_table import PIVOT_REMEDY, check_vote_table, encode_votes, get_annotator_names

#: A column with more values of its own, each of which occurs once, holds identifiers.
_MAX_UNIQUE_LABEL_COUNT = 20


def aggregate_votes(votes: Any, *, missing_label: Any = None, random_state: Any = None) -> Any:
    """Return each sample's most frequent vote, to use as `y`.

    Parameters
    ----------
    votes : frame or array-like of shape (n_samples, n_annotators)
        One column for each annotator, labeling rule or labeling model, with `None` or NaN
        where there is no vote.
    missing_label : int or str, default=None
        Another marker for no vote, such as Snorkel's -1.
    random_state : int, RandomState instance or None, default=None
        Breaks ties, uniformly among the most frequent votes.

    Returns
    -------
    labels : Series or ndarray of shape (n_samples,)
        A Series for a pandas or polars frame. A sample without votes has a missing value, or
        `missing_label` if that is set.

    Examples
    --------
    >>> from sklearn_lgd import aggregate_votes
    >>> aggregate_votes([["cat", "dog", "cat"], [None, "dog", None], [None, None, None]]).tolist()
    ['cat', 'dog', None]
    """
    table = check_vote_table(votes)
    classes, encoded_votes = encode_votes(table, None, missing_label)
    majority, majority_counts = _find_majority(
        encoded_votes, len(table), len(classes), check_random_state(random_state)
    )
    _check_table_is_wide(encoded_votes, majority_counts, len(classes))
    _check_no_identifiers(encoded_votes, get_annotator_names(table))
    if missing_label is None:
        warn_if_marker_is_class("votes", classes, min_class_count=3)
    labels = decode_labels(majority, classes, missing_label)
    if (index := get_index(table)) is not None:
        series = pd.Series(labels, index)
        return (
            series.convert_dtypes()
            if labels.dtype == object and classes.dtype.kind in "biuf"
            else series
        )
    if hasattr(table, "to_series"):
        return type(table.to_series())(labels.tolist(), strict=False)
    return labels


def _find_majority(
    votes: Votes, sample_count: int, class_count: int, rng: np.random.RandomState
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return each sample's most frequent class or ``UNLABELED``, and that class's vote count."""
    keys, counts = np.unique(votes.sample_indices * class_count + votes.labels, return_counts=True)
    sample_indices, labels = np.divmod(keys, max(class_count, 1))
    order = np.lexsort([rng.random_sample(len(keys)), -counts, sample_indices])
    winners = order[np.diff(sample_indices, prepend=-1) > 0]
    majority, majority_counts = np.full(sample_count, UNLABELED), np.zeros(sample_count, np.int64)
    majority[sample_indices[winners]] = labels[winners]
    majority_counts[sample_indices[winners]] = counts[winners]
    return majority, majority_counts


def _check_table_is_wide(
    votes: Votes, majority_counts: NDArray[np.int64], class_count: int
) -> None:
    """Raise for a long table, whose columns of identifiers rarely share a value."""
    pairs = np.unique(votes.labels * votes.annotator_count + votes.annotator_indices)
    column_counts = np.bincount(pairs // votes.annotator_count)
    if (
        class_count > 2 * votes.annotator_count
        and len(votes.labels) >= 2 * len(majority_counts)
        and np.mean(column_counts == 1) > 1 / 3
        and np.mean(majority_counts > 1) < 1 / 2
    ):
        raise ValueError(
            f"The columns of votes hold {class_count} distinct values and rarely agree, so they "
            f"are not labels for the same samples. {PIVOT_REMEDY}"
        )


def _check_no_identifiers(votes: Votes, names: list[Any]) -> None:
    """Raise for a column in which most values occur nowhere else in the table."""
    is_unique = np.bincount(votes.labels)[votes.labels] == 1
    unique_counts = np.bincount(votes.annotator_indices, is_unique)
    min_counts = np.maximum(np.bincount(votes.annotator_indices) / 2, _MAX_UNIQUE_LABEL_COUNT)
    for column in np.flatnonzero(unique_counts > min_counts):
        raise ValueError(
            f"Column {names[column]!r} of votes holds {unique_counts[column]:.0f} values that "
            "occur only once, so it is not an annotator. Move identifiers to the index, as "
            f"votes.set_index({names[column]!r}) does."
        )
