"""Train on the shifted labels, and keep the weights of the best evaluation."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._algorithms.early_stopping import EarlyStopping, compute_guarded_score, compute_lor_metrics
from .._algorithms.significance import is_above_chance
from .._algorithms.top_k_logits import SHIFTED, TopKLogits, select_top_k
from .._skorch.runner import NetRunner, TrainedWeights, TrainingInterrupted
from .._training.trainer import EvaluationResult, Progress
from .abstention import AbstentionSchedule
from .config import FitConfig, TrainingData
from .splitting import Split
from .training import create_objective, train_net

#: The guarded rule evaluates at most this many reverse samples.
_MAX_REVERSE_COUNT = 5000
#: It evaluates as many leftover samples as there are reverse samples, within these bounds.
_LEFTOVER_COUNT_RANGE = (250, 500)
#: A run of fewer epochs is also evaluated within them.
_MIN_EVALUATION_COUNT = 10


@dataclass(frozen=True, eq=False)
class SelectionResult:
    """The selected weights, and the metrics of each epoch.

    ``is_converged`` is false if ``max_epochs`` ended the run while the net was still learning.
    """

    weights: TrainedWeights
    reverse_indices: np.ndarray
    best_epoch: int
    best_step: int
    termination_condition: str
    history: dict[str, np.ndarray]
    is_converged: bool


def run_selection(
    net: NetRunner, data: TrainingData, split: Split, config: FitConfig, rng: np.random.Generator
) -> SelectionResult:
    """Train until the selection rule stops. An interrupt carries the result so far."""
    mixup_alpha = 0.0 if config.mixup == "auto" else float(config.mixup)
    labels = split.get_training_labels(data)
    objective = create_objective(net, data, config, labels, rng, mixup_alpha=mixup_alpha)
    schedule, min_epoch = None, 1
    if config.abstention is not None and objective.abstaining_loss is not None:
        loss = objective.abstaining_loss
        schedule = AbstentionSchedule(loss, config.abstention, data, net.max_epochs)
        min_epoch = net.max_epochs if config.beta is None else schedule.warmup_epochs + 1
    stopping = EarlyStopping(config.patience, min_epoch, config.constants)
    evaluator = _SelectionEvaluator(net, data, split, config, stopping, schedule, rng)
    is_per_epoch = config.selection == "lor" or config.beta is None
    try:
        weights = train_net(
            "selection",
            net,
            data,
            split,
            objective,
            evaluator,
            averaging=config.averaging,
            min_evaluation_count=1 if is_per_epoch else _MIN_EVALUATION_COUNT,
        )
    except TrainingInterrupted as interrupt:
        result = interrupt.result and evaluator.create_result(interrupt.result)
        raise TrainingInterrupted(result) from None
    is_improving = stopping.best_step == evaluator.last.step and not weights.has_decayed_schedule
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
        net: NetRunner,
        data: TrainingData,
        split: Split,
        config: FitConfig,
        stopping: EarlyStopping,
        schedule: AbstentionSchedule | None,
        rng: np.random.Generator,
    ) -> None:
        self._net = net
        self._data = data
        self._split = split
        self._config = config
        self._stopping = stopping
        self._schedule = schedule
        leftover_count = int(np.clip(len(split.reverse_indices), *_LEFTOVER_COUNT_RANGE))
        max_counts = None if config.selection == "lor" else (_MAX_REVERSE_COUNT, leftover_count)
        self._control = split.sample_control_group(data, max_counts, rng)
        self._records: list[dict[str, float]] = []
        self.last = Progress(0, 0)

    def evaluate(self, progress: Progress) -> EvaluationResult:
        control, epoch, step = self._control, progress.epoch, progress.step
        predicted, *arrays = self._net.predict_in_batches(
            control.sample_indices, self._reduce_batch
        )
        logits, constants = TopKLogits(*arrays[:2]), self._config.constants
        metrics = compute_lor_metrics(predicted, logits, control.is_reverse)
        # The paper's rule may select any epoch.
        bias = np.inf
        if self._config.selection == "lor" and control.is_reverse.any():
            metrics["score"] = metrics["lor"]
        else:
            bias = control.estimate_bias(logits, SHIFTED, constants)
            metrics["score"] = compute_guarded_score(logits, control, bias)
        if self._schedule is not None:
            metrics |= self._schedule.update(progress, *arrays[2:])
        if progress.is_epoch_end:
            self._records.append({"epoch": epoch, **metrics})
        self.last = progress
        is_learned = self._stopping.is_above_chance or is_above_chance(
            predicted, logits.given_labels, constants
        )
        is_best = self._stopping.update(
            metrics["score"], epoch, step, bias=bias, is_above_chance=is_learned
        )
        should_stop = progress.is_epoch_end and self._stopping.should_stop(epoch, step)
        return EvaluationResult(is_best, should_stop, metrics)

    def create_result(self, weights: TrainedWeights) -> SelectionResult:
        names, stopping = self._records[0] if self._records else (), self._stopping
        is_stopped = stopping.should_stop(self.last.epoch, self.last.step)
        return SelectionResult(
            weights,
            self._split.reverse_indices,
            stopping.best_epoch,
            stopping.best_step,
            "patience" if is_stopped else "max_epochs",
            {name: np.array([record[name] for record in self._records]) for name in names},
            is_stopped or weights.has_decayed_schedule or stopping.has_peaked(self.last.step),
        )

    def state_dict(self) -> dict[str, Any]:
        return {"stopping": self._stopping.state_dict(), "log": (self._records, self.last)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._stopping.load_state_dict(state["stopping"])
        self._records, self.last = state["log"]

    def _reduce_batch(self, logits: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, ...]:
        extra = () if self._schedule is None else self._schedule.reduce_batch(logits, indices)
        logits = logits[:, : self._data.class_count]
        labels = self._data.given_labels[indices], self._split.shifted_labels[indices]
        return logits.argmax(axis=1), *select_top_k(logits, *labels), *extra
