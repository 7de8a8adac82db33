"""Plot the metrics of epoch selection."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.lines import Line2D

from .._estimators.unwrap import find_detector
from .plotting import escape_mathtext, get_or_create_axes

_BEST_EPOCH_STYLE: dict[str, Any] = {"color": "0.3", "linestyle": ":"}
# One row, in the margin above the curves.
_LEGEND_STYLE: dict[str, Any] = {
    "loc": "upper center",
    "ncols": 3,
    "fontsize": "small",
    "handlelength": 1.2,
    "columnspacing": 1,
}
_ACCURACY_LABELS = {
    "leftover_acc": "leftover",
    "original_acc": "reverse, original label",
    "reverse_acc": "reverse, shifted label",
}


class LoRCurveDisplay:
    """The accuracies and the score by epoch, with the best epoch marked.

    The upper panel has the three accuracies. The lower has the selection
    score, and the paper's LoR on a log axis, since it can exceed 100.
    Create one with :meth:`from_estimator`.

    Parameters
    ----------
    history : dict of arrays
        As the ``history_`` of :class:`LGDClassifier`.
    best_epoch : int
        The epoch to mark.
    name : str, default=None
        A title.

    Attributes
    ----------
    ax_, score_ax_ : matplotlib Axes
        The upper and the lower panel.
    lor_ax_ : matplotlib Axes
        The log axis of the lower panel. It is `score_ax_` where LoR is the score.
    figure_ : matplotlib Figure
        The figure that holds them.
    lines_ : dict of matplotlib Line2D
        The curves, under their keys in `history`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn_lgd import LGDClassifier, LoRCurveDisplay
    >>> model = LGDClassifier(random_state=0).fit(*make_blobs(300, random_state=0))
    >>> display = LoRCurveDisplay.from_estimator(model, name="Blobs")
    """

    def __init__(
        self, *, history: Mapping[str, Any], best_epoch: int, name: str | None = None
    ) -> None:
        self.history = history
        self.best_epoch = best_epoch
        self.name = name

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, name: str | None = None, ax: Axes | None = None
    ) -> Self:
        """Plot the selection history of a fitted model.

        Parameters
        ----------
        estimator : fitted classifier
            A classifier that selected its epoch by label shifting, or a pipeline,
            search or other classifier of this package around one.
        name : str, default=None
            A title.
        ax : matplotlib Axes, default=None
            The subplot to split into the two panels. `None` makes a new figure.

        Returns
        -------
        display : LoRCurveDisplay
            The display, plotted.
        """
        classifier = find_detector(estimator)
        if len(classifier.reverse_indices_) == 0:
            raise ValueError(
                f"estimator shifted no labels (beta={classifier.beta!r}), so it has no LoR curve. "
                "Fit it with beta > 0."
            )
        history, best_epoch = classifier.history_, classifier.best_epoch_
        return cls(history=history, best_epoch=best_epoch, name=name).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            The subplot to split into the two panels. `None` makes a new figure.

        Returns
        -------
        display : LoRCurveDisplay
            This display.
        """
        self.ax_, self.score_ax_ = _split_axes(get_or_create_axes(ax, type(self).__name__))
        self.figure_ = self.ax_.figure
        self.lines_: dict[str, Any] = {}
        self._plot_accuracies()
        self._plot_scores()
        return self

    def _plot_accuracies(self) -> None:
        for key, label in _ACCURACY_LABELS.items():
            self._plot_column(self.ax_, key, label=label)
        self.ax_.axvline(self.best_epoch, **_BEST_EPOCH_STYLE)
        self.ax_.set(ylabel="Accuracy", ylim=(-0.03, 1.2), yticks=np.linspace(0, 1, 6))
        self.ax_.tick_params(labelbottom=False)
        self.ax_.legend(**_LEGEND_STYLE)
        if self.name is not None:
            self.ax_.set_title(escape_mathtext(self.name))

    def _plot_scores(self) -> None:
        ax = self.lor_ax_ = self.score_ax_
        handles = []
        if not np.array_equal(self.history["score"], self.history["lor"]):
            handles += [self._plot_column(ax, "score", label="score", color="C3")]
            ax.set(ylabel="Score", ymargin=0.35)
            self.lor_ax_ = ax.twinx()
        handles += [self._plot_column(self.lor_ax_, "lor", label="LoR", color="C4")]
        self.lor_ax_.set_yscale("log", base=2)
        low, high = self.lor_ax_.get_ylim()
        low = min(1, low)
        self.lor_ax_.set(ylabel="LoR", ylim=(low, high * (high / low) ** 0.3))
        self.lor_ax_.yaxis.set_major_formatter("{x:g}")
        label = f"best epoch: {self.best_epoch}"
        handles += [ax.axvline(self.best_epoch, **_BEST_EPOCH_STYLE, label=label)]
        ax.set_xlabel("Epoch")
        ax.locator_params("x", integer=True, min_n_ticks=1)
        self.lor_ax_.legend(handles=handles, **_LEGEND_STYLE)

    def _plot_column(self, ax: Axes, key: str, **style: Any) -> Line2D:
        epochs = self.history["epoch"]
        is_best = np.equal(epochs, self.best_epoch).tolist()
        (self.lines_[key],) = ax.plot(
            epochs, self.history[key], marker="o", markevery=is_best, **style
        )
        return self.lines_[key]


def _split_axes(ax: Axes) -> tuple[Axes, Axes]:
    """Shrink a subplot, and add a panel below it in the same grid cell."""
    subplot_spec = ax.get_subplotspec()
    if subplot_spec is None:
        raise ValueError(f"ax must be a subplot, such as plt.subplots() returns; got {ax!r}.")
    grid = subplot_spec.subgridspec(2, 1, height_ratios=[3, 2], hspace=0.08)
    ax.set_subplotspec(grid[0])
    return ax, ax.figure.add_subplot(grid[1], sharex=ax)
