"""A classifier that trains on labels with injected noise."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import clone
from sklearn.callback import with_callbacks
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import process_routing

from .fit_params import check_fit_params, qualify_fit_params
from .labels import check_labels, check_trusted
from .noise_injector import NoiseInjector
from .wrapper import Wrapper


class NoiseInjectionClassifier(Wrapper):
    """Corrupt the labels in `fit` only, then fit another classifier on them.

    Cross-validation then trains on noisy labels and scores on clean ones, which is
    how to sweep ``injector__rate``. A search that tunes the model goes inside this
    classifier: outside it, the search would select on the clean labels.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier, pipeline or search. It is cloned.
    injector : NoiseInjector
        The noise to add. It is cloned.

    Attributes
    ----------
    estimator_ : classifier
        The classifier, fitted on `noisy_labels_`.
    noisy_labels_ : ndarray of shape (n_samples,)
        The training labels after corruption.
    flipped_ : ndarray of shape (n_samples,)
        True for the training samples whose label changed.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import validation_curve
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn_lgd import NoiseInjectionClassifier, NoiseInjector
    >>> X, y = load_iris(return_X_y=True)
    >>> model = NoiseInjectionClassifier(GaussianNB(), NoiseInjector(random_state=0))
    >>> _, scores = validation_curve(
    ...     model, X, y, param_name="injector__rate", param_range=[0, 0.6]
    ... )
    >>> clean, noisy = scores.mean(axis=1)
    >>> print(clean > noisy)
    True
    """

    def __init__(self, estimator: Any, injector: NoiseInjector) -> None:
        self.estimator = estimator
        self.injector = injector

    @with_callbacks
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        trusted: Any = None,
        verified_labels: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Fit `estimator` on a corrupted copy of `y`.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Any input that `estimator` accepts. It is also passed to `injector`.
        y : array-like of shape (n_samples,)
            The clean labels.
        trusted : array-like of bool of shape (n_samples,), default=None
            Samples whose labels are not corrupted. Passed to `estimator` if it accepts it.
        verified_labels : array-like of shape (n_samples,) or Series, default=None
            Passed to `estimator`. The entries of `y` for these samples may be corrupted.
        **fit_params : dict
            Passed to the `fit` of `estimator`. With metadata routing enabled, `estimator`
            receives the parameters that it requests.

        Returns
        -------
        self : NoiseInjectionClassifier
            The fitted classifier.
        """
        if not isinstance(self.injector, NoiseInjector):
            raise TypeError(f"injector must be a NoiseInjector; got {self.injector!r}.")
        labels = check_labels(y)
        params = check_fit_params(y, labels, trusted, verified_labels, fit_params)
        noisy_labels = clone(self.injector).fit_transform(labels, X=X)
        for name, value in params.items():
            # A pipeline's parameters have step prefixes.
            if name.rpartition("__")[2] == "trusted":
                noisy_labels = np.where(check_trusted(value, y, len(labels)), labels, noisy_labels)
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "fit", **params).estimator.fit
        else:
            params = qualify_fit_params(self.estimator, params, optional=["trusted"])

        context = self._init_callback_context(max_subtasks=1)
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)
        self.estimator_ = self._fit_sub_estimator(context, "estimator", X, noisy_labels, params)
        self.noisy_labels_ = noisy_labels
        self.flipped_ = noisy_labels != labels
        context.call_on_fit_task_end(estimator=self, X=X, y=y, reconstruction_attributes={})
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags
