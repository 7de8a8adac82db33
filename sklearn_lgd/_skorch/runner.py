"""The interface through which the stages of a fit train and evaluate the user's net."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from skorch import NeuralNet

from .._data.dataset import SampleDataset
from .._training.checkpoint import CheckpointStore
from .._training.objectives import Objective
from .._training.random_state import seed_global_rngs
from .._training.trainer import EvaluationResult, Evaluator, Progress, Trainer
from .._training.weights import Snapshot
from .callbacks import CallbackAdapter, has_fixed_schedule
from .distributed import (
    broadcast_object,
    broadcast_tensors,
    get_device,
    is_main_process,
    isolate_accelerator,
)
from .inference import BatchReducer, evaluation_mode, predict_in_batches
from .initialization import InitializedNet
from .loaders import is_default_loader
from .loop import TrainingLoop
from .pickling import make_portable
from .validation import create_validation_set

#: Called with a run's name and epoch limit. The context's value is called after each epoch, with
#: the evaluated net, and returns whether to stop the run.
type RunMonitor = Callable[[str, int], AbstractContextManager[Callable[[InitializedNet], bool]]]

#: A schedule has ended when the learning rate is below this fraction of its maximum.
_DECAYED_FRACTION = 0.1


@dataclass(frozen=True, eq=False)
class TrainedWeights:
    """The outcome of a run: the best weights, without frozen parameters, and the history."""

    snapshot: Snapshot
    history: Any
    has_decayed_schedule: bool


class TrainingInterrupted(KeyboardInterrupt):
    """A run was interrupted; ``result`` holds its best outcome so far, if it has one."""

    def __init__(self, result: Any) -> None:
        super().__init__()
        self.result = result


class NetRunner:
    """Trains copies of ``estimator`` on one data set, one run after another.

    Only one copy exists at a time. Every copy is initialized from the same seed, so that their
    frozen parameters are equal, and any run's :class:`TrainedWeights` can be loaded into the
    current one. Labels are indices into ``classes``.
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
        monitor: RunMonitor = lambda *_: nullcontext(lambda _: False),
    ) -> None:
        self.max_epochs: int = estimator.max_epochs
        self._estimator = estimator
        self._seed = seed
        self._checkpoint = checkpoint
        self._monitor = monitor
        self._arguments = (estimator, data, classes)
        self._options: dict[str, Any] = {"abstains": abstains, "subset": subset}
        self._current: InitializedNet | None = None
        self._registries: dict[str, list[Any]] = {}
        self._is_trained = False
        self._run_count = self._stage_count = 0
        self._metric_defaults: dict[str, float] = {}
        self._results: WeakValueDictionary[int, TrainedWeights] = WeakValueDictionary()
        self._callbacks = CallbackAdapter(len(self.current.net_classes) if abstains else None)

    @property
    def current(self) -> InitializedNet:
        """The current copy of the net."""
        if self._current is None:
            seed_global_rngs(self._seed, get_device(self._estimator))
            with isolate_accelerator(self._estimator, self._registries):
                self._current = InitializedNet(*self._arguments, **self._options)
        return self._current

    @property
    def sample_shape(self) -> tuple[int, ...] | None:
        """The shape of one sample, or ``None`` if the input is not one tensor."""
        return self.current.probe.sample_shape

    @property
    def supports_mixup(self) -> bool:
        """Whether an interpolation of two samples is a valid input."""
        return self.sample_shape is not None and not self.current.features.keep_integers

    @property
    def has_schedule(self) -> bool:
        """Whether the learning rate follows a schedule over all of ``max_epochs``."""
        return has_fixed_schedule(self.current.net)

    @property
    def has_sampler(self) -> bool:
        """Whether the net has a sampler instance, which assumes a fixed number of samples."""
        options = self._estimator.get_params_for("iterator_train")
        return any(options.get(name) is not None for name in ("sampler", "batch_sampler"))

    @property
    def may_reweight_classes(self) -> bool:
        """Whether class weights, a sampler or a user-defined loader may bias the class prior."""
        net = self.current.net
        weights = [getattr(net.criterion_, name, None) for name in ("weight", "pos_weight")]
        has_weights = any(weight is not None for weight in weights)
        return has_weights or self.has_sampler or not is_default_loader(net, training=True)

    def predict_in_batches(
        self, sample_indices: np.ndarray, reduce_batch: BatchReducer
    ) -> list[np.ndarray]:
        """Reduce the current net's logits for the sorted training ``sample_indices``."""
        current = self.current
        arguments = (current.output_spec, current.evaluation_loader, sample_indices, reduce_batch)
        return broadcast_object(current.net, predict_in_batches(current.net, *arguments))

    def predict_mixtures(
        self, sample_indices: np.ndarray, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Return the logits of samples, of a random partner of each, and of their midpoints."""
        current, batches = self.current, []
        batch_count = math.ceil(len(sample_indices) / current.output_spec.batch_size)
        with evaluation_mode(current.net):
            for indices in np.array_split(sample_indices, batch_count):
                loader = current.evaluation_loader.iterate_batches(np.sort(indices), len(indices))
                inputs = torch.cat([inputs for inputs, _ in loader])
                partners = rng.permutation(len(indices))
                mixed_inputs = (inputs + inputs[torch.from_numpy(partners)]) / 2
                logits, mixed_logits = (
                    current.output_spec.compute_logits(current.net, X).cpu().numpy()
                    for X in (inputs, mixed_inputs)
                )
                batches.append((logits, logits[partners], mixed_logits))
        arrays = [np.concatenate(parts) for parts in zip(*batches, strict=True)]
        return broadcast_object(current.net, arrays)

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
        if self._is_trained:
            self._current, self._registries = None, {}
        current, self._is_trained = self.current, True
        net, run_index = current.net, self._run_count
        self._run_count += 1
        self._stage_count += not is_auxiliary
        max_epochs = min(max_epochs or self.max_epochs, self.max_epochs)
        dataset = SampleDataset(current.features, sample_indices, objective.targets.labels)
        validation_set = create_validation_set(current, dataset, validation_indices, given_labels)
        with (
            self._monitor(name, max_epochs - initial_epoch) as report_epoch,
            isolate_accelerator(net, self._registries),
        ):
            trainer = Trainer(
                current.weights,
                objective,
                _RunEvaluator(evaluator, current, report_epoch, self._metric_defaults),
                averaging=averaging,
                max_epochs=max_epochs,
                retained_snapshots=self._list_retained_snapshots(),
            )
            loop = TrainingLoop(
                current,
                trainer,
                (dataset, validation_set),
                self._callbacks.adapt_callbacks(net, is_auxiliary, initial_epoch),
                seed=self._seed + self._run_count,
                min_evaluation_count=min_evaluation_count,
                stage=0 if is_auxiliary else self._stage_count,
                initial_weights=initial_weights.snapshot if initial_weights else {},
                skipped_epochs=initial_weights.history[:initial_epoch] if initial_weights else [],
                on_epoch_end=partial(self._save_checkpoint, run_index),
            )
            loop.run(self._load_checkpoint(run_index))
        is_decayed = loop.learning_rate <= _DECAYED_FRACTION * loop.max_learning_rate
        result = TrainedWeights(trainer.best_weights, net.history, self.has_schedule and is_decayed)
        self._results[run_index] = result
        if not is_auxiliary:
            self._callbacks.end_run(net)
        if not trainer.is_finished:
            # skorch swallows the interrupt, and a search would continue with this model.
            raise TrainingInterrupted(result if result.snapshot else None)
        return result

    def load_weights(self, weights: TrainedWeights) -> None:
        """Make the current net that of an earlier run."""
        self.current.weights.load(weights.snapshot)
        self.current.net.history = weights.history
        self._is_trained = True

    def finish(self) -> InitializedNet:
        """End the fit, and return the current net in evaluation mode."""
        with evaluation_mode(self.current.net), isolate_accelerator(self.current.net, {}):
            self._callbacks.end_fit(self.current.net)
        make_portable(self.current.net)
        return self.current

    def _list_retained_snapshots(self) -> dict[int, Snapshot]:
        return {run_index: result.snapshot for run_index, result in self._results.items()}

    def _save_checkpoint(self, run_index: int, loop: TrainingLoop) -> None:
        if self._checkpoint is not None and is_main_process(loop.net):
            state = {"loop": loop.state_dict(), "metric_defaults": self._metric_defaults}
            self._checkpoint.save(run_index, state)

    def _load_checkpoint(self, run_index: int) -> dict[str, Any] | None:
        if self._checkpoint is None:
            return None
        net = self.current.net
        state = self._checkpoint.load(run_index) if is_main_process(net) else None
        if (state := broadcast_object(net, state)) is None:
            return None
        self._metric_defaults.update(state["metric_defaults"])
        return state["loop"]


@dataclass
class _RunEvaluator:
    """Wraps a stage's evaluator: all ranks evaluate one net, and all runs log the same metrics."""

    evaluator: Evaluator
    current: InitializedNet
    report_epoch: Callable[[InitializedNet], bool]
    metric_defaults: dict[str, float]

    def evaluate(self, progress: Progress) -> EvaluationResult:
        weights = self.current.weights
        broadcast_tensors(self.current.net, (weights[index] for index in weights.tracked))
        result = self.evaluator.evaluate(progress)
        self.metric_defaults.update(dict.fromkeys(result.metrics, math.nan))
        is_stop_requested = progress.is_epoch_end and self.report_epoch(self.current)
        return EvaluationResult(
            result.is_best,
            result.should_stop or is_stop_requested,
            self.metric_defaults | dict(result.metrics),
        )

    def state_dict(self) -> dict[str, Any]:
        return self.evaluator.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.evaluator.load_state_dict(state)
