from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from sklearn_lgd._algorithms.posterior import Posterior
from sklearn_lgd._algorithms.top_k_logits import TopKLogits
from sklearn_lgd._algorithms.training_data import TrainingData
from sklearn_lgd._algorithms.verification import apply_verified_labels, compute_verified_targets
from sklearn_lgd._algorithms.votes import Votes

SAMPLE_COUNT, CLASS_COUNT = 2000, 4
RNG = np.random.default_rng(0)
Y_TRUE = RNG.integers(CLASS_COUNT, size=SAMPLE_COUNT)
X = 3 * np.eye(CLASS_COUNT, 10)[Y_TRUE] + RNG.normal(size=(SAMPLE_COUNT, 10))
RANDOM_ORDER = RNG.permutation(SAMPLE_COUNT)


def create_posterior(given_labels, predictions, likelihoods):
    classes = (given_labels[:, None] + np.arange(CLASS_COUNT)) % CLASS_COUNT
    predictions = np.take_along_axis(predictions, classes, axis=1)
    joint = predictions * likelihoods
    logits, posterior = TopKLogits(classes, np.log(predictions)), joint / joint.sum(axis=1)[:, None]
    trusted, verified_labels = np.zeros(SAMPLE_COUNT, dtype=bool), np.full(SAMPLE_COUNT, -1)
    data = TrainingData(given_labels, CLASS_COUNT, trusted, verified_labels)
    return Posterior(logits, joint / predictions, posterior, data)


def replace_data(prior, **fields):
    return replace(prior, data=replace(prior.data, **fields))


def simulate_rule_noise():
    """A rule labels classes 1 and 2 as class 0, and the net has learned the rule."""
    labels = np.where(Y_TRUE == 3, 3, 0)
    labels[X[:, 9] > 0.5] = Y_TRUE[X[:, 9] > 0.5]
    predictions = 0.9 * np.eye(CLASS_COUNT)[labels] + 0.1 / CLASS_COUNT
    return create_posterior(labels, predictions, [0.97, 0.01, 0.01, 0.01])


def simulate_symmetric_noise():
    """The posterior is exact, so verified labels can only do harm."""
    rng = np.random.default_rng(1)
    shifts = rng.choice(CLASS_COUNT, SAMPLE_COUNT, p=[0.7, 0.1, 0.1, 0.1])
    predictions = softmax(3 * X[:, :CLASS_COUNT], axis=1)
    return create_posterior((Y_TRUE + shifts) % CLASS_COUNT, predictions, [0.7, 0.1, 0.1, 0.1])


def verify(prior, indices, features=X, **options):
    labels = np.full(SAMPLE_COUNT, -1)
    labels[indices] = Y_TRUE[indices]
    read_features = None if features is None else features.__getitem__
    return apply_verified_labels(
        replace_data(prior, verified_labels=labels, **options), read_features
    )


def compute_accuracy(prior):
    return (prior.suggested_labels == Y_TRUE).mean()


@pytest.mark.parametrize("features", [X, None])
def test_random_review_measures_noise_that_follows_the_features(features):
    prior = simulate_rule_noise()
    expected_rate = (prior.logits.classes[:, 0] != Y_TRUE).mean()
    actual_rate = 1 - verify(prior, RANDOM_ORDER[:200], features).probabilities[:, 0].mean()
    assert expected_rate > 0.3
    assert actual_rate == pytest.approx(expected_rate, abs=0.05)


@pytest.mark.parametrize("repeat_count", [1, 70])
def test_features_recover_the_classes_that_a_rule_merges(repeat_count):
    prior = simulate_rule_noise()
    assert compute_accuracy(verify(prior, RANDOM_ORDER[:100], None)) < 0.75
    assert compute_accuracy(verify(prior, RANDOM_ORDER[:100], np.tile(X, repeat_count))) > 0.88


def test_outliers_and_column_scales_do_not_affect_the_result():
    features = X * np.append(np.ones(9), 1e6) + 1e9
    features[:5] = -9999
    assert compute_accuracy(verify(simulate_rule_noise(), RANDOM_ORDER[:100], features)) > 0.88


@settings(max_examples=10)
@given(st.lists(st.integers(-8, 8), min_size=11, max_size=11))
def test_result_does_not_depend_on_column_units(exponents):
    prior, features = simulate_rule_noise(), np.column_stack([X, X[:, 9] > 2])
    expected = verify(prior, RANDOM_ORDER[:50], features).probabilities
    actual = verify(prior, RANDOM_ORDER[:50], features * 10.0 ** np.array(exponents)).probabilities
    assert_allclose(actual, expected, atol=1e-3)


def test_sparse_columns_are_used():
    words = np.eye(200)[Y_TRUE * 50 + np.arange(SAMPLE_COUNT) % 50]
    assert compute_accuracy(verify(simulate_rule_noise(), RANDOM_ORDER[:500], words)) > 0.88


def test_votes_are_not_outweighed_by_uninformative_features():
    prior, features = (
        simulate_rule_noise(),
        np.random.default_rng(1).normal(size=(SAMPLE_COUNT, 300)),
    )
    # Rule i fires on the true class i, but always votes for class 0.
    indices = np.flatnonzero(np.arange(SAMPLE_COUNT) % 10)
    votes = Votes(indices, Y_TRUE[indices], np.zeros_like(indices), CLASS_COUNT)
    assert compute_accuracy(verify(prior, RANDOM_ORDER[:100], features)) < 0.72
    assert compute_accuracy(verify(prior, RANDOM_ORDER[:100], features, votes=votes)) > 0.9


def test_votes_that_equal_the_given_labels_have_no_effect():
    prior, indices = simulate_rule_noise(), np.arange(SAMPLE_COUNT)
    votes = Votes(indices, np.zeros_like(indices), prior.logits.given_labels, 1)
    expected = verify(prior, RANDOM_ORDER[:100]).probabilities
    actual = verify(prior, RANDOM_ORDER[:100], votes=votes).probabilities
    assert_allclose(actual, expected, atol=1e-6)


def test_review_in_which_every_label_was_incorrect_corrects_similar_samples():
    # A rule labels most of class 1 as class 0, and the net is only less confident of those labels.
    labels = np.where((Y_TRUE == 1) & (X[:, 9] < 0.5), 0, Y_TRUE)
    predictions = softmax(3 * np.eye(CLASS_COUNT)[labels] + 0.6 * X[:, :CLASS_COUNT], axis=1)
    prior = create_posterior(labels, predictions, [0.7, 0.1, 0.1, 0.1])
    indices = prior.probabilities[:, 0].argsort()[:100]
    is_incorrect = labels != Y_TRUE
    assert is_incorrect[indices].all()
    is_incorrect[indices] = False
    assert (prior.suggested_labels == Y_TRUE)[is_incorrect].mean() < 0.05
    result = verify(prior, indices)
    assert (result.suggested_labels == Y_TRUE)[is_incorrect].mean() > 0.5
    assert (result.suggested_labels == Y_TRUE)[labels == Y_TRUE].mean() > 0.97


@pytest.mark.parametrize("column", range(CLASS_COUNT))
def test_one_improbable_verified_label_does_not_invert_the_posterior(column):
    prior = simulate_symmetric_noise()
    index, labels = prior.probabilities[:, 0].argmin(), np.full(SAMPLE_COUNT, -1)
    labels[index] = prior.logits.classes[index, column]
    result = apply_verified_labels(replace_data(prior, verified_labels=labels))
    assert compute_accuracy(result) > compute_accuracy(prior) - 0.04


@pytest.mark.parametrize("budget", [1, 20, 100, 500])
@pytest.mark.parametrize("strategy", ["random", "worst", "best", "corrections", "one_class"])
def test_review_does_not_damage_an_exact_posterior(strategy, budget):
    prior = simulate_symmetric_noise()
    given_labels, quality_order = prior.logits.classes[:, 0], prior.probabilities[:, 0].argsort()
    indices = {
        "random": RANDOM_ORDER,
        "worst": quality_order,
        "best": quality_order[::-1],
        "corrections": np.flatnonzero(given_labels != Y_TRUE),
        "one_class": np.flatnonzero(given_labels == 2),
    }[strategy][:budget]
    assert compute_accuracy(verify(prior, indices)) > compute_accuracy(prior) - 0.01


@given(st.lists(st.integers(0, SAMPLE_COUNT - 1), unique=True, max_size=30))
def test_posterior_is_normalized_and_exact_where_verified(indices):
    prior = simulate_rule_noise()
    result = verify(prior, indices, None)
    assert_allclose(result.probabilities.sum(axis=1), 1)
    assert_array_equal(
        result.probabilities[indices], result.logits.classes[indices] == Y_TRUE[indices, None]
    )
    assert_array_equal(prior.probabilities, simulate_rule_noise().probabilities)


def test_verified_class_outside_the_candidates_is_included():
    prior = simulate_rule_noise()
    logits = TopKLogits(prior.logits.classes[:, :2], prior.logits.logits[:, :2])
    prior = replace(prior, logits=logits, probabilities=logits.compute_probabilities())
    indices = RANDOM_ORDER[:50]
    assert_array_equal(verify(prior, indices).suggested_labels[indices], Y_TRUE[indices])


@pytest.mark.parametrize(("count", "expected_weight"), [(20, 0.5), (80, 0.8), (380, 0.95)])
def test_targets_follow_a_review_by_its_size(count, expected_weight):
    prior, is_verified = simulate_rule_noise(), np.arange(SAMPLE_COUNT) < count
    posterior = verify(prior, is_verified)
    expected = prior.probabilities + expected_weight * (
        posterior.probabilities - prior.probabilities
    )
    expected[is_verified] = posterior.probabilities[is_verified]
    targets = compute_verified_targets(replace(prior, data=posterior.data), posterior)
    assert_allclose(targets, expected, atol=1e-6)


@pytest.mark.parametrize("reviewed", ["labeled", "unlabeled", "both"])
def test_placeholder_class_of_unlabeled_samples_is_not_treated_as_their_label(reviewed):
    is_labeled = np.arange(SAMPLE_COUNT) % 2 == 0
    predictions = softmax(X[:, :CLASS_COUNT], axis=1)
    likelihoods = np.where(is_labeled[:, None], [0.7, 0.1, 0.1, 0.1], 1)
    is_reviewed = {"labeled": is_labeled, "unlabeled": ~is_labeled, "both": Y_TRUE >= 0}[reviewed]
    results = []
    for placeholder in (0, 1):
        prior = create_posterior(
            np.where(is_labeled, Y_TRUE, placeholder), predictions, likelihoods
        )
        prior = replace_data(prior, given_labels=np.where(is_labeled, Y_TRUE, -1))
        results.append(verify(prior, np.flatnonzero(is_reviewed)[:100]))
    assert_array_equal(*(result.suggested_labels for result in results))
    assert compute_accuracy(results[0]) > compute_accuracy(prior) - 0.01


def test_worst_first_rounds_keep_the_issues_if_the_features_predict_nothing():
    rng = np.random.default_rng(2)
    labels = (Y_TRUE + rng.choice(CLASS_COUNT, SAMPLE_COUNT, p=[0.7, 0.1, 0.1, 0.1])) % CLASS_COUNT
    # The prior is exact, but its predictions are weak.
    predictions = softmax(np.eye(CLASS_COUNT)[Y_TRUE] + rng.normal(size=(SAMPLE_COUNT, 4)), axis=1)
    result = prior = create_posterior(labels, predictions, [0.7, 0.1, 0.1, 0.1])
    features, is_verified = rng.normal(size=(SAMPLE_COUNT, 50)), np.zeros(SAMPLE_COUNT, dtype=bool)
    for _ in range(4):
        is_verified[np.where(is_verified, 2, result.label_quality).argsort()[:50]] = True
        result = verify(prior, is_verified, features)
        found_count = np.sum((result.is_issue | is_verified)[labels != Y_TRUE])
        assert found_count > 0.9 * np.sum(prior.is_issue[labels != Y_TRUE])


def test_trusted_samples_keep_their_posterior():
    prior, trusted = simulate_rule_noise(), np.arange(SAMPLE_COUNT) >= 1000
    result = verify(prior, np.arange(100), trusted=trusted)
    assert_array_equal(result.probabilities[trusted], prior.probabilities[trusted])
    assert result.probabilities[~trusted, 0].mean() < 0.8


def test_sample_weight_weights_the_verified_samples():
    prior = simulate_rule_noise()
    weights = np.where(prior.logits.classes[:, 0] == Y_TRUE, 1, 0.01)
    result = verify(prior, RANDOM_ORDER[:100], sample_weight=weights)
    assert result.probabilities[:, 0].mean() > 0.9
