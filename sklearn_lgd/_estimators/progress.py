"""Report the progress of a fit to a progress bar and to scikit-learn's callbacks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from sklearn import get_config
from sklearn.callback import CallbackContext
lazy from tqdm.auto import tqdm

from .._skorch.cloning import copy_fitted_net
from .._skorch.initialization import InitializedNet


class FitMonitor:
    """Reports each training run as a subtask of ``context``, and each epoch as one of the run.

    ``get_attributes`` returns the attributes with which ``estimator`` predicts with a net.
    """

    def __init__(
        self,
        estimator: Any,
        context: CallbackContext,
        X: Any,
        y: Any,
        sample_weight: Any,
        get_attributes: Callable[[InitializedNet], dict[str, Any]],
    ) -> None:
        self._context = self._run_context = self._epoch_context = context
        self._is_verbose = bool(estimator.verbose)
        # With metadata routing, sample_weight was requested by the classifier, not by a callback.
        is_passed = sample_weight is not None and not get_config()["enable_metadata_routing"]
        metadata = {"sample_weight": sample_weight} if is_passed else None
        self._arguments = {"estimator": estimator, "X": X, "y": y, "metadata": metadata}
        self._get_attributes = get_attributes
        self._progress_bar: Any = None

    def begin_fit(self) -> None:
        """Report the start of the fit."""
        self._context.call_on_fit_task_begin(**self._arguments)

    def end_fit(self) -> None:
        """Report the end of the fit, when the estimator has its fitted attributes."""
        self._context.call_on_fit_task_end(**self._arguments, reconstruction_attributes={})

    @contextmanager
    def report_run(self, name: str, max_epochs: int) -> Iterator[None]:
        """Report the block as a training run."""
        self._run_context = self._context.subcontext(task_name=name, max_subtasks=max_epochs)
        self._run_context.call_on_fit_task_begin(**self._arguments)
        options = {"desc": name, "total": max_epochs, "unit": "epoch"}
        with tqdm(**options) if self._is_verbose else nullcontext() as self._progress_bar:
            yield
        self._run_context.call_on_fit_task_end(**self._arguments)

    def begin_epoch(self) -> None:
        """Report the start of an epoch."""
        self._epoch_context = self._run_context.subcontext(task_name="epoch")
        self._epoch_context.call_on_fit_task_begin(**self._arguments)

    def end_epoch(self, net: InitializedNet) -> bool:
        """Report the end of an epoch, and return whether a callback requests a stop."""
        if self._progress_bar is not None:
            self._progress_bar.update()

        def copy_attributes() -> dict[str, Any]:
            return self._get_attributes(net) | {"estimator_": copy_fitted_net(net.net)}

        return self._epoch_context.call_on_fit_task_end(
            **self._arguments, reconstruction_attributes=copy_attributes
        )
