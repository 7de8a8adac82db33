"""Methods that aggregate votes, and fits with and without them."""

from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import joblib
import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, cross_val_predict
lazy from cleanlab.multiannotator import get_label_quality_multiannotator
lazy from crowdkit.aggregation import DawidSkene
lazy from snorkel.labeling.model import LabelModel

import sklearn_lgd
from benchmarks.common import features
from benchmarks.common.dataset import Labels
from benchmarks.common.methods import Method, Trial, fit_and_predict
from benchmarks.common.results import FitResult, Timer
from benchmarks.votes.cases import VotedDataset, count_votes

VERIFIED_COUNT = 100
#: Annotators with fewer votes are left out of the rank correlation.
MIN_VOTE_COUNT = 20


@dataclass(frozen=True, kw_only=True)
class VoteResult(FitResult):
    """``quality`` is that of the given labels. An aggregator has no test ``probabilities``."""

    suggested_labels: Labels
    quality: np.ndarray
    annotator_accuracies: np.ndarray | None = None


def score_votes(result: VoteResult, data: VotedDataset) -> dict[str, float]:
    """Return the metrics of ``result`` against the clean labels, as fractions."""
    scores = {
        "label_accuracy": np.mean(result.suggested_labels == data.y_clean),
        "average_precision": average_precision_score(data.is_mislabeled, -result.quality),
        "noise_rate": 1 - result.quality.mean(),
        "true_noise_rate": data.is_mislabeled.mean(),
    }
    if result.probabilities.size:
        scores["accuracy"] = np.mean(result.probabilities.argmax(axis=1) == data.y_test)
        scores["cpu_seconds"] = result.timer.cpu_seconds
    if (estimates := result.annotator_accuracies) is not None:
        vote_counts = np.sum(~np.isnan(data.votes), axis=0)
        is_ranked = vote_counts >= MIN_VOTE_COUNT
        correct_counts = np.sum(data.votes == data.y_clean[:, None], axis=0)
        accuracies = correct_counts[is_ranked] / vote_counts[is_ranked]
        scores["rank_correlation"] = spearmanr(estimates[is_ranked], accuracies).statistic
        scores["first_annotator_rank"] = 1 + np.sum(estimates < estimates[0])
    return {name: round(float(value), 5) for name, value in scores.items()}


def get_dataset(trial: Trial) -> VotedDataset:
    return cast(VotedDataset, trial.data)


def create_aggregator_result(labels: Any, quality: Any, **fields: Any) -> VoteResult:
    labels, quality = np.asarray(labels), np.asarray(quality)
    return VoteResult(np.empty(0), Timer(), suggested_labels=labels, quality=quality, **fields)


def convert_posterior(posterior: np.ndarray, y: Labels) -> VoteResult:
    """Return the most probable classes; the majority vote ``y`` wins a tie."""
    quality = posterior[np.arange(len(y)), y]
    labels = np.where(quality == posterior.max(axis=1), y, posterior.argmax(axis=1))
    return create_aggregator_result(labels, quality)


def run_majority(trial: Trial) -> VoteResult:
    counts = count_votes(get_dataset(trial).votes, trial.data.n_classes)
    return convert_posterior(counts / counts.sum(axis=1, keepdims=True), trial.data.y)


def run_dawid_skene(trial: Trial) -> VoteResult:
    data = get_dataset(trial)
    tasks, workers = np.nonzero(~np.isnan(data.votes))
    table = {"task": tasks, "worker": workers, "label": data.votes[tasks, workers].astype(int)}
    posterior = DawidSkene().fit_predict_proba(pd.DataFrame(table)).sort_index()
    posterior = posterior.reindex(columns=range(data.n_classes), fill_value=0.0)
    return convert_posterior(posterior.to_numpy(), data.y)


def run_snorkel(trial: Trial) -> VoteResult:
    """Fit Snorkel's label model, with the class frequencies of the majority vote."""
    data = get_dataset(trial)
    votes = np.nan_to_num(data.votes, nan=-1).astype(int)
    class_sizes = np.bincount(data.y, minlength=data.n_classes) + 1
    model = LabelModel(cardinality=data.n_classes, verbose=False)
    class_balance = class_sizes / class_sizes.sum()
    model.fit(votes, class_balance=class_balance, seed=trial.seed, progress_bar=False)
    return convert_posterior(model.predict_proba(votes), data.y)


def predict_out_of_fold(trial: Trial) -> np.ndarray:
    """Return the 5-fold probabilities of the net with early stopping, cached on disk."""
    predict = joblib.Memory(features.CACHE_DIRECTORY, verbose=0).cache(cross_val_predict)
    folds, data = KFold(shuffle=True, random_state=trial.seed), trial.data
    net = trial.build_early_stopping_net().set_params(classes=np.arange(data.n_classes))
    return predict(net, data.X, data.y, cv=folds, method="predict_proba")


def run_crowdlab(trial: Trial) -> VoteResult:
    data, probabilities = get_dataset(trial), predict_out_of_fold(trial)
    result = get_label_quality_multiannotator(
        pd.DataFrame(data.votes), probabilities, verbose=False
    )
    # The detailed quality of a vote is CROWDLAB's probability of the voted class.
    columns = (data.votes == data.y[:, None]).argmax(axis=1)
    return create_aggregator_result(
        result["label_quality"]["consensus_label"],
        result["detailed_label_quality"].to_numpy()[np.arange(len(columns)), columns],
        annotator_accuracies=result["annotator_stats"]["annotator_quality"].sort_index().to_numpy(),
    )


def run_audit(trial: Trial) -> VoteResult:
    """Audit the labels with the probabilities that CROWDLAB gets."""
    data, probabilities = get_dataset(trial), predict_out_of_fold(trial)
    report = sklearn_lgd.audit_labels(data.y, probabilities, votes=data.votes).sort_index()
    return create_aggregator_result(report["suggested_label"], report["label_quality"])


def run_fit(trial: Trial, *, use_votes: bool, verified_count: int = 0) -> VoteResult:
    """Fit ``LGDClassifier`` on the majority vote, with random samples verified."""
    data = get_dataset(trial)
    fit_params: dict[str, Any] = {"votes": data.votes} if use_votes else {}
    if verified_count:
        order = np.random.default_rng([trial.seed, 8]).permutation(len(data.y))
        fit_params["verified_labels"] = np.where(order < verified_count, data.y_clean, np.nan)
    model = sklearn_lgd.LGDClassifier(trial.build_net(), random_state=trial.seed)
    result = fit_and_predict(model, data, **fit_params)
    report = sklearn_lgd.annotator_report(model).sort_index() if use_votes else None
    return VoteResult(
        **vars(result),
        suggested_labels=model.suggested_labels_,
        quality=model.label_quality_,
        annotator_accuracies=None if report is None else report["accuracy"].to_numpy(),
    )


_run_verified = partial(run_fit, verified_count=VERIFIED_COUNT)
METHODS = {
    "majority": Method("Majority", "baseline", run_majority),
    "dawid-skene": Method("Dawid-Skene", "baseline", run_dawid_skene),
    "snorkel": Method("Snorkel", "baseline", run_snorkel),
    "crowdlab": Method("CROWDLAB", "baseline", run_crowdlab),
    "audit": Method("audit_labels", "ours", run_audit),
    "labels": Method("Fit on y", "ours", partial(run_fit, use_votes=False)),
    "votes": Method("Fit with votes", "ours", partial(run_fit, use_votes=True)),
    "labels-verified": Method("On y, verified", "ours", partial(_run_verified, use_votes=False)),
    "votes-verified": Method(
        "With votes, verified", "ours", partial(_run_verified, use_votes=True)
    ),
}
