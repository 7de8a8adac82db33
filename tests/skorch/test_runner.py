"""Several training runs of one fit."""

import gc
import weakref

import numpy as np
import pytest
import torch
from skorch.callbacks import Callback, Freezer, LRScheduler, Unfreezer
from torch import nn
from torch.nn.utils import parameters_to_vector
from torch.optim.lr_scheduler import LambdaLR, OneCycleLR, PolynomialLR

from tests.skorch.runs import RecordingEvaluator, X, make_module, make_runner, train_once

LATE_UNFREEZING = [Freezer("0.*"), Unfreezer("0.*", at=3)]


class LearningRateRecorder(Callback):
    def on_batch_begin(self, net, **kwargs):
        net.history.record_batch("lr", net.optimizer_.param_groups[0]["lr"])


class AccumulationScheduler(LRScheduler):
    """Steps once in two batches, as gradient accumulation requires."""

    def on_batch_end(self, net, training, **kwargs):
        if len(net.history[-1, "batches"]) % 2 == 0:
            super().on_batch_end(net, training, **kwargs)


def get_weights(runner):
    return parameters_to_vector(runner.current.net.module_.parameters()).detach()


def list_learning_rates(history):
    return np.concatenate(history[:, "batches", :, "lr"]).tolist()


def test_short_run_is_evaluated_within_epochs():
    evaluator = RecordingEvaluator()
    runner = make_runner(max_epochs=2, batch_size=4)
    history = train_once(runner, evaluator=evaluator, min_evaluation_count=10).history
    steps = [progress.step for progress in evaluator.evaluations]
    assert steps == [2, 4, 7, 9, 12, 14, 16, 19, 21, 24]
    assert [p.step for p in evaluator.evaluations if p.is_epoch_end] == [12, 24]
    assert len(history) == 2


@pytest.mark.parametrize("averaging", [False, True])
def test_best_weights_precede_unfreezing(averaging):
    runners = [make_runner(max_epochs=count, callbacks=LATE_UNFREEZING) for count in (2, 4)]
    for runner in runners:
        train_once(runner, evaluator=RecordingEvaluator(best_epoch=2), averaging=averaging)
    assert torch.equal(*map(get_weights, runners))


def test_earlier_run_is_restored_after_later_run_unfreezes():
    runner = make_runner(max_epochs=4, callbacks=LATE_UNFREEZING)
    first = train_once(runner, max_epochs=2)
    expected = get_weights(runner)
    assert len(first.snapshot) == 2
    train_once(runner, initial_weights=first)
    assert not torch.equal(runner.current.net.module_[0].weight, make_module()[0].weight)
    runner.load_weights(first)
    assert len(first.snapshot) == 2
    assert torch.equal(get_weights(runner), expected)


@pytest.mark.parametrize(
    "scheduler",
    [
        LRScheduler("CosineAnnealingLR", T_max=5),
        LRScheduler(OneCycleLR, step_every="batch", max_lr=0.1, total_steps=15),
        AccumulationScheduler(PolynomialLR, step_every="batch", total_iters=5),
    ],
)
def test_initial_epoch_continues_schedule_and_freezing(scheduler):
    callbacks = [scheduler, LearningRateRecorder(), Freezer("0.*")]
    runner = make_runner(max_epochs=5, batch_size=16, callbacks=callbacks)
    first = train_once(runner)
    second = train_once(runner, initial_weights=first, initial_epoch=2)
    assert list_learning_rates(second.history) == list_learning_rates(first.history)
    assert second.history[:, "stage"] == [1, 1, 2, 2, 2]
    assert torch.equal(runner.current.net.module_[0].weight, make_module()[0].weight)


def test_short_one_cycle_schedule_holds_last_value():
    scheduler = LRScheduler(OneCycleLR, step_every="batch", max_lr=0.1, total_steps=10)
    runner = make_runner(max_epochs=5, batch_size=16, callbacks=[scheduler, LearningRateRecorder()])
    rates = list_learning_rates(train_once(runner).history)
    expected = LRScheduler(OneCycleLR, max_lr=0.1, total_steps=10).simulate(10, 1.0).tolist()
    assert rates == expected + 5 * expected[-1:]


class RepeatingSchedule(LambdaLR):
    def __init__(self, optimizer, total_steps, last_epoch=-1):
        self.total_steps = total_steps
        super().__init__(optimizer, lambda step: 1 - step / total_steps % 1, last_epoch)


def test_total_steps_attribute_does_not_hold_other_schedule():
    runner = make_runner(max_epochs=6, callbacks=[LRScheduler(RepeatingSchedule, total_steps=4)])
    assert train_once(runner).history[:, "event_lr"] == [1, 0.75, 0.5, 0.25, 1, 0.75]


class CopyingOptimizer(torch.optim.SGD):
    """Copies the weights in ``__init__``, as Lookahead does."""

    def __init__(self, parameters, lr):
        super().__init__(parameters, lr=lr)
        self.slow_weights = parameters_to_vector(self.param_groups[0]["params"]).detach()


def test_optimizer_of_continued_run_is_built_from_its_initial_weights():
    runner = make_runner(optimizer=CopyingOptimizer)
    first, expected = train_once(runner), get_weights(runner)
    train_once(runner, initial_weights=first)
    assert torch.equal(runner.current.net.optimizer_.slow_weights, expected)


def make_module_with_sharing(sharing):
    first, second, output = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 3)
    if sharing == "layer":
        second = first
    else:
        second.weight = first.weight
    if sharing == "parametrized":
        nn.utils.parametrize.register_parametrization(second, "weight", nn.Tanh())
    return nn.Sequential(first, nn.Tanh(), second, nn.Tanh(), output).double()


@pytest.mark.parametrize("sharing", ["weight", "layer", "parametrized"])
def test_averaging_keeps_shared_weights_and_their_training(sharing):
    module = make_module_with_sharing(sharing)
    runners = [make_runner(module, max_epochs=4, batch_size=16) for _ in range(2)]
    actual, expected = (
        train_once(runner, averaging=averaging).history[:, "train_loss"]
        for runner, averaging in zip(runners, (True, False), strict=True)
    )
    assert actual == expected
    assert len(get_weights(runners[0])) == len(parameters_to_vector(module.parameters()))


class SparseBufferModule(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("adjacency", torch.eye(4).double().to_sparse())
        self.layers = make_module()

    def forward(self, X):
        return self.layers(torch.sparse.mm(self.adjacency, X.T).T)


def test_sparse_buffer_does_not_change_training():
    runners = [
        make_runner(module, max_epochs=3) for module in (SparseBufferModule(), make_module())
    ]
    for runner in runners:
        train_once(runner, evaluator=RecordingEvaluator(best_epoch=2), averaging=True)
    torch.testing.assert_close(*(r.current.net.predict_proba(X) for r in runners))


def test_finished_run_frees_optimizer_gradients_and_net():
    runner = make_runner(optimizer=torch.optim.Adam, callbacks=[LRScheduler("StepLR", step_size=1)])
    gc.disable()
    try:
        train_once(runner, averaging=True)
        assert not runner.current.net.optimizer_.state
        assert all(p.grad is None for p in runner.current.net.module_.parameters())
        first_module = weakref.ref(runner.current.net.module_)
        train_once(runner)
        assert first_module() is None
    finally:
        gc.enable()
