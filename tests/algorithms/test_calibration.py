"""Temperatures and class offsets."""

import numpy as np
import pytest
from scipy.special import softmax

from sklearn_lgd._algorithms import calibration

rng = np.random.default_rng(0)
LOGITS = rng.normal(scale=2, size=(5000, 4))
LABELS = (LOGITS + rng.gumbel(size=LOGITS.shape)).argmax(axis=1)


@pytest.mark.parametrize("temperature", [0.4, 1, 3])
def test_temperature_is_recovered(temperature):
    logits, accuracy = LOGITS / temperature, np.mean(LOGITS.argmax(axis=1) == LABELS)
    expected = pytest.approx(temperature, rel=0.06)
    assert calibration.maximize_likelihood(logits, np.eye(4)[LABELS]) == expected
    assert calibration.match_confidence(logits, accuracy) == expected


def test_class_offsets_restore_class_sizes():
    sizes = np.array([70, 20, 10, 0])
    offsets = calibration.compute_class_offsets(LOGITS, sizes)
    np.testing.assert_allclose(
        softmax(LOGITS + offsets, axis=1).mean(axis=0), sizes / 100, atol=1e-3
    )
