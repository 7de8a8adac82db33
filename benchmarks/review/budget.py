"""Review a budget of labels, and train again. The clean labels simulate the reviewer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from skorch import NeuralNetClassifier

from benchmarks.common.dataset import Mask, NoisyDataset
from benchmarks.common.methods import Trial, fit_and_predict, fit_cleanlab, get_label_issues
from benchmarks.common.results import FitResult, LabelIssues, Timer, score_result
from benchmarks.common.runner import Job
from benchmarks.common.store import Record, Role
from sklearn_lgd import LGDClassifier

#: Each strategy's fraction of the budget that goes to the lowest quality.
STRATEGIES = {"random": 0.0, "worst": 1.0, "half": 0.5}
BUDGETS = (0, 25, 100, 500)
FINE_TUNING_EPOCHS = 20
METRICS = ("accuracy", "f1", "noise_rate", "true_noise_rate", "quality_ece")


@dataclass
class ReviewTrial:
    """A trial, with the fits that several reviews share."""

    trial: Trial
    results: dict[tuple[str, bytes], FitResult] = field(default_factory=dict)
    nets: dict[bytes, NeuralNetClassifier] = field(default_factory=dict)

    def correct_labels(self, is_reviewed: Mask) -> NoisyDataset:
        data = self.trial.data
        return replace(data, y=np.where(is_reviewed, data.y_clean, data.y))

    def fit_early_stopping_net(self, is_reviewed: Mask) -> NeuralNetClassifier:
        if (key := is_reviewed.tobytes()) not in self.nets:
            data = self.correct_labels(is_reviewed)
            self.nets[key] = self.trial.build_early_stopping_net().fit(data.X, data.y)
        return self.nets[key]

    def fit_method(self, name: str, is_reviewed: Mask) -> FitResult:
        if (key := (name, is_reviewed.tobytes())) not in self.results:
            self.results[key] = METHODS[name].fit(self, is_reviewed)
        return self.results[key]

    def run_review(self, name: str, strategy: str, budget: int, round_count: int = 1) -> FitResult:
        """Fit a method after a review that follows the method's own ranking of the labels."""
        worst_fraction = STRATEGIES[strategy] if budget else 0
        is_reviewed = np.zeros(len(self.trial.data.y), dtype=bool)
        random_order = np.random.default_rng([self.trial.seed, 5]).permutation(len(is_reviewed))
        for count in np.diff(np.linspace(0, budget, round_count + 1).astype(int)):
            worst_count = int(worst_fraction * count)
            if worst_count:
                issues = self.fit_method(name, is_reviewed).issues
                assert issues is not None
                order = np.argsort(issues.quality, kind="stable")
                is_reviewed[order[~is_reviewed[order]][:worst_count]] = True
            is_reviewed[random_order[~is_reviewed[random_order]][: count - worst_count]] = True
        return self.fit_method(name, is_reviewed)


@dataclass(frozen=True)
class ReviewMethod:
    """A way to train with the clean labels of the samples in a mask."""

    title: str
    role: Role
    fit: Callable[[ReviewTrial, Mask], FitResult]


def add_reviewed_issues(result: FitResult, data: NoisyDataset, is_reviewed: Mask) -> FitResult:
    """Convert issues of the corrected labels to issues of the original labels."""
    assert result.issues is not None
    is_issue = np.where(is_reviewed, data.is_mislabeled, result.issues.is_issue)
    quality = np.where(is_reviewed, ~data.is_mislabeled, result.issues.quality)
    noise_rate = result.issues.noise_rate + (is_reviewed & data.is_mislabeled).mean()
    return replace(result, issues=LabelIssues(is_issue, quality, noise_rate))


def fit_verified(review: ReviewTrial, is_reviewed: Mask) -> FitResult:
    data = review.trial.data
    model = LGDClassifier(review.trial.build_net(), random_state=review.trial.seed)
    verified_labels = np.where(is_reviewed, data.y_clean, np.nan)
    result = fit_and_predict(model, data, verified_labels=verified_labels)
    issues = get_label_issues(model)
    # A wrong label that the review has found counts for every method.
    is_issue = issues.is_issue | (is_reviewed & data.is_mislabeled)
    return replace(result, issues=replace(issues, is_issue=is_issue))


def fit_trusted(review: ReviewTrial, is_reviewed: Mask) -> FitResult:
    if not is_reviewed.any():
        return review.fit_method("verified", is_reviewed)
    model = LGDClassifier(review.trial.build_net(), random_state=review.trial.seed)
    result = fit_and_predict(model, review.correct_labels(is_reviewed), trusted=is_reviewed)
    result = replace(result, issues=get_label_issues(model))
    return add_reviewed_issues(result, review.trial.data, is_reviewed)


def fit_corrected_cleanlab(review: ReviewTrial, is_reviewed: Mask) -> FitResult:
    result = fit_cleanlab(review.trial, review.correct_labels(is_reviewed))
    return add_reviewed_issues(result, review.trial.data, is_reviewed)


def evaluate_net(net: NeuralNetClassifier, data: NoisyDataset, is_reviewed: Mask) -> FitResult:
    """Predict the test samples, and flag the unreviewed labels that ``net`` contradicts."""
    probabilities = net.predict_proba(data.X)
    is_issue = (probabilities.argmax(axis=1) != data.y) & ~is_reviewed
    issues = LabelIssues(is_issue, probabilities[np.arange(len(data.y)), data.y], is_issue.mean())
    result = FitResult(net.predict_proba(data.X_test), Timer(), issues)
    return add_reviewed_issues(result, data, is_reviewed)


def fit_corrected_early_stopping(review: ReviewTrial, is_reviewed: Mask) -> FitResult:
    return evaluate_net(review.fit_early_stopping_net(is_reviewed), review.trial.data, is_reviewed)


def fit_fine_tuning(review: ReviewTrial, is_reviewed: Mask) -> FitResult:
    """Continue from early stopping on the original labels, on the reviewed samples alone."""
    data, stopped = review.trial.data, review.fit_early_stopping_net(np.zeros_like(is_reviewed))
    net = review.trial.build_baseline_net().initialize()
    net.module_.load_state_dict(stopped.module_.state_dict())
    if is_reviewed.any():
        net.partial_fit(data.X[is_reviewed], data.y_clean[is_reviewed], epochs=FINE_TUNING_EPOCHS)
    return evaluate_net(net, data, is_reviewed)


METHODS = {
    "early-stopping": ReviewMethod("Early stopping", "baseline", fit_corrected_early_stopping),
    "fine-tuning": ReviewMethod("Fine-tuning", "baseline", fit_fine_tuning),
    "cleanlab": ReviewMethod("cleanlab", "baseline", fit_corrected_cleanlab),
    "trusted": ReviewMethod("trusted", "ours", fit_trusted),
    "verified": ReviewMethod("verified_labels", "ours", fit_verified),
}


def generate_jobs(
    case: str, trial: Trial, strategies: list[str], budgets: list[int]
) -> Iterator[Job]:
    review = ReviewTrial(trial)

    def compute_record(method: str, strategy: str, budget: int) -> Record:
        scores = score_result(review.run_review(method, strategy, budget), trial.data)
        return {metric: scores[metric] for metric in METRICS} | {"budget": budget}

    for budget in budgets:
        for strategy in strategies if budget else ["none"]:
            for name, method in METHODS.items():
                key = {
                    "case": case,
                    "method": name,
                    "variant": f"{strategy}-{budget}",
                    "seed": trial.seed,
                }
                compute = partial(compute_record, name, strategy, budget)
                yield Job(key, compute, method.role, trial.checksums)
