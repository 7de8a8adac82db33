"""The training runs of one fit, each on a new copy of the user's net."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from skorch import NeuralNet

from .._data.dataset import SampleDataset
from .._training.checkpoint import CheckpointStore
from .._training.objectives import Objective
from .._training.random_state import seed_global_rngs
from .._training.trainer import EvaluationResult, Evaluator, Progress, Trainer
from .._training.weights import FrozenValues, Snapshot
from .callbacks import CallbackAdapter
from .distributed import broadcast_object, broadcast_tensors, get_device, isolate_accelerator
from .inference import evaluation_mode
from .initialization import InitializedNet
from .loop import TrainingLoop
from .pickling import make_portable
from .predictor import NetPredictor
from .validation import create_validation_set


class RunMonitor(Protocol):
    """Observes the runs of a fit."""

    def report_run(self, name: str, max_epochs: int) -> AbstractContextManager[None]:
        """Return the context of a run."""

    def begin_epoch(self) -> None:
        """Observe the start of an epoch."""

    def end_epoch(self, net: InitializedNet) -> bool:
        """Observe the evaluated net, and return whether to stop the run."""


@dataclass(frozen=True, eq=False)
class TrainedWeights:
    """The outcome of a run: the best weights, without frozen parameters, and the history.

    ``is_stop_requested`` is whether the monitor ended the run.
    """

    snapshot: Snapshot
    history: Any
    is_stop_requested: bool = False


class TrainingInterrupted(KeyboardInterrupt):
    """A run was interrupted; ``result`` holds its best outcome so far, if it has one."""

    def __init__(self, result: Any) -> None:
        super().__init__()
        self.result = result


class NetRunner(NetPredictor):
    """Trains copies of ``estimator`` on one data set, one run after another.

    Only one copy exists at a time. Every copy is initialized from the same seed, so that their
    frozen parameters are equal, and any run's :class:`TrainedWeights` can be loaded into the
    current one. Labels are indices into ``classes``. Only rank 0 has a ``checkpoint``.
    """

    def __init__(
        self,
        estimator: NeuralNet,
        data: Any,
        classes: np.ndarray,
        *,
        seed: int,
        abstains: bool = False,
        subset: np.ndarray | None = None,
        checkpoint: CheckpointStore | None = None,
        monitor: RunMonitor | None = None,
    ) -> None:
        self.max_epochs: int = estimator.max_epochs
        self.seed = seed
        self._estimator = estimator
        self._checkpoint = checkpoint
        self._monitor = monitor
        self._initialize_net = partial(
            InitializedNet, estimator, data, classes, abstains=abstains, subset=subset
        )
        self._run_count = self._stage_count = 0
        self._metric_defaults: dict[str, float] = {}
        self._frozen_values = FrozenValues()
        self._is_trained = False
        self._replace_net({})
        self._callbacks = CallbackAdapter(len(self.current.net_classes) if abstains else None)

    def train(
        self,
        name: str,
        objective: Objective,
        evaluator: Evaluator,
        *,
        sample_indices: np.ndarray,
        validation_indices: np.ndarray,
        given_labels: np.ndarray,
        averaging: bool,
        max_epochs: int | None = None,
        min_evaluation_count: int = 1,
        initial_weights: TrainedWeights | None = None,
        initial_epoch: int = 0,
        is_auxiliary: bool = False,
    ) -> TrainedWeights:
        """Train a new copy on ``sample_indices``, and leave it with its best weights.

        A net with a ``train_split`` validates on ``validation_indices``. If ``max_epochs`` is
        below ``min_evaluation_count``, the evaluator is also called within epochs. An auxiliary
        run is hidden from loggers and checkpoint callbacks. With ``initial_epoch``, the run takes
        that many epochs from the history of ``initial_weights``, and continues their schedule.
        """
        snapshot = initial_weights.snapshot if initial_weights else {}
        if self._is_trained:
            self._replace_net(snapshot)
        current, self._is_trained = self.current, True
        net, run_index, monitor = current.net, self._run_count, self._monitor
        self._run_count += 1
        self._stage_count += not is_auxiliary
        max_epochs = min(max_epochs or self.max_epochs, self.max_epochs)
        dataset = SampleDataset(current.features, sample_indices, objective.targets.labels)
        validation_set = create_validation_set(current, dataset, validation_indices, given_labels)
        run_evaluator = _RunEvaluator(evaluator, current, monitor, self._metric_defaults)
        with (
            monitor.report_run(name, max_epochs - initial_epoch) if monitor else nullcontext(),
            isolate_accelerator(net, self._accelerator_state),
        ):
            trainer = Trainer(
                current.weights,
                objective,
                run_evaluator,
                averaging=averaging,
                max_epochs=max_epochs,
                frozen_values=self._frozen_values,
            )
            loop = TrainingLoop(
                current,
                trainer,
                (dataset, validation_set),
                self._callbacks.adapt_callbacks(net, is_auxiliary, initial_epoch),
                seed=self.seed + self._run_count,
                min_evaluation_count=min_evaluation_count,
                stage=0 if is_auxiliary else self._stage_count,
                initial_weights=snapshot,
                skipped_epochs=initial_weights.history[:initial_epoch] if initial_weights else [],
                on_epoch_begin=monitor.begin_epoch if monitor else lambda: None,
                on_epoch_end=partial(self._save_checkpoint, run_index),
            )
            state = self._checkpoint.load(run_index) if self._checkpoint else None
            loop.run(broadcast_object(net, state))
        result = TrainedWeights(trainer.best_weights, net.history, run_evaluator.is_stop_requested)
        self._frozen_values.add_snapshot(result.snapshot)
        if not is_auxiliary:
            self._callbacks.end_run(net)
        if not trainer.is_finished:
            # skorch swallows the interrupt, and a search would continue with this model.
            raise TrainingInterrupted(result if result.snapshot else None)
        return result

    def load_weights(self, weights: TrainedWeights) -> None:
        """Make the current net that of an earlier run."""
        if not hasattr(self, "current"):  # An interrupt arrived within _replace_net.
            self._replace_net({})
        self.current.weights.load(self._frozen_values.values | weights.snapshot)
        self.current.net.history = weights.history
        self._is_trained = True

    def finish(self) -> InitializedNet:
        """End the fit, and return the current net in evaluation mode."""
        with evaluation_mode(self.current.net), isolate_accelerator(self.current.net, {}):
            self._callbacks.end_fit(self.current.net)
        make_portable(self.current.net)
        return self.current

    def _replace_net(self, snapshot: Snapshot) -> None:
        """Release the current net, seed the global generators, and initialize a new copy."""
        vars(self).pop("current", None)
        self._accelerator_state: dict[str, Any] = {}
        seed_global_rngs(self.seed, get_device(self._estimator))
        with isolate_accelerator(self._estimator, self._accelerator_state):
            self.current = self._initialize_net(snapshot=snapshot)
        self._is_trained = False

    def _save_checkpoint(self, run_index: int, loop: TrainingLoop) -> None:
        if self._checkpoint is not None:
            self._checkpoint.save(run_index, loop.state_dict())


@dataclass
class _RunEvaluator:
    """Wraps a stage's evaluator: all ranks evaluate one net, and all runs log the same metrics."""

    evaluator: Evaluator
    current: InitializedNet
    monitor: RunMonitor | None
    metric_defaults: dict[str, float]
    is_stop_requested: bool = False

    def evaluate(self, progress: Progress) -> EvaluationResult:
        weights = self.current.weights
        broadcast_tensors(self.current.net, (weights[index] for index in weights.tracked))
        result = self.evaluator.evaluate(progress)
        self.metric_defaults.update(dict.fromkeys(result.metrics, math.nan))
        if progress.is_epoch_end and self.monitor is not None:
            self.is_stop_requested = self.monitor.end_epoch(self.current)
        return EvaluationResult(
            result.is_best,
            result.should_stop or self.is_stop_requested,
            self.metric_defaults | dict(result.metrics),
        )

    def state_dict(self) -> dict[str, Any]:
        return {
            "evaluator": self.evaluator.state_dict(),
            "metric_defaults": self.metric_defaults,
            "is_stop_requested": self.is_stop_requested,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.evaluator.load_state_dict(state["evaluator"])
        self.metric_defaults.update(state["metric_defaults"])
        self.is_stop_requested = state["is_stop_requested"]
