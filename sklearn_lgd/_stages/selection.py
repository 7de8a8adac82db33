"""Train on the shifted labels, and keep the weights of the best evaluation."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._algorithms.early_stopping import (
    EarlyStopping,
    compute_guarded_score,
    compute_lor_metrics,
    is_above_chance,
)
from .._algorithms.top_k_logits import SHIFTED, TopKLogits, select_top_k
from .._constants import Constants
from .._skorch.runner import TrainedWeights, TrainingInterrupted
from .._training.trainer import EvaluationResult, Progress
from .abstention import AbstentionSchedule
from .training import FitContext

#: The guarded rule evaluates at most this many leftover samples.
_MAX_LEFTOVER_COUNT = 500
#: A run of fewer epochs is also evaluated within them.
_MIN_EVALUATION_COUNT = 10


@dataclass(frozen=True, eq=False)
class SelectionResult:
    """The selected weights, the metrics of each epoch, and whether the score has peaked."""

    weights: TrainedWeights
    reverse_indices: np.ndarray
    best_epoch: int
    best_step: int
    termination_condition: str
    history: dict[str, np.ndarray]
    has_peaked: bool


def run_selection(fit: FitContext, rng: np.random.Generator) -> SelectionResult:
    """Train until the selection rule stops. An interrupt carries the result so far."""
    net, config = fit.net, fit.config
    mixup_alpha = 0.0 if config.mixup == "auto" else float(config.mixup)
    objective = fit.create_objective(fit.split.get_training_labels(), rng, mixup_alpha=mixup_alpha)
    schedule, min_epoch, max_epochs = None, 1, net.max_epochs
    handover_epoch = max_epochs
    if config.abstention is not None and objective.abstaining_loss is not None:
        loss = objective.abstaining_loss
        schedule = AbstentionSchedule(loss, config.abstention, fit.data, max_epochs)
        min_epoch = max_epochs if config.beta is None else schedule.warmup_epochs + 1
    elif net.has_schedule and config.refine and config.patience == "auto":
        # Refinement takes over the schedule. Until its middle, a net that memorizes may peak.
        handover_epoch = int(Constants.training_fraction * max_epochs)
        max_epochs = max(1, max_epochs // 2)
    stopping = EarlyStopping(config.patience, min_epoch)
    evaluator = _SelectionEvaluator(fit, stopping, schedule, handover_epoch, rng)
    is_per_epoch = config.selection == "lor" or config.beta is None or max_epochs < net.max_epochs
    try:
        weights = fit.train_net(
            "selection",
            objective,
            evaluator,
            fit.split.labeled_indices,
            rng,
            max_epochs=max_epochs,
            min_evaluation_count=1 if is_per_epoch else _MIN_EVALUATION_COUNT,
        )
    except TrainingInterrupted as interrupt:
        result = interrupt.result and evaluator.create_result(interrupt.result)
        raise TrainingInterrupted(result) from None
    is_improving = stopping.best_step == evaluator.last.step and not net.has_schedule
    if is_improving and min_epoch < evaluator.last.epoch == net.max_epochs:
        warnings.warn(
            f"The score was still rising at max_epochs={net.max_epochs}. Raise the net's "
            "max_epochs or its learning rate.",
            ConvergenceWarning,
            stacklevel=3,
        )
    return evaluator.create_result(weights)


class _SelectionEvaluator:
    def __init__(
        self,
        fit: FitContext,
        stopping: EarlyStopping,
        schedule: AbstentionSchedule | None,
        handover_epoch: int,
        rng: np.random.Generator,
    ) -> None:
        self._fit = fit
        self._stopping = stopping
        self._schedule = schedule
        self._handover_epoch = handover_epoch
        max_count = None if fit.config.selection == "lor" else _MAX_LEFTOVER_COUNT
        self._control = fit.split.sample_control_group(fit.data, max_count, rng)
        self._records: list[dict[str, float]] = []
        self.last = Progress(0, 0)

    def evaluate(self, progress: Progress) -> EvaluationResult:
        control, epoch, step = self._control, progress.epoch, progress.step
        predicted, *arrays = self._fit.net.predict_in_batches(
            control.sample_indices, self._reduce_batch
        )
        logits = TopKLogits(*arrays[:2])
        metrics = compute_lor_metrics(predicted, logits, control.is_reverse)
        is_lor = self._fit.config.selection == "lor" and control.is_reverse.any()
        bias = control.estimate_bias(logits, SHIFTED)
        metrics["score"] = (
            metrics["lor"] if is_lor else compute_guarded_score(logits, control, bias)
        )
        if self._schedule is not None:
            metrics |= self._schedule.update(progress, *arrays[2:])
        if progress.is_epoch_end:
            self._records.append({"epoch": epoch, **metrics})
        self.last = progress
        is_best = self._stopping.update(metrics["score"], epoch, step, is_above_chance(logits))
        may_peak = bias > Constants.max_memorization_bias and not self._stopping.has_peaked(step)
        is_handover = epoch >= self._handover_epoch and not may_peak
        should_stop = progress.is_epoch_end and (
            is_handover or self._stopping.should_stop(epoch, step)
        )
        return EvaluationResult(is_best, should_stop, metrics)

    def create_result(self, weights: TrainedWeights) -> SelectionResult:
        names, stopping = self._records[0] if self._records else (), self._stopping
        condition = "max_epochs" if self.last.epoch == self._fit.net.max_epochs else "schedule"
        if stopping.should_stop(self.last.epoch, self.last.step):
            condition = "patience"
        return SelectionResult(
            weights,
            self._fit.split.reverse_indices,
            stopping.best_epoch,
            stopping.best_step,
            "callback" if weights.is_stop_requested else condition,
            {name: np.array([record[name] for record in self._records]) for name in names},
            stopping.has_peaked(self.last.step),
        )

    def state_dict(self) -> dict[str, Any]:
        return {"stopping": self._stopping.state_dict(), "log": (self._records, self.last)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._stopping.load_state_dict(state["stopping"])
        self._records, self.last = state["log"]

    def _reduce_batch(self, logits: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, ...]:
        extra = () if self._schedule is None else self._schedule.reduce_batch(logits, indices)
        logits, split = logits[:, : self._fit.data.class_count], self._fit.split
        labels = split.labels[indices], split.shifted_labels[indices]
        return logits.argmax(axis=1), *select_top_k(logits, *labels), *extra
