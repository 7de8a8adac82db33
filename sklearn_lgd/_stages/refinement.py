"""Train again on soft targets, which follow the label posterior."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._algorithms import soft_targets
from .._algorithms.refinement_plan import (
    RefinementPlan,
    plan_scheduled_refinement,
    plan_unscheduled_refinement,
)
from .._algorithms.significance import is_significantly_worse
from .._algorithms.top_k_logits import GIVEN
from .._skorch.runner import NetRunner, TrainedWeights
from .._training.objectives import Objective
from .._training.trainer import EvaluationResult, Progress
from .abstention import compute_constant_alpha, predict_acceptance
from .config import FitConfig, TrainingData
from .logits import predict_candidates
from .posterior import LabelPosterior, create_label_posterior
from .selection import SelectionResult
from .splitting import Split
from .training import create_objective, train_net

#: The number of pairs of samples whose midpoints measure the intrusion rate.
_MIDPOINT_COUNT = 512


@dataclass(frozen=True, eq=False)
class RefinementResult:
    """The refined weights, and the posterior that takes them into account."""

    weights: TrainedWeights
    posterior: LabelPosterior


def run_refinement(
    net: NetRunner,
    selection: SelectionResult,
    selected: LabelPosterior,
    data: TrainingData,
    split: Split,
    config: FitConfig,
    rng: np.random.Generator,
) -> RefinementResult | None:
    """Return ``None``, with the selected weights in ``net``, if refinement is skipped or undone."""
    model, constants = selected.noise_model, config.constants
    if not model.is_above_chance:
        return None
    plan = plan_refinement(net, selection, config)
    objective = create_refinement_objective(net, selected, data, config, rng, plan.regularization)
    evaluator = _RefinementEvaluator(net, selected, data, objective, plan, rng.spawn(1)[0])
    weights = train_net(
        "refinement",
        net,
        data,
        split,
        objective,
        evaluator,
        averaging=config.averaging,
        max_epochs=plan.last_epoch,
        initial_weights=None if plan.is_restart else selection.weights,
        initial_epoch=plan.initial_epoch,
    )
    is_correct = evaluator.update_logits().argmax(axis=1) == GIVEN
    # The refined net has trained on these labels and the selected net has not.
    reverse = split.reverse_indices
    was_correct = selected.posterior.logits.logits[reverse].argmax(axis=1) == GIVEN
    if is_significantly_worse(is_correct[reverse], was_correct, constants):
        net.load_weights(selection.weights)
        return None
    posterior = create_label_posterior(model, selected.memorization_bias, evaluator.logits)
    return RefinementResult(weights, posterior)


def plan_refinement(
    net: NetRunner, selection: SelectionResult, config: FitConfig
) -> RefinementPlan:
    """Return the epochs, initial weights and regularization that suit the net's schedule."""
    best_epoch, constants = selection.best_epoch, config.constants
    if not net.has_schedule:
        return plan_unscheduled_refinement(
            best_epoch, selection.best_step, net.max_epochs, constants
        )
    trained_epoch_count = len(selection.weights.history)
    return plan_scheduled_refinement(best_epoch, trained_epoch_count, net.max_epochs, constants)


def create_refinement_objective(
    net: NetRunner,
    selected: LabelPosterior,
    data: TrainingData,
    config: FitConfig,
    rng: np.random.Generator,
    regularization: float,
) -> Objective:
    """Return an objective with refinement's mixup and abstention penalty, and no soft targets."""
    alpha = None
    if config.abstention is not None:
        cross_entropy = selected.posterior.cross_entropy
        alpha = compute_constant_alpha(config.abstention, data.class_count, cross_entropy)
    if config.mixup == "auto":
        mixup_alpha = regularization * _choose_mixup_alpha(net, selected, data, rng)
    else:
        mixup_alpha = float(config.mixup)
    return create_objective(
        net, data, config, data.given_labels, rng, mixup_alpha=mixup_alpha, abstention_alpha=alpha
    )


class _RefinementEvaluator:
    """Updates the soft targets from the net's logits, ``update_count`` times in a run."""

    def __init__(
        self,
        net: NetRunner,
        selected: LabelPosterior,
        data: TrainingData,
        objective: Objective,
        plan: RefinementPlan,
        rng: np.random.Generator,
    ) -> None:
        self._net = net
        self._data = data
        self._objective = objective
        model = selected.noise_model
        self._model = replace(model, min_noise_rate=plan.regularization * model.min_noise_rate)
        self._selected_logits = logits = selected.posterior.logits
        # The refined net is assumed to have the selected net's memorization bias.
        self._offsets = selected.memorization_bias * (1 - logits.compute_probabilities()[:, GIVEN])
        self._update_epochs = plan.compute_update_epochs(self._model.constants)
        self._logit_scale = model.logit_scale * plan.compute_logit_scale(
            objective.mixup_alpha, model.constants
        )
        self._acceptance = predict_acceptance(net, data)
        self._seed = rng.integers(2**63)
        self.logits = logits
        self._set_targets()

    def evaluate(self, progress: Progress) -> EvaluationResult:
        if progress.epoch in self._update_epochs:
            self.update_logits()
            self._set_targets()
        return EvaluationResult(is_best=False)

    def update_logits(self) -> np.ndarray:
        """Interpolate the current net's logits into ``logits``, and return them."""
        data, selected = self._data, self._selected_logits
        rng = np.random.default_rng(self._seed)
        refined = predict_candidates(
            self._net, data, selected, data.sample_indices, self._class_sizes, rng
        )
        scale, constants = np.float32(self._logit_scale), self._model.constants
        self.logits = soft_targets.interpolate_logits(
            selected, scale * refined, scale * self._offsets, constants
        )
        return refined

    def state_dict(self) -> dict[str, Any]:
        return {"logits": self.logits.logits}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.logits = replace(self.logits, logits=state["logits"])
        self._set_targets()

    def _set_targets(self) -> None:
        model, classes = self._model, self.logits.classes
        posterior = model.enforce_min_noise_rate(model.compute_anchor_posterior(self.logits))
        targets = soft_targets.compute_soft_targets(posterior, model.constants)
        self._objective.targets.set_soft_targets(classes, self._acceptance * targets)
        weighted = targets * self._data.weights[:, None].astype(np.float32)
        self._class_sizes = np.bincount(classes.ravel("F"), weighted.ravel("F"))


def _choose_mixup_alpha(
    net: NetRunner, selected: LabelPosterior, data: TrainingData, rng: np.random.Generator
) -> float:
    if not net.supports_mixup:
        return 0.0
    intrusion_rate = 0.0
    # An interpolation of images or sequences never resembles a real sample.
    if sum(size > 1 for size in net.sample_shape or ()) <= 1:
        logits = net.predict_mixtures(rng.permutation(data.sample_indices)[:_MIDPOINT_COUNT], rng)
        intrusion_rate = soft_targets.compute_intrusion_rate(
            *(part[:, : data.class_count] for part in logits)
        )
    # The rest of a schedule memorizes more than its best epoch; the plan accounts for that.
    bias = max(selected.memorization_bias, float(net.has_schedule))
    noise_rate, constants = selected.posterior.noise_rate, selected.noise_model.constants
    return soft_targets.compute_mixup_alpha(noise_rate, intrusion_rate, bias, constants)
