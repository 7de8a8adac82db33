"""Top-k logits, and the estimate and removal of the memorization bias."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from sklearn_lgd._algorithms import memorization
from sklearn_lgd._algorithms.top_k_logits import GIVEN, SHIFTED, TOP_K, TopKLogits, select_top_k
from tests.algorithms.simulation import make_symmetric_matrix, simulate_labels


def simulate_training(class_count, bias, reverse_count=3000):
    """Return in-sample and out-of-sample logits, and the control group."""
    logits, labels, _ = simulate_labels(make_symmetric_matrix(class_count, 0.2), 9000, 2)
    indices = np.arange(len(labels))
    shifted = (
        labels + np.random.default_rng(1).integers(1, class_count, len(labels))
    ) % class_count
    trained = np.where(indices < reverse_count, shifted, labels)
    in_sample = logits.copy()
    in_sample[indices, trained] += bias * (1 - softmax(logits, axis=1)[indices, trained])
    control = memorization.create_control_group(
        *np.split(indices, [reverse_count]), labels, indices < 0, np.ones(len(labels))
    )
    return *(TopKLogits(*select_top_k(z, labels, shifted)) for z in (in_sample, logits)), control


@pytest.mark.parametrize("class_count", [2, 5])
@pytest.mark.parametrize("bias", [0, 0.7, 2])
@pytest.mark.parametrize("column", [GIVEN, SHIFTED])
def test_bias_is_recovered(class_count, bias, column):
    logits, _, control = simulate_training(class_count, bias)
    estimate = control.estimate_bias(logits, column)
    assert estimate == pytest.approx(bias, abs=0.15)


def test_out_of_sample_logits_are_recovered():
    logits, expected, control = simulate_training(5, 1.5, reverse_count=0)
    assert control.estimate_bias(logits, SHIFTED) == 0
    actual = memorization.remove_memorization_bias(logits, 1.5)
    np.testing.assert_allclose(actual.logits, expected.logits, atol=0.03)


def test_control_group_matches_classes_and_ignores_trusted_samples():
    labels, trusted = np.array([0, 1, 0, 0, 0, 1, 2]), np.arange(7) == 4
    control = memorization.create_control_group(
        np.arange(2), np.arange(2, 7), labels, trusted, np.array([3.0, 1, 1, 2, 1, 1, 1])
    )
    np.testing.assert_allclose(control.reverse_weights, [0.75, 0.25])
    np.testing.assert_allclose(control.leftover_weights, [0.25, 0.5, 0, 0.25, 0], atol=1e-6)


@given(st.integers(2, 300), st.booleans())
def test_candidates_are_labels_and_largest_logits(class_count, has_shifted):
    rng = np.random.default_rng(class_count)
    logits, labels = rng.normal(size=(20, class_count)), rng.integers(class_count, size=20)
    shifted = (labels + rng.integers(1, class_count, 20)) % class_count if has_shifted else None
    top_k = TopKLogits(*select_top_k(logits, labels, shifted))
    assert (top_k.given_labels == labels).all()
    assert shifted is None or (top_k.classes[:, SHIFTED] == shifted).all()
    assert (top_k.predicted_labels == logits.argmax(axis=1)).all()
    assert all(len(set(row)) == min(class_count, TOP_K) for row in top_k.classes)


def test_probability_of_zero_gives_finite_logit():
    logits = np.where(np.eye(20, dtype=bool), 0, -np.inf)
    top_k = TopKLogits(*select_top_k(logits, np.zeros(20, dtype=int)))
    assert np.isfinite(top_k.logits).all()
    assert all(len(set(row)) == TOP_K for row in top_k.classes)
