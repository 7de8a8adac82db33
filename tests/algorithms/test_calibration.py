"""Temperatures and class offsets."""

import numpy as np
import pytest
from scipy.special import softmax

from sklearn_lgd._algorithms import calibration
from sklearn_lgd._algorithms.top_k_logits import TopKLogits, select_top_k

rng = np.random.default_rng(0)
LOGITS = rng.normal(scale=2, size=(5000, 4))
LABELS = (LOGITS + rng.gumbel(size=LOGITS.shape)).argmax(axis=1)


@pytest.mark.parametrize("temperature", [0.1, 1, 2])
def test_temperature_and_offsets_are_recovered(temperature):
    expected = TopKLogits(*select_top_k(LOGITS, LABELS))
    distorted = expected.add_offsets(np.float32([2, 0, -1, 0])).scale(1 / temperature)
    actual = calibration.calibrate_logits(distorted, np.ones(len(LABELS)), 4, 2.5)
    assert np.abs(actual.compute_probabilities() - expected.compute_probabilities()).mean() < 0.015


def test_confidence_matches_accuracy():
    scale = calibration.match_confidence(LOGITS, 0.9)
    assert softmax(scale * LOGITS, axis=1).max(axis=1).mean() == pytest.approx(0.9, abs=0.002)


def test_class_offsets_restore_class_sizes():
    logits, ratios = TopKLogits(*select_top_k(LOGITS, LABELS)), np.array([1.6, 1, 1, 0.4])
    offsets = calibration.fit_class_offsets(logits, np.ones(len(LABELS)), ratios)
    sizes = softmax(LOGITS + offsets, axis=1).sum(axis=0)
    np.testing.assert_allclose(sizes, ratios * np.bincount(LABELS), rtol=0.03)
