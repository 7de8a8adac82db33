import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sklearn_lgd import LGDClassifier
from sklearn_lgd._estimators.sample_arguments import create_sample_axis
from sklearn_lgd._estimators.verified_labels import UNVERIFIED, encode_verified_labels
from sklearn_lgd.metrics import estimate_accuracy

NUMBERS = pd.Series([10, 20, 30, 10], index=[7, 5, 3, 1])
NAMES = pd.Series(["cat", "dog", "fox", "cat"], index=list("wxyz"))


def encode(verified_labels, y):
    return encode_verified_labels(
        verified_labels, create_sample_axis(None, y, len(y)), np.unique(y)
    )


@pytest.mark.parametrize(
    ("verified_labels", "y"),
    [
        ([None, 30, None, 10], NUMBERS),
        (np.array([np.nan, 30, np.nan, 10], dtype=np.float32), NUMBERS),
        (np.array([[np.nan], [30], [np.nan], [10]]), NUMBERS),
        (np.ma.masked_equal([0, 30, 0, 10], 0), NUMBERS),
        (torch.tensor([torch.nan, 30, torch.nan, 10]), NUMBERS),
        (pl.Series([None, 30, None, 10]), NUMBERS),
        (pd.Series([10, 30], index=[1, 5]), NUMBERS),
        (pd.Series([10, None, 30, None], index=[1, 3, 5, 7], dtype="Int64"), NUMBERS),
        (pd.Series([None, 30, None, 10], index=[0, 0, 1, 1]), NUMBERS.set_axis([0, 0, 1, 1])),
        ([np.nan, "fox", pd.NA, "cat"], NAMES),
        (pd.Series({"z": "cat", "x": "fox", "w": None}, dtype="category"), NAMES),
        (pd.DataFrame({"label": {"z": "cat", "x": "fox"}}), NAMES),
    ],
)
def test_all_formats_give_the_same_class_indices(verified_labels, y):
    assert_array_equal(encode(verified_labels, y), [UNVERIFIED, 2, UNVERIFIED, 0])


@pytest.mark.parametrize("verified_labels", [None, [None] * 4, NAMES[:0]])
def test_empty_review_verifies_no_sample(verified_labels):
    assert_array_equal(encode(verified_labels, NAMES), [UNVERIFIED] * 4)


@given(st.permutations(range(8)), st.lists(st.integers(0, 7), unique=True))
def test_series_is_aligned_by_index_in_any_order(y_index, verified_index):
    y = pd.Series(y_index, index=y_index)
    expected = np.where(y.isin(verified_index), y, UNVERIFIED)
    assert_array_equal(encode(y.loc[verified_index], y), expected)


@pytest.mark.parametrize(
    ("verified_labels", "y", "message"),
    [
        ([10, 20], NUMBERS, "has 2 entries, but y has 4"),
        ({7: 10}, NUMBERS, "got dict"),
        (np.eye(4), NUMBERS, r"shape \(4, 4\)"),
        (NUMBERS.reset_index(drop=True), NUMBERS, r"not in the index of y, such as \[0, 2\]"),
        (NUMBERS[:2], NUMBERS[1:], r"reindex\(y.index\)"),
        (pd.Series([None, 30, None, 10]), NUMBERS.to_numpy(), "y has no index"),
        (pd.Series({0: 10}), NUMBERS.to_numpy(), "y has no index"),
        (NUMBERS, NUMBERS.to_numpy(), "y has no index"),
        (pd.Series([10, 20], index=[7, 7]), NUMBERS, "repeated in verified_labels"),
        (pd.Series({0: 10}), NUMBERS.set_axis([0, 0, 1, 1]), "repeated in y"),
        ([None, "owl", None, "cat"], NAMES, r"holds \['owl'\]"),
        ([-1, 10, -1, -1], NUMBERS, r"holds \[-1\]"),
        (["10", None, None, None], NUMBERS, r"holds \['10'\]"),
        (np.array([True, False]), [0, 1], "boolean mask belongs in trusted"),
    ],
)
def test_misaligned_or_unknown_labels_raise(verified_labels, y, message):
    with pytest.raises(ValueError, match=message):
        encode(verified_labels, y)


def test_series_that_lost_its_index_is_rejected():
    rng = np.random.default_rng(0)
    y = pd.Series(rng.integers(4, size=300))
    renumbered = y.sample(100, random_state=0).reset_index(drop=True)
    with pytest.raises(ValueError, match="index_col=0"):
        LGDClassifier().fit(rng.normal(size=(300, 2)), y, verified_labels=renumbered)
    with pytest.raises(ValueError, match="index_col=0"):
        estimate_accuracy(y, y, verified_labels=renumbered)
    assert estimate_accuracy(y, y, verified_labels=y.head(100)).estimate == 1
    assert estimate_accuracy(y, y, verified_labels=renumbered.reindex(y.index)).estimate < 0.4
