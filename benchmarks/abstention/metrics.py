"""Metrics of a method's abstentions and of the samples that it keeps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import precision_score, recall_score

from benchmarks.abstention.cases import StructuredDataset
from benchmarks.common.dataset import Mask, NoisyDataset
from benchmarks.common.results import FitResult, score_result
from sklearn_lgd import metrics


@dataclass(frozen=True, kw_only=True)
class AbstentionResult(FitResult):
    """The result of a method that has its own abstention score and threshold."""

    abstention_score: NDArray[Any]
    abstained: Mask


def score_abstention(result: FitResult, data: NoisyDataset) -> dict[str, Any]:
    """Extend ``score_result``. A plain ``FitResult`` is ranked by its softmax confidence.

    On a ``StructuredDataset``, it then abstains on the true fraction of unreliable samples.
    """
    predicted, abstained = result.probabilities.argmax(axis=1), None
    if isinstance(result, AbstentionResult):
        score, abstained = result.abstention_score, result.abstained
    else:
        # Summing the other classes separates samples whose top probability rounds to 1.
        score = np.sort(result.probabilities, axis=1)[:, :-1].sum(axis=1)
        if isinstance(data, StructuredDataset):
            abstained = score > np.quantile(score, 1 - data.is_unreliable.mean())
    is_kept = ~result.issues.is_issue if result.issues else np.ones(len(data.y), dtype=bool)
    scores = {"aurc": metrics.aurc(data.y_test, predicted, score)}
    scores |= {"kept": is_kept.mean(), "residual_noise": data.is_mislabeled[is_kept].mean()}
    if abstained is not None:
        scores["abstained"] = abstained.mean()
        scores["selective_accuracy"] = metrics.selective_accuracy(data.y_test, predicted, abstained)
        if isinstance(data, StructuredDataset):
            scores["precision"] = precision_score(data.is_unreliable, abstained, zero_division=0)
            scores["recall"] = recall_score(data.is_unreliable, abstained)
    return score_result(result, data) | {name: round(float(x), 5) for name, x in scores.items()}
