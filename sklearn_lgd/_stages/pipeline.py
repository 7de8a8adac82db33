"""The stages of a fit, in order, for both classifiers."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._algorithms.posterior import Posterior, estimate_posterior
from .._algorithms.training_data import TrainingData
from .._skorch.runner import NetRunner, TrainedWeights, TrainingInterrupted
from .abstention import check_abstentions, estimate_abstention_threshold
from .calibration import calibrate_net
from .config import FitConfig
from .out_of_sample import estimate_out_of_sample_logits
from .refinement import plan_refinement, run_refinement, run_self_training
from .selection import SelectionResult, run_selection
from .splitting import split_samples
from .training import FitContext
from .verification import run_verification


@dataclass(frozen=True, eq=False)
class FitResult:
    """The outcome of the stages that have completed."""

    selection: SelectionResult
    weights: TrainedWeights
    posterior: Posterior | None = None
    is_refined: bool = False
    inverse_temperature: float = 1.0
    abstention_threshold: float | None = None


def run_stages(net: NetRunner, data: TrainingData, config: FitConfig) -> Iterator[FitResult]:
    """Yield the result after each stage, so that an interrupted fit can keep the last one.

    Each stage has its own generator, so that none affects another's random numbers.
    """
    if config.mixup not in ("auto", 0) and not net.supports_mixup:
        raise ValueError(
            f"mixup={config.mixup} requires X to be one tensor of floats, not ids or a dict of "
            'inputs. Set mixup="auto" or mixup=0.'
        )
    rngs = iter(np.random.default_rng(net.seed).spawn(6))
    # Algorithm 1: shift the labels of a few samples, then keep the best evaluation.
    fit = FitContext(net, data, split_samples(net, data, config, next(rngs)), config)
    try:
        selection = run_selection(fit, next(rngs))
    except TrainingInterrupted as interrupt:
        if interrupt.result is not None:
            yield FitResult(interrupt.result, interrupt.result.weights)
        raise
    yield FitResult(selection, weights := selection.weights)

    # Beyond the paper: estimate the true classes, and train on them.
    logits, bias = estimate_out_of_sample_logits(fit, selection, next(rngs))
    plan = plan_refinement(fit, selection, bias)
    posterior = estimate_posterior(logits, data, is_underfit=plan.is_weighted)
    yield (result := FitResult(selection, weights, posterior))
    if not posterior.is_above_chance:
        warnings.warn(
            f"Balanced accuracy at best_epoch_={selection.best_epoch} is not above chance, so the "
            "net gives no evidence of label issues. Check that y is in the order of X, scale X, or "
            f"change the net's lr or max_epochs={net.max_epochs}.",
            ConvergenceWarning,
            stacklevel=2,
        )
    rng = next(rngs)
    # A schedule is completed in any case, since a net may only learn at its lower rates.
    if config.refine and (posterior.is_above_chance or net.has_schedule):
        abstains = fit.predict_abstention(weights)
        weights, posterior = run_refinement(fit, plan, logits, abstains, rng)
        yield (result := FitResult(selection, weights, posterior, is_refined=True))
        if not data.is_labeled.all():
            weights, posterior = run_self_training(fit, plan, weights, posterior, rng)
    if config.abstention is not None:
        abstained = check_abstentions(fit.predict_abstention(weights), fit)
        posterior = estimate_posterior(
            posterior.logits, data, is_underfit=plan.is_weighted, abstains=abstained
        )
    rng = next(rngs)
    if data.is_verified.any():
        weights, posterior = run_verification(fit, plan, weights, posterior, rng)
    net.load_weights(weights)
    yield replace(
        result,
        weights=weights,
        posterior=posterior,
        inverse_temperature=calibrate_net(fit, posterior, next(rngs)) if config.calibrate else 1.0,
        abstention_threshold=estimate_abstention_threshold(fit),
    )
