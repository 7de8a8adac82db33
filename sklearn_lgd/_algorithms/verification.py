"""Correct the label posterior with verified labels: the observations of the posterior regression.

The verified samples are observed. So are pseudo-observations: unverified samples with their
uncorrected posterior as the target, which keep the regression from extrapolating a review that is
small or selective.
"""

from dataclasses import replace

import numpy as np
from sklearn.utils import gen_batches

from .feature_scaling import FeatureReader, compute_batch_size
from .posterior import Posterior
from .posterior_regression import Candidates, fit_regression
from .regression_covariates import create_covariate_reader

#: The total weight of the pseudo-observations in any review, and what an unreviewed stratum adds
#: in proportion to its size. A verified label has the weight 1.
_BASE_PSEUDO_WEIGHT, _STRATUM_PSEUDO_WEIGHT = 5, 30
#: A review that confirms no higher fraction of given labels may list only the corrections.
_MIN_CONFIRMED_FRACTION = 0.05
#: The weight of pseudo-observations for each correction that may stand for omitted confirmations.
_OMISSION_PSEUDO_WEIGHT = 10
_MAX_PSEUDO_OBSERVATION_COUNT = 500
#: With this many verified labels, the soft targets move halfway to the corrected posterior.
_HALF_WEIGHT_COUNT = 20
#: If no class's targets change by this fraction, more training would only add variance.
_MIN_TARGET_CHANGE = 0.01


def apply_verified_labels(
    prior: Posterior, read_features: FeatureReader | None = None
) -> Posterior:
    """Return the posterior corrected by ``prior.data.verified_labels``, and one-hot on those.

    The posterior of an unverified trusted sample is not changed.
    """
    data = prior.data
    verified_labels, is_verified = data.verified_labels, data.is_verified
    if not is_verified.any():
        return prior
    classes = _include_verified_classes(prior, verified_labels)
    predictions = prior.logits.compute_probabilities()
    candidates = Candidates(data.given_labels, classes, predictions, prior.probabilities)
    posterior = prior.probabilities.copy(order="F")
    posterior[is_verified] = classes[is_verified] == verified_labels[is_verified, None]
    is_updated = ~is_verified & ~data.trusted
    weights = data.weights[is_verified]
    if weights.any() and is_updated.any():
        pseudo_indices, pseudo_weights = _select_pseudo_observations(
            candidates, verified_labels, is_updated
        )
        observed_indices = np.append(np.flatnonzero(is_verified), pseudo_indices)
        read_covariates = create_covariate_reader(read_features, data.votes, data.given_labels)
        predict = fit_regression(
            candidates[observed_indices],
            read_covariates(observed_indices),
            posterior[observed_indices],
            np.append(weights / weights.mean(), pseudo_weights),
        )
        indices = np.flatnonzero(is_updated)
        for batch in gen_batches(len(indices), compute_batch_size(posterior.shape[1] * 16)):
            batch_indices = indices[batch]
            posterior[batch_indices] = predict(
                candidates[batch_indices], read_covariates(batch_indices)
            )
    return replace(prior, logits=replace(prior.logits, classes=classes), probabilities=posterior)


def compute_verified_targets(prior: Posterior, posterior: Posterior) -> np.ndarray | None:
    """Return the soft targets to train on, or ``None`` if they hardly differ from ``prior``.

    Where two true classes share a given label about equally, the regression's sampling error
    decides between them for all of those samples at once. Part of the weight therefore stays with
    ``prior``, so that only a clear difference changes the net's predictions.
    """
    is_verified = prior.data.is_verified
    verified_count = is_verified.sum()
    weight = np.where(is_verified, 1, verified_count / (verified_count + _HALF_WEIGHT_COUNT))
    changes = weight[:, None].astype(np.float32) * (posterior.probabilities - prior.probabilities)

    def sum_by_class(values: np.ndarray) -> np.ndarray:
        weighted = values * prior.data.weights[:, None]
        return np.bincount(posterior.logits.classes.ravel(), weighted.ravel())

    min_changes = _MIN_TARGET_CHANGE * sum_by_class(prior.probabilities)
    is_changed = sum_by_class(np.abs(changes)) / 2 > min_changes
    return prior.probabilities + changes if is_changed.any() else None


def _include_verified_classes(prior: Posterior, verified_labels: np.ndarray) -> np.ndarray:
    """Return the candidates, where a missing verified class replaces the least probable one."""
    classes, indices = prior.logits.classes.copy(order="F"), np.flatnonzero(verified_labels >= 0)
    indices = indices[(classes[indices] != verified_labels[indices, None]).all(axis=1)]
    classes[indices, 1 + prior.logits.logits[indices, 1:].argmin(axis=1)] = verified_labels[indices]
    return classes


def _select_pseudo_observations(
    candidates: Candidates, verified_labels: np.ndarray, is_updated: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return samples of ``is_updated`` that are evenly spaced by label quality, and their weights.

    The weight is higher in the deciles of label quality and the given classes that the review
    underrepresents. Unlabeled samples are ordered last.
    """
    indices = np.flatnonzero(is_updated | (verified_labels >= 0))
    quality = np.where(candidates.given_labels >= 0, candidates.posterior[:, 0], np.inf)
    indices = indices[np.argsort(quality[indices], kind="stable")]
    given_labels, is_verified = candidates.given_labels[indices], ~is_updated[indices]
    deficits = np.maximum(
        _compute_deficits(np.arange(len(indices)) * 10 // len(indices), is_verified),
        _compute_deficits(given_labels + 1, is_verified),
    )
    ranks = np.flatnonzero(~is_verified)
    omission_count = _count_possible_omissions(given_labels, verified_labels[indices])
    base_weight = min(_BASE_PSEUDO_WEIGHT + _OMISSION_PSEUDO_WEIGHT * omission_count, len(ranks))
    ranks = ranks[:: -(-len(ranks) // _MAX_PSEUDO_OBSERVATION_COUNT)]
    return indices[ranks], (base_weight + _STRATUM_PSEUDO_WEIGHT * deficits[ranks]) / len(ranks)


def _count_possible_omissions(given_labels: np.ndarray, verified_labels: np.ndarray) -> int:
    """Return the number of corrections that may come from a review without its confirmations.

    The labels are in ascending order of quality. Taken as complete, such a review would imply that
    every label is incorrect. A review of the first samples has skipped none, so it is complete.
    """
    is_reviewed = (verified_labels >= 0) & (given_labels >= 0)
    review_size = is_reviewed.sum()
    confirmed_count = (verified_labels == given_labels)[is_reviewed].sum()
    if confirmed_count > _MIN_CONFIRMED_FRACTION * review_size:
        return 0
    return int(is_reviewed[review_size:].sum())


def _compute_deficits(strata: np.ndarray, is_verified: np.ndarray) -> np.ndarray:
    """Return the fraction of its expected verified samples that each sample's stratum lacks."""
    expected_counts = np.bincount(strata) * is_verified.mean()
    ratios = np.bincount(strata, is_verified) / np.where(expected_counts > 0, expected_counts, 1)
    chi_squared = expected_counts @ (ratios - 1) ** 2
    # A random review rarely exceeds twice the degrees of freedom, and then gets no deficits.
    threshold = 2 * np.count_nonzero(expected_counts)
    return (1 - threshold / max(chi_squared, threshold)) * np.maximum(1 - ratios, 0)[strata]
