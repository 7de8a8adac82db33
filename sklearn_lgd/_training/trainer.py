"""The state of one training run, counted in optimizer steps."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Protocol

from .averaging import ExponentialMovingAverage
from .objectives import Objective
from .random_state import preserve_rng_state
from .weights import FrozenValues, ModuleWeights, Snapshot


@dataclass(frozen=True)
class Progress:
    """The time of an evaluation: ``step`` steps are complete, in ``epoch``, counted from 1."""

    epoch: int
    step: int
    is_epoch_end: bool = True


@dataclass(frozen=True)
class EvaluationResult:
    """Whether to keep the evaluated weights, whether to stop, and the metrics to log.

    A stop that is requested within an epoch takes effect at the end of that epoch.
    """

    is_best: bool
    should_stop: bool = False
    metrics: Mapping[str, float] = field(default_factory=dict)


class Evaluator(Protocol):
    """Decides which weights of a run to keep. It may also update the run's objective."""

    def evaluate(self, progress: Progress) -> EvaluationResult:
        """Evaluate the net, which holds the averaged weights if averaging is enabled."""

    def state_dict(self) -> dict[str, Any]:
        """Return the state that :meth:`evaluate` changes, as picklable data."""

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of :meth:`state_dict`."""


class Trainer:
    """Counts steps, averages the weights, evaluates them, and keeps the best.

    The net's own ``fit`` runs the loop, and reports each event to the trainer.
    """

    def __init__(
        self,
        weights: ModuleWeights,
        objective: Objective,
        evaluator: Evaluator,
        *,
        averaging: bool,
        max_epochs: int,
        frozen_values: FrozenValues,
    ) -> None:
        self.weights = weights
        self.objective = objective
        self.evaluator = evaluator
        self.max_epochs = max_epochs
        self.epoch = self.step = 0
        self.should_stop = self.is_finished = False
        self._average = ExponentialMovingAverage(weights) if averaging else None
        self._frozen_values = frozen_values
        self.best_weights: Snapshot = {}
        self._is_last_best = False

    def load_initial_weights(self, snapshot: Snapshot) -> None:
        """Continue from the weights of an earlier run."""
        self._track(list(snapshot))
        self.weights.load(snapshot)

    def begin_epoch(self) -> None:
        """Count an epoch."""
        self.epoch += 1

    def begin_step(self) -> None:
        """Track the parameters that have been unfrozen, before the optimizer changes them."""
        if indices := self.weights.find_unfrozen():
            self._track(indices)

    def end_step(self) -> None:
        """Count a step."""
        self.step += 1
        if self.step == 1:
            self.objective.check_first_step()
        if self._average is not None:
            self._average.step()

    def evaluate(self, is_epoch_end: bool) -> EvaluationResult:
        """Evaluate the current weights, without affecting the training's random numbers."""
        with (
            preserve_rng_state(self.objective.device),
            self._average.apply() if self._average else nullcontext(),
        ):
            result = self.evaluator.evaluate(Progress(self.epoch, self.step, is_epoch_end))
            self.should_stop |= result.should_stop
            self.is_finished = is_epoch_end and (self.should_stop or self.epoch >= self.max_epochs)
            self._is_last_best = self.is_finished and (result.is_best or not self.best_weights)
            if result.is_best and not self.is_finished:
                self.weights.save(self.best_weights, self.weights.tracked)
        return result

    def load_best_weights(self) -> None:
        """Load ``best_weights``: the last ones if a finished run had no best evaluation."""
        if self._is_last_best:
            if self._average is not None:
                self._average.load_into_modules()
            self._average = None
            self.weights.save(self.best_weights, self.weights.tracked)
        self.weights.load(self.best_weights)

    def state_dict(self) -> dict[str, Any]:
        """Return the state of the run, except that of the net itself."""
        return {
            "counters": (self.epoch, self.step),
            "flags": (self.should_stop, self.is_finished, self._is_last_best),
            "tracked": self.weights.tracked,
            "best_weights": self.best_weights,
            "frozen_values": self._frozen_values.values,
            "average": self._average and self._average.state_dict(),
            "objective": self.objective.state_dict(),
            "evaluator": self.evaluator.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of :meth:`state_dict`."""
        self.epoch, self.step = state["counters"]
        self.should_stop, self.is_finished, self._is_last_best = state["flags"]
        self.weights.track(state["tracked"])
        self.best_weights = state["best_weights"]
        self._frozen_values.values.update(state["frozen_values"])
        if self._average is not None:
            self._average.load_state_dict(state["average"])
        self.objective.load_state_dict(state["objective"])
        self.evaluator.load_state_dict(state["evaluator"])

    def _track(self, indices: list[int]) -> None:
        self.weights.enter_training_mode()
        added = self.weights.track(indices)
        if self._average is not None:
            self._average.add(added)
        self._frozen_values.save(self.weights, added)
        if self.best_weights:
            self.weights.save(self.best_weights, added)
