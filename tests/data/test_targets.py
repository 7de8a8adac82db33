"""The target store and mixup."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sklearn_lgd._data import target_store
from sklearn_lgd._data.batch import Batch
from sklearn_lgd._data.target_store import TargetSpec, TargetStore
from sklearn_lgd._data.transforms import apply_mixup


@pytest.mark.parametrize("max_dense_size", [0, 2**22], ids=["sparse", "dense"])
def test_targets_and_resampled_labels_follow_distribution(monkeypatch, max_dense_size):
    monkeypatch.setattr(target_store, "_MAX_DENSE_SIZE", max_dense_size)
    spec = TargetSpec(np.array([3, 0, 1]), 5, torch.int64, torch.device("cpu"))
    store = TargetStore(np.zeros(20_000, dtype=int), spec)
    classes, probabilities = np.tile([1, 0], (20_000, 1)), np.tile([0.5, 0.3], (20_000, 1))
    store.set_soft_targets(classes, probabilities)
    expected = np.array([0.5, 0, 0, 0.3, 0]) + np.array([1, 1, 0, 1, 0]) * 0.2 / 3
    np.testing.assert_allclose(store.get_batch(None, None, np.arange(1)).targets[0], expected, 1e-6)
    store.resample_labels(np.random.default_rng(0))
    frequencies = np.bincount(store.labels, minlength=5) / 20_000
    np.testing.assert_allclose(frequencies, expected, atol=0.015)
    assert frequencies[2] == frequencies[4] == 0


@given(alpha=st.floats(0.05, 9), seed=st.integers(0, 1000))
def test_mixup_interpolates_inputs_and_weighted_targets_alike(alpha, seed):
    identity, weights = torch.eye(4), torch.tensor([0.5, 1.0, 2.0, 0.5])
    batch = Batch(identity, torch.arange(4), identity, weights)
    mixed = apply_mixup(batch, alpha, np.random.default_rng(seed))
    torch.testing.assert_close(mixed.targets * mixed.sample_weight[:, None], mixed.inputs * weights)
    torch.testing.assert_close(mixed.targets.sum(1), torch.ones(4))
    assert torch.equal(identity, torch.eye(4))


@given(exponents=st.lists(st.floats(-300, 0), min_size=4, max_size=4), seed=st.integers(0, 1000))
def test_mixed_targets_are_distributions_for_any_positive_weights(exponents, seed):
    spec = TargetSpec(np.arange(4), 4, torch.int64, torch.device("cpu"))
    store = TargetStore(np.arange(4), spec, 10.0 ** np.array(exponents))
    batch = store.get_batch(torch.eye(4), store.labels, np.arange(4), needs_targets=True)
    mixed = apply_mixup(batch, 1.0, np.random.default_rng(seed))
    torch.testing.assert_close(mixed.targets.sum(1), torch.ones(4))


def test_mixup_coefficients_match_symmetric_beta():
    rng, identity = np.random.default_rng(0), torch.eye(32)
    batch = Batch(identity, torch.arange(32), identity)
    minima = [apply_mixup(batch, 1.0, rng).targets.amax(1).min() for _ in range(1000)]
    # The larger of two coefficients from Beta(1, 1) is uniform on [0.5, 1].
    np.testing.assert_allclose(np.quantile(minima, [0.2, 0.5, 0.8]), [0.6, 0.75, 0.9], atol=0.03)
