"""The result of one fit, and its metrics against the clean labels."""

import time
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from benchmarks.common.dataset import Mask, NoisyDataset


@dataclass
class Timer:
    """Wall-clock and CPU seconds, summed over its ``with`` blocks."""

    seconds: float = 0.0
    cpu_seconds: float = 0.0

    def __enter__(self) -> Timer:
        self._start = time.perf_counter(), time.process_time()
        return self

    def __exit__(self, *exception: object) -> None:
        self.seconds += time.perf_counter() - self._start[0]
        self.cpu_seconds += time.process_time() - self._start[1]


@dataclass(frozen=True)
class LabelIssues:
    """A method's assessment of the training labels; a low ``quality`` means likely wrong."""

    is_issue: Mask
    quality: NDArray[Any]
    noise_rate: float


@dataclass(frozen=True)
class FitResult:
    """Test probabilities, fit time, label issues, and ``details`` to store with the metrics."""

    probabilities: NDArray[Any]
    timer: Timer
    issues: LabelIssues | None = None
    details: dict[str, Any] = field(default_factory=dict)


def compute_calibration_error(probabilities: NDArray[Any], is_correct: Mask) -> float:
    """Return the expected calibration error (ECE) over 10 bins of equal width."""
    bins = np.minimum(probabilities * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, probabilities - is_correct)).sum() / len(bins))


def score_result(result: FitResult, data: NoisyDataset) -> dict[str, Any]:
    """Return the metrics of ``result`` as fractions, with its times and details."""
    # Log loss clips at the dtype's epsilon, so all methods are scored in one dtype.
    probabilities, is_mislabeled = result.probabilities.astype(np.float32), data.is_mislabeled
    predicted = probabilities.argmax(axis=1)
    scores = asdict(result.timer) | {
        "accuracy": metrics.accuracy_score(data.y_test, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(data.y_test, predicted),
        "log_loss": metrics.log_loss(data.y_test, probabilities, labels=range(data.n_classes)),
        "ece": compute_calibration_error(probabilities.max(axis=1), predicted == data.y_test),
        "true_noise_rate": is_mislabeled.mean(),
    }
    if issues := result.issues:
        scores |= {"flagged": issues.is_issue.mean(), "noise_rate": issues.noise_rate}
        scores["quality_ece"] = compute_calibration_error(issues.quality, ~is_mislabeled)
    if issues and is_mislabeled.any():
        scores["f1"] = metrics.f1_score(is_mislabeled, issues.is_issue)
        scores["average_precision"] = metrics.average_precision_score(
            is_mislabeled, -issues.quality
        )
    return {name: round(float(value), 5) for name, value in scores.items()} | result.details
