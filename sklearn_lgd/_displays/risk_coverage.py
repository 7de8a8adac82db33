"""Plot the selective risk against the coverage."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from .._estimators.selective import predict_with_abstention_score
from .._estimators.unwrap import find_predictor
from ..metrics import aurc, risk_coverage_curve
from .plotting import escape_mathtext, get_or_create_axes


class RiskCoverageDisplay:
    """The error rate on the accepted samples, against the fraction of samples accepted.

    Create one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    coverage, risk : ndarray of shape (n_thresholds,)
        As :func:`~sklearn_lgd.metrics.risk_coverage_curve` returns them.
    aurc : float
        The area under the curve, for the legend.
    name : str, default=None
        The curve's name in the legend.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes with the curve.
    figure_ : matplotlib Figure
        The figure that holds them.
    line_ : matplotlib Line2D
        The curve.

    Examples
    --------
    >>> from sklearn_lgd import RiskCoverageDisplay
    >>> display = RiskCoverageDisplay.from_predictions(
    ...     [0, 1, 1, 1], [0, 1, 1, 0], [0.1, 0.2, 0.2, 0.9]
    ... )
    >>> display.aurc
    0.0625
    """

    def __init__(
        self,
        *,
        coverage: ArrayLike,
        risk: ArrayLike,
        aurc: float,
        name: str | None = None,
    ) -> None:
        self.coverage = coverage
        self.risk = risk
        self.aurc = aurc
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot the curve of a fitted classifier.

        Parameters
        ----------
        estimator : fitted classifier
            Any classifier, pipeline or search. Samples are ranked as in
            :meth:`SelectiveClassifier.abstention_score`.
        X : array-like of shape (n_samples, ...)
            The samples to evaluate on.
        y : array-like of shape (n_samples,)
            Their true labels.
        name : str, default=None
            The curve's name in the legend. `None` means the classifier's class.
        ax : matplotlib Axes, default=None
            The axes to draw on. `None` makes a new figure.
        **kwargs : dict
            Passed to matplotlib's ``plot``.

        Returns
        -------
        display : RiskCoverageDisplay
            The display, plotted.
        """
        classifier, X = find_predictor(estimator, X)
        y_pred, score = predict_with_abstention_score(classifier, X)
        name = type(classifier).__name__ if name is None else name
        return cls.from_predictions(y, y_pred, score, name=name, ax=ax, **kwargs)

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        abstention_score: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot the curve of given predictions.

        Parameters
        ----------
        y_true, y_pred : array-like of shape (n_samples,)
            The true and the predicted label of each sample.
        abstention_score : array-like of shape (n_samples,)
            Higher for less confident predictions.
        name : str, default=None
            The curve's name in the legend.
        ax : matplotlib Axes, default=None
            The axes to draw on. `None` makes a new figure.
        **kwargs : dict
            Passed to matplotlib's ``plot``.

        Returns
        -------
        display : RiskCoverageDisplay
            The display, plotted.
        """
        coverage, risk, _ = risk_coverage_curve(y_true, y_pred, abstention_score)
        area = aurc(y_true, y_pred, abstention_score)
        return cls(coverage=coverage, risk=risk, aurc=area, name=name).plot(ax, **kwargs)

    def plot(self, ax: Axes | None = None, **kwargs: Any) -> Self:
        """Draw the curve.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            The axes to draw on. `None` makes a new figure.
        **kwargs : dict
            Passed to matplotlib's ``plot``.

        Returns
        -------
        display : RiskCoverageDisplay
            This display.
        """
        # The name comes last, since a legend hides labels that begin with "_".
        label = f"AURC {self.aurc:.4f}"
        if self.name is not None:
            label += f": {escape_mathtext(self.name)}"
        # One threshold gives one point, which is invisible without a marker.
        marker = "o" if np.size(self.risk) == 1 else None
        style: dict[str, Any] = {"label": label, "marker": marker} | kwargs
        self.ax_ = get_or_create_axes(ax, type(self).__name__)
        self.figure_ = self.ax_.figure
        (self.line_,) = self.ax_.plot(self.coverage, self.risk, **style)
        self.ax_.set_xlabel("Coverage (fraction of samples accepted)")
        self.ax_.set_ylabel("Risk (error rate on accepted samples)")
        self.ax_.set_xlim(-0.02, 1.02)
        self.ax_.legend(loc="upper center")
        return self
