"""Classify the user's callbacks, and adapt them to a fit that has several training runs."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from skorch import NeuralNet, callbacks
from skorch.callbacks import Callback
from skorch.history import History
from torch.optim.lr_scheduler import OneCycleLR, ReduceLROnPlateau

from .patching import patch_attributes

type NamedCallbacks = list[tuple[str, Any]]

#: Callbacks that hold a connection or a file. Copies of a net share those.
LOGGERS = (
    callbacks.MlflowLogger,
    callbacks.NeptuneLogger,
    callbacks.SacredLogger,
    callbacks.TensorBoard,
    callbacks.WandbLogger,
)
#: Callbacks that see a whole fit as one training run.
_FIT_CALLBACKS = (*LOGGERS, callbacks.TrainEndCheckpoint)
#: Callbacks that auxiliary runs, such as those of cross-validation, leave out.
_REPORTING_CALLBACKS = (
    *_FIT_CALLBACKS,
    callbacks.Checkpoint,
    callbacks.PrintLog,
    callbacks.ProgressBar,
)
_SCORING_CALLBACKS = (callbacks.BatchScoring, callbacks.EpochScoring)
_STEP_EVENTS = ("on_epoch_begin", "on_batch_begin", "on_grad_computed", "on_batch_end")


def list_callbacks(net: NeuralNet) -> list[Any]:
    """Return the entries of the net's ``callbacks`` parameter."""
    return [] if net.callbacks in (None, "disable") else list(net.callbacks)


def get_callback(entry: Any) -> Any:
    """Return the instance or class in an entry, which may be a (name, callback) pair."""
    return entry[1] if isinstance(entry, tuple | list) else entry


def is_callback_of_type(entry: Any, callback_type: type | tuple[type, ...]) -> bool:
    """Return whether an entry holds an instance or a subclass of ``callback_type``."""
    callback = get_callback(entry)
    return issubclass(callback if isinstance(callback, type) else type(callback), callback_type)


def remove_early_stopping(net: NeuralNet) -> None:
    """Prevent an initialized net's callbacks from stopping it or replacing its weights."""

    def is_early_stopping(entry: Any) -> bool:
        return is_callback_of_type(entry, callbacks.EarlyStopping)

    if names := [entry[0] for entry in net.callbacks_ if is_early_stopping(entry)]:
        net.callbacks_ = [entry for entry in net.callbacks_ if not is_early_stopping(entry)]
        net.callbacks = [entry for entry in list_callbacks(net) if not is_early_stopping(entry)]
        for key in list(vars(net)):
            if key.startswith("callbacks__") and key.split("__")[1] in names:
                del vars(net)[key]
    for _, callback in net.callbacks_:
        if isinstance(callback, callbacks.Checkpoint):
            callback.load_best = False


def list_schedulers(net: NeuralNet) -> list[callbacks.LRScheduler]:
    """Return the net's initialized scheduler callbacks."""
    return [entry[1] for entry in net.callbacks_ if isinstance(entry[1], callbacks.LRScheduler)]


def has_fixed_schedule(net: NeuralNet) -> bool:
    """Return whether the learning rate is a function of time, unlike ``ReduceLROnPlateau``'s."""
    policies = [callback.policy_ for callback in list_schedulers(net)]
    return not all(isinstance(p, type) and issubclass(p, ReduceLROnPlateau) for p in policies)


def hold_finished_schedule(callback: callbacks.LRScheduler) -> None:
    """Repeat the last step of a ``OneCycleLR``, which raises beyond ``total_steps``.

    A schedule that was sized for skorch's default ``train_split`` is too short for all samples.
    """
    scheduler = callback.lr_scheduler_
    if isinstance(scheduler, OneCycleLR):
        scheduler.last_epoch = min(scheduler.last_epoch, scheduler.total_steps - 2)


def skip_epochs(net: NeuralNet, epochs: Sequence[dict[str, Any]]) -> None:
    """Add ``epochs`` of another run to the history, and replay them for schedules and freezing.

    A scheduler callback decides for itself at which events it steps.
    """
    schedulers = [
        s for s in list_schedulers(net) if not isinstance(s.lr_scheduler_, ReduceLROnPlateau)
    ]

    def notify_schedulers(event: str, **kwargs: Any) -> None:
        for callback in schedulers:
            hold_finished_schedule(callback)
            getattr(callback, event)(net, **kwargs)

    # torch warns about a scheduler step that precedes the first optimizer step.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for epoch in epochs:
            net.history.append(epoch | {"batches": []})
            for _, callback in net.callbacks_:
                if isinstance(callback, callbacks.ParamMapper):
                    callback.on_epoch_begin(net)
            notify_schedulers("on_epoch_begin", dataset_train=None, dataset_valid=None)
            for batch in epoch["batches"]:
                net.history[-1]["batches"].append(dict(batch))
                for event in ("on_batch_begin", "on_batch_end"):
                    notify_schedulers(event, batch=None, training="train_loss" in batch)
            notify_schedulers("on_epoch_end", dataset_train=None, dataset_valid=None)


class TransientCallback(Callback):
    """A callback of this package, which a pickle of the net holds as one that does nothing."""

    def __reduce__(self) -> Any:
        return Callback, ()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Hide the attributes from the net's ``get_params``."""
        return {}


class _PatchingProxy:
    """Runs some events of ``callback`` under patches of the net, and ignores other events."""

    def __init__(
        self,
        callback: Callback,
        get_patches: Callable[[NeuralNet], dict[str, Any]],
        events: tuple[str, ...],
    ) -> None:
        self.callback = callback
        self.get_patches = get_patches
        self.events = events

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("on_"):
            return getattr(self.callback, name)

        def notify(net: NeuralNet, **kwargs: Any) -> None:
            is_overridden = getattr(type(self.callback), name) is not getattr(Callback, name)
            if name in self.events and is_overridden:
                with patch_attributes(net, **self.get_patches(net)):
                    getattr(self.callback, name)(net, **kwargs)

        return notify

    def __reduce__(self) -> Any:
        return object.__new__, (type(self.callback),), vars(self.callback)


class CallbackAdapter:
    """Adapts the callbacks of each run of one fit.

    Loggers and ``TrainEndCheckpoint`` begin and end once, and see one history with increasing
    epochs. With ``class_count`` set, scorers see that many outputs, without the abstention one.
    """

    def __init__(self, class_count: int | None) -> None:
        self._class_count = class_count
        self._skipped_epoch_count = 0
        self._fit_callbacks: dict[str, Callback] = {}
        self._finished_epochs: list[dict[str, Any]] = []

    def adapt_callbacks(
        self, net: NeuralNet, is_auxiliary: bool, skipped_epoch_count: int
    ) -> NamedCallbacks:
        """Return the callbacks for the run of ``net``; see :func:`skip_epochs`."""
        self._skipped_epoch_count = skipped_epoch_count
        adapted: NamedCallbacks = []
        for name, callback in net.callbacks_:
            if _is_silent(callback, net) or (
                is_auxiliary and isinstance(callback, _REPORTING_CALLBACKS)
            ):
                continue
            if isinstance(callback, _FIT_CALLBACKS):
                first_events = () if name in self._fit_callbacks else ("on_train_begin",)
                callback = _PatchingProxy(
                    self._fit_callbacks.setdefault(name, callback),
                    lambda net: {"history_": self._concatenate_history(net)},
                    (*first_events, *_STEP_EVENTS, "on_epoch_end"),
                )
            elif self._class_count is not None and isinstance(callback, _SCORING_CALLBACKS):
                events = ("on_train_begin", *_STEP_EVENTS, "on_epoch_end", "on_train_end")
                callback = _PatchingProxy(callback, self._hide_abstention_output, events)
            adapted.append((name, callback))
        return adapted

    def end_run(self, net: NeuralNet) -> None:
        """Add the epochs of a run that is not auxiliary to the fit's history."""
        self._finished_epochs = list(self._concatenate_history(net))

    def end_fit(self, net: NeuralNet) -> None:
        """End the callbacks that span the fit; ``net`` holds the final weights."""
        with patch_attributes(net, history_=History(self._finished_epochs)):
            for callback in self._fit_callbacks.values():
                callback.on_train_end(net, X=None, y=None)

    def _concatenate_history(self, net: NeuralNet) -> History:
        offset = len(self._finished_epochs)
        rows = enumerate(net.history[self._skipped_epoch_count :], start=offset + 1)
        current_epochs = [row | {"epoch": epoch} for epoch, row in rows]
        return History(self._finished_epochs + current_epochs)

    def _hide_abstention_output(self, net: NeuralNet) -> dict[str, Any]:
        def predict_proba(X: Any) -> np.ndarray:
            scores = type(net).predict_proba(net, X)[:, : self._class_count]
            return scores if (scores < 0).any() else scores / scores.sum(axis=1, keepdims=True)

        return {"predict_proba": predict_proba}


def _is_silent(callback: Callback, net: NeuralNet) -> bool:
    """``PrintLog`` formats its table even if it does not print it."""
    return type(callback) is callbacks.PrintLog and callback.sink is print and not net.verbose
