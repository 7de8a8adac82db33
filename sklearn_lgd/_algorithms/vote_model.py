"""The likelihood of each sample's votes, given its true class.

::

    likelihood[c]  =  product over the votes of  T_a[c, vote]

An *annotator* votes for several classes, and EM fits its confusion matrix ``T_a`` (Dawid and
Skene, 1979). A *rule* only votes for one class, so ``T_a[c, vote]`` is the fraction of class ``c``
on which it fires. Rules are correlated, and EM would fit their clusters instead of the classes, so
they take no part in it.

All arrays have a row for each vote or sample and a column for each candidate class. Each count
leaves out the sample that it is used for, which would otherwise confirm its own posterior.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from .._constants import Constants
from .top_k_logits import GIVEN
from .votes import Votes

_ITERATION_COUNT = 10
_TINY = np.finfo(np.float32).tiny


@dataclass(frozen=True, eq=False)
class AnnotatorStatistics:
    """One row an annotator. ``confusions`` holds a true class and a voted class, or -1 twice."""

    vote_counts: np.ndarray
    accuracies: np.ndarray
    confusions: np.ndarray


def compute_vote_likelihoods(
    votes: Votes,
    classes: np.ndarray,
    prior: np.ndarray,
    label_likelihoods: np.ndarray,
    class_count: int,
    sample_weight: np.ndarray,
) -> np.ndarray:
    """Return the likelihood of each sample's votes and given label, up to a factor per sample.

    ``classes`` are the candidates, with the given label in column 0, and ``prior`` is their
    probability, which must be positive in float32. ``label_likelihoods`` is that of the given label
    alone: constant if the sample is unlabeled, and one-hot if it is trusted. A sample without votes
    keeps it.

    A label that is derived from the votes adds no evidence to them. Two annotators on a sample
    measure each other and the prior, so their votes replace the label, and the likelihood includes
    the factor that calibrates the prior. Other votes multiply the label's likelihood by
    ``P(votes | c) / P(label | c)``, which is 1 if they only repeat the label.
    """
    sample_count, given_labels = len(classes), classes[:, GIVEN].astype(np.intp)
    # The weights then sum to the effective sample size, on the scale of the pseudo-counts.
    weights = sample_weight * sample_weight.sum() / (sample_weight @ sample_weight)
    weights = weights.astype(np.float32)[:, None]
    is_rule = _find_rules(votes)[votes.annotator_indices]
    annotators = _VoteCells(_select_votes(votes, ~is_rule), classes, class_count)
    rules = _VoteCells(_select_votes(votes, is_rule), classes, class_count)
    is_labeled = np.ptp(label_likelihoods, axis=1) > 0
    is_trusted = ~label_likelihoods[:, GIVEN + 1 :].any(axis=1)
    is_derived = _find_derived_labels(votes, given_labels, is_labeled & ~is_trusted)
    is_redundant = annotators.vote_counts > 1
    is_conditional = is_derived & ~is_redundant
    # The given labels, as the votes of one annotator. No sample may need them.
    indices = np.flatnonzero(is_labeled & is_conditional.any())
    label_votes = Votes(indices, np.zeros_like(indices), given_labels[indices], 1)
    labels = _VoteCells(label_votes, classes, class_count)

    log_prior = np.log(prior, dtype=np.float32, order="C")
    log_labels = np.log(label_likelihoods.clip(min=_TINY), dtype=np.float32, order="C")
    log_labels[is_derived & is_redundant] = 0
    log_labels[is_trusted, GIVEN + 1 :] = -np.inf
    has_one_vote = is_conditional & (annotators.vote_counts == 1)
    # EM starts from the majority vote wherever there is one.
    log_votes = is_redundant[:, None] * annotators.sum_by_sample(annotators.is_correct)
    exponent, redundant_log_prior = 0.0, log_prior[is_redundant]
    for iteration in range(_ITERATION_COUNT + 1):
        log_likelihoods = log_labels + log_votes
        log_likelihoods[is_redundant] += (exponent - 1) * redundant_log_prior
        counts = weights * softmax(log_prior + log_likelihoods, axis=1)
        log_given = labels.estimate_annotator_log_likelihoods(counts)
        if iteration == _ITERATION_COUNT:
            break
        exponent = _update_exponent(exponent, redundant_log_prior, counts[is_redundant])
        log_votes = annotators.estimate_annotator_log_likelihoods(counts)
        log_votes -= has_one_vote[:, None] * log_given

    log_rules = rules.estimate_rule_log_likelihoods(counts)
    # Together, a sample's rules must not outvote its annotators.
    log_rules[is_redundant] /= rules.vote_counts[is_redundant, None].clip(min=1)
    log_likelihoods += log_rules - (is_conditional & ~has_one_vote)[:, None] * log_given
    # With this scale, the product with the prior cannot underflow.
    likelihoods = softmax(log_prior + log_likelihoods, axis=1) / prior
    has_votes = np.bincount(votes.sample_indices, minlength=sample_count) > 0
    return np.where((has_votes & ~is_trusted)[:, None], likelihoods, label_likelihoods)


def compute_annotator_statistics(
    votes: Votes, classes: np.ndarray, probabilities: np.ndarray, class_count: int
) -> AnnotatorStatistics:
    """Return each annotator's expected accuracy and most frequent error under a posterior.

    The accuracy is NaN without any vote. It is shrunk toward that of the median annotator, since a
    few inaccurate annotators may give most of the votes.
    """
    annotators, annotator_count = votes.annotator_indices, votes.annotator_count
    candidates, counts = classes[votes.sample_indices], probabilities[votes.sample_indices]
    is_correct = candidates == votes.labels[:, None]
    vote_counts = np.bincount(annotators, minlength=annotator_count)
    correct_counts = np.bincount(annotators, (counts * is_correct).sum(axis=1), annotator_count)
    has_votes = vote_counts > 0
    rates = correct_counts[has_votes] / vote_counts[has_votes]
    accuracies = _shrink(correct_counts, vote_counts, np.median(rates) if len(rates) else 0.0)

    cells = candidates.astype(np.intp) * class_count + votes.labels[:, None]
    coordinates = np.repeat(annotators, cells.shape[1]), cells.ravel()
    shape = annotator_count, class_count**2
    errors = csr_array(((counts * ~is_correct).ravel(), coordinates), shape)
    confusions = np.column_stack(np.divmod(errors.argmax(axis=1), class_count))
    confusions[errors.max(axis=1).toarray().round() == 0] = -1
    return AnnotatorStatistics(vote_counts, np.where(has_votes, accuracies, np.nan), confusions)


class _VoteCells:
    """The cells ``T_a[c, vote]`` that occur, for each vote and each candidate ``c`` of its sample.

    The estimators take ``counts``, each sample's posterior times its weight, and return the sum of
    ``log T_a[c, vote]`` over each sample's votes.
    """

    def __init__(self, votes: Votes, classes: np.ndarray, class_count: int) -> None:
        samples, labels = votes.sample_indices, votes.labels.astype(np.intp)[:, None]
        self.votes, self.classes, self.class_count = votes, classes, class_count
        self.vote_counts = np.bincount(samples, minlength=len(classes))
        ones, row_starts = np.ones(len(samples), np.float32), np.r_[0, self.vote_counts.cumsum()]
        shape = len(classes), len(samples)
        self.incidence = csr_array((ones, np.arange(len(samples)), row_starts), shape)
        self.candidates = classes[samples].astype(np.intp)
        self.is_correct = self.candidates == labels
        rows = votes.annotator_indices.astype(np.intp)[:, None] * class_count + self.candidates
        self.rows, self.cells = _compress_keys(rows), _compress_keys(rows * class_count + labels)
        self.pooled_cells = _compress_keys(self.candidates * class_count + labels)
        # The number of the sample's votes that are equal to each vote.
        equal_keys = _compress_keys(samples[:, None] * class_count + labels)
        self.multiplicities = _sum_by_key(equal_keys, ones[:, None])

    def sum_by_sample(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of the rows of ``values`` over each sample's votes."""
        return self.incidence @ values

    def sum_by_class(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of ``values`` for each candidate class."""
        sums = np.bincount(self.candidates.ravel(), values.ravel(), self.class_count)
        return sums.astype(np.float32)

    def estimate_annotator_log_likelihoods(self, counts: np.ndarray) -> np.ndarray:
        """Shrink ``T_a`` toward the pool's matrix, with the annotator's odds of a correct vote."""
        counts, annotators = counts[self.votes.sample_indices], self.votes.annotator_indices
        correct, errors = counts * self.is_correct, counts * ~self.is_correct
        pooled_accuracy = (correct.sum() + 1) / (counts.sum() + 2)
        annotator_accuracies = _shrink(
            _sum_others(annotators, correct.sum(axis=1)),
            _sum_others(annotators, counts.sum(axis=1)),
            pooled_accuracy,
        )
        class_accuracies = _shrink(
            self.sum_by_class(correct), self.sum_by_class(counts), pooled_accuracy
        )
        odds_ratios = _compute_odds(annotator_accuracies) / _compute_odds(pooled_accuracy)
        odds = _compute_odds(class_accuracies)[self.candidates] * odds_ratios[:, None]
        error_shares = _shrink(
            _sum_others(self.pooled_cells, errors, self.multiplicities),
            _sum_others(self.candidates, errors),
            1 / (self.class_count - 1),
        )
        expected = np.where(self.is_correct, odds, error_shares) / (1 + odds)
        rates = _shrink(_sum_others(self.cells, counts), _sum_others(self.rows, counts), expected)
        return self.sum_by_sample(np.log(rates))

    def estimate_rule_log_likelihoods(self, counts: np.ndarray) -> np.ndarray:
        """Shrink the classes on which a rule fires toward those of the rules for the same class."""
        class_sizes = np.bincount(self.classes.ravel(), counts.ravel(), self.class_count) + 1
        shares = (class_sizes / class_sizes.sum()).astype(np.float32)[self.candidates]
        counts = counts[self.votes.sample_indices]
        sizes = counts.sum(axis=1)
        pooled = _shrink(
            _sum_others(self.pooled_cells, counts, self.multiplicities),
            _sum_others(self.votes.labels, sizes)[:, None],
            shares,
        )
        rule_sizes = _sum_others(self.votes.annotator_indices, sizes)[:, None]
        # By Bayes' rule, P(fires | c) is proportional to P(c | fires) / P(c).
        rates = _shrink(_sum_others(self.cells, counts), rule_sizes, pooled) / shares
        return self.sum_by_sample(np.log(rates))


def _find_rules(votes: Votes) -> np.ndarray:
    """Return whether each annotator gives only one class, and too often to do so by chance."""
    annotators, count = votes.annotator_indices, votes.annotator_count
    last_labels = np.zeros(count, votes.labels.dtype)
    last_labels[annotators] = votes.labels
    is_constant = np.bincount(annotators, votes.labels != last_labels[annotators], count) == 0
    return is_constant & (np.bincount(annotators, minlength=count) > Constants.prior_count)


def _find_derived_labels(votes: Votes, labels: np.ndarray, is_noisy: np.ndarray) -> np.ndarray:
    """Return whether each label is an aggregate of the sample's votes, or one of them."""
    has_votes, is_voted = np.zeros((2, len(labels)), dtype=bool)
    has_votes[votes.sample_indices] = True
    is_voted[votes.sample_indices[votes.labels == labels[votes.sample_indices]]] = True
    is_unvoted = ~is_voted[has_votes & is_noisy]
    max_unvoted_count = Constants.max_unvoted_label_fraction * len(is_unvoted)
    return is_voted & is_noisy & (is_unvoted.sum() <= max_unvoted_count)


def _update_exponent(exponent: float, log_prior: np.ndarray, counts: np.ndarray) -> float:
    """Return a Newton step toward the exponent of the prior that best predicts ``counts``."""
    probabilities, weights = softmax(exponent * log_prior, axis=1), counts.sum(axis=1)
    deviations = log_prior - (probabilities * log_prior).sum(axis=1, keepdims=True)
    curvature = weights @ (probabilities * deviations**2).sum(axis=1)
    return float(np.clip(exponent + np.vdot(counts, deviations) / (curvature + 1), 0, 1))


def _select_votes(votes: Votes, mask: np.ndarray) -> Votes:
    arrays = votes.sample_indices[mask], votes.annotator_indices[mask], votes.labels[mask]
    return Votes(*arrays, votes.annotator_count)


def _shrink(counts: np.ndarray, totals: np.ndarray, expected: np.ndarray | float) -> np.ndarray:
    return (counts + Constants.prior_count * expected) / (totals + Constants.prior_count)


def _compute_odds(probabilities: np.ndarray) -> np.ndarray:
    return probabilities / (1 - probabilities + np.finfo(np.float32).eps)


def _compress_keys(keys: np.ndarray) -> np.ndarray:
    """Return equivalent keys that are at most ``keys.size``, which bounds a table of sums."""
    if keys.max(initial=0) <= keys.size:
        return keys
    return np.unique_inverse(keys).inverse_indices


def _sum_by_key(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(keys.ravel(), values.ravel()).astype(np.float32)[keys]


def _sum_others(keys: np.ndarray, values: np.ndarray, repeats: np.ndarray | int = 1) -> np.ndarray:
    """Return the sum of the values with each value's key, less ``repeats`` times that value."""
    return (_sum_by_key(keys, values) - repeats * values).clip(min=0)
