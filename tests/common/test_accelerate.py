"""Nets with skorch's ``AccelerateMixin``, in one process."""

import gc
import pickle
import weakref

import accelerate
import numpy as np
import pytest
import torch
from accelerate.state import AcceleratorState, GradientState
from skorch import NeuralNetClassifier
from skorch.callbacks import LRScheduler
from skorch.hf import AccelerateMixin

from tests.common.assertions import assert_same_results
from tests.common.data import X, y, y_true
from tests.common.nets import Dense, EventCallback, make_net
from tests.estimators.interruptible_fit import StepCounter, count_steps, interrupt_fit


@pytest.fixture(autouse=True)
def reset_accelerate():
    """Accelerate keeps its options in singletons."""
    yield
    AcceleratorState._reset_state(reset_partial_state=True)
    GradientState._reset_state()


class AcceleratedNet(AccelerateMixin, NeuralNetClassifier):
    pass


def test_accelerate_retains_no_modules_or_features(fit_classifier):
    accelerator, modules = accelerate.Accelerator(cpu=True), weakref.WeakSet()
    features = np.column_stack([X, np.full(len(X), 0.123456, dtype=np.float32)])
    params = {"net_class": AcceleratedNet, "accelerator": accelerator, "module__n_in": 5}
    recorder = EventCallback("train_begin", lambda net, **_: modules.add(net.module_))
    for _ in range(2):
        model = fit_classifier(features, callbacks=[recorder], **params)
    gc.collect()
    assert list(modules) == [model.estimator_.module_]
    model = fit_classifier(features, **params)
    assert features[0].tobytes() not in pickle.dumps(model)
    assert model.score(features, y_true) > 0.9


def make_accelerated_net(scaler=None, accelerator_options=None, **params):
    accelerator = accelerate.Accelerator(cpu=True, **accelerator_options or {})
    # Accelerate creates a scaler for float16 on a GPU only.
    accelerator.scaler = scaler
    params |= {"accelerator": accelerator, "callbacks__print_log__sink": print}
    return make_net(net_class=AcceleratedNet, **params)


def test_fit_with_scheduler_is_picklable(make_classifier):
    net = make_accelerated_net(callbacks=[LRScheduler("CosineAnnealingLR", T_max=3)])
    model = make_classifier(net).fit(X, y)
    assert_same_results(pickle.loads(pickle.dumps(model)), model)


def test_accumulation_ends_if_last_batch_is_dropped(make_classifier):
    module, options = Dense(), {"gradient_accumulation_steps": 2}
    net = make_accelerated_net(None, options, module=module, max_epochs=1, batch_size=len(y) - 1)
    model = make_classifier(net).fit(X, y)
    assert not torch.equal(model.estimator_.module_.body.weight, module.body.weight)


def test_scheduler_does_not_advance_in_overflowed_step(make_classifier):
    def record_rate(net, **_):
        rates.append(net.optimizer_.param_groups[0]["lr"])

    rates, scheduler = [], LRScheduler("ExponentialLR", gamma=0.99, step_every="batch")
    callbacks = [EventCallback("batch_begin", record_rate), scheduler]
    # The scale is infinite in float32, so each step overflows.
    scaler = torch.amp.GradScaler("cpu", init_scale=float("inf"))
    make_classifier(make_accelerated_net(scaler, max_epochs=1, callbacks=callbacks)).fit(X, y)
    assert set(rates) == {0.05}


def test_gradient_scaler_and_accumulation_resume(make_classifier, tmp_path):
    def record_scale(net, **_):
        net.history.record("scale", net.accelerator.scaler.get_scale())

    def make_model(directory):
        plugin = accelerate.utils.GradientAccumulationPlugin(
            num_steps=3, sync_with_dataloader=False
        )
        net = make_accelerated_net(
            torch.amp.GradScaler("cpu", init_scale=2.0, growth_interval=3),
            {"gradient_accumulation_plugin": plugin},
            callbacks=[EventCallback("epoch_end", record_scale), StepCounter()],
        )
        return make_classifier(net, checkpoint_directory=directory)

    expected, resumed = make_model(None), make_model(tmp_path)
    step_count = count_steps(expected, X, y)
    interrupt_fit(make_model(tmp_path), 17, X, y)
    assert count_steps(resumed, X, y) == step_count - 16
    assert resumed.estimator_.history[:, "scale"] == expected.estimator_.history[:, "scale"]
    assert_same_results(resumed, expected)
    np.testing.assert_equal(resumed.history_, expected.history_)
