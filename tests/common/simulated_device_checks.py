"""Fits on the simulated device. ``test_devices`` runs this file in a process of its own."""

import pickle

import numpy as np
import pytest
import torch
from skorch.callbacks import Callback, LRScheduler
from torch import nn

from sklearn_lgd import MLPNet
from sklearn_lgd._skorch.distributed import get_device
from tests.common.assertions import assert_noise_corrected, assert_same_results
from tests.common.data import LazyDataset, X, y, y_true
from tests.common.nets import Dense, EventCallback, make_net, softmax
from tests.common.simulated_device import DEVICE, transfers
from tests.estimators.interruptible_fit import StepCounter, count_steps, interrupt_fit

SAMPLE_WEIGHT = np.linspace(0.5, 2, len(y))


def make_device_net(module=Dense, **params):
    defaults = {"device": DEVICE, "optimizer": torch.optim.SGD, "lr": 0.5, "batch_size": 40}
    return make_net(module, **defaults | params)


def move_to_device(array):
    return torch.tensor(array).to(DEVICE)


@pytest.fixture(scope="session")
def device_model(make_classifier):
    return make_classifier(make_device_net()).fit(X, y)


def test_results_match_cpu(make_classifier, device_model):
    assert_noise_corrected(device_model)
    expected = make_classifier(make_device_net(device="cpu")).fit(X, y)
    np.testing.assert_allclose(device_model.predict_proba(X), expected.predict_proba(X), atol=1e-4)


def test_default_net_fits_tensor_on_device(make_classifier):
    net = MLPNet(device=DEVICE, max_epochs=3, lr=0.1, batch_size=40, module__hidden_layer_sizes=[8])
    features = move_to_device(X)
    assert_noise_corrected(make_classifier(net).fit(features, move_to_device(y)), features)


def test_fit_parameters_on_device(make_classifier):
    indices = np.arange(len(y))
    params = {"trusted": indices < 20, "groups": indices // 2, "sample_weight": SAMPLE_WEIGHT}
    device_params = {name: move_to_device(values) for name, values in params.items()}
    model, expected = (
        make_classifier(make_device_net()).fit(X, y, **options)
        for options in (device_params, params)
    )
    assert_same_results(model, expected)


def test_score_with_labels_on_device(device_model):
    arguments = X, y_true
    assert device_model.score(*map(move_to_device, arguments)) == device_model.score(*arguments)


def test_pickle_keeps_device_and_model_moves_to_cpu(device_model):
    model = pickle.loads(pickle.dumps(device_model))
    assert model.estimator_.module_.head.weight.device == DEVICE
    assert_same_results(model, device_model)
    model.estimator_.set_params(device="cpu").module_.to("cpu")
    assert_same_results(model, device_model)


def test_device_index_names_accelerator():
    assert get_device(make_net(device=0)) == DEVICE


class PairModule(Dense):
    def forward(self, pair):
        return super().forward(torch.cat(list(pair), dim=1))


def test_tuple_inputs_reach_augmentation_on_device(make_classifier):
    def record_devices(pair):
        devices.update(entry.device for entry in pair)
        return pair

    devices, dataset = set(), LazyDataset(lambda index: (X[index, :2], X[index, 2:]))
    net = make_device_net(PairModule, max_epochs=1)
    make_classifier(net, augmentation=record_devices).fit(dataset, y)
    assert devices == {DEVICE}


class OutputAccumulator(Callback):
    def initialize(self):
        self.total_ = None
        return self

    def on_batch_end(self, net, y_pred, **kwargs):
        total = y_pred.detach().sum(0)
        self.total_ = total if self.total_ is None else self.total_ + total


def test_fit_resumes_with_callback_tensors_on_device(make_classifier, device_model, tmp_path):
    net = make_device_net(callbacks=[OutputAccumulator(), StepCounter()])
    model = make_classifier(net, checkpoint_directory=tmp_path)
    step_count = count_steps(make_classifier(net), X, y)
    interrupt_fit(model, 5, X, y)
    assert count_steps(model, X, y) == step_count - 3
    assert_same_results(model, device_model)


@pytest.mark.parametrize("sample_weight", [None, SAMPLE_WEIGHT], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"criterion": nn.NLLLoss, "module__output_transform": softmax},
        {"callbacks": [LRScheduler("CosineAnnealingLR", T_max=10)]},
    ],
    ids=["ce", "nll", "schedule"],
)
def test_training_step_copies_only_loss_to_host(make_classifier, params, sample_weight):
    def record_transfers(net, **_):
        if len(net.history[-1, "batches"]) > 1:
            counts.append(transfers.total())
        transfers.clear()

    # A run of fewer epochs is also evaluated between its steps.
    counts, callbacks = (
        [],
        [EventCallback("batch_end", record_transfers), *params.get("callbacks", [])],
    )
    net = make_device_net(max_epochs=10, batch_size=60, **params | {"callbacks": callbacks})
    model = make_classifier(net).fit(move_to_device(X), y, sample_weight=sample_weight)
    assert set(counts) == {1}
    assert model.score(X, y_true) > 0.9
