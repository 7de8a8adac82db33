"""Convert the results of the stages to a classifier's fitted attributes."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._algorithms.softmax import softmax
from .._skorch.inference import predict_new_samples
from .._skorch.initialization import InitializedNet
from .._stages.posterior import LabelPosterior
from .._stages.selection import SelectionResult
from .training_data import FitInput


def get_net_attributes(net: InitializedNet) -> dict[str, Any]:
    """Return the attributes that prediction needs, as plain data that pickles can keep."""
    output_spec = asdict(net.output_spec)
    return {"estimator_": net.net, "_output_spec": output_spec, "_inverse_temperature": 1.0}


def get_selection_attributes(selection: SelectionResult, fit_input: FitInput) -> dict[str, Any]:
    """Return the attributes that describe selection."""
    subset, reverse_indices = fit_input.subset, selection.reverse_indices
    return {
        "reverse_indices_": reverse_indices if subset is None else subset[reverse_indices],
        "best_epoch_": selection.best_epoch,
        "best_step_": selection.best_step,
        "termination_condition_": selection.termination_condition,
        "history_": selection.history,
    }


def get_label_attributes(
    result: LabelPosterior, inverse_temperature: float, fit_input: FitInput, net: InitializedNet
) -> dict[str, Any]:
    """Return the attributes that describe the labels of all samples, and the calibration."""
    posterior, is_verified = result.posterior, fit_input.all_samples.is_verified
    # Only verified labels can show that a class mostly gets another class's label.
    matrix = posterior.compute_transition_matrix(is_dominant=not is_verified.any())
    arrays = [posterior.label_quality, result.suggested_labels, result.is_issue]
    if fit_input.subset is not None:
        all_arrays = _score_labels_out_of_sample(matrix, inverse_temperature, fit_input, net)
        for all_values, values in zip(all_arrays, arrays, strict=True):
            all_values[fit_input.subset] = values
        arrays = all_arrays
    label_quality, suggested_labels, is_issue = arrays
    issue_indices = np.flatnonzero(is_issue)
    order = np.argsort(label_quality[issue_indices], kind="stable")
    return {
        "label_quality_": label_quality,
        "suggested_labels_": fit_input.classes[suggested_labels],
        "label_issue_indices_": issue_indices[order],
        "verified_indices_": np.flatnonzero(is_verified),
        "noise_rate_": posterior.noise_rate,
        "_transition_matrix": matrix,
        "_inverse_temperature": inverse_temperature,
    }


def _score_labels_out_of_sample(
    matrix: csr_array, inverse_temperature: float, fit_input: FitInput, net: InitializedNet
) -> list[np.ndarray]:
    """Apply the fitted transition matrix to the net's predictions, for samples of weight 0."""
    data, likelihoods = fit_input.all_samples, matrix.T.tocsr()
    known_labels = np.where(
        data.trusted & ~data.is_verified, data.given_labels, data.verified_labels
    )

    def reduce_batch(logits: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, ...]:
        given, known = data.given_labels[indices], known_labels[indices]
        joint = softmax(inverse_temperature * logits[:, : data.class_count].astype(np.float64))
        joint *= likelihoods[given].toarray()
        joint[known >= 0] = known[known >= 0, None] == np.arange(data.class_count)
        total = joint.sum(axis=1).clip(min=np.finfo(float).tiny)
        suggested = joint.argmax(axis=1)
        is_issue = (suggested != given) & (known < 0)
        return joint[np.arange(len(given)), given] / total, suggested, is_issue

    return predict_new_samples(net.net, net.output_spec, fit_input.features, reduce_batch)
