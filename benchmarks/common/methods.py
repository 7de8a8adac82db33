"""The methods under comparison. Each gets the same net, samples and epoch budget."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.mixture import GaussianMixture
from skorch import NeuralNetClassifier
lazy from cleanlab.classification import CleanLearning

from benchmarks.common import training
from benchmarks.common.cases import Case
from benchmarks.common.dataset import Mask, NoisyDataset
from benchmarks.common.results import FitResult, LabelIssues, Timer
from benchmarks.common.store import Role
from sklearn_lgd import LGDClassifier


@dataclass
class Trial:
    """One case at one seed. With ``batch_slicing=False``, baselines use skorch's own loaders."""

    case: Case
    data_directory: Path
    seed: int
    device: str = "cpu"
    batch_slicing: bool = True

    @cached_property
    def data(self) -> NoisyDataset:
        return self.case.load_dataset(self.data_directory, self.seed)

    @cached_property
    def checksums(self) -> dict[str, str]:
        return self.case.compute_checksums(self.data_directory)

    @cached_property
    def epoch_results(self) -> dict[str, FitResult]:
        return fit_all_epochs(self.build_baseline_net(), self.data)

    def build_net(self) -> NeuralNetClassifier:
        """Build the case's net, and seed torch so that all methods get one initialization."""
        torch.manual_seed(self.seed)
        return self.case.build_net(self.data, device=self.device)

    def build_baseline_net(self) -> NeuralNetClassifier:
        net = self.build_net()
        return training.enable_batch_slicing(net) if self.batch_slicing else net

    def build_early_stopping_net(self, mask: Mask | None = None) -> NeuralNetClassifier:
        return training.add_early_stopping(self.build_baseline_net(), self.seed, mask)


@dataclass(frozen=True)
class Method:
    """A training procedure. Only an "oracle" may use clean labels, and only "ours" the package."""

    title: str
    role: Role
    fit: Callable[[Trial], FitResult]


def fit_and_predict(model: Any, data: NoisyDataset, **fit_params: Any) -> FitResult:
    """Time a fit on the given labels, and predict the test samples."""
    with Timer() as timer:
        model.fit(data.X, data.y, **fit_params)
    return FitResult(model.predict_proba(data.X_test), timer)


def fit_early_stopping(trial: Trial, data: NoisyDataset | None = None, **params: Any) -> FitResult:
    """Stop on a noisy validation split of ``data``, with ``params`` set on the net."""
    net = trial.build_early_stopping_net().set_params(**params)
    return fit_and_predict(net, data or trial.data)


def fit_clean_validation(trial: Trial) -> FitResult:
    """Stop on the same validation split, with its clean labels."""
    data, mask = trial.data, training.sample_validation_mask(trial.data.y, trial.seed)
    data = replace(data, y=np.where(mask, data.y_clean, data.y))
    return fit_and_predict(trial.build_early_stopping_net(mask), data)


def fit_correct_samples(trial: Trial) -> FitResult:
    """Drop exactly the mislabeled samples, and train with early stopping."""
    is_mislabeled = trial.data.is_mislabeled
    result = fit_early_stopping(trial, trial.data.select_train(~is_mislabeled))
    issues = LabelIssues(is_mislabeled, 1.0 - is_mislabeled, is_mislabeled.mean())
    return replace(result, issues=issues)


def wrap_in_cleanlab(estimator: Any, seed: int) -> Any:
    return CleanLearning(estimator, seed=seed, find_label_issues_kwargs={"n_jobs": 1})


def fit_cleanlab(trial: Trial, data: NoisyDataset | None = None) -> FitResult:
    """Run ``CleanLearning`` around the net with early stopping."""
    model = wrap_in_cleanlab(trial.build_early_stopping_net(), trial.seed)
    result = fit_and_predict(model, data or trial.data)
    report, joint = model.get_label_issues(), model.confident_joint
    is_issue, quality = report["is_label_issue"].to_numpy(), report["label_quality"].to_numpy()
    return replace(result, issues=LabelIssues(is_issue, quality, 1 - joint.trace() / joint.sum()))


def fit_drop_high_loss(trial: Trial) -> FitResult:
    """Train, drop the upper component of a Gaussian mixture on the losses, and train again."""
    data, net = trial.data, trial.build_early_stopping_net()
    with Timer() as timer:
        quality = net.fit(data.X, data.y).predict_proba(data.X)[np.arange(len(data.y)), data.y]
        losses = -np.log(quality.clip(1e-12))
        losses = (losses / losses.max()).astype(np.float64)[:, None]
        # Without reg_covar, one component collapses onto the losses near zero.
        mixture = GaussianMixture(2, reg_covar=5e-4, random_state=trial.seed).fit(losses)
        is_issue = mixture.predict(losses) == mixture.means_.argmax()
        # A wide upper component also has the higher density at the lowest losses.
        is_issue &= losses[:, 0] > mixture.means_.min()
        net.fit(data.X[~is_issue], data.y[~is_issue])
    issues = LabelIssues(is_issue, quality, is_issue.mean())
    return FitResult(net.predict_proba(data.X_test), timer, issues)


def select_label_wave_epoch(changes: Any, patience: int = training.PATIENCE) -> int:
    """Return the epoch at the first minimum of the 3-epoch moving average of ``changes``.

    ``changes[i]`` counts the training predictions that changed in epoch ``i + 2``.
    """
    best_epoch, minimum = 1, np.inf
    for epoch in range(2, len(changes) + 2):
        if (average := float(np.mean(changes[: epoch - 1][-3:]))) < minimum:
            best_epoch, minimum = epoch, average
        elif epoch - best_epoch >= patience:
            break
    return best_epoch


def fit_all_epochs(net: NeuralNetClassifier, data: NoisyDataset) -> dict[str, FitResult]:
    """Train for ``max_epochs``, and apply three epoch selection rules to that one run."""
    probabilities, predictions, hook_timer = [], [], Timer()

    def record_predictions(net: NeuralNetClassifier) -> None:
        with hook_timer:
            probabilities.append(net.predict_proba(data.X_test))
            predictions.append(net.predict(data.X))

    with Timer() as total:
        training.add_callback(net, training.EpochHook(record_predictions)).fit(data.X, data.y)
    timer = Timer(total.seconds - hook_timer.seconds, total.cpu_seconds - hook_timer.cpu_seconds)
    epochs = {
        "last-epoch": len(predictions),
        "oracle-epoch": int((np.argmax(probabilities, 2) == data.y_test).sum(1).argmax()) + 1,
        "label-wave": select_label_wave_epoch(np.count_nonzero(np.diff(predictions, axis=0), 1)),
    }
    return {
        name: FitResult(probabilities[epoch - 1], timer, details={"best_epoch": epoch})
        for name, epoch in epochs.items()
    }


def get_label_issues(model: Any) -> LabelIssues:
    """Read the label attributes of a fitted ``LGDClassifier``."""
    is_issue = np.isin(np.arange(len(model.label_quality_)), model.label_issue_indices_)
    return LabelIssues(is_issue, model.label_quality_, model.noise_rate_)


def fit_lgd(trial: Trial, build_model: Any = LGDClassifier, **params: Any) -> FitResult:
    model = build_model(trial.build_net(), random_state=trial.seed, **params)
    result = fit_and_predict(model, trial.data)
    details = {"best_epoch": int(model.best_epoch_), "refined": bool(model.refined_)}
    return replace(result, issues=get_label_issues(model), details=details)


METHODS = {
    "early-stopping": Method("Early stopping", "baseline", fit_early_stopping),
    "cleanlab": Method("cleanlab", "baseline", fit_cleanlab),
    "drop-high-loss": Method("Drop high loss", "baseline", fit_drop_high_loss),
    "last-epoch": Method("Last epoch", "baseline", lambda t: t.epoch_results["last-epoch"]),
    "label-wave": Method("Label Wave", "baseline", lambda t: t.epoch_results["label-wave"]),
    "oracle-epoch": Method("Oracle epoch", "oracle", lambda t: t.epoch_results["oracle-epoch"]),
    "clean-validation": Method("Clean validation", "oracle", fit_clean_validation),
    "correct-samples": Method("Correct samples", "oracle", fit_correct_samples),
    "clean-labels": Method(
        "Clean labels", "oracle", lambda t: fit_early_stopping(t, t.data.remove_noise())
    ),
    "paper": Method("Algorithm 1", "ours", partial(fit_lgd, build_model=LGDClassifier.paper)),
    "guarded": Method("refine=False", "ours", partial(fit_lgd, refine=False)),
    "default": Method("LGDClassifier", "ours", fit_lgd),
}
