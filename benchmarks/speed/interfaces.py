"""The time of prediction, wrappers, reports and array functions beside their references."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
lazy from cleanlab.filter import find_label_issues
lazy from cleanlab.multiannotator import get_majority_vote_label

from benchmarks.common.models import build_mlp_net
from benchmarks.common.training import add_early_stopping
from benchmarks.speed.timing import Comparison, Settings
from benchmarks.speed.workloads import WORKLOADS, generate_dataset, generate_votes, mask_labels
from sklearn_lgd import (
    LGDClassifier,
    NoiseInjector,
    SelectiveClassifier,
    aggregate_votes,
    annotator_report,
    audit_labels,
    label_report,
    metrics,
)


def time_prediction(workload: str, settings: Settings) -> Iterator[Comparison]:
    """Time ``predict_proba`` beside that of the fitted skorch net."""
    shape, build_net = WORKLOADS[workload]
    data = generate_dataset(settings.scale_count(10_000), shape)
    net = build_net(data, max_epochs=1, device=settings.device)
    model = LGDClassifier(net, refine=False, random_state=0).fit(data.X[:300], data.y[:300])
    for title, X, n_repeats in (("10,000 samples", data.X, 5), ("one sample", data.X[:1], 201)):
        calls = (partial(each.predict_proba, X) for each in (model, model.estimator_))
        seconds = settings.time_interleaved(n_repeats, *calls)
        yield Comparison(f"predict_proba, {title}", "skorch", *seconds)


def time_features(settings: Settings) -> Iterator[Comparison]:
    """Time wrappers and optional features on 3,000 samples."""
    data = generate_dataset(settings.scale_count(3000))
    X, y, net = data.X, data.y, build_mlp_net(data, max_epochs=10, device=settings.device)
    build_model, duplicates = partial(LGDClassifier, net, random_state=0), np.arange(len(y)) // 3
    model, pipeline = build_model(), make_pipeline(StandardScaler(), build_model())
    with TemporaryDirectory() as directory:
        resumable = build_model(checkpoint_directory=directory)
        fits = {
            "fit in a pipeline": partial(pipeline.fit, X, y),
            "fit with checkpoints": partial(resumable.fit, X, y),
            "fit on duplicates": partial(build_model().fit, X[duplicates], y[duplicates]),
        }
        reference, *times = settings.time_interleaved(3, partial(model.fit, X, y), *fits.values())
    for title, seconds in zip(fits, times, strict=True):
        yield Comparison(title, "fit", seconds, reference)
    search = GridSearchCV(model, {"estimator__lr": [1e-3, 3e-3]}, cv=2)
    baseline = GridSearchCV(add_early_stopping(net, 0), {"lr": [1e-3, 3e-3]}, cv=2)
    calls = partial(search.fit, X, y), partial(baseline.fit, X, y)
    yield Comparison("GridSearchCV", "Early stopping", *settings.time_interleaved(1, *calls))
    for title, X_new in {"label_report": None, "label_report with X": X}.items():
        calls = partial(label_report, model, y, X_new), partial(model.predict_proba, X)
        yield Comparison(title, "predict_proba", *settings.time_interleaved(5, *calls))


def time_selective_classifier(settings: Settings) -> Iterator[Comparison]:
    """Time ``SelectiveClassifier`` beside its frozen linear classifier, on 100,000 samples."""
    data = generate_dataset(settings.scale_count(100_000))
    X, y = data.X, data.y_clean
    classifier = LogisticRegression().fit(X[:500], y[:500])
    model = SelectiveClassifier(FrozenEstimator(classifier))
    calls = {
        "fit": partial(model.fit, X, y),
        "predict_or_abstain": partial(model.predict_or_abstain, X),
    }
    for name, call in calls.items():
        seconds = settings.time_interleaved(5, call, partial(classifier.predict_proba, X))
        yield Comparison(f"SelectiveClassifier.{name}", "predict_proba", *seconds)


def time_votes(settings: Settings) -> Iterator[Comparison]:
    """Time the majority vote of 50,000 samples, and the report of a fit on 3,000 of them."""
    data = generate_dataset(settings.scale_count(50_000), (10,))
    votes = pd.DataFrame(generate_votes(data))
    calls = partial(aggregate_votes, votes), partial(get_majority_vote_label, votes, verbose=False)
    yield Comparison("aggregate_votes", "cleanlab", *settings.time_interleaved(3, *calls))
    votes = votes[: settings.scale_count(3000)]
    y, net = aggregate_votes(votes), build_mlp_net(data, max_epochs=1, device=settings.device)
    model = LGDClassifier(net, refine=False, random_state=0).fit(data.X[: len(y)], y, votes=votes)
    seconds = settings.time_interleaved(
        21, partial(annotator_report, model), lambda: votes.eq(y, axis=0).sum() / votes.count()
    )
    yield Comparison("annotator_report", "agreement with y in pandas", *seconds)


def time_arrays(settings: Settings) -> Iterator[Comparison]:
    """Time the functions that need no net, on a million samples of 10 classes."""
    data = generate_dataset(settings.scale_count(1_000_000), (10,))
    y, probabilities = data.y, softmax(data.X + 3 * np.eye(10)[data.y_clean], axis=1)
    audits = (
        partial(audit_labels, y, probabilities),
        partial(find_label_issues, y, probabilities, n_jobs=1),
    )
    yield Comparison("audit_labels", "cleanlab", *settings.time_interleaved(1, *audits))
    y_pred, verified_labels = probabilities.argmax(axis=1), mask_labels(data.y_clean, 1000)
    estimate = partial(metrics.estimate_accuracy, y, y_pred, verified_labels=verified_labels)
    seconds = settings.time_interleaved(3, estimate, partial(accuracy_score, y, y_pred))
    yield Comparison("estimate_accuracy", "accuracy_score", *seconds)
    scores = probabilities[:, 0].copy()
    calls: dict[str, Any] = {"aurc": partial(metrics.aurc, y, data.y_clean, scores)}
    for kind in ("symmetric", "instance"):
        calls[f"NoiseInjector, {kind}"] = partial(NoiseInjector(kind).fit_transform, y, X=data.X)
    for title, call in calls.items():
        seconds = settings.time_interleaved(3, call, partial(np.argsort, scores))
        yield Comparison(title, "numpy.argsort", *seconds)


def time_import(settings: Settings) -> Iterator[Comparison]:
    """Time new processes that only import a package."""
    commands = ([sys.executable, "-c", f"import {name}"] for name in ("sklearn_lgd", "skorch"))
    calls = (partial(subprocess.run, command, check=True) for command in commands)
    yield Comparison("import sklearn_lgd", "import skorch", *settings.time_interleaved(3, *calls))
