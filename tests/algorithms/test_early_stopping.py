"""The metrics of selection, and its stopping rule."""

import numpy as np
import pytest

from sklearn_lgd._algorithms.early_stopping import (
    EarlyStopping,
    compute_guarded_score,
    compute_lor_metrics,
    is_above_chance,
)
from sklearn_lgd._algorithms.memorization import ControlGroup
from sklearn_lgd._algorithms.top_k_logits import TopKLogits, select_top_k


def run_selection(scores, steps_per_epoch=100, patience="auto", min_epoch=1, has_learned=True):
    """Return the best and the last epoch, with a checkpoint after each epoch."""
    stopping = EarlyStopping(patience, min_epoch)
    for epoch, score in enumerate(scores, start=1):
        state, stopping = stopping.state_dict(), EarlyStopping(patience, min_epoch)
        stopping.load_state_dict(state)
        stopping.update(score, epoch, epoch * steps_per_epoch, has_learned)
        if stopping.should_stop(epoch, epoch * steps_per_epoch):
            break
    return stopping.best_epoch, epoch


def make_scores(peak_epoch):
    return -np.abs(np.arange(1, 61) - peak_epoch)


@pytest.mark.parametrize(
    ("peak_epoch", "options", "expected"),
    [
        (2, {}, (2, 3)),
        (32, {}, (32, 40)),
        (2, {"steps_per_epoch": 10}, (2, 7)),
        (7, {"steps_per_epoch": 10}, (7, 14)),
        (20, {"steps_per_epoch": 10}, (20, 30)),
        (2, {"has_learned": False}, (2, 60)),
        (2, {"patience": 1}, (2, 3)),
        (2, {"patience": None}, (2, 60)),
        (2, {"min_epoch": 7}, (7, 9)),
    ],
)
def test_best_and_last_epoch(peak_epoch, options, expected):
    assert run_selection(make_scores(peak_epoch), **options) == expected


def test_first_of_equal_scores_is_best():
    assert run_selection([1, 2, 2, 2], patience=None) == (2, 4)


def test_lor_counts_zero_as_half_sample():
    logits = TopKLogits(np.tile([0, 1], (6, 1)), np.zeros((6, 2)))
    metrics = compute_lor_metrics(np.array([0, 0, 0, 0, 0, 1]), logits, np.arange(6) < 2)
    assert metrics == {"leftover_acc": 0.75, "reverse_acc": 0, "original_acc": 1, "lor": 3}


def test_guarded_score_prefers_calibrated_logits():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(4000, 4))
    candidates = TopKLogits(*select_top_k(logits, (logits + rng.gumbel(size=(4000, 4))).argmax(1)))
    weights = np.full(4000, 1 / 4000)
    control = ControlGroup(np.arange(4000), np.zeros(4000, dtype=bool), weights[:0], weights)
    untrained, calibrated, overconfident = (
        compute_guarded_score(candidates.scale(scale), control, 0) for scale in (0, 1, 5)
    )
    assert calibrated > max(untrained, overconfident) + 0.03


@pytest.mark.parametrize("signal", [0, 1])
def test_rare_class_is_above_chance_without_being_the_most_probable(signal):
    labels = np.repeat([0, 1], [950, 50])
    rare_logits = np.random.default_rng(0).normal(-5 + signal * labels, 0.5)
    logits = TopKLogits(*select_top_k(np.column_stack([0 * rare_logits, rare_logits]), labels))
    assert not logits.predicted_labels.any()
    assert is_above_chance(logits) == bool(signal)
