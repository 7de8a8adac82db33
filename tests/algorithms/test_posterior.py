"""The label model, on simulated out-of-sample logits."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sklearn_lgd._algorithms.calibration import estimate_accuracy
from sklearn_lgd._algorithms.posterior import estimate_posterior, find_review_threshold
from sklearn_lgd._algorithms.top_k_logits import TOP_K, TopKLogits
from sklearn_lgd._algorithms.votes import Votes
from tests.algorithms.simulation import (
    create_data,
    estimate_dense_posterior,
    make_symmetric_matrix,
    simulate_labels,
)

PAIRS = 0.65 * np.eye(5) + 0.35 * np.roll(np.eye(5), 1, axis=1)
ONE_WAY = np.eye(5)
ONE_WAY[0, :2] = 0.7, 0.3
SYMMETRIC = make_symmetric_matrix(5, 0.3)


def compute_f1(is_issue, is_incorrect):
    return 2 * (is_issue & is_incorrect).sum() / (is_issue.sum() + is_incorrect.sum())


@pytest.mark.parametrize(
    "matrix",
    [SYMMETRIC, PAIRS, ONE_WAY, make_symmetric_matrix(2, 0.2), make_symmetric_matrix(20, 0.3)],
    ids=["symmetric", "pairs", "one-way", "binary", "20-classes"],
)
def test_noise_is_recovered(matrix):
    logits, labels, true = simulate_labels(matrix, 6000, separation=4.5)
    posterior = estimate_dense_posterior(logits, labels)
    expected_rate = np.mean(labels != true)
    if matrix is PAIRS:
        # These logits give the incorrect label 0.35, so one sharpening leaves it this quality.
        expected_rate *= 1 - 1 / (1 + (0.65 / 0.35) ** 1.5)
    assert posterior.noise_rate == pytest.approx(expected_rate, abs=0.04)
    assert compute_f1(posterior.is_issue, labels != true) > 0.85
    np.testing.assert_allclose(posterior.compute_transition_matrix().toarray(), matrix, atol=0.15)


def test_given_labels_keep_their_weight_under_overlap_but_not_under_noise():
    overlap, noise = (
        estimate_dense_posterior(*simulate_labels(*arguments)[:2]).compute_given_label_weights()
        for arguments in [(np.eye(5), 4000, 2), (SYMMETRIC, 4000, 4.5)]
    )
    assert overlap.min() > 0.3
    assert noise.max() < 0.1


def test_unlabeled_samples_and_those_with_several_votes_have_no_label_weight():
    logits, labels, _ = simulate_labels(np.eye(5), separation=2)
    labels[0], indices = -1, np.array([1, 1, 2])
    votes = Votes(indices, np.array([0, 1, 0]), labels[indices], 2)
    weights = estimate_dense_posterior(logits, labels, votes=votes).compute_given_label_weights()
    assert np.flatnonzero(weights == 0).tolist() == [0, 1]


def test_noise_rate_of_overlapping_classes_is_at_most_the_disagreement():
    logits, labels, _ = simulate_labels(np.eye(5), separation=2)
    disagreement = np.mean(logits.argmax(axis=1) != labels)
    assert estimate_dense_posterior(logits, labels).noise_rate < disagreement


def test_separable_clean_classes_have_no_issues():
    logits, labels, _ = simulate_labels(np.eye(5), separation=6)
    assert not estimate_dense_posterior(logits, labels).is_issue.any()


def test_one_way_noise_does_not_change_class_sizes():
    logits, labels, true = simulate_labels(ONE_WAY, 6000, separation=4.5)
    sizes = np.bincount(estimate_dense_posterior(logits, labels).suggested_labels)
    np.testing.assert_allclose(sizes, np.bincount(true), rtol=0.04)


def test_class_bias_of_logits_does_not_matter():
    logits, labels, _ = simulate_labels(SYMMETRIC)
    expected = estimate_dense_posterior(logits, labels).label_quality
    actual = estimate_dense_posterior(logits + np.arange(5), labels).label_quality
    assert np.abs(actual - expected).mean() < 0.02


def simulate_ordered_classes(sample_count=4000):
    """Return the logits and the clean labels of seven classes that overlap their neighbors."""
    rng = np.random.default_rng(0)
    logits = -((rng.uniform(1, 5, (sample_count, 1)) - np.arange(7)) ** 2)
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return logits, labels, labels


@pytest.mark.parametrize("is_overlap", [True, False])
def test_estimated_accuracy_separates_overlap_from_noise(is_overlap):
    """Refined logits follow the true classes, so they explain overlap but not noise."""
    logits, labels, true = simulate_ordered_classes()
    if not is_overlap:
        logits, _, true = simulate_labels(np.eye(5), 4000, separation=2.5)
        labels = np.where(np.arange(4000) % 3 == 0, (true + np.arange(4000) % 4 + 1) % 5, true)
    posterior = estimate_dense_posterior(logits, labels)
    arguments = posterior.logits, posterior.likelihoods, np.ones(4000), logits.shape[1]
    expected = np.mean(logits.argmax(axis=1) == true)
    assert estimate_accuracy(*arguments) == pytest.approx(expected, abs=0.06)


def test_predictions_at_chance_give_no_issues():
    logits, labels, _ = simulate_labels(SYMMETRIC)
    assert estimate_dense_posterior(logits[::-1], labels).noise_rate == 0


def test_unlabeled_samples_get_a_suggestion_and_change_no_estimate():
    logits, labels, true = simulate_labels(SYMMETRIC)
    expected = estimate_dense_posterior(logits[:500], labels[:500])
    labels[500:] = -1
    posterior = estimate_dense_posterior(logits, labels)
    np.testing.assert_allclose(posterior.label_quality[:500], expected.label_quality, atol=1e-5)
    assert posterior.noise_rate == pytest.approx(expected.noise_rate)
    assert np.isnan(posterior.label_quality[500:]).all()
    assert not posterior.is_issue[500:].any()
    assert np.mean(posterior.suggested_labels[500:] == true[500:]) > 0.95


def test_unlabeled_samples_with_biased_logits_keep_the_class_frequencies():
    logits, labels, true = simulate_labels(SYMMETRIC, 4000)
    labels[500:] = -1
    logits[500:, 0] += 2.8
    assert np.mean(logits[500:].argmax(axis=1) == 0) > 0.35
    suggested = estimate_dense_posterior(logits, labels).suggested_labels[500:]
    assert np.mean(suggested == 0) == pytest.approx(np.mean(true == 0), abs=0.04)


def test_label_that_the_net_abstains_on_is_no_evidence():
    logits, labels, _ = simulate_labels(np.eye(5), separation=6)
    logits[:100], abstains = 0, np.arange(len(labels)) < 100
    assert estimate_dense_posterior(logits, labels).is_issue[:100].mean() < 0.3
    assert estimate_dense_posterior(logits, labels, abstains).is_issue[:100].mean() > 0.7


@given(arrays(float, st.integers(1, 40), elements=st.floats(0, 1), unique=True))
def test_review_threshold_maximizes_expected_f1(quality):
    def compute_expected_f1(threshold):
        is_reviewed = quality <= threshold
        return (
            2 * (1 - quality)[is_reviewed].sum() / (is_reviewed.sum() + (1 - quality).sum() + 1e-12)
        )

    threshold = find_review_threshold(quality)
    assert threshold <= 0.75
    assert all(
        compute_expected_f1(threshold) >= compute_expected_f1(other) - 1e-9
        for other in quality[quality <= 0.75]
    )


def test_weighted_targets_keep_given_label_and_near_certain_class():
    logits, labels, true = simulate_labels(make_symmetric_matrix(5, 0.1), separation=4.5)
    posterior = estimate_dense_posterior(logits, labels)
    is_target = posterior.find_weighted_targets()
    assert is_target[:, 0].all()
    assert (is_target.sum(axis=1) <= 2).all()
    assert is_target[posterior.logits.classes == true[:, None]][labels != true].mean() > 0.8


@pytest.mark.parametrize("scale", [0.5, 4])
def test_scale_of_logits_does_not_matter(scale):
    logits, labels, _ = simulate_labels(SYMMETRIC)
    expected = estimate_dense_posterior(logits, labels).label_quality
    np.testing.assert_allclose(
        estimate_dense_posterior(scale * logits, labels).label_quality, expected, atol=0.02
    )


def test_negligible_weight_removes_influence():
    logits, labels, _ = simulate_labels(SYMMETRIC, 4000)
    expected = estimate_dense_posterior(logits[:2000], labels[:2000])
    labels[2000:] = (labels[2000:] + 1) % 5
    actual = estimate_dense_posterior(logits, labels, sample_weight=np.repeat([1, 1e-6], 2000))
    assert actual.noise_rate == pytest.approx(expected.noise_rate, abs=0.02)


@pytest.mark.parametrize("review_count", [100, 300])
@pytest.mark.parametrize("is_worst_first", [True, False])
def test_remaining_noise_is_found_after_review(review_count, is_worst_first):
    logits, labels, true = simulate_labels(SYMMETRIC)
    quality = estimate_dense_posterior(logits, labels).label_quality
    order = np.argsort(quality) if is_worst_first else np.arange(len(labels))
    trusted = np.isin(np.arange(len(labels)), order[:review_count])
    labels = np.where(trusted, true, labels)
    posterior = estimate_dense_posterior(logits, labels, trusted=trusted)
    assert (posterior.label_quality[trusted] == 1).all()
    assert compute_f1(posterior.is_issue, labels != true) > 0.85


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), class_order=st.permutations(range(5)))
def test_order_of_samples_and_classes_does_not_matter(seed, class_order):
    logits, labels, _ = simulate_labels(PAIRS, 500, seed=seed)
    order = np.random.default_rng(seed).permutation(len(labels))
    expected = estimate_dense_posterior(logits, labels).label_quality[order]
    actual = estimate_dense_posterior(
        logits[order][:, class_order], np.argsort(class_order)[labels[order]]
    )
    np.testing.assert_allclose(actual.label_quality, expected, atol=0.01)


@settings(max_examples=15)
@given(sample_count=st.integers(500, 6000))
def test_noise_rate_does_not_jump_at_sample_count(sample_count):
    logits, labels, _ = simulate_labels(SYMMETRIC, 6010)
    first, second = (
        estimate_dense_posterior(logits[:count], labels[:count]).noise_rate
        for count in (sample_count, sample_count + 2)
    )
    assert first == pytest.approx(second, abs=0.01)


def test_noise_rate_does_not_jump_at_class_count():
    for class_count in (TOP_K - 1, TOP_K, TOP_K + 1):
        logits, labels, true = simulate_labels(make_symmetric_matrix(class_count, 0.3), 4000)
        expected = np.mean(labels != true)
        assert estimate_dense_posterior(logits, labels).noise_rate == pytest.approx(
            expected, abs=0.03
        )


@given(
    logits=arrays(
        np.float32,
        st.tuples(st.integers(2, 60), st.integers(2, 15)),
        elements=st.floats(-50, 50, width=32),
    ),
    agreement=st.floats(0, 1),
)
def test_posterior_is_valid_and_diagonal_dominates(logits, agreement):
    rng = np.random.default_rng(0)
    sample_count, class_count = logits.shape
    labels = rng.integers(class_count, size=sample_count)
    labels = np.where(rng.random(sample_count) < agreement, logits.argmax(axis=1), labels)
    trusted = rng.random(sample_count) < 0.2
    posterior = estimate_dense_posterior(logits, labels, trusted=trusted)
    matrix = posterior.compute_transition_matrix().toarray()
    np.testing.assert_allclose(posterior.probabilities.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(matrix.sum(axis=1), 1)
    assert (matrix.diagonal() >= matrix.max(axis=1)).all()
    assert not posterior.is_issue[trusted].any()
    assert posterior.is_issue[posterior.suggested_labels != labels].all()


def test_many_classes_need_no_dense_matrix():
    rng = np.random.default_rng(0)
    class_count, sample_count = 5000, 10_000
    labels = rng.integers(class_count, size=sample_count)
    classes = (labels[:, None] + np.arange(TOP_K)) % class_count
    values = rng.normal(size=classes.shape).astype(np.float32)
    values[:, 0] += 3
    logits = TopKLogits(classes.astype(np.uint16), values)
    tracemalloc.start()
    posterior = estimate_posterior(logits, create_data(labels, class_count))
    assert posterior.compute_transition_matrix().shape == (class_count, class_count)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < class_count**2
