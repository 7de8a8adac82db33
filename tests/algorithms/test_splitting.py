"""Label shifting, folds and held-out samples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_lgd._algorithms import splitting

class_sizes = st.lists(st.integers(1, 80), min_size=2, max_size=8)


def make_samples(sizes, copy_count=1):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return np.tile(labels, copy_count), np.tile(np.arange(len(labels)), copy_count)


def sample_reverse(labels, groups, beta, trusted=None, seed=0):
    rng = np.random.default_rng(seed)
    trusted = np.zeros(len(labels), dtype=bool) if trusted is None else trusted
    shifted = splitting.sample_shifted_labels(labels, groups, rng)
    arguments = labels, shifted, trusted, groups, beta, rng
    return splitting.sample_by_class(*arguments), shifted


@given(class_sizes, st.integers(1, 12), st.floats(0.01, 0.49), st.integers(0, 100))
def test_shifting_keeps_groups_and_class_sizes(sizes, copy_count, beta, seed):
    labels, groups = make_samples(sizes, copy_count)
    trusted = groups % 5 == 0
    reverse, shifted = sample_reverse(labels, groups, beta, trusted, seed)
    totals = np.bincount(labels)
    assert (shifted != labels).all()
    assert not trusted[reverse].any()
    assert np.isin(groups, groups[reverse]).sum() == len(reverse)
    assert (shifted.reshape(copy_count, -1) == shifted[: sum(sizes)]).all()
    assert (np.bincount(labels[reverse], minlength=len(sizes)) < totals / 2).all()
    assert (np.bincount(shifted[reverse], minlength=len(sizes)) <= totals / 4).all()


def test_each_class_contributes_fraction_beta():
    labels, groups = make_samples([1000, 2000, 1500, 1, 1])
    reverse, _ = sample_reverse(labels, groups, 0.1)
    np.testing.assert_allclose(np.bincount(labels[reverse]), [100, 200, 150], atol=2)


def test_shifted_labels_follow_class_sizes():
    labels, groups = make_samples([3000, 1000, 0, 3000])
    _, shifted = sample_reverse(labels, groups, 0.1)
    np.testing.assert_allclose(np.bincount(shifted[:3000]) / 3000, [0, 0.25, 0, 0.75], atol=0.03)


def test_uniform_sampling_takes_whole_groups_and_at_least_one():
    _, groups = make_samples([20, 20], 3)
    trusted, rng = np.zeros(120, dtype=bool), np.random.default_rng(0)
    assert len(np.unique(groups[splitting.sample_uniformly(trusted, groups, 0.1, rng)])) == 4
    assert len(splitting.sample_uniformly(trusted, groups, 0.001, rng)) == 3


@pytest.mark.parametrize(("count", "expected"), [(100, 0.1), (10_000, 0.05), (10**6, 0.0005)])
def test_auto_beta_aims_for_reverse_sample_count(count, expected):
    assert splitting.compute_auto_beta(count) == pytest.approx(expected)


@given(class_sizes, st.integers(1, 4))
def test_folds_are_stratified_and_keep_groups(sizes, copy_count):
    labels, groups = make_samples(sizes, copy_count)
    folds = splitting.assign_folds(labels, groups, np.random.default_rng(0))
    is_large = np.array(sizes) >= 2
    assert sorted(i for fold in folds for i in fold) == np.flatnonzero(is_large[labels]).tolist()
    for fold in folds:
        counts = np.bincount(labels[fold], minlength=len(sizes)) / copy_count
        assert np.isin(groups, groups[fold]).sum() == len(fold)
        assert (np.abs(counts - np.array(sizes) / 3)[is_large] < 1).all()


@given(class_sizes, st.integers(1, 4), st.integers(0, 200))
def test_held_out_samples_keep_groups_and_leave_every_class(sizes, copy_count, count):
    labels, groups = make_samples(sizes, copy_count)
    rng = np.random.default_rng(0)
    held_out = splitting.sample_held_out(labels, groups, count, rng)
    training = splitting.replace_held_out(np.arange(len(labels)), held_out, rng)
    assert len(held_out) < count + copy_count
    assert len(training) == len(labels)
    assert not np.isin(groups[training], groups[held_out]).any()
    assert set(labels[training]) == set(labels)


def test_only_rare_duplicates_with_one_label_stay_together():
    duplicates = np.r_[[0] * 3, [1] * 3, [2] * 100, 3 : 3 + 894]
    labels = np.zeros(1000, dtype=int)
    labels[3] = 1
    groups = splitting.separate_observations(duplicates, labels)
    assert len(set(groups[:3])) == 1
    assert len(set(groups[3:])) == 997


def test_merged_groups_keep_both_kinds_together():
    groups = splitting.merge_groups(np.array([0, 0, 1, 2, 3]), np.array([0, 1, 1, 2, 3]))
    assert len(set(groups[:3])) == 1
    assert len(set(groups)) == 3
