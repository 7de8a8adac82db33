"""The weights that a step's own logits give its samples."""

import numpy as np
import pytest
import torch

from sklearn_lgd._data.batch import Batch
from sklearn_lgd._data.target_store import TargetSpec
from sklearn_lgd._training.weighting import WeightingRule

CLASSES = np.array([[0, 1], [1, 0], [0, 1]])


@pytest.fixture
def rule():
    spec = TargetSpec(np.arange(2), 2, torch.int64, torch.device("cpu"))
    rule = WeightingRule(CLASSES, spec, is_probability=False, gain=0.5)
    posterior = np.array([[0.9, 0.1], [0.5, 0.5], [0.3, 0.7]])
    rule.set_state(np.zeros((3, 2)), posterior, np.array([[1, 0], [1, 0], [1, 1]]))
    return rule


def create_batch(indices, sample_weight=None):
    return Batch(None, torch.zeros(len(indices)), None, sample_weight, torch.tensor(indices))


def test_weight_is_posterior_of_target_classes_times_sample_weight(rule):
    weights = rule(
        create_batch([2, 0, 1], torch.tensor([1, 1, 2])), torch.zeros(3, 2)
    ).sample_weight
    np.testing.assert_allclose(weights, np.array([1, 0.9, 2 * 0.5]) / 0.8, rtol=1e-5)


def test_step_moves_weight_and_average_toward_its_logits(rule):
    scores = torch.tensor([[0, 2 * np.log(3)], [0, 0]], dtype=torch.float32)
    weights = rule(create_batch([1, 2]), scores).sample_weight
    assert weights[0] / weights[1] == pytest.approx(0.75)
    np.testing.assert_allclose(rule.get_logits(), [[0, 0], [0.8 * np.log(3), 0], [0, 0]], rtol=1e-6)


def test_untraced_batch_is_unchanged(rule):
    batch = Batch(None, torch.zeros(2))
    assert rule(batch, torch.ones(2, 2)) is batch
