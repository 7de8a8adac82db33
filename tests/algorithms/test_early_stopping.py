"""The metrics of selection, and its stopping rule."""

import numpy as np
import pytest

from sklearn_lgd._algorithms.constants import DEFAULT_CONSTANTS
from sklearn_lgd._algorithms.early_stopping import (
    EarlyStopping,
    compute_guarded_score,
    compute_lor_metrics,
)
from sklearn_lgd._algorithms.memorization import ControlGroup
from sklearn_lgd._algorithms.top_k_logits import TopKLogits


def run_selection(scores, steps_per_epoch=100, patience="auto", min_epoch=1, **evidence):
    """Return the best and the last epoch, with a checkpoint after each epoch."""
    evidence = {"bias": 0, "is_above_chance": True} | evidence
    stopping = EarlyStopping(patience, min_epoch, DEFAULT_CONSTANTS)
    for epoch, score in enumerate(scores, start=1):
        state, stopping = (
            stopping.state_dict(),
            EarlyStopping(patience, min_epoch, DEFAULT_CONSTANTS),
        )
        stopping.load_state_dict(state)
        stopping.update(score, epoch, epoch * steps_per_epoch, **evidence)
        if stopping.should_stop(epoch, epoch * steps_per_epoch):
            break
    return stopping.best_epoch, epoch


def make_scores(peak_epoch):
    return -np.abs(np.arange(1, 61) - peak_epoch)


@pytest.mark.parametrize(
    ("peak_epoch", "options", "expected"),
    [
        (2, {}, (2, 5)),
        (30, {}, (30, 40)),
        (2, {"steps_per_epoch": 10, "bias": 1}, (2, 12)),
        (2, {"steps_per_epoch": 10}, (10, 20)),
        (2, {"is_above_chance": False}, (2, 12)),
        (2, {"patience": 1}, (2, 3)),
        (2, {"patience": None}, (2, 60)),
        (2, {"min_epoch": 7}, (7, 10)),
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


def test_guarded_score_penalizes_strong_overconfidence():
    logits = np.random.default_rng(0).normal(size=(400, 4)) + np.array([1, 0, 0, 0])
    classes, weights = np.tile(np.arange(4), (400, 1)), np.full(200, 1 / 200)
    control = ControlGroup(np.arange(400), np.arange(400) < 200, weights, weights)
    calibrated, overconfident = (
        compute_guarded_score(TopKLogits(classes, scale * logits), control, 0) for scale in (1, 5)
    )
    assert overconfident < calibrated / 2
