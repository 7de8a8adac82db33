"""Report the progress of a fit to a progress bar and to scikit-learn's callbacks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from sklearn.callback import CallbackContext
lazy from tqdm.auto import tqdm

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
        get_attributes: Callable[[InitializedNet], dict[str, Any]],
    ) -> None:
        self._context = context
        self._is_verbose = bool(estimator.verbose)
        self._arguments = {"estimator": estimator, "X": X, "y": y}
        self._get_attributes = get_attributes

    def begin_fit(self) -> None:
        """Report the start of the fit."""
        self._context.call_on_fit_task_begin(**self._arguments)

    def end_fit(self) -> None:
        """Report the end of the fit, when the estimator has its fitted attributes."""
        self._context.call_on_fit_task_end(**self._arguments, reconstruction_attributes={})

    @contextmanager
    def monitor_run(self, name: str, max_epochs: int) -> Iterator[Callable[[InitializedNet], bool]]:
        """Yield a function to call after each epoch, which returns whether to stop the run."""
        run_context = self._context.subcontext(task_name=name, max_subtasks=max_epochs)
        run_context.call_on_fit_task_begin(**self._arguments)

        def report_epoch(net: InitializedNet) -> bool:
            if progress_bar is not None:
                progress_bar.update()
            epoch_context = run_context.subcontext(task_name="epoch")
            epoch_context.call_on_fit_task_begin(**self._arguments)
            return epoch_context.call_on_fit_task_end(
                **self._arguments, reconstruction_attributes=lambda: self._get_attributes(net)
            )

        options = {"desc": name, "total": max_epochs, "unit": "epoch"}
        with tqdm(**options) if self._is_verbose else nullcontext() as progress_bar:
            yield report_epoch
        run_context.call_on_fit_task_end(**self._arguments)
