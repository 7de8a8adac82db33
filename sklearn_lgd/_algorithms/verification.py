"""Correct the label posterior with verified labels: the inputs of the posterior regression."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from .feature_scaling import (
    REFERENCE_SAMPLE_COUNT,
    FeatureReader,
    compute_batch_size,
    estimate_column_scales,
)
from .noise_model import Posterior
from .posterior_regression import Candidates, fit_regression

#: The length of the feature vectors, and so the prior standard deviation of their term.
_FEATURE_PRIOR_SCALE = 2.5
#: The total weight of the pseudo-observations if no stratum had a verified sample.
_PSEUDO_OBSERVATION_WEIGHT = 60
#: A review that confirms a lower fraction of given labels may list only the corrections.
_MIN_CONFIRMED_FRACTION = 0.05
#: From this many verified labels, the soft targets are the corrected posterior alone.
_FULL_WEIGHT_COUNT = 100
#: Below this mean total variation distance, more training would only add variance.
_MIN_TARGET_CHANGE = 0.01
_MAX_PSEUDO_OBSERVATION_COUNT = 500
_MAX_FEATURE_COUNT = 512


def apply_verified_labels(
    prior: Posterior,
    verified_labels: np.ndarray,
    *,
    read_features: FeatureReader | None = None,
    trusted: np.ndarray | None = None,
) -> Posterior:
    """Return the corrected posterior, which is one-hot where a label is verified.

    ``verified_labels`` is negative where a sample is not verified. The posterior of an unverified
    ``trusted`` sample is not changed.
    """
    is_verified = verified_labels >= 0
    classes = _include_verified_classes(prior, verified_labels)
    candidates = Candidates(classes, prior.logits.compute_probabilities(), prior.probabilities)
    one_hot = candidates.classes[is_verified] == verified_labels[is_verified, None]
    posterior = prior.probabilities.copy(order="F")
    # Corrections alone would imply that every given label is wrong.
    if one_hot[:, 0].sum() > _MIN_CONFIRMED_FRACTION * len(one_hot):
        indices = np.flatnonzero(is_verified | (True if trusted is None else ~trusted))
        pseudo_indices, pseudo_weights = _select_pseudo_observations(
            candidates, indices, is_verified
        )
        weights = prior.sample_weight[is_verified]
        observed_indices = np.append(np.flatnonzero(is_verified), pseudo_indices)
        embed = _create_embedding(read_features, indices)
        predict = fit_regression(
            candidates[observed_indices],
            embed(observed_indices),
            np.vstack([one_hot, posterior[pseudo_indices]]),
            np.append(weights / weights.mean(), pseudo_weights),
        )
        for batch in gen_batches(len(indices), compute_batch_size(posterior.shape[1] * 8)):
            posterior[indices[batch]] = predict(candidates[indices[batch]], embed(indices[batch]))
    posterior[is_verified] = one_hot
    return replace(prior, logits=replace(prior.logits, classes=classes), probabilities=posterior)


def compute_verified_targets(
    prior: Posterior, posterior: Posterior, is_verified: np.ndarray
) -> np.ndarray | None:
    """Return the soft targets to train on, or ``None`` if they hardly differ from ``prior``.

    A regression on few labels can move a whole class the wrong way, so it gets only part of the
    weight.
    """
    weight = np.where(is_verified, 1, min(1, (is_verified.sum() / _FULL_WEIGHT_COUNT) ** 0.5))
    changes = weight[:, None].astype(np.float32) * (posterior.probabilities - prior.probabilities)
    mean_change = np.average(np.abs(changes).sum(axis=1) / 2, weights=prior.sample_weight)
    return prior.probabilities + changes if mean_change >= _MIN_TARGET_CHANGE else None


def _include_verified_classes(prior: Posterior, verified_labels: np.ndarray) -> np.ndarray:
    """Return the candidates, where a missing verified class replaces the least probable one."""
    classes, rows = prior.logits.classes.copy(order="F"), np.flatnonzero(verified_labels >= 0)
    rows = rows[(classes[rows] != verified_labels[rows, None]).all(axis=1)]
    classes[rows, 1 + prior.logits.logits[rows, 1:].argmin(axis=1)] = verified_labels[rows]
    return classes


def _select_pseudo_observations(
    candidates: Candidates, indices: np.ndarray, is_verified: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return samples whose posterior counts as an observation, and their weights.

    They cover the deciles of label quality and the given classes that the review underrepresents,
    where the regression would otherwise extrapolate.
    """
    indices = indices[np.argsort(candidates.posterior[indices, 0], kind="stable")]
    deciles = np.arange(len(indices)) * 10 // len(indices)
    deficits = np.maximum(
        _compute_deficits(deciles, is_verified[indices]),
        _compute_deficits(candidates.classes[indices, 0], is_verified[indices]),
    )
    count = min(len(indices), _MAX_PSEUDO_OBSERVATION_COUNT)
    ranks = np.linspace(0, len(indices) - 1, count).astype(int)
    ranks = ranks[deficits[ranks] > 0]
    return indices[ranks], deficits[ranks] * _PSEUDO_OBSERVATION_WEIGHT / count


def _compute_deficits(strata: np.ndarray, is_verified: np.ndarray) -> np.ndarray:
    """Return the fraction of its expected verified samples that each sample's stratum lacks."""
    expected_counts = np.bincount(strata) * is_verified.mean()
    ratios = np.bincount(strata, is_verified) / np.where(expected_counts > 0, expected_counts, 1)
    chi_squared = expected_counts @ (ratios - 1) ** 2
    # A random review rarely exceeds twice the degrees of freedom, and then gets no deficits.
    threshold = 2 * np.count_nonzero(expected_counts)
    return (1 - threshold / max(chi_squared, threshold)) * np.maximum(1 - ratios, 0)[strata]


def _create_embedding(read_features: FeatureReader | None, indices: np.ndarray) -> FeatureReader:
    """Return a map from sample indices, in any order, to the features of the regression."""
    if read_features is None:
        return lambda sample_indices: np.empty((len(sample_indices), 0))
    reference_indices = indices[:: -(-len(indices) // REFERENCE_SAMPLE_COUNT)]
    center, scales = estimate_column_scales(read_features(reference_indices))
    # A count sketch: it keeps inner products on average, and exactly for few features.
    rng, columns = np.random.default_rng(0), np.arange(len(scales))
    signs, buckets = rng.choice([-1, 1], len(scales)), rng.permutation(columns) % _MAX_FEATURE_COUNT
    sketch = sparse.csr_array((signs / scales, (columns, buckets)))

    def read_unit_vectors(sample_indices: np.ndarray) -> np.ndarray:
        distinct_indices, inverse = np.unique(sample_indices, return_inverse=True)
        batches = gen_batches(len(distinct_indices), compute_batch_size(len(scales)))
        vectors = np.vstack(
            [(read_features(distinct_indices[b]) - center) @ sketch for b in batches]
        )
        with np.errstate(all="ignore"):
            return np.nan_to_num(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))[inverse]

    mean = read_unit_vectors(reference_indices).mean(axis=0)
    return lambda sample_indices: _FEATURE_PRIOR_SCALE * (read_unit_vectors(sample_indices) - mean)
