import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score

from sklearn_lgd._algorithms.duplicates import find_duplicate_groups


def find_groups(X):
    return find_duplicate_groups(X.__getitem__, len(X))


def make_copies(X, copy_count, jitter):
    expected = np.repeat(np.arange(len(X)), copy_count)
    return X[expected] + np.random.default_rng(0).normal(0, jitter, X[expected].shape), expected


@pytest.mark.parametrize("copy_count", [2, 4, 11, 60])
@pytest.mark.parametrize("jitter", [0, 1e-7, 0.003])
def test_copies_are_grouped_at_any_count(copy_count, jitter):
    X, expected = make_copies(load_digits().data[:200] / 16, copy_count, jitter)
    assert adjusted_rand_score(expected, find_groups(X)) > 0.97


def test_near_duplicates_are_grouped_despite_outliers_scales_and_offsets():
    X, expected = make_copies(np.random.default_rng(1).normal(size=(300, 10)), 4, 0.005)
    X[:, 0] *= 1e6
    X[:, 1] += 1.7e9
    X[:4] = -9999
    X[4:8] = 1e300
    assert adjusted_rand_score(expected, find_groups(X)) > 0.97


def test_large_scale_categorical_column_does_not_form_groups():
    rng = np.random.default_rng(0)
    X = np.column_stack([1e6 * rng.integers(100, size=2000), rng.normal(size=(2000, 6))])
    assert len(np.unique(find_groups(X))) == len(X)


@pytest.mark.parametrize("n_features", [2, 3, 50])
def test_dense_samples_are_not_chained(n_features):
    X, _ = make_blobs(5000, n_features=n_features, cluster_std=0.1, random_state=0)
    sizes = np.bincount(find_groups(X))
    assert sizes.max() <= 5
    assert len(sizes) > 0.95 * len(X)


def test_distinct_categorical_samples_stay_separate():
    X = np.array(list(itertools.product(range(4), repeat=6)))
    assert len(np.unique(find_groups(X))) == len(X)


def test_sparse_matrix_is_read_in_ascending_batches():
    X = sparse.random_array((1000, 2000), density=0.01, format="csr", rng=0)
    X = sparse.vstack([X, X[:10]], format="csr")

    def read_features(sample_indices):
        assert len(sample_indices) <= 128
        assert (np.diff(sample_indices) > 0).all()
        return X[sample_indices].toarray()

    groups = find_duplicate_groups(read_features, X.shape[0])
    assert_array_equal(groups[:10], groups[1000:])
    assert len(np.unique(groups)) == 1000


def test_groups_do_not_depend_on_sample_order_or_dtype():
    X, _ = make_copies(np.random.default_rng(1).normal(size=(500, 3)), 3, 0.005)
    X = X.astype(np.float32)
    order = np.random.default_rng(2).permutation(len(X))
    assert_array_equal(find_groups(X[order].astype(np.float64)), find_groups(X)[order])


@given(arrays(np.float32, st.tuples(st.integers(1, 20), st.integers(1, 4))))
def test_equal_samples_share_a_consecutive_id_for_any_values(X):
    groups = find_groups(np.vstack([X, X]))
    assert_array_equal(groups[: len(X)], groups[len(X) :])
    assert_array_equal(np.unique(groups), np.arange(groups.max() + 1))
