"""The shared methods, with the case's augmentation and a count of training steps."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from skorch import NeuralNetClassifier
from skorch.callbacks import Callback

from benchmarks.common import methods
from benchmarks.common.methods import Method, Trial
from benchmarks.common.results import FitResult
from benchmarks.common.training import add_callback


class TrainingBatchHook(Callback):
    """Call ``function(batch)`` before each training step. Clones share the function."""

    def __init__(self, function: Callable[[list[Any]], None]):
        self.function = function

    def on_batch_begin(self, net: Any, batch: list[Any], training: bool, **kwargs: Any) -> None:
        if training:
            self.function(batch)


def fit_counting_steps(fit: Callable[[Trial], FitResult], trial: Trial, augment: bool) -> FitResult:
    """Run ``fit``, and record the training steps of all its nets as ``steps``.

    With ``augment``, a callback applies the case's augmentation, since skorch has no parameter
    for one.
    """
    augmentation = getattr(trial.case, "augmentation", None) if augment else None
    n_steps = 0

    def begin_step(batch: list[Any]) -> None:
        nonlocal n_steps
        n_steps += 1
        if augmentation:
            batch[0] = augmentation(batch[0].to(trial.device))

    def build_net(*args: Any, **params: Any) -> NeuralNetClassifier:
        return add_callback(trial.case.build_net(*args, **params), TrainingBatchHook(begin_step))

    if trial.device != "cpu":
        # An untimed epoch excludes kernel loading and cuDNN's autotuning from the fit time.
        trial.build_baseline_net().set_params(max_epochs=1).fit(trial.data.X, trial.data.y)
    result = fit(replace(trial, case=replace(trial.case, build_net=build_net)))
    return replace(result, details=result.details | {"steps": n_steps})


def fit_plain(trial: Trial) -> FitResult:
    """Train for the whole schedule on all samples."""
    return methods.fit_and_predict(trial.build_baseline_net(), trial.data)


def fit_clean_labels(trial: Trial) -> FitResult:
    """Train for the whole schedule on the clean labels."""
    return methods.fit_and_predict(trial.build_baseline_net(), trial.data.remove_noise())


def fit_lgd(trial: Trial) -> FitResult:
    return methods.fit_lgd(trial, augmentation=getattr(trial.case, "augmentation", None))


_METHODS = {
    "plain": Method("Plain training", "baseline", fit_plain),
    "early-stopping": methods.METHODS["early-stopping"],
    "cleanlab": methods.METHODS["cleanlab"],
    "default": replace(methods.METHODS["default"], fit=fit_lgd),
    "clean-labels": replace(methods.METHODS["clean-labels"], fit=fit_clean_labels),
}
METHODS = {
    name: replace(
        method, fit=partial(fit_counting_steps, method.fit, augment=method.role != "ours")
    )
    for name, method in _METHODS.items()
}
