"""The posterior of each sample's true class, from out-of-sample logits ``z`` and its evidence.

::

    P(true class c | x, evidence)  ∝  softmax(inverse_temperature * z)[c] * likelihood[sample, c]

The model assumes that a confident prediction is correct, so that a label which disagrees with one
is noise. One label a sample cannot test this: class overlap has the same distribution.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from .._constants import Constants
from .calibration import calibrate_logits, fit_class_offsets
from .early_stopping import is_above_chance
from .top_k_logits import GIVEN, TopKLogits
from .training_data import TrainingData
from .transition import estimate_transition_matrix, normalize_transition_counts
from .vote_model import compute_vote_likelihoods


@dataclass(frozen=True, eq=False)
class Posterior:
    """``probabilities[i, j]`` is the probability that sample i is of ``logits.classes[i, j]``.

    ``logits`` are calibrated on the given labels, and ``likelihoods`` have the same shape.
    ``net_error_rate`` is that of the transition matrix.
    """

    logits: TopKLogits
    likelihoods: np.ndarray
    probabilities: np.ndarray
    data: TrainingData
    is_above_chance: bool = True
    net_error_rate: float = 0.0

    @cached_property
    def label_quality(self) -> np.ndarray:
        """The probability that each given label is correct; NaN for an unlabeled sample."""
        return np.where(self.data.is_labeled, self.probabilities[:, GIVEN].astype(float), np.nan)

    @cached_property
    def suggested_labels(self) -> np.ndarray:
        """The most probable class of each sample."""
        return self.logits.select_classes(self.probabilities)

    @property
    def is_issue(self) -> np.ndarray:
        """Whether each sample is worth a review; unlabeled and verified samples never are."""
        is_unreviewed = self.data.is_labeled & ~self.data.is_verified
        threshold = find_review_threshold(self.label_quality[is_unreviewed])
        is_relabeled = self.suggested_labels != self.data.given_labels
        return is_unreviewed & (is_relabeled | (self.label_quality <= threshold))

    @property
    def noise_rate(self) -> float:
        """The expected fraction of incorrect labels."""
        weights = self.data.weights * self.data.is_labeled
        return float(1 - np.average(self.probabilities[:, GIVEN], weights=weights))

    @property
    def expected_accuracy(self) -> float:
        """The expected fraction of the samples whose true class has the largest logit."""
        columns = self.logits.logits.argmax(axis=1)
        is_correct = self.probabilities[np.arange(len(columns)), columns]
        return float(np.average(is_correct, weights=self.data.weights))

    @property
    def cross_entropy(self) -> float:
        """The expected loss of the logits on the true classes."""
        losses = -xlogy(self.probabilities, self.logits.compute_probabilities() + 1e-12).sum(axis=1)
        return float(np.average(losses, weights=self.data.weights))

    def find_weighted_targets(self) -> np.ndarray:
        """Return the mask of each sample's given label and of any near-certain class.

        A net that underfits would learn its own errors from the rest of the posterior.
        """
        prior = self.logits.compute_probabilities(Constants.inverse_temperature)
        is_target = prior > Constants.min_relabel_probability
        is_target[:, GIVEN] |= self.data.is_labeled
        return is_target

    def compute_given_label_weights(self) -> np.ndarray:
        """Return the weight of each given label in a soft target; the posterior has the rest.

        The posterior takes all disagreement for noise, so alone it teaches a net its own errors.
        Several votes on a sample measure its noise, so it needs no such weight.
        """
        is_weighted = self.data.is_labeled
        if (votes := self.data.votes) is not None:
            is_weighted &= np.bincount(votes.sample_indices, minlength=len(is_weighted)) < 2
        return is_weighted * np.float32(min(Constants.given_label_gain * self.net_error_rate, 1))

    def compute_transition_matrix(self) -> csr_array:
        """Return the sparse matrix of the probabilities that true class i is labeled j."""
        data, given = self.data, self.logits.given_labels
        counts = csr_array((data.class_count, data.class_count))
        weights = data.weights * data.is_labeled
        for classes, values in zip(self.logits.classes.T, self.probabilities.T, strict=True):
            counts += csr_array((values * weights, (classes, given)), shape=counts.shape)
        # Only further evidence can show that a class mostly gets another class's label.
        is_dominant = data.votes is None and not data.is_verified.any()
        return normalize_transition_counts(counts, is_dominant)


def estimate_posterior(
    logits: TopKLogits,
    data: TrainingData,
    *,
    is_underfit: bool = False,
    sharpness: float = 1.0,
    abstains: np.ndarray | None = None,
) -> Posterior:
    """Return the posterior, without the verified labels. ``abstains`` marks unreliable labels.

    A net that ``is_underfit`` may be undertrained, so its flat logits stay flat. ``sharpness``
    scales ``inverse_temperature``.
    """
    weights, is_labeled = data.weights * data.is_labeled, data.is_labeled
    max_scale = 1 if is_underfit else Constants.inverse_temperature
    logits = calibrate_logits(logits, weights, data.class_count, max_scale)
    is_informative = is_above_chance(logits if weights.all() else logits[weights > 0])
    prior = logits.scale(Constants.inverse_temperature * sharpness)
    matrix = estimate_transition_matrix(
        prior, weights * ~data.trusted, data.class_count, is_underfit
    )
    label_sizes = np.bincount(logits.given_labels, weights, data.class_count)
    ratios = matrix.estimate_size_ratios(label_sizes)
    prior = prior.add_offsets(fit_class_offsets(prior, weights, ratios))
    if not is_labeled.all():
        prior = _align_unlabeled_samples(prior, data, label_sizes)
    likelihoods = matrix.get_likelihoods(prior)
    if abstains is not None:
        likelihoods[abstains] **= 1 - matrix.confidence
    likelihoods[~is_labeled] = 1
    is_certain = data.trusted if is_informative or data.votes is not None else is_labeled
    likelihoods[is_certain] = np.arange(likelihoods.shape[1]) == GIVEN
    if data.votes is not None:
        likelihoods = compute_vote_likelihoods(
            data.votes,
            prior.classes,
            prior.compute_prior(),
            likelihoods,
            data.class_count,
            data.weights,
        )
    probabilities = prior.compute_posterior(likelihoods)
    return Posterior(
        logits, likelihoods, probabilities, data, is_informative, matrix.net_error_rate
    )


def _align_unlabeled_samples(
    prior: TopKLogits, data: TrainingData, label_sizes: np.ndarray
) -> TopKLogits:
    """Return ``prior`` with offsets that give the unlabeled samples the labels' frequencies.

    Their logits come from another net than those that ``prior`` is calibrated on. The true class
    sizes are too imprecise for this where labels are few. The labeled samples take part in the fit,
    so that a few unlabeled ones get almost no offset.
    """
    column_sizes = np.bincount(prior.given_labels, data.weights, data.class_count)
    sizes = label_sizes * column_sizes.sum() / label_sizes.sum()
    ratios = np.divide(sizes, column_sizes, out=np.zeros_like(sizes), where=column_sizes > 0)
    aligned = prior.add_offsets(fit_class_offsets(prior, data.weights, ratios))
    aligned.logits[data.is_labeled] = prior.logits[data.is_labeled]
    return aligned


def find_review_threshold(label_quality: np.ndarray) -> float:
    """Return the quality up to which a review has the highest expected F1, or its upper bound.

    Reviewing the ``m`` worst labels has the expected F1 ``2 E_m / (m + E_n)``, where ``E_m`` is the
    expected number of incorrect labels among them.
    """
    quality = np.sort(label_quality)
    error_counts = np.cumsum(1 - quality)
    scores = error_counts / (np.arange(1, len(quality) + 1) + error_counts[-1:])
    return min(quality[scores.argmax()], Constants.max_issue_quality) if len(quality) else 0.0
