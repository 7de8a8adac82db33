"""Abstention with a bounded error rate, around any classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.callback import with_callbacks
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import check_is_fitted

from .error_rate import check_bound_parameters, find_error_rate_threshold
from .labels import check_labels
from .sample_arguments import create_sample_axis
from .unwrap import find_predictor
from .wrapper import Wrapper


class SelectiveClassifier(Wrapper):
    """Abstain on the least confident predictions, to bound the error rate of the others.

    :meth:`fit` sets the threshold of :meth:`AbstainingClassifier.set_max_error_rate` for any
    classifier. :meth:`predict` returns a class for every sample, as scikit-learn expects;
    :meth:`abstains` marks the predictions to reject.

    Parameters
    ----------
    estimator : classifier
        A fitted classifier, pipeline or search in a :class:`~sklearn.frozen.FrozenEstimator`. An
        unfitted one is cloned and fitted on half of each class, and the other half sets the
        threshold. It needs ``abstention_score``, ``predict_proba`` or ``decision_function``.
    max_error_rate : float, default=0.05
        The largest acceptable error rate among the accepted samples, between 0 and 1.
    confidence : float, default=0.95
        The probability, over draws of the held-out samples, that the true error rate is within
        the bound.

    Attributes
    ----------
    estimator_ : classifier
        The classifier that predicts.
    abstention_threshold_ : float
        The :meth:`abstention_score` above which it abstains.
    classes_, n_features_in_, feature_names_in_
        Those of ``estimator_``.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.frozen import FrozenEstimator
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_lgd import SelectiveClassifier
    >>> X, y = make_blobs(9000, random_state=0)
    >>> classifier = FrozenEstimator(LogisticRegression().fit(X[:1000], y[:1000]))
    >>> model = SelectiveClassifier(classifier, max_error_rate=0.03).fit(X[1000:3000], y[1000:3000])
    >>> labels, abstains = model.predict_or_abstain(X[3000:])
    >>> is_error = labels != y[3000:]
    >>> print(is_error.mean().round(2), is_error[~abstains].mean().round(2))
    0.07 0.02
    """

    def __init__(
        self, estimator: Any, *, max_error_rate: float = 0.05, confidence: float = 0.95
    ) -> None:
        self.estimator = estimator
        self.max_error_rate = max_error_rate
        self.confidence = confidence

    @with_callbacks
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Accept as many samples as the bound on their error rate allows.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Independent samples from the distribution of future inputs, which a frozen
            ``estimator`` was not fitted on.
        y : array-like of shape (n_samples,)
            Their correct labels. A label outside ``classes_`` counts as an error.

        Returns
        -------
        self : SelectiveClassifier
            The fitted classifier.

        Raises
        ------
        ValueError
            If no threshold satisfies the bound. The message gives the lowest error rate that these
            samples can certify, and its coverage.
        """
        check_bound_parameters(self.max_error_rate, self.confidence)
        labels = check_labels(y)
        create_sample_axis(X, y, len(labels))
        X_train, y_train = X, labels
        if not isinstance(self.estimator, FrozenEstimator):
            _check_is_unfitted(self.estimator)
            X_train, y_train, X, labels = _split_each_class(X, labels)
        context = self._init_callback_context(max_subtasks=1)
        context.call_on_fit_task_begin(estimator=self, X=X, y=labels)
        estimator = self._fit_sub_estimator(context, "estimator", X_train, y_train, {})
        y_pred, scores = predict_with_abstention_score(estimator, X)
        self.abstention_threshold_ = find_error_rate_threshold(
            estimator.classes_, labels, y_pred, scores, self.max_error_rate, self.confidence
        )
        self.estimator_ = estimator
        context.call_on_fit_task_end(estimator=self, X=X, y=labels)
        return self

    def predict_or_abstain(self, X: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Return the results of :meth:`predict` and :meth:`abstains`.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The samples to classify.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The predicted class of each sample.
        abstains : ndarray of bool, shape (n_samples,)
            The samples whose prediction should be rejected.
        """
        labels, scores = predict_with_abstention_score(self._get_fitted_estimator(), X)
        return labels, scores > self.abstention_threshold_

    def abstains(self, X: Any) -> NDArray[np.bool_]:
        """Return whether the classifier abstains on each sample.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The samples to classify.

        Returns
        -------
        abstains : ndarray of bool, shape (n_samples,)
            True where it abstains.
        """
        return self.predict_or_abstain(X)[1]

    def abstention_score(self, X: Any) -> NDArray[np.float64]:
        """Return a score that is higher for less confident predictions.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The samples to rank.

        Returns
        -------
        score : ndarray of shape (n_samples,)
            The ``abstention_score`` of ``estimator_``, if it has one. Otherwise one minus the
            predicted class's probability, or else the negated margin of ``decision_function``.
        """
        return predict_with_abstention_score(self._get_fitted_estimator(), X)[1]

    def get_metadata_routing(self) -> MetadataRouter:
        """Return a router that passes no metadata to ``estimator``."""
        return MetadataRouter(owner=self).add_self_request(self)


def predict_with_abstention_score(model: Any, X: Any) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """Return a fitted model's labels, and the scores of `SelectiveClassifier.abstention_score`."""
    classifier, X = find_predictor(model, X)
    labels = np.ravel(classifier.predict(X))
    if hasattr(classifier, "abstention_score"):
        scores = classifier.abstention_score(X)
    elif hasattr(classifier, "predict_proba"):
        # With a tuned decision threshold, the predicted class is not always the most probable one.
        is_predicted = labels[:, None] == np.asarray(classifier.classes_)
        scores = 1 - np.sum(classifier.predict_proba(X), axis=1, where=is_predicted, dtype=float)
    elif hasattr(classifier, "decision_function"):
        values = classifier.decision_function(X)
        scores = -np.abs(values) if values.ndim == 1 else -np.diff(np.sort(values))[:, -1]
    else:
        raise TypeError(
            f"{type(classifier).__name__} has no abstention_score, predict_proba or "
            "decision_function, so its predictions cannot be ranked."
        )
    # NaN compares as below any threshold, so such a sample would be accepted.
    return labels, np.where(np.isnan(scores), np.inf, scores)


def _check_is_unfitted(estimator: Any) -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return
    raise ValueError(
        f"estimator is a fitted {type(estimator).__name__}. Pass FrozenEstimator(estimator) to use "
        "it as it is, or clone(estimator) to train it again on half of X."
    )


def _split_each_class(X: Any, y: NDArray[Any]) -> tuple[Any, NDArray[Any], Any, NDArray[Any]]:
    """Return the features and labels of a random half of each class, and those of the rest."""
    X, y = indexable(X, y)
    order = np.random.default_rng(0).permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    first, second = np.sort(order[::2]), np.sort(order[1::2])
    return _safe_indexing(X, first), y[first], _safe_indexing(X, second), y[second]
