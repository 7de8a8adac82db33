"""The intrusion rate, which switches mixup off."""

import numpy as np
import pytest

from sklearn_lgd._stages.mixup import compute_intrusion_rate


@pytest.mark.parametrize(("feature_count", "low", "high"), [(1, 0.1, 1), (50, 0, 0.005)])
def test_midpoints_belong_to_third_class_only_in_few_dimensions(feature_count, low, high):
    rng = np.random.default_rng(0)
    centers = 4 * np.arange(5.0)[:, None] if feature_count == 1 else rng.normal(size=(5, 50))
    noise = rng.normal(size=(2, 500, feature_count))
    first, second = centers[rng.integers(5, size=(2, 500))] + noise
    logits = [
        -((X[:, None] - centers) ** 2).sum(axis=2) / 2
        for X in (first, second, (first + second) / 2)
    ]
    assert low <= compute_intrusion_rate(*logits) <= high
