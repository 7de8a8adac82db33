"""Correct the posterior with the verified labels, and continue training on it.

The earlier stages ignore the verified labels. The verified samples' logits are then distributed
like those of the others, which the regression needs.
"""

from dataclasses import replace

import numpy as np

from .._algorithms.refinement_plan import count_refinement_epochs
from .._algorithms.verification import apply_verified_labels, compute_verified_targets
from .._skorch.runner import NetRunner
from .abstention import predict_acceptance
from .config import FitConfig, TrainingData
from .logits import predict_candidates
from .refinement import RefinementResult, create_refinement_objective, plan_refinement
from .selection import SelectionResult
from .splitting import Split
from .training import LastEpochEvaluator, train_net


def run_verification(
    net: NetRunner,
    selection: SelectionResult,
    previous: RefinementResult,
    data: TrainingData,
    split: Split,
    config: FitConfig,
    rng: np.random.Generator,
) -> RefinementResult:
    """Continue from ``previous``, whose weights ``net`` holds. Only ``config.refine`` trains."""
    # An id's value says nothing about its sample, and a Dataset may be slow to read.
    features = net.current.features
    prior = previous.posterior.posterior
    posterior = apply_verified_labels(
        prior,
        data.verified_labels,
        read_features=None if features.is_lazy or features.keep_integers else features.get_matrix,
        trusted=data.trusted,
    )
    result = replace(
        previous.posterior,
        posterior=posterior,
        suggested_labels=posterior.suggested_labels,
        is_issue=posterior.is_issue & ~data.is_verified,
    )
    targets = compute_verified_targets(prior, posterior, data.is_verified)
    if targets is None or not config.refine:
        return replace(previous, posterior=result)

    # The targets stay fixed: an update would count the net's share of the correction twice.
    regularization = plan_refinement(net, selection, config).regularization
    objective = create_refinement_objective(net, result, data, config, rng, regularization)
    acceptance = np.maximum(predict_acceptance(net, data), data.is_verified[:, None])
    objective.targets.set_soft_targets(posterior.logits.classes, acceptance * targets)
    epoch_count = count_refinement_epochs(selection.best_epoch, net.max_epochs, config.constants)
    initial_epoch = 0
    if net.has_schedule:
        # The run repeats the end of the schedule, and at most its second half.
        epoch_count = min(epoch_count, (net.max_epochs + 1) // 2)
        initial_epoch = min(net.max_epochs - epoch_count, len(previous.weights.history))
    weights = train_net(
        "verification",
        net,
        data,
        split,
        objective,
        LastEpochEvaluator(),
        averaging=config.averaging,
        initial_weights=previous.weights,
        initial_epoch=initial_epoch,
        max_epochs=net.max_epochs if net.has_schedule else epoch_count,
    )
    sizes = posterior.compute_joint_counts().sum(axis=1)
    logits = predict_candidates(net, data, posterior.logits, data.sample_indices, sizes, rng)
    accuracy = replace(posterior, logits=replace(posterior.logits, logits=logits)).expected_accuracy
    return RefinementResult(weights, replace(result, net_accuracy=accuracy))
