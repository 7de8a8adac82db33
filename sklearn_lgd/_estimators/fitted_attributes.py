"""Convert the result of the stages to a classifier's fitted attributes."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from .._algorithms.posterior import Posterior, estimate_posterior
from .._algorithms.top_k_logits import TopKLogits, select_top_k
from .._algorithms.verification import apply_verified_labels
from .._skorch.inference import predict_new_samples
from .._skorch.initialization import InitializedNet
from .._stages.pipeline import FitResult
from .label_attributes import get_label_attributes
from .training_data import FitInput


def get_net_attributes(net: InitializedNet) -> dict[str, Any]:
    """Return the attributes that prediction needs, as plain data that pickles can keep."""
    attributes = {"estimator_": net.net, "_output_spec": asdict(net.output_spec)}
    threshold = {"abstention_threshold_": None} if net.abstains else {}
    return attributes | threshold | {"_inverse_temperature": 1.0}


def get_fitted_attributes(
    result: FitResult, net: InitializedNet, fit_input: FitInput, missing_label: Any
) -> dict[str, Any]:
    """Return the attributes of the completed stages; ``net`` holds the result's weights."""
    selection, subset = result.selection, fit_input.subset
    reverse_indices = selection.reverse_indices
    attributes = get_net_attributes(net) | {
        "reverse_indices_": reverse_indices if subset is None else subset[reverse_indices],
        "best_epoch_": selection.best_epoch,
        "best_step_": selection.best_step,
        "termination_condition_": selection.termination_condition,
        "history_": selection.history,
        "refined_": result.is_refined,
        "_inverse_temperature": result.inverse_temperature,
    }
    if net.abstains:
        attributes["abstention_threshold_"] = result.abstention_threshold
    if (posterior := result.posterior) is None:
        return attributes
    if subset is not None:
        posterior = _add_unweighted_samples(posterior, net, fit_input)
    names = fit_input.annotator_names
    return attributes | get_label_attributes(posterior, fit_input.classes, names, missing_label)


def _add_unweighted_samples(
    posterior: Posterior, net: InitializedNet, fit_input: FitInput
) -> Posterior:
    """Return the posterior of all samples, with an audit for those of weight 0.

    Their noise counts in that audit, since users often give suspect labels a weight of 0.
    """
    data, subset = fit_input.all_samples, fit_input.subset

    def reduce_batch(logits: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, ...]:
        labels, is_voted = data.given_labels[indices].clip(min=0), data.get_vote_mask(indices)
        return select_top_k(logits[:, : data.class_count], labels, is_voted=is_voted)

    classes, logits = predict_new_samples(
        net.net, net.output_spec, fit_input.features, reduce_batch
    )
    classes[subset], logits[subset] = posterior.logits.classes, posterior.logits.logits
    audit = estimate_posterior(TopKLogits(classes, logits), replace(data, sample_weight=None))
    audit = apply_verified_labels(audit)
    audit.probabilities[subset] = posterior.probabilities
    return replace(audit, data=data)
