"""A fit that can be stopped at any step, in this process or another."""

import os
import signal

import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs
from skorch import NeuralNetClassifier
from skorch.callbacks import Callback, Freezer, LRScheduler, Unfreezer
from torch import nn

from sklearn_lgd import LGDClassifier, NoiseInjector

BATCH_COUNT = 5
X, y_true = make_blobs(32 * BATCH_COUNT, n_features=4, random_state=0)
y = NoiseInjector(rate=0.2, random_state=0).fit_transform(y_true)


class StepCounter(Callback):
    """Counts the steps of all runs, and interrupts at ``max_count``."""

    count, max_count = 0, np.inf

    def on_batch_end(self, net, training, **kwargs):
        StepCounter.count += training
        if StepCounter.count >= StepCounter.max_count:
            raise KeyboardInterrupt


def count_steps(model, X=X, y=y, **metadata):
    StepCounter.count, StepCounter.max_count = 0, np.inf
    model.fit(X, y, **metadata)
    return StepCounter.count


def interrupt_fit(model, step, X=X, y=y):
    StepCounter.count, StepCounter.max_count = 0, step
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    StepCounter.max_count = np.inf


def make_module():
    layers = [nn.Linear(4, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.1), nn.Linear(16, 3)]
    return nn.Sequential(*layers)


def make_classifier(
    directory, classifier_class=LGDClassifier, has_schedule=True, module=make_module, **params
):
    schedule = [LRScheduler("CosineAnnealingLR", T_max=4), Freezer("0.*"), Unfreezer("0.*", at=3)]
    net = NeuralNetClassifier(
        module,
        criterion=nn.CrossEntropyLoss,
        optimizer=torch.optim.Adam,
        lr=0.05,
        max_epochs=4,
        batch_size=32,
        callbacks=[*schedule * has_schedule, StepCounter()],
        verbose=0,
    )
    defaults = {"augmentation": lambda X: X + torch.randn_like(X) / 10, "random_state": 0}
    return classifier_class(net, checkpoint_directory=directory, **defaults | params)


def fit_until_killed(directory):
    """Kill this process in the middle of writing the checkpoint of the third epoch."""
    save = torch.save

    def save_or_kill(content, file, **options):
        save(content, file, **options)
        if StepCounter.count >= 3 * BATCH_COUNT:
            file.truncate(file.tell() // 2)
            os.kill(os.getpid(), signal.SIGKILL)

    torch.save = save_or_kill
    make_classifier(directory).fit(X, y)
