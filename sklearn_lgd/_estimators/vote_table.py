"""Read a table of votes, with one row a sample and one column an annotator."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import binom

from .._algorithms.votes import Votes
from .._classes import find_class_indices
from .labels import UNLABELED, check_label_type, find_classes
from .sample_arguments import SampleAxis, convert_to_array, read_sample_argument

PIVOT_REMEDY = (
    "If votes has one row for each vote, reshape it to one row for each sample and one column for "
    'each annotator: votes.pivot(index="sample", columns="annotator", values="label").'
)
#: With fewer disagreements expected by chance, aligned votes may not differ from shuffled ones.
_MIN_CHANCE_DISAGREEMENTS = 100
_SIGNIFICANCE_LEVEL = 0.001


def check_vote_table(votes: Any, axis: SampleAxis | None = None) -> Any:
    """Return `votes` as a frame or a two-dimensional array, with a row for each sample."""
    is_converted = not (hasattr(votes, "columns") or sparse.issparse(votes))
    table = convert_to_array(votes) if is_converted else votes
    if sparse.issparse(table) or len(table.shape) != 2 or table.shape[1] == 0:
        raise ValueError(
            "votes must be a frame or a dense array of shape (n_samples, n_annotators), with None "
            f"or NaN where there is no vote; got {type(votes).__name__} of shape {table.shape}."
        )
    if axis is not None:
        if len(table) != axis.count:
            raise ValueError(
                f"votes has {len(table)} rows, but y has {axis.count} samples. Add a row of NaN "
                f"for each sample without votes, as votes.reindex(y.index) does. {PIVOT_REMEDY}"
            )
        axis.check_index("votes", table)
    return table


def get_annotator_names(table: Any) -> list[Any]:
    """Return the column names of a frame, or the column numbers of an array."""
    return list(getattr(table, "columns", range(table.shape[1])))


def encode_votes(
    table: Any, classes: NDArray[Any] | None, missing_label: Any
) -> tuple[NDArray[Any], Votes]:
    """Return the classes, by default those in the checked `table`, and its votes.

    The table is read one column at a time, so only the votes are copied.
    """
    sample_indices, labels = [], []
    for values in _iterate_columns(table):
        column = read_sample_argument("votes", values, missing_label=missing_label)
        sample_indices.append(np.flatnonzero(~column.is_missing))
        labels.append(column.values)
    all_labels = _concatenate_labels(labels)
    check_label_type("votes", all_labels, PIVOT_REMEDY)
    classes = find_classes(all_labels) if classes is None else classes
    remedy = (
        "Use None or NaN where there is no vote, or name another marker in missing_label. To add "
        f"a class, write it into y; to drop its votes, pass votes.where(votes.isin(set(y))). "
        f"{PIVOT_REMEDY}"
    )
    class_indices = find_class_indices("votes", all_labels, classes, remedy)
    annotator_indices = np.repeat(np.arange(len(labels)), list(map(len, labels)))
    all_sample_indices = np.concatenate(sample_indices)
    order = np.argsort(all_sample_indices, kind="stable")
    return classes, Votes(
        all_sample_indices[order], annotator_indices[order], class_indices[order], len(labels)
    )


def check_votes_match_labels(
    votes: Votes, given_labels: NDArray[np.int64], class_count: int
) -> None:
    """Raise if the votes agree with `given_labels` no better than in a random row order.

    This finds misaligned rows where there is no index to compare. One binomial test is made for
    each annotator, and one for the first vote of each sample, which pools small annotators.
    """
    labeled_indices = np.flatnonzero(given_labels != UNLABELED)
    votes, labels = votes.select_samples(labeled_indices), given_labels[labeled_indices]
    chances = (np.bincount(labels, minlength=class_count) / len(labels))[votes.labels]
    is_match = votes.labels == labels[votes.sample_indices]
    is_first = np.diff(votes.sample_indices, prepend=-1) > 0
    if (1 - chances[is_first]).sum() < _MIN_CHANCE_DISAGREEMENTS:
        return
    vote_counts, match_counts, chance_counts = (
        np.append(np.bincount(votes.annotator_indices, values), values[is_first].sum())
        for values in (np.ones(len(chances)), is_match, chances)
    )
    p_values = binom.sf(match_counts - 1, vote_counts, chance_counts / vote_counts.clip(min=1))
    if p_values.min() * len(p_values) > _SIGNIFICANCE_LEVEL:
        raise ValueError(
            "No column of votes agrees with y better than chance, so its rows are probably in "
            "another order. Pass votes in the order of y, such as votes.reindex(y.index)."
        )


def _iterate_columns(table: Any) -> Iterator[Any]:
    if hasattr(table, "iloc"):
        return (column for _, column in table.items())
    return iter(table.iter_columns() if hasattr(table, "iter_columns") else table.T)


def _concatenate_labels(labels: list[NDArray[Any]]) -> NDArray[Any]:
    """Concatenate the columns' labels, without converting numbers to strings."""
    labels = [values for values in labels if len(values)] or [np.empty(0)]
    kinds = {values.dtype.kind for values in labels}
    has_common_dtype = len(kinds) == 1 or kinds <= set("biuf")
    return np.concatenate(labels, dtype=None if has_common_dtype else object)
