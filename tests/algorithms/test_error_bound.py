import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from sklearn_lgd._algorithms.error_bound import find_bounded_threshold

MAX_ERROR_RATE = 0.1
SCORES = np.linspace(0, 1, 10_000)
#: Each population is its scores, ascending, and the error probability at each.
POPULATIONS = {
    "increasing": (SCORES, 0.5 * SCORES**2),
    "step": (SCORES, np.where(SCORES < 0.6, 0, 0.8)),
    "just_above_the_bound": (SCORES, np.full_like(SCORES, 0.101)),
    "oscillating": (SCORES, 0.105 - 0.1 * np.sin(30 * SCORES)),
    "tied": (SCORES.round(1), 0.3 * SCORES),
}


def draw_accepted_counts(population, n_samples, draw_count):
    """Return how much of the population each draw's threshold accepts; 0 if there is none."""
    scores, error_probabilities = POPULATIONS[population]
    rng = np.random.default_rng(0)
    counts = np.zeros(draw_count, dtype=int)
    for draw in range(draw_count):
        indices = rng.integers(len(scores), size=n_samples)
        is_error = rng.random(n_samples) < error_probabilities[indices]
        with suppress(ValueError):
            threshold = find_bounded_threshold(scores[indices], is_error, MAX_ERROR_RATE, 0.9)
            counts[draw] = np.searchsorted(scores, threshold, side="right")
    return counts


@pytest.mark.parametrize("n_samples", [60, 600])
@pytest.mark.parametrize("population", POPULATIONS)
def test_bound_holds_over_repeated_draws(population, n_samples):
    counts = draw_accepted_counts(population, n_samples, draw_count=400)
    error_sums = np.append(0, POPULATIONS[population][1].cumsum())
    violation_count = (error_sums[counts] > MAX_ERROR_RATE * counts).sum()
    assert violation_count <= binom.ppf(0.99, 400, 0.1)


def test_coverage_is_close_to_the_optimum():
    optimal_coverage = np.sqrt(0.6)
    coverages = draw_accepted_counts("increasing", 1000, draw_count=50) / len(SCORES)
    assert coverages.mean() > optimal_coverage - 0.12


def test_small_error_free_fraction_is_found():
    assert find_bounded_threshold(SCORES, SCORES > 0.02, 0.05, 0.95) == pytest.approx(
        0.02, abs=1e-3
    )


@given(st.floats(0.005, 0.5), st.floats(0.5, 0.999))
def test_error_states_the_exact_minimum_sample_count(max_error_rate, confidence):
    def find_without_errors(n_samples):
        scores = np.arange(n_samples)
        return find_bounded_threshold(scores, scores < 0, max_error_rate / 2, confidence)

    with pytest.raises(ValueError, match=r"At least \d+ samples are needed") as error:
        find_without_errors(1)
    needed_count = int(re.search(r"At least (\d+)", str(error.value))[1])
    assert find_without_errors(needed_count) == needed_count - 1
    with pytest.raises(ValueError, match="At least"):
        find_without_errors(needed_count - 1)


@settings(max_examples=10)
@given(st.integers(1, 2000), st.floats(0.1, 0.6), st.sampled_from([1, 3]), st.integers(0, 100))
def test_error_states_the_lowest_certifiable_rate(n_samples, error_rate, decimals, seed):
    rng = np.random.default_rng(seed)
    scores = rng.random(n_samples).round(decimals)
    is_error = (rng.random(n_samples) < error_rate * scores) | (np.arange(n_samples) % 20 == 19)

    with pytest.raises(ValueError, match="No threshold") as error:
        find_bounded_threshold(scores, is_error, 0.001, 0.95)
    assume(match := re.search(r"certify is (\S+), at a coverage of (\S+)\.", str(error.value)))
    rate, coverage = map(float, match.groups())
    threshold = find_bounded_threshold(scores, is_error, rate, 0.95)
    assert np.mean(scores <= threshold) == pytest.approx(coverage, rel=0.005)
    with pytest.raises(ValueError, match=f"certify is {rate:g},"):
        find_bounded_threshold(scores, is_error, float(f"{0.9 * rate:.3g}"), 0.95)


def test_error_reports_that_no_rate_is_certifiable():
    with pytest.raises(ValueError, match="certify no error rate"):
        find_bounded_threshold(SCORES, SCORES >= 0, 0.05, 0.95)
