"""One training run as a job. Its record maps each selection rule to an epoch and an accuracy."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import Callback
from skorch.helper import SliceDataset

from benchmarks.common import training
from benchmarks.common.dataset import NoisyDataset
from benchmarks.common.results import Timer
from benchmarks.common.runner import Job
from benchmarks.common.store import Record, Role
from benchmarks.paper.settings import Settings
from sklearn_lgd import LGDClassifier
from sklearn_lgd.losses import GeneralizedCrossEntropy

MIXUP_ALPHA = 8
LQ_PARAMS = {"criterion": GeneralizedCrossEntropy, "criterion__q": 0.7}
LGD_METHODS: dict[str, Any] = {
    "paper": LGDClassifier.paper,
    "guarded": partial(LGDClassifier, refine=False),
    "default": LGDClassifier,
}


class FitKey(NamedTuple):
    """Identifies a run. Methods without label shifting have ``beta=0``."""

    noise: str
    loss: str
    method: str
    beta: float
    seed: int


class Mixup(Callback):
    """Interpolate each training sample and its label with another of its batch."""

    def __init__(self, n_classes: int, rng: np.random.Generator):
        self.n_classes, self.rng = n_classes, rng

    def on_batch_begin(self, net: Any, batch: list[Any], training: bool, **kwargs: Any) -> None:
        if training:
            X, y = batch
            weight, partners = self.rng.beta(MIXUP_ALPHA, MIXUP_ALPHA), torch.randperm(len(y))
            parts = X.float(), torch.nn.functional.one_hot(y, self.n_classes).float()
            batch[:] = [part.lerp(part[partners], weight) for part in parts]


def generate_fit_jobs(settings: Settings, record_curves: bool = False) -> Iterator[Job]:
    preset = settings.preset
    grid = product(range(preset.n_runs), preset.noises, preset.losses, preset.methods)
    for seed, noise, loss, method in grid:
        for beta in preset.betas if method in LGD_METHODS else [0.0]:
            key = FitKey(noise, loss, method, beta, seed)
            compute = partial(run_fit, settings, key, record_curves)
            role: Role = "ours" if method in LGD_METHODS else "baseline"
            # Records with another patience are not current.
            checksums = settings.checksums | _get_stopping_params(settings, key)
            yield Job(key._asdict(), compute, role, checksums)


def _get_stopping_params(settings: Settings, key: FitKey) -> dict[str, Any]:
    return {"patience": settings.preset.patience} if key.method == "paper" else {}


def run_fit(settings: Settings, key: FitKey, record_curves: bool = False) -> Record:
    """Train once. The seed determines the samples and the noise, for all methods."""
    data, validation = settings.sample_datasets(key.noise, key.seed)
    net = settings.build_net(data, key.seed, **(LQ_PARAMS if key.loss == "Lq" else {}))
    if key.method not in LGD_METHODS:
        net = net if isinstance(data.X, SliceDataset) else training.enable_batch_slicing(net)
        if key.loss == "mixup":
            mixup = Mixup(data.n_classes, np.random.default_rng([key.seed, 5]))
            net = training.add_callback(net, mixup)
    with Timer() as timer:
        if key.method == "validation":
            sizes = [size or len(validation.y) for size in settings.preset.validation_sizes]
            record = _fit_validation_sets(net, data, validation, sizes)
        else:
            params = _get_stopping_params(settings, key)
            record = _fit_single_rule(net, data, key, record_curves, **params)
    return {**record, "seconds": round(timer.seconds, 2), "device": settings.device}


def _fit_single_rule(
    net: Any, data: NoisyDataset, key: FitKey, record_curves: bool, **params: Any
) -> Record:
    test_curve: list[float] = []
    if record_curves:
        hook = training.EpochHook(lambda net: test_curve.append(_score_test_set(net, data)))
        net = training.add_callback(net, hook)
    if key.method in LGD_METHODS:
        params |= {"beta": key.beta, "mixup": MIXUP_ALPHA if key.loss == "mixup" else "auto"}
        model = LGD_METHODS[key.method](net, **params, random_state=key.seed)
        epoch = model.fit(data.X, data.y).best_epoch_
    else:
        # Under a schedule the best epoch is late, so this baseline never stops on a plateau.
        model = training.add_early_stopping(net, key.seed, patience=net.max_epochs)
        epoch = np.argmax(model.fit(data.X, data.y).history[:, "valid_acc"]) + 1
    record: dict[str, Any] = {"rules": {key.method: (int(epoch), _score_test_set(model, data))}}
    if record_curves:
        history = {name: values.round(4).tolist() for name, values in model.history_.items()}
        record["history"] = history | {"test": test_curve[: len(history["epoch"])]}
    return record


def _fit_validation_sets(
    net: NeuralNetClassifier, data: NoisyDataset, validation: NoisyDataset, sizes: list[int]
) -> Record:
    """Select an epoch of one run with the first ``size`` validation samples, for each size."""
    is_correct, test_curve = [], []

    def evaluate_epoch(net: NeuralNetClassifier) -> None:
        is_correct.append(net.predict(validation.X) == validation.y)
        test_curve.append(_score_test_set(net, data))

    training.add_callback(net, training.EpochHook(evaluate_epoch)).fit(data.X, data.y)
    indices = {f"validation {n}": np.array(is_correct)[:, :n].sum(1).argmax() for n in sizes}
    indices |= {"oracle-epoch": np.argmax(test_curve), "last-epoch": len(test_curve) - 1}
    return {"rules": {rule: (int(i) + 1, test_curve[i]) for rule, i in indices.items()}}


def _score_test_set(model: Any, data: NoisyDataset) -> float:
    return round(float(np.mean(model.predict(data.X_test) == data.y_test)), 5)
