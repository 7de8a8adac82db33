"""Scorers for scikit-learn's searches and cross-validation."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from .._estimators.unwrap import predict_or_abstain
from .._parameters import check_number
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
        cost per sample, so that higher is better. It uses the search's ``sample_weight``.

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


def _negative_cost(
    model: Any, X: Any, y: ArrayLike, *, cost: float, sample_weight: ArrayLike | None = None
) -> float:
    labels, abstained = predict_or_abstain(model, X)
    costs = np.where(abstained, cost, compute_error_mask(y, labels))
    return -float(np.average(costs, weights=sample_weight))
