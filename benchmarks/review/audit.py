"""Audit labels from the same out-of-fold probabilities, with audit_labels and with cleanlab."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import KFold, cross_val_predict
lazy from cleanlab.filter import find_label_issues
lazy from cleanlab.rank import get_label_quality_scores

from benchmarks.common.dataset import Labels, Mask
from benchmarks.common.methods import Trial
from benchmarks.common.results import Timer
from benchmarks.common.runner import Job
from benchmarks.common.store import Record, Role
from sklearn_lgd import audit_labels

TIMING_CASE = "million-samples"
MODELS: dict[str, Callable[[Trial], Any]] = {
    "logistic": lambda trial: LogisticRegression(C=0.01, max_iter=300),
    "mlp": lambda trial: trial.build_early_stopping_net(),
}


def audit_with_cleanlab(y: Labels, probabilities: np.ndarray) -> tuple[Mask, np.ndarray, Timer]:
    with Timer() as timer:
        is_issue = find_label_issues(y, probabilities, n_jobs=1)
    return is_issue, get_label_quality_scores(y, probabilities), timer


def audit_with_lgd(y: Labels, probabilities: np.ndarray) -> tuple[Mask, np.ndarray, Timer]:
    with Timer() as timer:
        report = audit_labels(y, probabilities)
    report = report.sort_index()
    return report["is_issue"].to_numpy(), report["label_quality"].to_numpy(), timer


METHODS = {"cleanlab": audit_with_cleanlab, "audit_labels": audit_with_lgd}
ROLES: dict[str, Role] = {"cleanlab": "baseline", "audit_labels": "ours"}


def score_audit(method: str, y: Labels, y_clean: Labels, probabilities: np.ndarray) -> Record:
    is_issue, quality, timer = METHODS[method](y, probabilities)
    return {
        "f1": round(f1_score(y != y_clean, is_issue), 5),
        "average_precision": round(average_precision_score(y != y_clean, -quality), 5),
        "cpu_seconds": round(timer.cpu_seconds, 3),
    }


def generate_jobs(case: str, trial: Trial, models: list[str]) -> Iterator[Job]:
    @cache
    def predict_out_of_fold(model: str) -> np.ndarray:
        data, folds = trial.data, KFold(4, shuffle=True, random_state=trial.seed)
        estimator = MODELS[model](trial)
        return cross_val_predict(estimator, data.X, data.y, cv=folds, method="predict_proba")

    def compute_record(method: str, model: str) -> Record:
        return score_audit(method, trial.data.y, trial.data.y_clean, predict_out_of_fold(model))

    for model in models:
        for method in METHODS:
            key = {"case": case, "method": method, "variant": model, "seed": trial.seed}
            yield Job(key, partial(compute_record, method, model), ROLES[method], trial.checksums)


def generate_timing_jobs(seed: int, n_samples: int = 1_000_000) -> Iterator[Job]:
    """Time both methods on calibrated probabilities of 10 classes, with 20% symmetric noise."""

    def compute_record(method: str) -> Record:
        rng = np.random.default_rng(seed)
        y_clean = rng.integers(10, size=n_samples)
        y = (y_clean + (rng.random(n_samples) < 0.2) * rng.integers(1, 10, n_samples)) % 10
        clean = softmax(3 * (3 * np.eye(10)[y_clean] + rng.normal(size=(n_samples, 10))), axis=1)
        probabilities = 0.8 * clean + 0.2 * (1 - clean) / 9
        # The first call imports the method's modules.
        METHODS[method](y[:1000], probabilities[:1000])
        return score_audit(method, y, y_clean, probabilities)

    for method in METHODS:
        key = {"case": TIMING_CASE, "method": method, "variant": "simulated", "seed": seed}
        yield Job(key, partial(compute_record, method), ROLES[method])
