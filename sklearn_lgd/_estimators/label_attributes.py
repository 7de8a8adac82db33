"""Convert a posterior to the fitted attributes that describe the labels."""

from typing import Any

import numpy as np

from .._algorithms.posterior import Posterior
from .._algorithms.vote_model import compute_annotator_statistics
from .labels import decode_labels


def get_label_attributes(
    posterior: Posterior, classes: np.ndarray, annotator_names: list[Any] | None, missing_label: Any
) -> dict[str, Any]:
    """Return the attributes from which all reports are built, as data that pickles can keep."""
    data, issue_indices = posterior.data, np.flatnonzero(posterior.is_issue)
    order = np.argsort(posterior.label_quality[issue_indices], kind="stable")
    annotators = None
    if data.votes is not None:
        arguments = posterior.logits.classes, posterior.probabilities, data.class_count
        statistics = compute_annotator_statistics(data.votes, *arguments)
        annotators = {"names": annotator_names, **vars(statistics)}
    return {
        "given_labels_": decode_labels(data.given_labels, classes, missing_label),
        "suggested_labels_": classes[posterior.suggested_labels],
        "label_quality_": posterior.label_quality,
        "label_issue_indices_": issue_indices[order],
        "verified_indices_": np.flatnonzero(data.is_verified),
        "noise_rate_": posterior.noise_rate,
        "_transition_matrix": posterior.compute_transition_matrix(),
        "_annotators": annotators,
    }
