"""A classifier that trains on labels with injected noise."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import clone
from sklearn.callback import with_callbacks
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import process_routing

from .fit_params import (
    FIT_REQUESTS,
    check_wrapper_input,
    find_usable_samples,
    qualify_fit_params,
    select_fit_arguments,
)
from .labels import decode_labels, encode_column
from .noise_injector import NoiseInjector
from .sample_arguments import read_sample_argument
from .wrapper import Wrapper, find_missing_label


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

    __metadata_request__fit: ClassVar = FIT_REQUESTS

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
        votes: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Fit `estimator` on a corrupted copy of `y`.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Any input that `estimator` accepts. It is also passed to `injector`.
        y : array-like of shape (n_samples,)
            The clean labels. An unlabeled sample stays unlabeled, and is omitted if `estimator`
            is not a classifier of this package.
        trusted : array-like of bool of shape (n_samples,), default=None
            Samples whose labels are not corrupted. Passed to `estimator` if it accepts it.
        verified_labels : array-like of shape (n_samples,) or Series, default=None
            Passed to `estimator`. The entries of `y` for these samples may be corrupted.
        votes : frame or array-like of shape (n_samples, n_annotators), default=None
            Passed to `estimator`, without corruption.
        groups : array-like of shape (n_samples,), default=None
            Passed to `estimator`.
        sample_weight : array-like of shape (n_samples,), default=None
            Passed to `estimator`.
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
        metadata = {"trusted": trusted, "verified_labels": verified_labels, "votes": votes}
        metadata |= {"groups": groups, "sample_weight": sample_weight}
        fit_input = check_wrapper_input(self, X, y, metadata | fit_params)
        classes, data, params = fit_input.classes, fit_input.data, fit_input.params
        injected = clone(self.injector).fit_transform(
            decode_labels(data.given_labels, classes), X=X
        )
        labels = encode_column("y", read_sample_argument("y", injected), classes)
        labels = np.where(data.trusted, data.given_labels, labels)
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "fit", **params).estimator.fit
        else:
            params = qualify_fit_params(self.estimator, params, optional=["trusted"])

        context = self._init_callback_context(max_subtasks=1)
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)
        is_usable = find_usable_samples(self.estimator, labels, data)
        arguments = select_fit_arguments(self.estimator, X, labels, classes, params, is_usable)
        self.estimator_ = self._fit_sub_estimator(context, "estimator", *arguments)
        self.noisy_labels_ = decode_labels(labels, classes, find_missing_label(self))
        self.flipped_ = labels != data.given_labels
        context.call_on_fit_task_end(estimator=self, X=X, y=y, reconstruction_attributes={})
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags
