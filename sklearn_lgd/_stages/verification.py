"""Correct the posterior with the verified labels, and continue training on it.

The earlier stages ignore the verified labels. The verified samples' logits are then distributed
like those of the others, which the regression needs.
"""

from dataclasses import replace

import numpy as np

from .._algorithms.posterior import Posterior
from .._algorithms.verification import apply_verified_labels, compute_verified_targets
from .._skorch.runner import TrainedWeights
from .refinement import PosteriorTargets, RefinementPlan
from .training import FitContext, LastEpochEvaluator


def run_verification(
    fit: FitContext,
    plan: RefinementPlan,
    weights: TrainedWeights,
    prior: Posterior,
    rng: np.random.Generator,
) -> tuple[TrainedWeights, Posterior]:
    """Return the weights and the posterior after the correction. Only ``config.refine`` trains."""
    data, features = fit.data, fit.net.current.features
    # An id's value says nothing about its sample.
    has_features = not features.keep_integers and features.get_matrix(np.arange(1)).size
    read_features = features.get_matrix if has_features else None
    posterior = apply_verified_labels(prior, read_features)
    targets = compute_verified_targets(prior, posterior)
    if targets is None or not fit.config.refine:
        return weights, posterior
    # The run repeats the second half of a schedule.
    epoch_count = plan.last_epoch - plan.last_epoch // 2 * fit.net.has_schedule
    plan = plan.repeat_epochs(fit, weights, epoch_count)
    abstains = fit.predict_abstention(weights) & ~data.is_verified
    # The targets stay fixed: an update would count the net's share of the correction twice.
    run = PosteriorTargets(fit, plan, replace(posterior, probabilities=targets), abstains, rng)
    weights = run.train_net("verification", LastEpochEvaluator(), rng)
    logits = fit.predict_candidates(posterior.logits, data.sample_indices)
    return weights, replace(posterior, logits=logits)
