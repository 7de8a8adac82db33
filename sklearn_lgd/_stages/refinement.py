"""Train on the label posterior, and update it from the net's logits.

A net that overfits trains on the posterior as soft targets, with mixup; under a schedule it starts
again from new weights. Any other net continues, with each given label weighted by its posterior.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._algorithms.posterior import Posterior, estimate_posterior
from .._algorithms.top_k_logits import GIVEN, TopKLogits
from .._algorithms.training_data import TrainingData
from .._constants import Constants
from .._skorch.runner import TrainedWeights
from .._training.objectives import Objective
from .._training.trainer import EvaluationResult, Evaluator, Progress
from .._training.weighting import WeightingRule
from .abstention import compute_constant_alpha
from .mixup import choose_mixup_alpha
from .selection import SelectionResult
from .training import FitContext


@dataclass(frozen=True)
class RefinementPlan:
    """Train the epochs after ``initial_epoch`` up to ``last_epoch``, from ``weights`` or anew."""

    weights: TrainedWeights
    initial_epoch: int
    last_epoch: int
    memorization_bias: float
    is_weighted: bool
    abstains: bool
    is_restart: bool = False
    has_unlabeled: bool = False

    def estimate_posterior(self, logits: TopKLogits, data: TrainingData) -> Posterior:
        """Return the posterior to train on.

        Sharp weights would discard the hard samples. Sharp targets would make the net confident on
        them, and so impair the ranking by which it abstains.
        """
        sharpness = 1 / 2 if self.is_weighted or self.abstains else 1
        return estimate_posterior(logits, data, is_underfit=self.is_weighted, sharpness=sharpness)

    def repeat_epochs(self, fit: FitContext, weights: TrainedWeights, count: int) -> RefinementPlan:
        """Return a plan for ``count`` more epochs on soft targets: the last ones of a schedule."""
        plan = replace(self, weights=weights, is_restart=False, is_weighted=False)
        if fit.net.has_schedule:
            return replace(plan, initial_epoch=min(self.last_epoch - count, len(weights.history)))
        return replace(plan, initial_epoch=0, last_epoch=count)


def plan_refinement(fit: FitContext, selection: SelectionResult, bias: float) -> RefinementPlan:
    """Return the plan that suits the net's schedule and its memorization ``bias``."""
    best_epoch, max_epochs = selection.best_epoch, fit.net.max_epochs
    # The targets of refinement are memorized less than incorrect labels are.
    bias = min(bias, 1)
    is_overfit = selection.has_peaked and bias > Constants.max_memorization_bias
    abstains = fit.config.abstention is not None
    create_plan = partial(
        RefinementPlan, selection.weights, memorization_bias=bias, abstains=abstains
    )
    if not fit.net.has_schedule:
        # Under a schedule, the score may also stall because the learning rate is still high.
        is_overfit |= selection.termination_condition == "patience"
        count = min(_count_epochs(selection, bias), max_epochs)
        return create_plan(0, count, is_weighted=not is_overfit)
    if is_overfit and 2 * best_epoch <= max_epochs:
        return create_plan(0, max_epochs, is_weighted=False, is_restart=True)
    return create_plan(min(best_epoch, max_epochs - 1), max_epochs, is_weighted=True)


def _count_epochs(selection: SelectionResult, bias: float) -> int:
    """Return the epochs of a net without a schedule: at least as many as the best weights took.

    A net that memorizes slowly trains for longer, which a rare class needs. But ``bias`` is
    measured at the best step, and says little about a run that is many times as long.
    """
    best_step, floor = max(selection.best_step, 1), Constants.max_memorization_bias
    extended = Constants.refinement_steps * (1 + floor) / (bias + floor)
    extended = min(extended, Constants.max_refinement_ratio * best_step)
    step_count = max(best_step, Constants.refinement_steps, extended)
    return max(int(step_count * selection.best_epoch / best_step), Constants.update_count)


def run_refinement(
    fit: FitContext,
    plan: RefinementPlan,
    logits: TopKLogits,
    abstains: np.ndarray,
    rng: np.random.Generator,
) -> tuple[TrainedWeights, Posterior]:
    """Return the refined weights, and the posterior that takes them into account."""
    first = plan.estimate_posterior(logits, fit.data)
    label_weights = first.compute_given_label_weights() * (not plan.is_weighted)
    targets = PosteriorTargets(fit, plan, first, abstains, rng, label_weights)
    evaluator = _UpdateEvaluator(targets, plan)
    weights = targets.train_net("refinement", evaluator, rng)
    # The net has also memorized the given labels' share of its targets.
    logits = _combine_logits(first, evaluator.net_logits, plan, label_weights)
    return weights, estimate_posterior(logits, fit.data, is_underfit=plan.is_weighted)


def run_self_training(
    fit: FitContext,
    plan: RefinementPlan,
    weights: TrainedWeights,
    posterior: Posterior,
    rng: np.random.Generator,
) -> tuple[TrainedWeights, Posterior]:
    """Refine again with the unlabeled samples, whose logits come from the refined ``weights``.

    The run repeats the end of the plan, in proportion to their share of the samples. Any more
    training would only memorize the given labels. It has soft targets, since a weighted run would
    ignore most unlabeled samples.
    """
    unlabeled, logits = np.flatnonzero(~fit.data.is_labeled), posterior.logits
    abstains = fit.predict_abstention(weights)
    fit.net.load_weights(weights)
    logits = replace(logits, logits=logits.logits.copy(order="F"))
    logits.logits[unlabeled] = fit.predict_candidates(logits, unlabeled).logits
    epoch_count = math.ceil(plan.last_epoch * len(unlabeled) / len(logits))
    repetition = replace(plan.repeat_epochs(fit, weights, epoch_count), has_unlabeled=True)
    weights, refined = run_refinement(fit, repetition, logits, abstains, rng)
    logits.logits[unlabeled] = refined.logits.logits[unlabeled]
    return weights, estimate_posterior(logits, fit.data, is_underfit=plan.is_weighted)


class PosteriorTargets:
    """An objective whose targets follow ``posterior``, mixed with ``label_weights`` of the labels.

    The samples in ``abstains`` get uniform targets: corrected labels would be predictable there,
    so further training would stop the net from abstaining.
    """

    def __init__(
        self,
        fit: FitContext,
        plan: RefinementPlan,
        posterior: Posterior,
        abstains: np.ndarray,
        rng: np.random.Generator,
        label_weights: np.ndarray | float = 0.0,
    ) -> None:
        self.fit, self._plan, self._abstains = fit, plan, abstains
        self._label_weights = label_weights
        self._objective = _create_objective(fit, plan, posterior, rng)
        self._rule = None
        if plan.is_weighted:
            # A step's logits count as much as their average, less the net's memorization.
            gain = Constants.inverse_temperature / 4 / (1 + plan.memorization_bias)
            current = fit.net.current
            self._rule = self._objective.batch_rule = WeightingRule(
                posterior.logits.classes, current.target_spec, current.probe.is_probability, gain
            )
        self.set_posterior(posterior, posterior.logits.logits)

    def set_posterior(self, posterior: Posterior, net_logits: np.ndarray) -> None:
        """Replace the targets and weights, and the recorded logits from which they follow."""
        self.posterior = posterior
        targets = posterior.probabilities * np.reshape(1 - self._label_weights, (-1, 1))
        targets[:, GIVEN] += self._label_weights
        if self._rule is not None:
            is_target = posterior.find_weighted_targets() | self._abstains[:, None]
            self._rule.set_state(net_logits, targets, is_target)
            targets *= is_target
            targets /= targets.sum(axis=1, keepdims=True).clip(min=np.finfo(np.float32).tiny)
        targets[self._abstains] = 0
        self._objective.targets.set_soft_targets(posterior.logits.classes, targets)

    def get_net_logits(self) -> np.ndarray:
        """Return the recorded logits of the training steps if there are any, or else predict."""
        if self._rule is not None:
            return self.fit.net.broadcast_value(self._rule.get_logits())
        return self.fit.predict_candidates(
            self.posterior.logits, self.fit.data.sample_indices
        ).logits

    def train_net(
        self, name: str, evaluator: Evaluator, rng: np.random.Generator
    ) -> TrainedWeights:
        """Run the plan on all samples that are not held out."""
        fit, plan = self.fit, self._plan
        indices = np.delete(fit.data.sample_indices, fit.split.held_out_indices)
        return fit.train_net(
            name,
            self._objective,
            evaluator,
            indices if plan.has_unlabeled else fit.split.labeled_indices,
            rng,
            max_epochs=plan.last_epoch,
            initial_weights=None if plan.is_restart else plan.weights,
            initial_epoch=plan.initial_epoch,
        )


class _UpdateEvaluator:
    """Updates the posterior from the net's logits: in each epoch if they are recorded."""

    def __init__(self, targets: PosteriorTargets, plan: RefinementPlan) -> None:
        self._targets, self._plan = targets, plan
        count = plan.last_epoch if plan.is_weighted else Constants.update_count
        epochs = np.linspace(plan.initial_epoch, plan.last_epoch, count + 1)[1:]
        self._update_epochs = set(np.ceil(epochs).astype(int).tolist())
        self._first = targets.posterior
        self.net_logits: np.ndarray | None = None

    def evaluate(self, progress: Progress) -> EvaluationResult:
        if progress.epoch in self._update_epochs:
            self.net_logits = self._targets.get_net_logits()
            if progress.epoch < self._plan.last_epoch:
                self._update_targets()
        return EvaluationResult(is_best=False)

    def state_dict(self) -> dict[str, Any]:
        return {"logits": self.net_logits}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.net_logits = state["logits"]
        self._update_targets()

    def _update_targets(self) -> None:
        if self.net_logits is not None:
            logits = _combine_logits(self._first, self.net_logits, self._plan)
            posterior = self._plan.estimate_posterior(logits, self._first.data)
            self._targets.set_posterior(posterior, self.net_logits)


def _combine_logits(
    first: Posterior,
    net_logits: np.ndarray | None,
    plan: RefinementPlan,
    extra_bias: np.ndarray | float = 0.0,
) -> TopKLogits:
    """Return ``net_logits`` without the memorization bias, averaged with the first logits.

    A net confirms the targets that it memorizes, so the first logits keep the weight
    ``bias / (1 + bias)``. In a run with unlabeled samples, the labeled ones keep theirs.
    """
    logits, bias = first.logits, plan.memorization_bias + extra_bias
    if net_logits is None:
        return logits
    offsets = bias * (1 - logits.compute_probabilities()[:, GIVEN]) * first.data.is_labeled
    refined = replace(logits, logits=net_logits).subtract_offsets(offsets)
    weights = np.reshape(bias, (-1, 1)).astype(np.float32)
    combined = (refined.logits + weights * logits.logits) / (1 + weights)
    is_fixed = first.data.is_labeled & plan.has_unlabeled
    return replace(logits, logits=np.where(is_fixed[:, None], logits.logits, combined))


def _create_objective(
    fit: FitContext, plan: RefinementPlan, posterior: Posterior, rng: np.random.Generator
) -> Objective:
    """Return an objective with refinement's mixup and abstention penalty, and no soft targets."""
    config, alpha = fit.config, None
    if config.abstention is not None:
        cross_entropy = posterior.cross_entropy
        alpha = compute_constant_alpha(config.abstention, fit.data.class_count, cross_entropy)
    mixup_alpha = 0.0 if config.mixup == "auto" else float(config.mixup)
    if config.mixup == "auto" and not plan.is_weighted:
        # A whole schedule memorizes more than selection has measured.
        bias = 1 if plan.is_restart else plan.memorization_bias
        mixup_alpha = choose_mixup_alpha(fit, plan.weights, posterior.noise_rate, bias, rng)
    return fit.create_objective(
        fit.split.labels, rng, mixup_alpha=mixup_alpha, abstention_alpha=alpha
    )
