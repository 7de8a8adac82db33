"""The exponential moving average of a module's weights."""

import pytest
import torch
from torch import nn

from sklearn_lgd._training.averaging import ExponentialMovingAverage
from sklearn_lgd._training.weights import ModuleWeights


def create_average(layer):
    weights = ModuleWeights([layer])
    average = ExponentialMovingAverage(weights)
    average.add(weights.track(weights.find_unfrozen()))
    return average


@pytest.mark.parametrize("step_count", [1, 10, 100, 3000])
def test_accumulated_updates_match_update_at_every_step(step_count):
    layer, expected = nn.BatchNorm1d(1), 0.0
    average = create_average(layer)
    for step in range(1, step_count + 1):
        for tensor in (layer.weight, layer.running_mean, layer.num_batches_tracked):
            tensor.data.fill_(step)
        average.step()
        expected += max(4 / (step + 3), 1 / 300) * (step - expected)
    with average.apply():
        assert layer.weight.item() == pytest.approx(expected, rel=0.005)
        assert layer.running_mean.item() == layer.weight.item()
        assert layer.num_batches_tracked == step_count
    assert layer.weight.item() == layer.running_mean.item() == step_count


def test_trained_weights_are_restored_after_interrupt():
    layer = nn.Linear(1000, 600)
    average = create_average(layer)
    for value in (1, 5):
        layer.weight.data.fill_(value)
        average.step()
    with pytest.raises(KeyboardInterrupt), average.apply():
        assert (layer.weight < 5).all()
        raise KeyboardInterrupt
    assert (layer.weight == 5).all()


def test_half_precision_keeps_small_updates():
    layer = nn.BatchNorm1d(1).bfloat16()
    average = create_average(layer)
    for step in range(3000):
        layer.weight.data.fill_(1 if step < 1500 else 1.0625)
        average.step()
    with average.apply():
        assert layer.weight.item() == 1.0625


def test_frozen_parameters_are_not_averaged():
    layer = nn.Linear(3, 2)
    layer.weight.requires_grad_(False)
    averages = create_average(layer).state_dict()["averages"]
    assert [tensor.shape for tensor in averages.values()] == [torch.Size([2])]
