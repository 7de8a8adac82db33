"""Estimate the transition matrix from the anchors: the samples with confident predictions."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from .constants import Constants
from .splitting import rank_within_class
from .top_k_logits import GIVEN, TOP_K, TopKLogits

#: A class this much smaller than typical, such as a misspelled label, always has the lowest rank.
_NEGLIGIBLE_CLASS_RATIO = 0.02


@dataclass(frozen=True, eq=False)
class Anchors:
    """``counts[i, j]`` is the weight of the anchors that are predicted as i and labeled j.

    ``disagreement`` is the fraction of the untrusted samples whose prediction is not their label.
    ``persistent_disagreement`` is that fraction among the most confident samples of any class,
    with weights that fall linearly with their rank.

    Two fractions of the anchors' disagreement depend on the rank of the given label among a
    sample's logits. ``uniform_fraction`` is the uniform noise that explains the labels in the lower
    half of the ranks, and ``runner_up_fraction`` has the second rank.
    """

    counts: csr_array
    disagreement: float
    persistent_disagreement: float
    persistent_standard_error: float
    uniform_fraction: float
    runner_up_fraction: float

    @property
    def anchor_disagreement(self) -> float:
        """The fraction of the anchors whose prediction is not their label, smoothed."""
        total = self.counts.sum()
        return float((total - self.counts.trace() + 0.5) / (total + 1))


def count_anchors(
    logits: TopKLogits,
    class_count: int,
    trusted: np.ndarray,
    weights: np.ndarray,
    constants: Constants,
) -> Anchors:
    """Count the given labels in the most confident ``anchor_fraction`` of each predicted class."""
    confidence = logits.compute_probabilities(constants.inverse_temperature)
    # Unlike the top probability, the sum of the others does not round to a tie.
    confidence[np.arange(len(logits)), confidence.argmax(axis=1)] = 0
    order = np.argsort(confidence.sum(axis=1))
    predicted, given = logits.predicted_labels[order], logits.given_labels[order]
    trusted, weights = trusted[order], weights[order]
    disagrees = predicted != given
    class_quantiles = rank_within_class(predicted) / np.bincount(predicted)[predicted]
    is_anchor = class_quantiles < constants.anchor_fraction
    anchor_weights = _impute_reviewed(is_anchor, disagrees, trusted, weights)
    ramp = (constants.anchor_fraction - np.arange(len(order)) / len(order)).clip(min=0)
    ramp_weights = _impute_reviewed(ramp, disagrees, trusted, weights)
    persistent = compute_fraction(disagrees, ramp_weights)
    ranks = (logits.logits > logits.logits[:, [GIVEN]]).sum(axis=1, dtype=np.uint8)[order]
    error_weights = anchor_weights * disagrees
    return Anchors(
        csr_array((anchor_weights, (predicted, given)), shape=(class_count, class_count)),
        compute_fraction(disagrees, weights * ~trusted),
        persistent,
        float(np.sqrt(persistent * max(1 - persistent, 0) * (ramp @ ramp)) / ramp.sum()),
        _estimate_uniform_fraction(ranks, error_weights, np.bincount(given, weights)),
        compute_fraction(ranks == 1, error_weights),
    )


def compute_likelihoods(
    logits: TopKLogits,
    anchors: Anchors,
    shrinkage_weight: float,
    convergence_weight: float,
    uniform_rate: float,
    constants: Constants,
) -> np.ndarray:
    """Return ``T[c, y]`` for each sample's candidate classes ``c`` and given label ``y``.

    ``T[i, j]`` is the larger of the shrunk count and the one-way count, divided by the size of row
    ``i``, at least an equal part of ``uniform_rate``, and at most ``T[i, i]``. Only the counts
    are stored, so a large ``T`` stays sparse.
    """
    counts = anchors.counts.tocoo()
    class_count, row_sizes = counts.shape[0], anchors.counts.sum(axis=1)
    one_way = _count_one_way(anchors.counts, constants)
    noise_counts = np.maximum(shrinkage_weight * counts.data, one_way) * (counts.row != counts.col)
    noise_counts *= convergence_weight
    prior_rate = convergence_weight * shrinkage_weight * anchors.anchor_disagreement
    prior_noise = constants.prior_count * prior_rate
    row_sizes = row_sizes + constants.prior_count
    diagonal = 1 - (np.bincount(counts.row, noise_counts, class_count) + prior_noise) / row_sizes
    min_probability = uniform_rate / (class_count - 1)
    matrix = csr_array((noise_counts, counts.coords), shape=counts.shape)
    if class_count**2 <= len(logits):
        matrix = matrix.toarray()
    given, likelihoods = logits.given_labels, np.empty_like(logits.logits)
    for column, classes in enumerate(row.astype(np.intp) for row in logits.classes.T):
        if column == GIVEN:
            likelihoods[:, column] = diagonal[given]
        else:
            cells = matrix[classes, given] + prior_noise / (class_count - 1)
            likelihoods[:, column] = (cells / row_sizes[classes]).clip(
                min_probability, diagonal[classes]
            )
    return likelihoods


def normalize_transition_counts(counts: csr_array, *, is_dominant: bool = True) -> csr_array:
    """Return the transition matrix of joint counts; ``is_dominant`` caps a row at its diagonal."""
    # A class without samples gets the row of the identity matrix.
    diagonal = counts.diagonal().clip(min=np.finfo(np.float32).tiny)
    entries, classes = counts.tocoo(), np.arange(len(diagonal))
    limits = diagonal[entries.row] if is_dominant else np.inf
    noise = np.minimum(entries.data, limits) * (entries.row != entries.col)
    rows, columns = np.r_[entries.row, classes], np.r_[entries.col, classes]
    values = np.r_[noise, diagonal]
    return csr_array((values / np.bincount(rows, values)[rows], (rows, columns)), counts.shape)


def compute_one_way_fraction(anchors: Anchors, constants: Constants) -> float:
    """Return the fraction of the anchors' disagreement that runs one way between two classes."""
    one_way_rate = _count_one_way(anchors.counts, constants).sum() / (anchors.counts.sum() + 1)
    return float(one_way_rate / anchors.anchor_disagreement)


def _estimate_uniform_fraction(ranks: np.ndarray, weights: np.ndarray, sizes: np.ndarray) -> float:
    """Divide the fraction of ``ranks`` in the lower half by that of uniform errors."""
    typical_size = sizes @ sizes / sizes.sum()
    class_count = max(2, int(np.sum(sizes >= _NEGLIGIBLE_CLASS_RATIO * typical_size)))
    # Two candidates may be fixed labels, so higher ranks than this cannot be distinguished.
    min_rank = min((class_count + 1) // 2, TOP_K - 2)
    return (
        compute_fraction(ranks >= min_rank, weights) * (class_count - 1) / (class_count - min_rank)
    )


def _count_one_way(counts: csr_array, constants: Constants) -> np.ndarray:
    """Return the significant excess of each count over that of the opposite direction.

    Class overlap confuses two classes both ways, up to the ratio of their sizes.
    """
    entries, row_sizes = counts.tocoo(), counts.sum(axis=1)
    sizes = row_sizes[entries.row] + 1, row_sizes[entries.col] + 1
    ratio = np.maximum(*sizes) / np.minimum(*sizes)
    opposite = counts[entries.col, entries.row]
    standard_error = np.sqrt(entries.data + (opposite + 0.5) * ratio**2)
    excess = entries.data - ratio * opposite - constants.significance_threshold * standard_error
    return excess.clip(min=0)


def _impute_reviewed(
    selection: np.ndarray, disagrees: np.ndarray, trusted: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the weights of the selected untrusted samples, with reviewed label errors put back.

    A worst-first review turns the confident errors into trusted samples, which are then more
    frequent in ``selection`` than outside it. That excess is counted as errors like the remaining
    ones, up to the overall disagreement.
    """
    selected, errors = selection * weights, weights * (disagrees & ~trusted)
    result = selected * ~trusted
    if not trusted.any() or not errors.any():
        return result
    excess = selected @ trusted - selected.sum() * compute_fraction(
        trusted, weights * (selection == 0)
    )
    disagreement = compute_fraction(disagrees, weights * ~trusted)
    limit = (disagreement * result.sum() - result @ disagrees) / max(1 - disagreement, 1e-9)
    return result + max(min(excess, limit), 0) * errors / errors.sum()


def compute_fraction(mask: np.ndarray, weights: np.ndarray) -> float:
    """Return the weighted mean of ``mask``, or 0 without any weight."""
    total = weights.sum()
    return float(weights @ mask / total) if total > 0 else 0.0
