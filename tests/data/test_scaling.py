import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sklearn_lgd._data.scaling import estimate_center_and_scale


def estimate_from_array(X):
    return estimate_center_and_scale(X.__getitem__, len(X))


def make_features(n_samples=3000):
    return np.random.default_rng(0).normal(size=(n_samples, 100))


def test_normal_features_get_mean_and_standard_deviation():
    X = make_features()
    assert_allclose(estimate_from_array(X), [X.mean(axis=0), X.std(axis=0)], atol=1e-12)


@pytest.mark.parametrize("outlier", [-9999, 1e300])
@pytest.mark.parametrize("n_samples", [200, 3000])
def test_outlier_has_bounded_influence(outlier, n_samples):
    X = make_features(n_samples)
    X[0] = outlier
    center, scale = estimate_from_array(X)
    assert_allclose(center, 0, atol=0.3)
    assert_allclose(scale, 1.2, atol=0.4)


@given(st.floats(-1e9, 1e9), st.floats(1e-2, 1e30))
def test_estimates_are_affine_equivariant(offset, factor):
    X = np.exp(2 * make_features(50)[:, :3])
    center, scale = estimate_from_array(X)
    actual_center, actual_scale = estimate_from_array(X * factor + offset)
    assert_allclose((actual_center - offset) / factor, center, atol=1e-3)
    assert_allclose(actual_scale / factor, scale, rtol=1e-3)


@pytest.mark.parametrize("nonzero_count", [1, 5, 20])
def test_rare_feature_has_z_score_of_10(nonzero_count):
    X = np.zeros((5000, 1))
    X[:nonzero_count] = 0.3
    center, scale = estimate_from_array(X)
    assert (0.3 - center) / scale == pytest.approx(10)


@pytest.mark.parametrize("n_samples", [1, 7])
def test_constant_feature_has_unit_scale(n_samples):
    assert_allclose(estimate_from_array(np.full((n_samples, 1), 0.1)), [[0.1], [1]])


def test_samples_are_read_in_bounded_batches():
    batch_sizes = []

    def read_samples(indices):
        batch_sizes.append(len(indices))
        return np.ones((len(indices), 100))

    estimate_center_and_scale(read_samples, 50_000)
    assert max(batch_sizes) < 5000
