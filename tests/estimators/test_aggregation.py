from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pandas.testing import assert_series_equal

from sklearn_lgd import aggregate_votes

VOTES = {"a": [1, None, 0], "b": [1, None, None], "c": [0, None, 0]}


@given(arrays(int, array_shapes(min_dims=2, max_dims=2), elements=st.integers(-1, 3)))
def test_result_is_a_most_frequent_vote(votes):
    labels = aggregate_votes(votes, missing_label=-1, random_state=0)
    for row, label in zip(votes, labels, strict=True):
        counts = Counter(row[row >= 0]) or Counter([-1])
        assert counts[label] == max(counts.values())


def test_ties_are_broken_uniformly_and_reproducibly():
    votes = np.tile(["cat", "cat", "dog", "dog", "fox"], (1000, 1))
    labels = aggregate_votes(votes, random_state=0)
    assert set(labels) == {"cat", "dog"}
    assert np.mean(labels == "cat") == pytest.approx(0.5, abs=0.05)
    assert (labels == aggregate_votes(votes, random_state=0)).all()
    assert (labels != aggregate_votes(votes, random_state=1)).any()


@pytest.mark.parametrize("dtype", ["float64", "Int64", "boolean"])
def test_pandas_frame_gives_series_on_its_index(dtype):
    votes = pd.DataFrame(VOTES, index=list("zyx")).astype(dtype)
    assert_series_equal(aggregate_votes(votes), pd.Series([1, None, 0], votes.index, dtype))


def test_string_votes_give_string_series():
    votes = pd.DataFrame({"a": ["cat", None], "b": [np.nan, np.nan]})
    assert_series_equal(aggregate_votes(votes), pd.Series(["cat", None]))


def test_polars_frame_gives_polars_series():
    assert aggregate_votes(pl.DataFrame(VOTES)).equals(pl.Series([1, None, 0]))


def test_undeclared_marker_warns():
    with pytest.warns(UserWarning, match="missing_label=-1"):
        aggregate_votes([[-1, -1, 1], [0, -1, -1]])


@pytest.mark.parametrize("convert", [lambda table: table, lambda table: table.astype(str)])
def test_long_table_raises_and_its_remedy_works(convert):
    labels = np.arange(50) % 3
    table = pd.DataFrame(
        {"sample": np.arange(150) // 3, "annotator": np.arange(150) % 7, "label": labels.repeat(3)}
    )
    with pytest.raises(ValueError, match=r"votes\.pivot"):
        aggregate_votes(convert(table))
    votes = table.pivot(index="sample", columns="annotator", values="label")
    assert aggregate_votes(votes).tolist() == labels.tolist()


def test_column_of_identifiers_is_rejected():
    labels = ["cat", "dog"] * 20
    votes = pd.DataFrame({"task": [f"t{i}" for i in range(40)], "a": labels, "b": labels})
    with pytest.raises(ValueError, match="Column 'task'"):
        aggregate_votes(votes)
    assert aggregate_votes(votes.set_index("task")).tolist() == labels


def test_empty_string_warns_unless_it_is_the_marker():
    votes = [["cat", "", ""], ["dog", "dog", ""]]
    with pytest.warns(UserWarning, match='missing_label=""'):
        aggregate_votes(votes)
    assert aggregate_votes(votes, missing_label="").tolist() == ["cat", "dog"]
