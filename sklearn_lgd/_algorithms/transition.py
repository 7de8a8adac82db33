"""Estimate the transition matrix from the predictions and the given labels."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from .._constants import Constants
from .splitting import rank_within_class
from .top_k_logits import TopKLogits


@dataclass(frozen=True, eq=False)
class TransitionMatrix:
    """``T[c, y] = entries[c, y] + floors[c]``, the probability that true class c is labeled y.

    This form stays sparse for many classes. ``confidence`` is below 1 if the net underfits.
    ``net_error_rate`` is the part of the predictions' disagreement with the labels that the anchors
    lack. The net's errors vanish on the anchors, whereas random noise does not.
    """

    entries: csr_array
    floors: np.ndarray
    confidence: float
    net_error_rate: float

    def get_likelihoods(self, candidates: TopKLogits) -> np.ndarray:
        """Return ``T[c, y]`` for each sample's candidate classes ``c`` and given label ``y``."""
        is_small = len(self.floors) ** 2 <= len(candidates)
        entries = self.entries.toarray() if is_small else self.entries
        given, likelihoods = candidates.given_labels, np.empty_like(candidates.logits)
        for column, classes in enumerate(row.astype(np.intp) for row in candidates.classes.T):
            likelihoods[:, column] = entries[classes, given] + self.floors[classes]
        return likelihoods

    def estimate_size_ratios(self, label_sizes: np.ndarray) -> np.ndarray:
        """Return each true class's size over that of its label, from ``sizes @ T = label_sizes``.

        A few steps of EM correct one-way noise, whereas a solution would amplify the errors of T.
        """
        ratios = np.ones(len(label_sizes))
        for _ in range(Constants.class_size_steps):
            sizes = ratios * label_sizes
            factors = label_sizes / (sizes @ self.entries + sizes @ self.floors)
            ratios *= self.entries @ factors + self.floors * factors.sum()
        return ratios


def estimate_transition_matrix(
    prior: TopKLogits, weights: np.ndarray, class_count: int, is_underfit: bool
) -> TransitionMatrix:
    """Return the label frequencies of each class's anchors, at the noise rate of all samples.

    The anchors show which classes are confused. Hard samples get more incorrect labels, so the odds
    of noise are scaled to those of a disagreement of any prediction with its label. A net that
    ``is_underfit`` errs on those itself, and on the anchors as far as it is unsure. Each row has
    ``prior_count`` pseudo-counts of uniform noise, and no entry exceeds the diagonal.
    """
    counts, confidence = _count_anchors(prior, weights, class_count)
    disagrees = prior.predicted_labels != prior.given_labels
    anchor_odds = (counts.sum() - counts.trace() + 0.5) / (counts.trace() + 0.5)
    odds = (weights @ disagrees + 0.5) / (weights @ ~disagrees + 0.5)
    net_error_rate = max(1 / (1 + anchor_odds) - 1 / (1 + odds), 0)
    if is_underfit:
        noise_rate = confidence * anchor_odds / (1 + anchor_odds)
        odds = noise_rate / (1 - noise_rate)
    pseudo_count = Constants.prior_count / (1 + anchor_odds)
    diagonal = counts.diagonal() + pseudo_count
    floors = np.minimum(pseudo_count * odds / (class_count - 1), diagonal)
    entries = _cap_at_diagonal(counts * (odds / anchor_odds), diagonal - floors, True)
    row_sums = entries.sum(axis=1) + class_count * floors
    return TransitionMatrix(
        csr_array(entries / row_sums[:, None]),
        floors / row_sums,
        confidence if is_underfit else 1,
        net_error_rate,
    )


def normalize_transition_counts(counts: csr_array, is_dominant: bool) -> csr_array:
    """Return the transition matrix of joint counts; ``is_dominant`` caps a row at its diagonal."""
    # A class without samples gets the row of the identity matrix.
    diagonal = counts.diagonal().clip(min=np.finfo(np.float32).tiny)
    entries = _cap_at_diagonal(counts, diagonal, is_dominant)
    return csr_array(entries / entries.sum(axis=1)[:, None])


def _cap_at_diagonal(counts: csr_array, diagonal: np.ndarray, is_capped: bool) -> csr_array:
    """Return ``counts`` with a new ``diagonal``, which no entry of its row exceeds if capped."""
    entries, classes = counts.tocoo(), np.arange(len(diagonal))
    limits = diagonal[entries.row] if is_capped else np.inf
    noise = np.minimum(entries.data, limits) * (entries.row != entries.col)
    coordinates = np.r_[entries.row, classes], np.r_[entries.col, classes]
    return csr_array((np.r_[noise, diagonal], coordinates), counts.shape)


def _count_anchors(
    prior: TopKLogits, weights: np.ndarray, class_count: int
) -> tuple[csr_array, float]:
    """Return the weight of the anchors that are predicted as i and labeled j, at ``[i, j]``.

    The second result is their mean confidence, from 0 for flat logits to 1.
    """
    probabilities = prior.compute_probabilities()
    # Unlike the top probability, the sum of the others does not round to a tie.
    probabilities[np.arange(len(prior)), probabilities.argmax(axis=1)] = 0
    # Ties are shuffled, since the samples may be sorted by their labels.
    indices = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    uncertainty = probabilities.sum(axis=1) / (1 - 1 / probabilities.shape[1])
    indices = indices[np.argsort(uncertainty[indices])]
    predicted = prior.predicted_labels[indices]
    quantiles = rank_within_class(predicted) / np.bincount(predicted)[predicted]
    anchor_weights = weights[indices] * (quantiles < Constants.anchor_fraction)
    coordinates = predicted, prior.given_labels[indices]
    confidence = 1 - uncertainty[indices] @ anchor_weights / (anchor_weights.sum() + 1e-9)
    counts = csr_array((anchor_weights, coordinates), shape=(class_count, class_count))
    return counts, max(float(confidence), 1e-6)
