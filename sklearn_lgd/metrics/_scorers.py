"""Scorers for scikit-learn's searches and cross-validation."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length
from sklearn.utils.metadata_routing import MetadataRequest

from .._algorithms.stratified_mean import estimate_stratified_mean
from .._estimators.sample_arguments import get_index, read_sample_argument
from .._estimators.unwrap import predict_or_abstain
from .._estimators.wrapper import find_missing_label
from .._parameters import check_number
from ._accuracy import compute_outcomes
from ._selective import compute_error_mask


class WeightedScorer(partial[float]):
    """A scoring function that receives ``sample_weight``, with or without metadata routing."""

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the request for ``sample_weight``."""
        request = MetadataRequest(owner="scorer")
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        # Without routing, a search calls this on each entry of a dict of scorers.
        return True


def make_abstention_scorer(cost: float) -> Callable[..., float]:
    """Make a scorer with a loss of 1 for an error and `cost` for an abstention.

    Parameters
    ----------
    cost : float
        The cost of an abstention, relative to an error; 0 or more. Abstention is optimal
        for samples whose error probability exceeds it. The scorer treats its labels as
        correct, so label noise inflates the cost of accepted samples.

    Returns
    -------
    scorer : callable
        For the `scoring` parameter of a search, over any model that
        :func:`~sklearn_lgd.predict_or_abstain` accepts. It returns the negative mean
        cost per labeled sample, weighted by the search's ``sample_weight``.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn_lgd import AbstainingClassifier
    >>> from sklearn_lgd.metrics import make_abstention_scorer
    >>> search = GridSearchCV(
    ...     AbstainingClassifier(),
    ...     {"abstention_rate": [0.05, 0.2, 0.5]},
    ...     scoring=make_abstention_scorer(cost=0.3),
    ... )
    """
    check_number("cost", cost, 0, inf)
    return WeightedScorer(_negative_cost, cost=cost)


def make_verified_scorer(verified_labels: Any) -> Callable[..., float]:
    """Make a scorer that estimates the accuracy against the true labels.

    Parameters
    ----------
    verified_labels : Series
        The true labels of a random sample, on the index of the search's ``y``, which must be a
        Series too. Each test fold uses those of its own samples, and needs at least one.

    Returns
    -------
    scorer : callable
        For the `scoring` parameter of a search. It returns the estimate of
        :func:`estimate_accuracy`, weighted by the search's ``sample_weight``.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn_lgd import NoiseInjector
    >>> from sklearn_lgd.metrics import make_verified_scorer
    >>> X, y_true = load_digits(return_X_y=True, as_frame=True)
    >>> y = pd.Series(NoiseInjector(rate=0.3, random_state=0).fit_transform(y_true))
    >>> scorer = make_verified_scorer(y_true.sample(200, random_state=0))
    >>> for scoring in ("accuracy", scorer):
    ...     print(cross_val_score(KNeighborsClassifier(20), X, y, scoring=scoring).mean().round(1))
    0.7
    1.0
    """
    if get_index(verified_labels) is None or verified_labels.ndim != 1:
        raise ValueError(
            "verified_labels must be a pandas Series on the index of y, which identifies the "
            f"samples of each fold; got {type(verified_labels).__name__}."
        )
    verified_labels = verified_labels.dropna()
    if verified_labels.empty or not verified_labels.index.is_unique:
        raise ValueError(
            "verified_labels must hold at least one label, on a unique index; got "
            f"{len(verified_labels)} labels on {verified_labels.index.nunique()} index entries."
        )
    return WeightedScorer(_estimate_verified_accuracy, verified_labels=verified_labels)


def _estimate_verified_accuracy(
    model: Any, X: Any, y: Any, *, verified_labels: Any, sample_weight: ArrayLike | None = None
) -> float:
    if get_index(y) is None:
        raise ValueError(
            f"y must be a pandas Series on the index of verified_labels; got {type(y).__name__}."
        )
    missing_label = find_missing_label(model)
    y, verified_labels = (s.mask(s.isin([missing_label])) for s in (y, verified_labels))
    fold_labels = verified_labels[verified_labels.index.isin(y.index)]
    if fold_labels.empty:
        raise ValueError(
            f"None of the {len(verified_labels)} entries of verified_labels is in the index of "
            f"these {len(y)} samples. Check that y has the same index, or use fewer folds."
        )
    classes = np.asarray(getattr(model, "classes_", ())).tolist()
    outcomes, strata = compute_outcomes(y, model.predict(X), fold_labels, classes=classes)
    weights = None if sample_weight is None else np.asarray(sample_weight)
    return estimate_stratified_mean(outcomes, strata, weights)


def _negative_cost(
    model: Any, X: Any, y: ArrayLike, *, cost: float, sample_weight: ArrayLike | None = None
) -> float:
    y_pred, abstained = predict_or_abstain(model, X)
    check_consistent_length(y, y_pred, sample_weight)
    labels, is_missing = read_sample_argument("y", y, missing_label=find_missing_label(model))
    costs = np.where(abstained[~is_missing], cost, compute_error_mask(labels, y_pred[~is_missing]))
    weights = None if sample_weight is None else np.asarray(sample_weight)[~is_missing]
    return -float(np.average(costs, weights=weights))
