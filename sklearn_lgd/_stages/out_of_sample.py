"""Estimate the logits that the selected net would give each sample without its label."""

from dataclasses import replace

import numpy as np

from .._algorithms.memorization import estimate_bias_from_folds, remove_memorization_bias
from .._algorithms.splitting import assign_folds
from .._algorithms.top_k_logits import GIVEN, SHIFTED, TopKLogits, select_top_k
from .._constants import Constants
from .selection import SelectionResult
from .training import FitContext, LastEpochEvaluator

#: The number of leftover samples that estimate the memorization bias, at most.
_MAX_LEFTOVER_COUNT = 5000


def estimate_out_of_sample_logits(
    fit: FitContext, selection: SelectionResult, rng: np.random.Generator
) -> tuple[TopKLogits, float]:
    """Return the logits without the memorization bias, and that bias.

    Few reverse samples give an imprecise bias, so small data averages both with those of folds.
    A group reinforces its label unevenly, so grouped data has those logits alone.
    """
    net, data, split = fit.net, fit.data, fit.split

    def reduce_batch(logits: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, ...]:
        labels = split.labels[indices], split.shifted_labels[indices]
        return select_top_k(logits[:, : data.class_count], *labels, data.get_vote_mask(indices))

    net.load_weights(selection.weights)
    logits = TopKLogits(*net.predict_in_batches(data.sample_indices, reduce_batch))
    control = split.sample_control_group(data, _MAX_LEFTOVER_COUNT, rng)
    estimates = [control.estimate_bias(logits[control.sample_indices], j) for j in (SHIFTED, GIVEN)]
    # The given labels' estimate is less precise, and too large a bias causes false label issues.
    bias = min(estimates[0], sum(estimates) / 2)
    labeled, leftover = split.labeled_indices, split.leftover_indices
    is_grouped = 2 * len(np.unique(split.groups[labeled])) <= len(labeled)
    is_small = len(labeled) <= Constants.max_fold_sample_count and not net.has_schedule
    folded, out_of_fold = labeled[:0], logits
    if fit.config.refine and (is_grouped or is_small):
        folded, out_of_fold = _predict_out_of_fold(fit, selection.best_epoch, logits, rng)
    if len(compared := np.intersect1d(folded, leftover)):
        bias = (bias + estimate_bias_from_folds(logits[compared], out_of_fold[compared])) / 2
    for indices, column in [(leftover, GIVEN), (split.reverse_indices, SHIFTED)]:
        logits.logits[indices] = remove_memorization_bias(logits[indices], bias, column).logits
    difference = out_of_fold.logits[folded] - logits.logits[folded]
    logits.logits[folded] += difference if is_grouped else difference / 2
    return logits, bias


def _predict_out_of_fold(
    fit: FitContext, epoch_count: int, candidates: TopKLogits, rng: np.random.Generator
) -> tuple[np.ndarray, TopKLogits]:
    """Return the samples that are in a fold, and logits in which theirs are out-of-fold."""
    split, labeled = fit.split, fit.split.labeled_indices
    logits = replace(candidates, logits=np.full_like(candidates.logits, np.nan))
    for fold in assign_folds(split.labels[labeled], split.groups[labeled], rng):
        fit.train_net(
            "cross-validation",
            fit.create_objective(split.labels, rng),
            LastEpochEvaluator(),
            np.delete(labeled, fold),
            rng,
            averaging=True,
            max_epochs=epoch_count,
            is_auxiliary=True,
        )
        logits.logits[labeled[fold]] = fit.predict_candidates(candidates, labeled[fold]).logits
    return np.flatnonzero(~np.isnan(logits.logits[:, GIVEN])), logits
