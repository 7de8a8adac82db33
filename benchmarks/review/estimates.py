"""Estimate accuracies from verified labels, in repeated draws on fixed out-of-fold predictions."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.base import BaseEstimator
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks.common.dataset import Labels
from benchmarks.common.methods import Trial
from benchmarks.common.runner import Job
from benchmarks.common.store import Record
from benchmarks.review.audit import MODELS
from sklearn_lgd import LGDClassifier
from sklearn_lgd.metrics import estimate_accuracy, make_verified_scorer

VERIFIED_COUNTS = (30, 100, 500)
DISAGREEMENT_COUNT, SEARCH_COUNT = 100, 200
DRAW_COUNT = 500
#: The loaders shuffle the samples.
FOLDS = KFold(3)


@dataclass(frozen=True)
class Predictions:
    """A case's labels, with the out-of-fold predictions of ``LGDClassifier`` and a baseline."""

    y: Labels
    y_clean: Labels
    y_pred: Labels
    baseline_pred: Labels

    def compute_gain(self, labels: Labels) -> float:
        return float(np.mean(self.y_pred == labels) - np.mean(self.baseline_pred == labels))


class IdentityClassifier(BaseEstimator):
    """Returns its input as the predictions, so that a scorer needs no fit."""

    def predict(self, X: Labels) -> Labels:
        return X


def predict_out_of_fold(trial: Trial) -> Predictions:
    data = trial.data
    models = LGDClassifier(trial.build_net(), random_state=trial.seed), MODELS["logistic"](trial)
    predictions = (cross_val_predict(model, data.X, data.y, cv=FOLDS) for model in models)
    return Predictions(data.y, data.y_clean, *predictions)


def draw_reviews(
    y_clean: Labels, count: int, seed: int, indices: np.ndarray | None = None
) -> Iterator[np.ndarray]:
    """Yield ``verified_labels`` arrays of ``count`` random samples, or of all ``indices``."""
    rng = np.random.default_rng([seed, count])
    indices = np.arange(len(y_clean)) if indices is None else indices
    for _ in range(DRAW_COUNT):
        reviewed = rng.choice(indices, min(count, len(indices)), replace=False)
        verified_labels = np.full(len(y_clean), np.nan)
        verified_labels[reviewed] = y_clean[reviewed]
        yield verified_labels


def compute_coverage(intervals: np.ndarray, value: float) -> float:
    """Return the fraction of the rows ``(low, high)`` that hold ``value``, up to rounding."""
    return float(np.mean((intervals[:, 0] - 1e-9 <= value) & (value <= intervals[:, 1] + 1e-9)))


def measure_intervals(predictions: Predictions, seed: int, count: int) -> Record:
    """Compare the interval of the accuracy with Wilson's, and check that of the gain."""
    y, y_pred, y_clean = predictions.y, predictions.y_pred, predictions.y_clean
    estimate, rows = partial(estimate_accuracy, y, y_pred), []
    for labels in draw_reviews(y_clean, count, seed):
        wilson = binomtest(np.sum(labels == y_pred), np.isfinite(labels).sum())
        rows.append([estimate(verified_labels=labels)[1:], wilson.proportion_ci(method="wilson")])
    ours, wilson = np.swapaxes(rows, 0, 1)
    accuracy, gains = np.mean(y_pred == y_clean), estimate_gains(predictions, seed, count)
    return {
        "coverage": compute_coverage(ours, accuracy),
        "wilson_coverage": compute_coverage(wilson, accuracy),
        "width_ratio": round(np.diff(ours).mean() / np.diff(wilson).mean(), 5),
        "gain_coverage": compute_coverage(gains, predictions.compute_gain(y_clean)),
    }


def estimate_gains(predictions: Predictions, seed: int, count: int) -> np.ndarray:
    """Return each draw's interval of the gain, from ``count`` verified disagreements."""
    y_pred, baseline_pred = predictions.y_pred, predictions.baseline_pred
    estimate = partial(estimate_accuracy, predictions.y, y_pred, baseline_pred=baseline_pred)
    reviews = draw_reviews(
        predictions.y_clean, count, seed, np.flatnonzero(y_pred != baseline_pred)
    )
    return np.array([estimate(verified_labels=labels)[1:] for labels in reviews])


def measure_comparisons(predictions: Predictions, seed: int) -> Record:
    """Measure how often a review of disagreements, or a search, prefers ``y_pred``."""
    y, is_selected = pd.Series(predictions.y), []
    folds = [(y.iloc[indices], indices) for _, indices in FOLDS.split(y)]
    for labels in draw_reviews(predictions.y_clean, SEARCH_COUNT, seed):
        score = partial(make_verified_scorer(pd.Series(labels)), IdentityClassifier())
        ours, baseline = (
            sum(score(y_pred[indices], fold_labels) for fold_labels, indices in folds)
            for y_pred in (predictions.y_pred, predictions.baseline_pred)
        )
        is_selected.append(ours > baseline)
    low, high = estimate_gains(predictions, seed, DISAGREEMENT_COUNT).T
    return {
        "noisy_gain": round(predictions.compute_gain(predictions.y), 5),
        "true_gain": round(predictions.compute_gain(predictions.y_clean), 5),
        "positive_rate": np.mean(low > 0),
        "negative_rate": np.mean(high < 0),
        "selection_rate": np.mean(is_selected),
    }


def generate_jobs(case: str, trial: Trial) -> Iterator[Job]:
    get_predictions = cache(partial(predict_out_of_fold, trial))

    def compute_record(measure: Callable[..., Record], *arguments: Any) -> Record:
        # A small review can miss a stratum, and its wider interval is part of the result.
        with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
            return measure(get_predictions(), trial.seed, *arguments)

    def create_job(method: str, variant: str, *arguments: Any) -> Job:
        key = {"case": case, "method": method, "variant": variant, "seed": trial.seed}
        return Job(key, partial(compute_record, *arguments), "ours", trial.checksums)

    for count in VERIFIED_COUNTS:
        yield create_job("interval", f"{count} labels", measure_intervals, count)
    yield create_job("comparison", "baseline", measure_comparisons)
