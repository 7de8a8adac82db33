"""Refinement under a learning-rate schedule, observed through a callback of the net."""

import numpy as np
import pytest
import torch
from skorch.callbacks import Callback, LRScheduler
from torch.optim.optimizer import register_optimizer_step_pre_hook

from sklearn_lgd import AbstainingClassifier, LGDClassifier, MLPNet
from sklearn_lgd._constants import Constants

SAMPLE_COUNT, BATCH_SIZE, LEARNING_RATE = 3000, 250, 0.05
STEPS_PER_EPOCH = SAMPLE_COUNT // BATCH_SIZE

rng = np.random.default_rng(0)
y_true = np.arange(SAMPLE_COUNT) % 3
X = (3 * np.eye(3)[y_true] + rng.normal(0, 0.6, (SAMPLE_COUNT, 3))).astype(np.float32)
y = np.where(rng.random(SAMPLE_COUNT) < 0.3, rng.integers(3, size=SAMPLE_COUNT), y_true)


class StepHook(Callback):
    def __init__(self, function):
        self.function = function

    def on_batch_begin(self, net, training, **kwargs):
        if training:
            self.function(net)


def make_net(scheduler, max_epochs, rates):
    return MLPNet(
        lr=LEARNING_RATE,
        batch_size=BATCH_SIZE,
        max_epochs=max_epochs,
        module__hidden_layer_sizes=(8,),
        callbacks=[
            scheduler,
            StepHook(lambda net: rates.append(net.optimizer_.param_groups[0]["lr"])),
        ],
    )


def fit_recording_rates(classifier_class, scheduler, max_epochs):
    """Return the fitted model and the learning rate of each training step."""
    rates = []
    return classifier_class(make_net(scheduler, max_epochs, rates), random_state=0).fit(X, y), rates


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "scheduler",
    [
        LRScheduler("CosineAnnealingLR", T_max=6),
        LRScheduler("MultiStepLR", milestones=[2, 5]),
        LRScheduler(
            torch.optim.lr_scheduler.OneCycleLR,
            step_every="batch",
            max_lr=LEARNING_RATE,
            total_steps=6 * STEPS_PER_EPOCH,
        ),
    ],
    ids=["cosine", "steps", "one-cycle"],
)
def test_net_that_does_not_memorize_trains_one_schedule(scheduler):
    model, rates = fit_recording_rates(LGDClassifier, scheduler, max_epochs=6)
    expected_rates = []
    make_net(scheduler, 6, expected_rates).fit(X, y)
    np.testing.assert_allclose(rates, expected_rates)
    assert model.termination_condition_ == "schedule"
    assert model.score(X, y_true) > 0.95
    assert np.mean(model.suggested_labels_ == y_true) > 0.95


def test_abstaining_net_ends_at_the_end_of_the_schedule():
    scheduler = LRScheduler("CosineAnnealingLR", T_max=6)
    model, rates = fit_recording_rates(AbstainingClassifier, scheduler, max_epochs=6)
    selection_rates, refinement_rates = np.split(rates, [6 * STEPS_PER_EPOCH])
    np.testing.assert_allclose(refinement_rates, selection_rates[-len(refinement_rates) :])
    assert model.score(X, y_true) > 0.95


def test_net_that_memorizes_restarts_the_schedule():
    features = np.c_[X, np.random.default_rng(1).normal(size=(SAMPLE_COUNT, 1000))]
    scheduler, rates = LRScheduler("CosineAnnealingLR", T_max=12), []
    net = make_net(scheduler, 12, rates).set_params(lr=0.003, module__hidden_layer_sizes=(64,))
    model = LGDClassifier(net, random_state=0).fit(features, y)
    assert len(rates) == (3 + 12) * STEPS_PER_EPOCH
    assert rates[3 * STEPS_PER_EPOCH] == 0.003
    assert model.refined_


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_three_epochs_of_fine_tuning_take_no_more():
    scheduler = LRScheduler("CosineAnnealingLR", T_max=3)
    model, rates = fit_recording_rates(LGDClassifier, scheduler, max_epochs=3)
    assert len(rates) == 3 * STEPS_PER_EPOCH
    assert model.noise_rate_ == pytest.approx(np.mean(y != y_true), abs=0.04)


def test_continued_run_warms_up_and_restores_the_learning_rate():
    rates = []

    def record_rate(optimizer, args, kwargs):
        rates.append(optimizer.param_groups[0]["lr"])

    net = make_net(LRScheduler("StepLR", step_size=100), 8, [])
    with register_optimizer_step_pre_hook(record_rate):
        model = LGDClassifier(net, random_state=0).fit(X, y)
    selection_count = len(model.history_["epoch"]) * STEPS_PER_EPOCH
    steps = np.arange(1, len(rates) - selection_count + 1)
    factors = np.r_[np.ones(selection_count), (steps / Constants.warmup_steps).clip(max=1)]
    np.testing.assert_allclose(rates, LEARNING_RATE * factors)
    assert len(steps) > Constants.warmup_steps


def test_stalled_net_that_does_not_memorize_continues_its_schedule():
    rates = []
    net = make_net(LRScheduler("CosineAnnealingLR", T_max=20), 20, rates)
    model = LGDClassifier(net, patience=1, random_state=0).fit(X, y)
    assert model.termination_condition_ == "patience"
    assert model.best_epoch_ <= 10
    assert np.count_nonzero(np.equal(rates, LEARNING_RATE)) == STEPS_PER_EPOCH
