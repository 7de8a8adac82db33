"""Per-sample arguments give the same training data in any container, or raise."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_lgd._estimators.training_data import check_training_data

RNG = np.random.default_rng(0)
X, y = RNG.normal(size=(400, 2)), RNG.integers(3, size=400)
INDICES = np.arange(len(y))
CLASS_NAMES = np.array(["cat", "dog", "fox"])
#: Snorkel's layout, in which -1 is no vote.
VOTES = np.where(RNG.random((400, 4)) < 0.7, y[:, None], RNG.integers(3, size=(400, 4)))
VOTES[RNG.random(VOTES.shape) < 0.4] = -1
FLOAT_VOTES = np.where(VOTES < 0, np.nan, VOTES)
NAMED_VOTES = np.where(VOTES < 0, None, CLASS_NAMES[VOTES])


def check_data(X=X, y=y, **arguments):
    return check_training_data(X, y, **arguments).select_training_data()


def convert_to_dense(data):
    votes = data.votes
    assert (np.diff(votes.sample_indices) >= 0).all()
    table = np.full((len(data.given_labels), votes.annotator_count), -1)
    table[votes.sample_indices, votes.annotator_indices] = votes.labels
    return table


@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, pd.Series, pd.array, pl.Series, torch.tensor]
)
def test_containers_give_same_metadata(convert):
    metadata = {"trusted": INDICES < 9, "groups": INDICES // 2, "sample_weight": INDICES % 3 / 2}
    expected = check_data(**metadata)
    actual = check_data(**{name: convert(values) for name, values in metadata.items()})
    for name in metadata:
        assert_array_equal(getattr(actual, name), getattr(expected, name), strict=True)


@pytest.mark.parametrize("name", ["trusted", "groups", "sample_weight"])
def test_missing_metadata_raises(name):
    with pytest.raises(ValueError, match=f"{name} has missing values"):
        check_data(**{name: pd.Series([None] + [True] * 399, dtype="boolean")})


@pytest.mark.parametrize("name", ["trusted", "groups", "sample_weight", "votes"])
def test_argument_in_other_order_than_features_raises(name):
    argument = pd.DataFrame({name: y > 0}).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=rf"{name}\.reindex\(X\.index\)"):
        check_data(pd.DataFrame(X), **{name: argument})


def test_default_index_of_features_does_not_conflict_with_labels():
    labels = pd.Series(y, index=RNG.permutation(len(y)))
    assert_array_equal(check_data(pd.DataFrame(X), labels).given_labels, y)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e307])
def test_weights_below_float32_range_act_as_zero(scale):
    weights = scale * np.where(INDICES < 300, 1, 1e-50)
    fit_input = check_training_data(X, y, sample_weight=weights)
    assert_array_equal(fit_input.subset, range(300))
    assert_allclose(fit_input.all_samples.sample_weight, INDICES < 300)


def test_unlabeled_sample_can_be_verified_but_not_trusted():
    labels = np.where(INDICES < 5, -1, y)
    data = check_data(y=labels, missing_label=-1, verified_labels=np.where(INDICES < 2, y, -1))
    assert data.class_count == 3
    assert_array_equal(data.given_labels, labels)
    assert_array_equal(data.is_verified, INDICES < 2)
    with pytest.raises(ValueError, match="trusted is True for 5 samples that have no label"):
        check_data(y=labels, missing_label=-1, trusted=INDICES < 9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.where(y == 0, 0, None)}, "only one class, 0"),
        ({"y": np.where(y > 0, y, None), "sample_weight": y == 0}, "no label with a positive"),
        ({"y": np.full(len(y), np.nan)}, "400 of its 400 samples"),
        ({"missing_label": [-1]}, "missing_label must be one label"),
    ],
)
def test_too_few_labels_or_invalid_marker_raise(arguments, message):
    with pytest.raises(ValueError, match=message):
        check_data(**arguments)


@pytest.mark.parametrize(
    ("classes", "missing_label", "expected"),
    [
        ([-1, 0, 1, 2], None, True),
        ([-1.0, 1, 2, 3, 4], None, True),
        ([-1, 0, 1, 2], -1, False),
        ([-1, 0, 1], None, False),
        ([-2, -1, 0, 1, 2], None, False),
    ],
)
def test_lone_negative_class_warns(classes, missing_label, expected):
    with warnings.catch_warnings(record=True, action="always") as records:
        check_data(y=np.resize(classes, len(X)), missing_label=missing_label)
    assert any("missing_label=-1" in str(record.message) for record in records) == expected


@pytest.mark.parametrize(
    "arguments",
    [
        {"votes": FLOAT_VOTES},
        {"votes": FLOAT_VOTES.tolist()},
        {"votes": torch.tensor(FLOAT_VOTES)},
        {"votes": np.ma.masked_less(VOTES, 0)},
        {"votes": VOTES, "missing_label": -1},
        {"votes": pd.DataFrame(FLOAT_VOTES, columns=list("aabb"))},
        {"votes": pd.DataFrame(FLOAT_VOTES).astype({0: "Int64", 1: "category", 2: "Sparse"})},
        {"votes": pl.DataFrame(FLOAT_VOTES).fill_nan(None).cast(pl.Int8)},
        {"votes": NAMED_VOTES, "y": CLASS_NAMES[y]},
        {"votes": pd.DataFrame(NAMED_VOTES).astype({0: "category"}), "y": CLASS_NAMES[y]},
        {"votes": pl.DataFrame(NAMED_VOTES.T.tolist(), orient="col"), "y": CLASS_NAMES[y]},
    ],
)
def test_containers_give_same_votes(arguments):
    assert_array_equal(convert_to_dense(check_data(**arguments)), VOTES)


def test_annotator_without_votes_keeps_name_and_zero_weight_samples_lose_votes():
    votes = pd.DataFrame(NAMED_VOTES, columns=list("abcd")).assign(e=np.nan)
    fit_input = check_training_data(X, CLASS_NAMES[y], votes=votes, sample_weight=INDICES % 2)
    assert fit_input.annotator_names == list("abcde")
    expected = np.c_[VOTES, np.full(len(y), -1)][1::2]
    assert_array_equal(convert_to_dense(fit_input.select_training_data()), expected)


@pytest.mark.parametrize(
    ("votes", "message"),
    [
        (VOTES, r"votes holds \[-1\].*missing_label"),
        (FLOAT_VOTES + 1, r"votes holds \[3.0\].*write it into y"),
        (FLOAT_VOTES[::-1], "rows are probably in another order"),
        (pd.DataFrame(FLOAT_VOTES).iloc[::-1], r"votes\.reindex\(y\.index\)"),
        (pd.DataFrame(FLOAT_VOTES).stack().dropna().reset_index(), r"votes\.pivot"),
        (pd.DataFrame({"sample": INDICES, "annotator": "a", "label": y}), r"votes\.pivot"),
        (FLOAT_VOTES.T, "votes has 4 rows, but y has 400"),
        (y, r"shape \(n_samples, n_annotators\)"),
    ],
)
def test_invalid_votes_raise_with_remedy(votes, message):
    with pytest.raises(ValueError, match=message):
        check_data(y=pd.Series(y), votes=votes)


@pytest.mark.parametrize(
    "votes",
    [
        np.c_[y, np.random.default_rng(1).integers(3, size=(400, 30))],
        np.c_[y, (y + 1) % 3, (y + 2) % 3],
        np.where(np.eye(400), y, np.nan),
    ],
    ids=["mostly random", "permuted classes", "one vote each"],
)
def test_aligned_votes_of_poor_annotators_are_accepted(votes):
    assert_array_equal(convert_to_dense(check_data(votes=votes)), np.nan_to_num(votes, nan=-1))


@pytest.mark.parametrize("dtype", ["float32", "Int8", "category", "str"])
def test_memory_grows_with_votes_and_not_with_table(dtype):
    sample_count, annotator_count = 10_000, 200
    labels = pd.Series(np.arange(sample_count) // 7 % 3).astype(dtype)
    annotators = np.arange(sample_count) % annotator_count
    votes = pd.DataFrame({i: labels.where(annotators == i) for i in range(annotator_count)})
    tracemalloc.start()
    data = check_data(np.zeros((sample_count, 1)), labels, votes=votes)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(data.votes.annotator_indices, annotators)
    assert peak_bytes < votes.size
