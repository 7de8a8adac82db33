"""Resuming a fit from ``checkpoint_directory``."""

import errno
import os
import signal

import numpy as np
import pytest
import torch
from skorch.callbacks import Callback
from torch import nn
from torch.optim import swa_utils
from torch.optim.optimizer import register_optimizer_step_post_hook

from sklearn_lgd import AbstainingClassifier, LGDClassifier
from sklearn_lgd._estimators import resuming
from tests.estimators.interruptible_fit import (
    BATCH_COUNT,
    StepCounter,
    X,
    count_steps,
    fit_until_killed,
    interrupt_fit,
    make_classifier,
    make_module,
    y,
)
from tests.processes import run_in_processes

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("error:The checkpoint"),
]


def assert_identical(actual, expected):
    np.testing.assert_array_equal(actual.predict_proba(X), expected.predict_proba(X))
    np.testing.assert_array_equal(actual.label_quality_, expected.label_quality_)
    np.testing.assert_equal(actual.history_, expected.history_)
    assert actual.best_step_ == expected.best_step_
    assert (
        actual.estimator_.history[:, "train_loss"] == expected.estimator_.history[:, "train_loss"]
    )


@pytest.mark.parametrize(
    "params",
    [
        {"classifier_class": LGDClassifier},
        {"classifier_class": LGDClassifier, "has_schedule": False},
        {"classifier_class": AbstainingClassifier, "abstention_rate": 0.2, "warmup": 1},
        {"classifier_class": AbstainingClassifier.paper},
    ],
)
def test_interrupted_fit_resumes_to_same_result(tmp_path, params):
    expected = make_classifier(None, **params)
    step_count = count_steps(expected)
    for step in (BATCH_COUNT + 2, step_count // 2, step_count):
        interrupt_fit(make_classifier(tmp_path, **params), step)
        resumed = make_classifier(tmp_path, **params)
        assert step + count_steps(resumed) <= step_count + BATCH_COUNT
        assert_identical(resumed, expected)
        assert not list(tmp_path.iterdir())


def test_process_killed_during_write_resumes(tmp_path):
    assert run_in_processes(fit_until_killed, (tmp_path,)) == [-signal.SIGKILL]
    assert len(list(tmp_path.rglob("*.tmp"))) == 1
    expected, resumed = make_classifier(None), make_classifier(tmp_path)
    assert count_steps(resumed) == count_steps(expected) - 2 * BATCH_COUNT
    assert_identical(resumed, expected)
    assert not list(tmp_path.iterdir())


def test_unseeded_fit_resumes_with_its_seed(tmp_path):
    first = make_classifier(tmp_path, random_state=None)
    interrupt_fit(first, 3 * BATCH_COUNT + 1)
    resumed = make_classifier(tmp_path, random_state=None)
    count_steps(resumed)
    np.testing.assert_array_equal(resumed.reverse_indices_, first.reverse_indices_)
    np.testing.assert_array_equal(resumed.history_["score"][:3], first.history_["score"])


@pytest.mark.parametrize(
    ("params", "arguments", "reason"),
    [
        ({"estimator__lr": 0.04}, {}, "parameters"),
        ({"estimator__optimizer__eps": 1e-7}, {}, "parameters"),
        ({"augmentation": lambda X: X}, {}, "code"),
        ({"random_state": 1}, {}, "parameters"),
        ({}, {"X": np.vstack([X[:-1], X[:1]])}, "data"),
        ({}, {"y": np.r_[y[:-1], (y[-1] + 1) % 3]}, "data"),
        ({}, {"trusted": np.arange(len(y)) == 0}, "data"),
    ],
)
def test_checkpoint_of_other_fit_is_reported_and_kept(tmp_path, params, arguments, reason):
    interrupt_fit(make_classifier(tmp_path, refine=False), 2 * BATCH_COUNT + 1)
    paths = list(tmp_path.iterdir())
    other = make_classifier(tmp_path, refine=False).set_params(**params)
    with pytest.warns(UserWarning, match=f"not resumed: it was saved with other {reason}"):
        assert count_steps(other, **arguments) >= len(other.history_["epoch"]) * BATCH_COUNT
    assert list(tmp_path.iterdir()) == paths != []


def test_checkpoint_of_other_version_is_reported(tmp_path, monkeypatch):
    step_count = count_steps(make_classifier(None, refine=False))
    interrupt_fit(make_classifier(tmp_path, refine=False), 2 * BATCH_COUNT + 1)
    monkeypatch.setattr(resuming, "version", lambda name: "99")
    with pytest.warns(UserWarning, match="another version"):
        assert count_steps(make_classifier(tmp_path, refine=False)) == step_count


PROGRAM = """
NOISE_SCALE = {noise_scale}

def transform_batch(batch):
    return batch * {multiplier}

def augment_batch(batch):
    return transform_batch(batch) + NOISE_SCALE * torch.randn_like(batch)

class Activation(nn.Module):
    def forward(self, X):
        return torch.{activation}(X)

def make_module():
    return nn.Sequential(nn.Linear(4, 16), Activation(), nn.Linear(16, 3))
"""


def make_program_classifier(directory, noise_scale=0.1, multiplier=1, activation="relu"):
    namespace = {"torch": torch, "nn": nn}
    code = PROGRAM.format(noise_scale=noise_scale, multiplier=multiplier, activation=activation)
    exec(code, namespace)
    module, augmentation = namespace["make_module"], namespace["augment_batch"]
    return make_classifier(directory, module=module, refine=False, augmentation=augmentation)


@pytest.mark.parametrize(
    "changes", [{"noise_scale": 0.2}, {"multiplier": -1}, {"activation": "sin"}], ids=str
)
def test_only_checkpoint_of_same_code_is_resumed(tmp_path, changes):
    expected, model = make_program_classifier(None), make_program_classifier(tmp_path)
    step_count = count_steps(expected)
    interrupt_fit(make_program_classifier(tmp_path, **changes), 2 * BATCH_COUNT + 1)
    with pytest.warns(UserWarning, match="other code"):
        interrupt_fit(model, BATCH_COUNT + 1)
    assert count_steps(model) == step_count - BATCH_COUNT
    assert_identical(model, expected)


NOISE_RNG = np.random.default_rng(0)


def add_unseeded_noise(batch):
    return batch + torch.from_numpy(NOISE_RNG.normal(0, 0.1, batch.shape))


def test_irreproducible_step_resumes_with_warning(tmp_path):
    model = make_classifier(tmp_path, refine=False, augmentation=add_unseeded_noise)
    interrupt_fit(model, BATCH_COUNT + 1)
    losses = model.estimator_.history[0, "train_loss"]
    with pytest.warns(UserWarning, match="resumed without checking"):
        count_steps(model)
    assert model.estimator_.history[0, "train_loss"] == losses


def test_module_instance_resumes_only_with_same_initial_weights(tmp_path):
    def make_model(directory, seed):
        torch.manual_seed(seed)
        module = make_module()
        nn.utils.parametrizations.weight_norm(module[-1])
        return make_classifier(directory, module=module, refine=False)

    expected, resumed = make_model(None, 0), make_model(tmp_path, 0)
    interrupt_fit(make_model(tmp_path, 0), BATCH_COUNT + 1)
    with pytest.warns(UserWarning, match="initial weights"):
        count_steps(make_model(tmp_path, 1))
    assert count_steps(resumed) == count_steps(expected) - BATCH_COUNT
    assert_identical(resumed, expected)


class DelayedAveraging(Callback):
    """Starts stochastic weight averaging, and its scheduler, in epoch 2."""

    def initialize(self):
        self.average_ = self.scheduler_ = None
        return self

    def on_epoch_end(self, net, **kwargs):
        if len(net.history) == 2:
            self.average_ = swa_utils.AveragedModel(net.module_)
            self.scheduler_ = swa_utils.SWALR(net.optimizer_, swa_lr=0.01)
        if self.average_ is not None:
            self.average_.update_parameters(net.module_)
            self.scheduler_.step()
            net.history.record("average", self.average_.module[0].weight.sum().item())


def test_callback_state_of_later_epoch_resumes(tmp_path):
    expected, resumed = (
        make_classifier(directory, refine=False, patience=None).set_params(
            estimator__callbacks=[DelayedAveraging(), StepCounter()]
        )
        for directory in (None, tmp_path)
    )
    interrupt_fit(resumed, 2 * BATCH_COUNT + 1)
    assert count_steps(resumed) == count_steps(expected) - 2 * BATCH_COUNT
    assert_identical(resumed, expected)
    assert resumed.estimator_.history[-1, "average"] == expected.estimator_.history[-1, "average"]


def test_concurrent_unseeded_fits_are_independent(tmp_path):
    def start_second_fit(*_):
        steps.append(None)
        if len(steps) == 3 * BATCH_COUNT:
            second.fit(X, y)

    steps, StepCounter.max_count = [], np.inf
    first, second = (make_classifier(tmp_path, refine=False, random_state=None) for _ in range(2))
    with register_optimizer_step_post_hook(start_second_fit):
        first.fit(X, y)
    assert not np.array_equal(first.predict_proba(X), second.predict_proba(X))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("write_count", [0, 2, 4])
def test_failed_write_leaves_no_temporary_file(tmp_path, monkeypatch, write_count):
    def fail_after_writes(file_descriptor):
        if next(remaining_writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    remaining_writes = iter(range(write_count))
    with monkeypatch.context() as patches, pytest.raises(OSError, match="space"):
        patches.setattr(os, "fsync", fail_after_writes)
        count_steps(make_classifier(tmp_path, refine=False))
    assert not list(tmp_path.rglob("*.tmp"))
    expected, resumed = make_classifier(None, refine=False), make_classifier(tmp_path, refine=False)
    assert count_steps(expected) - count_steps(resumed) == (write_count == 4) * BATCH_COUNT
    assert_identical(resumed, expected)


def test_state_of_epoch_does_not_grow_with_earlier_batches(tmp_path, monkeypatch):
    def record_size(content, file, **options):
        save(content, file, **options)
        sizes.append(file.tell())

    save, sizes = torch.save, []
    monkeypatch.setattr(torch, "save", record_size)
    model = make_classifier(tmp_path, has_schedule=False, refine=False, patience=None)
    count_steps(model.set_params(estimator__batch_size=2, estimator__lr=0.001))
    # The history of a batch takes about 20 bytes.
    assert sizes[-1] - sizes[-3] < 5 * len(y)
