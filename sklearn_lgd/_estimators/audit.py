"""Score given labels against out-of-sample predictions, with the noise model of ``fit``."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from .._algorithms.constants import DEFAULT_CONSTANTS
from .._algorithms.feature_scaling import compute_batch_size
from .._algorithms.noise_model import NoiseModel, Posterior, fit_noise_model
from .._algorithms.top_k_logits import TopKLogits, select_top_k
from .._algorithms.transition import count_anchors
from .._algorithms.verification import apply_verified_labels
from .audit_input import check_audit_input
from .labels import check_labels

#: An audit trains nothing, so it can favor recall more than a fit does.
_CONSTANTS = replace(DEFAULT_CONSTANTS, net_error_weight=0.0)
_MIN_SUBSAMPLE_SIZE = 100_000
_SUBSAMPLE_SIZE_PER_CLASS = 5000


@dataclass(frozen=True, eq=False)
class LabelAudit:
    """The columns of a label report, in the order of the samples."""

    given_label: NDArray[Any]
    suggested_label: NDArray[Any]
    label_quality: NDArray[np.float64]
    is_issue: NDArray[np.bool_]
    is_verified: NDArray[np.bool_]


def get_training_audit(detector: Any) -> LabelAudit:
    """Return the results of a fitted classifier for its training samples."""
    is_issue, is_verified = np.zeros((2, len(detector.given_labels_)), dtype=bool)
    is_issue[detector.label_issue_indices_] = is_verified[detector.verified_indices_] = True
    labels = detector.given_labels_, detector.suggested_labels_
    return LabelAudit(*labels, detector.label_quality_, is_issue, is_verified)


def audit_samples(detector: Any, X: Any, y: Any, verified_labels: Any = None) -> LabelAudit:
    """Audit samples that the fitted ``detector`` was not trained on."""
    probabilities, label_count = detector.predict_proba(X), len(check_labels(y))
    if len(probabilities) != label_count:
        raise ValueError(f"X has {len(probabilities)} samples, but y has {label_count}.")
    return audit_probabilities(y, probabilities, detector.classes_, verified_labels)


def audit_probabilities(
    y: Any, probabilities: Any, classes: Any, verified_labels: Any
) -> LabelAudit:
    """Audit ``y`` against probabilities with a column for each of ``classes``."""
    classes, data, probabilities, _ = check_audit_input(
        y, probabilities, classes, verified_labels=verified_labels
    )
    given_labels, is_verified = data.given_labels, data.is_verified

    posterior = _estimate_posterior(_select_candidates(probabilities, given_labels), len(classes))
    if is_verified.any():
        posterior = apply_verified_labels(posterior, data.verified_labels)
    labels = classes[given_labels], classes[posterior.suggested_labels]
    return LabelAudit(
        *labels, posterior.label_quality, posterior.is_issue & ~is_verified, is_verified
    )


def _estimate_posterior(logits: TopKLogits, class_count: int) -> Posterior:
    """Fit the noise model on a subsample, and apply it to all samples. Modifies ``logits``."""
    n_samples = len(logits)
    count = min(n_samples, max(_MIN_SUBSAMPLE_SIZE, _SUBSAMPLE_SIZE_PER_CLASS * class_count))
    indices = np.random.default_rng(0).choice(n_samples, count, replace=False)
    subsample = logits[np.sort(indices)]
    model = fit_noise_model(subsample, class_count, constants=_CONSTANTS)
    if not model.is_above_chance:
        warnings.warn(
            "The predictions agree with y no better than chance, so they give no evidence of "
            "label issues. Check that y is in the order of the samples, and that the samples "
            "cover several classes.",
            stacklevel=2,
        )
    anchors = count_anchors(
        model.scale_logits(subsample), class_count, model.trusted, model.sample_weight, _CONSTANTS
    )

    def resize_model(size: int) -> NoiseModel:
        return replace(model, trusted=np.zeros(size, dtype=bool), sample_weight=np.ones(size))

    # In batches, the temporary arrays are reused instead of being allocated for all samples.
    probabilities = np.empty_like(logits.logits)
    for batch in gen_batches(n_samples, count, min_batch_size=count // 2):
        scaled = model.scale_logits(logits[batch])
        posterior = resize_model(len(scaled)).compute_anchor_posterior(scaled, anchors=anchors)
        logits.logits[batch], probabilities[batch] = scaled.logits, posterior.probabilities
    model = resize_model(n_samples)
    return model.enforce_min_noise_rate(
        Posterior(logits, probabilities, class_count, model.sample_weight)
    )


def _select_candidates(probabilities: NDArray[np.floating], labels: NDArray[np.intp]) -> TopKLogits:
    # A forest's probability of exactly 0 does not mean that the class is impossible.
    floor = np.finfo(np.float32).eps
    batches = [
        select_top_k(np.log(probabilities[batch].astype(np.float32) + floor), labels[batch])
        for batch in gen_batches(len(labels), compute_batch_size(probabilities.shape[1]))
    ]
    return TopKLogits(*(np.concatenate(arrays) for arrays in zip(*batches, strict=True)))
