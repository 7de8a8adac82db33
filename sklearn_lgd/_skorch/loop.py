"""One training run: a single call of the net's own ``fit``, which reports to a trainer."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from skorch import NeuralNet
from skorch.history import History
from torch import nn

from .._constants import Constants
from .._data.dataset import SampleDataset
from .._training.outputs import get_class_scores
from .._training.random_state import get_rng_state, seed_global_rngs, set_rng_state
from .._training.trainer import Trainer
from .._training.weights import ModuleWeights, Snapshot
from .callbacks import (
    NamedCallbacks,
    TransientCallback,
    hold_finished_schedule,
    list_schedulers,
    skip_epochs,
)
from .distributed import broadcast_object, is_distributed
from .inference import list_modules
from .initialization import InitializedNet
from .loaders import build_loader
from .net_state import get_net_state, release_training_memory, scale_learning_rates, set_net_state
from .overrides import has_default_loss
from .patching import patch_attributes
from .training_loader import SkorchBatch, TrainingLoader, build_validation_loader

_FIRST_CALLBACK_NAME = "lgd_first"


class _TrainingFinishedError(Exception):
    """Ends skorch's loop, for which ``KeyboardInterrupt`` must keep meaning an interrupt."""


class TrainingLoop:
    """Connects a net's ``fit`` to a trainer, through a first and a last callback.

    All patches of a net during training are made here. They are removed between epochs, so that
    the user's callbacks see, and save, an ordinary net.

    ``stage`` is recorded in the history, with the evaluator's metrics. ``on_epoch_begin`` and
    ``on_epoch_end`` enclose an epoch and the user's callbacks. The run starts after
    ``skipped_epochs``.
    """

    def __init__(
        self,
        initialized: InitializedNet,
        trainer: Trainer,
        datasets: tuple[SampleDataset, SampleDataset | None],
        callbacks: NamedCallbacks,
        *,
        seed: int,
        min_evaluation_count: int,
        stage: int,
        initial_weights: Snapshot,
        skipped_epochs: Sequence[dict[str, Any]],
        on_epoch_begin: Callable[[], None],
        on_epoch_end: Callable[[TrainingLoop], None],
    ) -> None:
        self.net = initialized.net
        self.trainer = trainer
        self._returns_tensor = initialized.probe.returns_tensor
        self._datasets = datasets
        self._callbacks = callbacks
        self._seed = seed
        self._skipped_epochs = skipped_epochs
        epoch_count = trainer.max_epochs - len(skipped_epochs)
        self._evaluations_per_epoch = math.ceil(min_evaluation_count / epoch_count)
        self._stage = stage
        self._initial_weights = initial_weights
        self._on_epoch_begin = on_epoch_begin
        self._on_epoch_end = on_epoch_end
        self._schedulers = list_schedulers(self.net)
        self._patches, self._warmup = ExitStack(), ExitStack()
        self._batch_count = self._start_epoch = 0
        self._evaluation_steps: set[int] = set()
        self._resumed_state: dict[str, Any] | None = None

    def run(self, state: dict[str, Any] | None = None) -> None:
        """Train, from ``state`` if given, until the trainer is finished or interrupted."""
        net, dataset, callbacks = self.net, self._datasets[0], self._callbacks
        self._resumed_state = state
        if is_distributed(net):
            broadcast = ("lgd_broadcast", _HistoryBroadcast())
            callbacks = [entry for callback in callbacks for entry in (callback, broadcast)]
        first, last = _FirstCallback(self), _LastCallback(self)
        callbacks = [(_FIRST_CALLBACK_NAME, first), *callbacks, ("lgd_last", last)]
        with patch_attributes(net, callbacks_=callbacks), self._patches, self._warmup:
            self._patch(net, warm_start=True)
            try:
                net.fit(dataset, dataset.y)
            except _TrainingFinishedError:
                net.check_data(dataset, dataset.y)
                net.notify("on_train_end", X=dataset, y=dataset.y)

    def state_dict(self) -> dict[str, Any]:
        """Return the state between two epochs, from which :meth:`run` can continue."""
        return {
            "net": get_net_state(self.net, self.trainer.weights, self._callbacks),
            "history": list(self.net.history),
            "trainer": self.trainer.state_dict(),
            "rng": get_rng_state(self.trainer.objective.device),
        }

    def remove_patches(self) -> None:
        """Restore the net's own attributes."""
        self._patches.close()

    def begin_training(self) -> None:
        """Restore the resumed state, and supply the datasets and loaders."""
        self._check_not_rebuilt()
        if (state := self._resumed_state) is not None:
            set_net_state(self.net, self.trainer.weights, self._callbacks, state.pop("net"))
            self.net.history = History(state["history"])
            self.trainer.load_state_dict(state.pop("trainer"))
        else:
            skip_epochs(self.net, self._skipped_epochs)
            self.trainer.epoch = len(self._skipped_epochs)
        self._start_epoch = self.trainer.epoch
        if self.trainer.is_finished:
            raise _TrainingFinishedError
        self._patch(
            self.net,
            get_iterator=self._get_iterator,
            get_split_datasets=lambda *_, **__: self._datasets,
        )

    def prepare_epoch(self) -> None:
        """Run before the user's callbacks begin an epoch."""
        self.remove_patches()
        self._on_epoch_begin()
        if self._resumed_state is not None:
            set_rng_state(self._resumed_state["rng"], self.trainer.objective.device)
            self._resumed_state = None

    def begin_epoch(self) -> None:
        """Run after the user's callbacks, which may load, initialize or freeze weights."""
        net, trainer, objective = self.net, self.trainer, self.trainer.objective
        if trainer.step == 0:
            trainer.load_initial_weights(self._initial_weights)
            seed_global_rngs(self._seed, objective.device)
        trainer.begin_epoch()
        count = self._evaluations_per_epoch
        offsets = {self._batch_count * index // count for index in range(1, count)} - {0}
        self._evaluation_steps = {trainer.step + offset for offset in offsets}
        self._patch(net, get_iterator=self._get_iterator, _set_training=_create_mode_setter(net))
        if isinstance(criterion := net.criterion_, nn.Module):
            self._patch(
                criterion, forward=partial(objective.compute_loss, criterion, criterion.forward)
            )
        if objective.needs_scores:
            self._hook_output(lambda output: objective.settle_batch(get_class_scores(output)))
        if not self._returns_tensor and has_default_loss(net):
            self._hook_output(get_class_scores)

    def begin_step(self, batch: Any) -> None:
        """Run after the user's callbacks, before a training step."""
        self.trainer.objective.begin_step(batch.batch if isinstance(batch, SkorchBatch) else None)
        self.trainer.begin_step()
        step = self.trainer.step + 1
        if self._initial_weights and step < Constants.warmup_steps:
            # A new adaptive optimizer takes steps of full size, which undo part of the training.
            self._warmup.enter_context(
                scale_learning_rates(self.net, step / Constants.warmup_steps)
            )

    def end_step(self) -> None:
        """Run before the user's callbacks, after a training step."""
        self._warmup.close()
        self.trainer.objective.batch = None
        self.trainer.end_step()
        self._hold_finished_schedules()
        if self.trainer.step in self._evaluation_steps:
            _check_loss_is_finite(self.net, self.trainer.epoch)
            self.trainer.evaluate(is_epoch_end=False)

    def evaluate_epoch(self) -> None:
        """Record the metrics before the user's callbacks read the history."""
        self.remove_patches()
        if not self.trainer.step:
            raise ValueError("iterator_train yields no batches; check its sampler.")
        _check_loss_is_finite(self.net, self.trainer.epoch)
        self._hold_finished_schedules()
        metrics = self.trainer.evaluate(is_epoch_end=True).metrics
        for name, value in {"stage": self._stage, **metrics}.items():
            self.net.history.record(name, value)

    def end_epoch(self) -> None:
        """Run after the user's callbacks, so that they see the last epoch too."""
        self._check_not_rebuilt()
        self._on_epoch_end(self)
        # If skorch's loop ends by itself, an overridden fit can run its remaining code.
        is_last_iteration = self.trainer.epoch - self._start_epoch >= self.net.max_epochs
        if self.trainer.is_finished and not is_last_iteration:
            raise _TrainingFinishedError

    def end_training(self) -> None:
        """Give the net its best weights before the user's callbacks see it for the last time."""
        self.remove_patches()
        self.trainer.objective.batch = None
        release_training_memory(self.net)
        self.trainer.load_best_weights()

    def _patch(self, target: object, **attributes: Any) -> None:
        self._patches.enter_context(patch_attributes(target, **attributes))

    def _hook_output(self, function: Callable[[Any], Any]) -> None:
        hook = self.net.module_.register_forward_hook(lambda _, __, output: function(output))
        self._patches.callback(hook.remove)

    def _get_iterator(self, dataset: Any, training: bool = False) -> Any:
        train, valid = self._datasets
        if training and dataset is train:
            loader = TrainingLoader(self.net, train, self.trainer.objective)
            self._batch_count = loader.count_batches() or 0
            return loader
        if not training and valid is not None and dataset is valid:
            return build_validation_loader(self.net, valid)
        return build_loader(self.net, dataset, training, {})

    def _hold_finished_schedules(self) -> None:
        for callback in self._schedulers:
            hold_finished_schedule(callback)

    def _check_not_rebuilt(self) -> None:
        locations = ModuleWeights(list_modules(self.net)).locations
        is_attached = [name for name, _ in self.net.callbacks_[:1]] == [_FIRST_CALLBACK_NAME]
        if not is_attached or locations != self.trainer.weights.locations:
            raise ValueError(
                "The net's layers or callbacks were rebuilt during training, as set_params "
                "and pruning do. Make such changes before fit, or change values in place."
            )


class _FirstCallback(TransientCallback):
    def __init__(self, loop: TrainingLoop) -> None:
        self.loop = loop

    def on_train_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        self.loop.remove_patches()

    def on_epoch_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        self.loop.prepare_epoch()

    def on_batch_end(self, net: NeuralNet, training: bool, **kwargs: Any) -> None:
        if training:
            self.loop.end_step()

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        self.loop.evaluate_epoch()

    def on_train_end(self, net: NeuralNet, **kwargs: Any) -> None:
        self.loop.end_training()


class _LastCallback(TransientCallback):
    def __init__(self, loop: TrainingLoop) -> None:
        self.loop = loop

    def on_train_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        self.loop.begin_training()

    def on_epoch_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        self.loop.begin_epoch()

    def on_batch_begin(self, net: NeuralNet, batch: Any, training: bool, **kwargs: Any) -> None:
        if training:
            self.loop.begin_step(batch)

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        self.loop.end_epoch()


class _HistoryBroadcast(TransientCallback):
    """Gives all ranks one history; otherwise a checkpoint on one rank would block the others."""

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        net.history[-1].update(broadcast_object(net, net.history[-1]))


def _create_mode_setter(net: NeuralNet) -> Callable[[bool], None]:
    """skorch sets the mode of every layer at every step, which is slower than checking it."""
    layers = [layer for module in list_modules(net) for layer in module.modules()]
    set_mode = net._set_training
    # A user-defined train() may have other effects.
    if any(type(layer).train is not nn.Module.train for layer in layers):
        return set_mode

    def set_changed_mode(training: bool = True) -> None:
        for layer in layers:
            if layer.training != training:
                set_mode(training)
                return

    return set_changed_mode


def _check_loss_is_finite(net: NeuralNet, epoch: int) -> None:
    if not math.isfinite(sum(batch.get("train_loss", 0) for batch in net.history[-1]["batches"])):
        raise ValueError(
            f"The training loss became NaN or infinite in epoch {epoch}. Likely causes: too high "
            f"a learning rate (lr={net.lr}), features that are not scaled, an augmentation that "
            "returns NaN, or a criterion that does not suit the module's outputs."
        )
