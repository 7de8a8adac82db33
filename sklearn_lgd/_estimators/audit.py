"""Score labels against out-of-sample probabilities, with the label model of ``fit``."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from .._algorithms.feature_scaling import compute_batch_size
from .._algorithms.posterior import estimate_posterior
from .._algorithms.top_k_logits import TopKLogits, select_top_k
from .._algorithms.verification import apply_verified_labels
from .._constants import Constants
from .audit_input import AuditInput, check_audit_input
from .label_attributes import get_label_attributes


def audit_samples(detector: Any, X: Any, y: Any, **metadata: Any) -> dict[str, Any]:
    """Return the label attributes of samples that the fitted ``detector`` was not trained on."""
    probabilities = detector.predict_proba(X)
    missing_label = getattr(detector, "missing_label", None)
    if len(probabilities) != len(y):
        raise ValueError(f"X has {len(probabilities)} samples, but y has {len(y)}.")
    options = {"missing_label": missing_label} | metadata
    checked = check_audit_input(y, probabilities, detector.classes_, **options)
    # The detector predicts true classes, whereas the label model takes a prediction of the labels.
    labels, is_labeled = checked.data.given_labels, checked.data.is_labeled
    noise_rate = np.mean((checked.probabilities.argmax(axis=1) != labels)[is_labeled])
    mixture = (1 - noise_rate) * checked.probabilities + noise_rate / len(checked.classes)
    return audit_checked_input(checked._replace(probabilities=mixture), missing_label)


def audit_checked_input(checked: AuditInput, missing_label: Any = None) -> dict[str, Any]:
    """Return the label attributes that a classifier with these probabilities would have."""
    classes, data, probabilities, annotator_names = checked
    labels, batches = data.given_labels.clip(min=0), []
    # A forest's probability of 0 means less than its resolution, not that a class is impossible.
    floor = probabilities.min(where=probabilities > 0, initial=1) / len(classes)
    floor = max(floor, np.finfo(probabilities.dtype).tiny)
    for batch in gen_batches(len(labels), compute_batch_size(len(classes))):
        logits = np.log(probabilities[batch].clip(min=floor))
        is_voted = data.get_vote_mask(np.arange(batch.start, batch.stop))
        batches.append(select_top_k(logits, labels[batch], is_voted=is_voted))
    posterior = estimate_posterior(
        TopKLogits(*map(np.concatenate, zip(*batches, strict=True))), data
    )
    if not posterior.is_above_chance:
        warnings.warn(
            "The predictions agree with y no better than chance, so they give no evidence of "
            "label issues. Check that y is in the order of the samples, and that the samples "
            "cover several classes.",
            stacklevel=3,
        )
    elif (probabilities.max(axis=1) == 1).all():
        warnings.warn(
            "All probabilities are 0 or 1, so every error of the model is reported as a label "
            "issue. Use a model with graded probabilities.",
            stacklevel=3,
        )
    elif len(unpredicted := _find_unpredicted_classes(probabilities, data.given_labels)):
        warnings.warn(
            f"The probabilities of the classes {classes[unpredicted[:5]].tolist()} are no higher "
            "on their own samples than on others, so the results for those classes are "
            "unreliable. Check the order of the columns, and that the model learned these classes.",
            stacklevel=3,
        )
    posterior = apply_verified_labels(posterior)
    return get_label_attributes(posterior, classes, annotator_names, missing_label)


def _find_unpredicted_classes(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    indices, class_count = np.flatnonzero(labels >= 0), probabilities.shape[1]
    sizes = np.bincount(labels[indices], minlength=class_count)
    sums = np.bincount(labels[indices], probabilities[indices, labels[indices]], class_count)
    is_unpredicted = sums <= sizes * probabilities.mean(axis=0)
    return np.flatnonzero(is_unpredicted & (sizes > Constants.prior_count))
