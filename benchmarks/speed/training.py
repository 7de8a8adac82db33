"""The time of training steps beside a bare torch loop."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.base import clone
from skorch import NeuralNetClassifier

from benchmarks.common.dataset import NoisyDataset
from benchmarks.common.training import EpochHook, add_callback
from benchmarks.speed.timing import Comparison, Settings
from benchmarks.speed.workloads import WORKLOADS, generate_dataset
from sklearn_lgd import AbstainingClassifier, LGDClassifier

STEP_SAMPLE_COUNTS = {"mlp": 10_000, "sparse": 5000, "cnn": 4000}


def train_bare_epoch(net: NeuralNetClassifier, data: NoisyDataset) -> None:
    """Train the module of the initialized ``net`` for one epoch, without skorch."""
    to_device = partial(torch.as_tensor, device=net.device)
    is_sparse, y = sparse.issparse(data.X), to_device(data.y)
    X: Any = data.X if is_sparse else to_device(data.X)
    for indices in torch.randperm(len(y), device=net.device).split(net.batch_size):
        if is_sparse:
            inputs = to_device(X[indices.cpu().numpy()].toarray())
        else:
            inputs = X.index_select(0, indices)
        net.optimizer_.zero_grad()
        net.criterion_(net.module_(inputs), y[indices]).backward()
        net.optimizer_.step()


def time_steps(workload: str, settings: Settings) -> Iterator[Comparison]:
    """Time the epochs of the first and the last stage, including their evaluation.

    A bare epoch runs after each of them, on the same module class, optimizer and samples.
    """
    shape, build_net = WORKLOADS[workload]
    data = generate_dataset(settings.scale_count(STEP_SAMPLE_COUNTS[workload]), shape)
    net = build_net(data, max_epochs=10, device=settings.device)
    # For each net that a fit trains: a bare net, and the start and end time of each bare epoch.
    runs: dict[NeuralNetClassifier, tuple[NeuralNetClassifier, list[Any]]] = {}

    def time_bare_epoch(trained_net: NeuralNetClassifier) -> None:
        if trained_net not in runs:
            runs[trained_net] = clone(net).initialize(), []
        (bare_net, times), start = runs[trained_net], settings.read_clock()
        train_bare_epoch(bare_net, data)
        times.append((start, settings.read_clock()))

    hooked_net = add_callback(net, EpochHook(time_bare_epoch))
    for model in (LGDClassifier(patience=None), AbstainingClassifier()):
        runs.clear()
        model.set_params(estimator=hooked_net, random_state=0).fit(data.X, data.y)
        first_run, *_fold_runs, last_run = runs.values()
        for stage, (_, times) in {"selection": first_run, "refinement": last_run}.items():
            starts, ends = np.transpose(times)
            seconds = np.mean(starts[1:] - ends[:-1]), np.mean(ends[1:] - starts[1:])
            yield Comparison(f"{stage} step, {type(model).__name__}", "bare torch loop", *seconds)
