"""The vote likelihoods, on simulated annotators and rules."""

import tracemalloc
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import spearmanr

from sklearn_lgd._algorithms.top_k_logits import select_top_k
from sklearn_lgd._algorithms.vote_model import (
    compute_annotator_statistics,
    compute_vote_likelihoods,
)
from sklearn_lgd._algorithms.votes import Votes

NO_VOTE = -1
ACCURACIES = np.linspace(0.6, 0.95, 20)


@dataclass(frozen=True)
class Problem:
    """Calibrated logits, and a table of votes whose majority is the default given label."""

    true_labels: np.ndarray
    logits: np.ndarray
    table: np.ndarray
    labels: np.ndarray | None = None

    @property
    def class_count(self):
        return self.logits.shape[1]

    @property
    def votes(self):
        indices = np.nonzero(self.table != NO_VOTE)
        return Votes(*indices, self.table[indices], self.table.shape[1])

    @property
    def given_labels(self):
        if self.labels is not None:
            return self.labels
        counts = np.random.default_rng(0).random(self.logits.shape)
        np.add.at(counts, (self.votes.sample_indices, self.votes.labels), 1)
        return counts.argmax(axis=1)

    def add_columns(self, *columns):
        return replace(self, table=np.column_stack([self.table, *columns]))

    def get_arguments(self):
        classes, logits = select_top_k(self.logits, self.given_labels)
        label_likelihoods = np.full(classes.shape, 0.2 / (self.class_count - 1))
        label_likelihoods[:, 0] = 0.8
        return {
            "votes": self.votes,
            "classes": classes,
            "prior": softmax(2 * logits, axis=1).clip(min=np.finfo(np.float32).tiny),
            "label_likelihoods": label_likelihoods,
            "class_count": self.class_count,
            "sample_weight": np.ones(len(classes)),
        }

    def compute_posterior(self, *, use_votes=True, **overrides):
        arguments = self.get_arguments() | overrides
        likelihoods = arguments["label_likelihoods"]
        if use_votes:
            likelihoods = compute_vote_likelihoods(**arguments)
        return arguments["classes"], normalize_rows(arguments["prior"] * likelihoods)

    def compute_accuracy(self, **options):
        classes, probabilities = self.compute_posterior(**options)
        suggested = classes[np.arange(len(classes)), probabilities.argmax(axis=1)]
        return np.mean(suggested == self.true_labels)

    def compute_statistics(self):
        return compute_annotator_statistics(self.votes, *self.compute_posterior(), self.class_count)


def normalize_rows(values):
    return values / values.sum(axis=1, keepdims=True)


def corrupt_labels(labels, accuracy, class_count, rng):
    errors = (labels + rng.integers(1, class_count, labels.shape)) % class_count
    return np.where(rng.random(labels.shape) < accuracy, labels, errors)


def simulate_crowd(accuracies, votes_per_sample, sample_count=2000, class_count=4, signal=1.5):
    rng = np.random.default_rng(0)
    true_labels = rng.integers(class_count, size=sample_count)
    logits = rng.standard_normal((sample_count, class_count))
    logits[np.arange(sample_count), true_labels] += signal
    table = np.tile(true_labels[:, None], len(accuracies))
    table = corrupt_labels(table, np.asarray(accuracies), class_count, rng)
    table[rng.random(table.shape).argsort(axis=1) >= votes_per_sample] = NO_VOTE
    return Problem(true_labels, signal * logits, table)


def compute_bayes_accuracy(problem, accuracies):
    """Return the accuracy of the posterior with the simulation's own parameters."""
    votes, logits, accuracies = problem.votes, problem.logits.copy(), np.asarray(accuracies)
    log_odds = np.log(accuracies / (1 - accuracies) * (problem.class_count - 1))
    np.add.at(logits, (votes.sample_indices, votes.labels), log_odds[votes.annotator_indices])
    return np.mean(logits.argmax(axis=1) == problem.true_labels)


@pytest.fixture(scope="module")
def crowd():
    return simulate_crowd(ACCURACIES, 3)


def test_accuracy_is_near_that_of_the_true_parameters(crowd):
    assert crowd.compute_accuracy() > compute_bayes_accuracy(crowd, ACCURACIES) - 0.005
    assert crowd.compute_accuracy() > crowd.compute_accuracy(use_votes=False) + 0.03


@pytest.mark.parametrize("logit_scale", [0.5, 1, 5])
@pytest.mark.parametrize("signal", [0.01, 1.5, 3])
def test_noise_rate_is_independent_of_the_prior(signal, logit_scale):
    problem = simulate_crowd(ACCURACIES, 3, signal=signal)
    problem = replace(problem, logits=problem.logits * logit_scale)
    noise_rate = 1 - problem.compute_posterior()[1][:, 0].mean()
    assert noise_rate == pytest.approx(
        np.mean(problem.given_labels != problem.true_labels), abs=0.02
    )


def test_confidently_random_prior_does_not_overrule_the_votes(crowd):
    problem = replace(crowd, logits=5 * crowd.logits[::-1])
    uninformed = replace(crowd, logits=0 * crowd.logits)
    assert_allclose(problem.compute_posterior()[1], uninformed.compute_posterior()[1], atol=0.01)


def test_single_votes_are_weighted_by_their_annotator():
    problem = simulate_crowd([0.3, 0.95, 0.95, 0.95], 1)
    assert problem.compute_accuracy() > problem.compute_accuracy(use_votes=False) + 0.03


@pytest.mark.parametrize("column_count", [1, 3])
def test_independent_label_is_counted(column_count):
    problem = simulate_crowd([0.7] * column_count, column_count)
    labels = corrupt_labels(problem.true_labels, 0.8, 4, np.random.default_rng(1))
    labeled = replace(problem, labels=labels)
    assert labeled.compute_accuracy() > problem.compute_accuracy() + 0.02
    assert labeled.compute_accuracy() > labeled.compute_accuracy(use_votes=False) + 0.02


def test_majority_label_is_not_counted_twice(crowd):
    unlabeled = crowd.compute_posterior(label_likelihoods=np.ones((2000, 4)))
    assert_allclose(crowd.compute_posterior()[1], unlabeled[1], atol=1e-5)


@pytest.mark.parametrize("kind", ["random", "constant", "swap"])
def test_adversarial_annotator_does_no_harm_and_is_least_accurate(crowd, kind):
    column = {
        "random": np.random.default_rng(1).integers(4, size=2000),
        "constant": np.full(2000, 2),
        "swap": np.array([1, 0, 2, 3])[crowd.true_labels],
    }[kind]
    problem = crowd.add_columns(column)
    assert problem.compute_accuracy() > crowd.compute_accuracy() - 0.003
    statistics = problem.compute_statistics()
    assert statistics.accuracies.argmin() == 20
    assert statistics.accuracies[20] == pytest.approx(
        np.mean(column == crowd.true_labels), abs=0.02
    )
    if kind == "swap":
        assert sorted(statistics.confusions[20]) == [0, 1]
    if kind == "constant":
        assert statistics.confusions[20, 1] == 2


def test_annotators_with_one_vote_each_are_pooled():
    crowd = simulate_crowd([0.75] * 3, 3)
    votes = replace(crowd.votes, annotator_indices=np.arange(6000), annotator_count=6000)
    assert crowd.compute_accuracy(votes=votes) > compute_bayes_accuracy(crowd, [0.75] * 3) - 0.005


def simulate_rules(true_labels, copy_count):
    """Return two rules a class, and copies of an imprecise rule for class 0."""
    rng = np.random.default_rng(2)

    def simulate_rule(label, false_rate):
        fires = rng.random(len(true_labels)) < np.where(true_labels == label, 0.6, false_rate)
        return np.where(fires, label, NO_VOTE)

    return [simulate_rule(label, 0.05) for label in [0, 1, 2, 3] * 2] + [
        simulate_rule(0, 0.2)
    ] * copy_count


@pytest.mark.parametrize("copy_count", [0, 1, 3])
def test_rules_improve_on_their_majority(crowd, copy_count):
    problem = replace(crowd, table=np.column_stack(simulate_rules(crowd.true_labels, copy_count)))
    assert problem.compute_accuracy() > problem.compute_accuracy(use_votes=False)


def test_correlated_rules_do_not_outvote_annotators(crowd):
    problem = crowd.add_columns(*simulate_rules(crowd.true_labels, 20))
    assert problem.compute_accuracy() > crowd.compute_accuracy()


def test_sample_weight_of_zero_removes_a_sample(crowd):
    table = crowd.table.copy()
    table[1000:] = np.where(table[1000:] == NO_VOTE, NO_VOTE, 3 - table[1000:])
    weights = np.r_[np.ones(1000), np.zeros(1000)]
    weighted = replace(crowd, table=table).compute_posterior(sample_weight=7 * weights)[1]
    subset = Problem(crowd.true_labels[:1000], crowd.logits[:1000], crowd.table[:1000])
    assert_allclose(weighted[:1000], subset.compute_posterior()[1], atol=1e-3)


def test_statistics_rank_the_annotators(crowd):
    statistics = crowd.add_columns(np.full(2000, NO_VOTE)).compute_statistics()
    vote_counts = (crowd.table != NO_VOTE).sum(axis=0)
    accuracies = (crowd.table == crowd.true_labels[:, None]).sum(axis=0) / vote_counts
    assert_array_equal(statistics.vote_counts, [*vote_counts, 0])
    assert_allclose(statistics.accuracies, [*accuracies, np.nan], atol=0.04)
    assert spearmanr(statistics.accuracies[:20], accuracies).statistic > 0.95
    assert_array_equal(statistics.confusions[20], [-1, -1])


def test_active_random_annotators_do_not_lower_the_accuracy_of_others():
    crowd = simulate_crowd([0.9] * 100, 3, sample_count=500)
    problem = crowd.add_columns(*np.random.default_rng(1).integers(4, size=(3, 500)))
    assert problem.compute_statistics().accuracies[:100].mean() == pytest.approx(0.9, abs=0.03)


def test_memory_is_proportional_to_the_votes():
    problem = simulate_crowd([0.8] * 500, 3, class_count=1000, signal=5)
    arguments = problem.get_arguments()
    tracemalloc.start()
    likelihoods = compute_vote_likelihoods(**arguments)
    probabilities = normalize_rows(arguments["prior"] * likelihoods)
    compute_annotator_statistics(arguments["votes"], arguments["classes"], probabilities, 1000)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2000 * len(arguments["votes"].labels)
    assert problem.compute_accuracy() > np.mean(problem.given_labels == problem.true_labels) + 0.02


@st.composite
def draw_problems(draw):
    """Draw any mixture of annotators and rules, with any density of votes, including none."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(1, 60)), draw(st.integers(1, 6))
    class_count = draw(st.sampled_from([2, 3, 12, 300]))
    table = rng.integers(class_count, size=shape)
    table = np.where(rng.random(shape[1]) < 0.4, table[0], table)
    table[rng.random(shape) < draw(st.sampled_from([0, 0.5, 0.9, 1]))] = NO_VOTE
    logits = rng.standard_normal((shape[0], class_count)) * draw(st.sampled_from([0, 1, 10]))
    labels = rng.integers(class_count, size=shape[0])
    return Problem(labels, logits, table, labels if draw(st.booleans()) else None)


check_property = settings(max_examples=50, deadline=None, derandomize=True)


@check_property
@given(draw_problems())
def test_likelihoods_are_valid_and_keep_trusted_and_unvoted_samples(problem):
    arguments = problem.get_arguments()
    label_likelihoods = arguments["label_likelihoods"]
    label_likelihoods[::3] = np.arange(label_likelihoods.shape[1]) == 0
    label_likelihoods[1::6] = 1
    original = label_likelihoods.copy()
    likelihoods = compute_vote_likelihoods(**arguments)
    assert np.isfinite(likelihoods).all()
    assert (likelihoods >= 0).all()
    assert (likelihoods.max(axis=1) > 0).all()
    is_kept = (problem.table == NO_VOTE).all(axis=1) | (np.arange(len(original)) % 3 == 0)
    assert_array_equal(likelihoods[is_kept], original[is_kept])
    assert_array_equal(label_likelihoods, original)
    statistics = problem.compute_statistics()
    accuracies = statistics.accuracies[statistics.vote_counts > 0]
    assert ((accuracies >= 0) & (accuracies <= 1 + 1e-6)).all()


@check_property
@given(draw_problems())
def test_column_equal_to_the_labels_is_neutral(problem):
    problem = replace(problem, table=problem.true_labels[:, None], labels=problem.true_labels)
    expected = problem.compute_posterior(use_votes=False)[1]
    assert_allclose(problem.compute_posterior()[1], expected, atol=1e-4)


@check_property
@given(draw_problems())
def test_order_of_samples_and_annotators_has_no_effect(problem):
    labels = problem.given_labels
    reverse = Problem(labels[::-1], problem.logits[::-1], problem.table[::-1, ::-1], labels[::-1])
    assert_allclose(reverse.compute_posterior()[1][::-1], problem.compute_posterior()[1], atol=1e-3)
