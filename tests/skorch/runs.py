"""Single training runs, without the stages of a fit."""

import numpy as np
import torch
from skorch import NeuralNetClassifier
from torch import nn

from sklearn_lgd._data.target_store import TargetStore
from sklearn_lgd._skorch.runner import NetRunner
from sklearn_lgd._training.objectives import Objective
from sklearn_lgd._training.trainer import EvaluationResult

X = np.random.default_rng(0).normal(size=(48, 4))
y = np.arange(len(X)) % 3


class RecordingEvaluator:
    """Selects the end of ``best_epoch``, or the last weights."""

    def __init__(self, best_epoch=None):
        self.best_epoch, self.evaluations = best_epoch, []

    def evaluate(self, progress):
        self.evaluations.append(progress)
        return EvaluationResult(progress.is_epoch_end and progress.epoch == self.best_epoch)


def make_module(output_count=3):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, output_count)).double()


def make_runner(module=None, net_class=NeuralNetClassifier, class_count=3, **params):
    defaults = {"criterion": nn.CrossEntropyLoss, "max_epochs": 1, "batch_size": -1, "lr": 1.0}
    options = defaults | {"train_split": None, "verbose": 0} | params
    net = net_class(make_module() if module is None else module, **options)
    return NetRunner(net, X, np.arange(class_count), seed=0)


def train_once(
    runner, targets=None, sample_weight=None, evaluator=None, batch_rule=None, **options
):
    labels = y if targets is None else targets.argmax(axis=1)
    store = TargetStore(labels, runner.current.target_spec, sample_weight)
    if targets is not None:
        store.set_soft_targets(np.indices(targets.shape)[1], targets)
    return runner.train(
        "test",
        Objective(store, np.random.default_rng(0), batch_rule=batch_rule),
        evaluator or RecordingEvaluator(),
        sample_indices=np.arange(len(X)),
        validation_indices=np.arange(4),
        given_labels=labels,
        **{"averaging": False} | options,
    )
