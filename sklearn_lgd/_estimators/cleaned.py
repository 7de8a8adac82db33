"""A classifier that trains on the samples that a detector does not flag as label issues."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.callback import with_callbacks
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import process_routing

from .audit import audit_samples
from .fit_params import (
    FIT_REQUESTS,
    SAMPLE_PARAMETERS,
    WrapperInput,
    check_wrapper_input,
    find_usable_samples,
    qualify_fit_params,
    select_fit_arguments,
)
from .labels import UNLABELED, decode_labels
from .lgd import LGDClassifier
from .unwrap import (
    DETECTOR_CLASSES,
    check_no_resampling,
    find_detector,
    find_predictor,
    list_nested_estimators,
)
from .wrapper import Wrapper, list_components


class CleanedClassifier(Wrapper):
    """Drop the samples that a detector flags, then fit any classifier on the rest.

    This brings label cleaning to models that are not nets. If every sample of a class
    is flagged, all of them are kept, so cleaning never removes a class.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier or pipeline. It is cloned.
    detector : classifier, default=None
        An :class:`LGDClassifier` or :class:`AbstainingClassifier`, or a pipeline
        that ends in one, or a search over either. It is cloned. `None` means
        ``LGDClassifier(random_state=0)``. A :class:`~sklearn.frozen.FrozenEstimator`
        is not refitted, and audits the samples that `fit` receives.

    Attributes
    ----------
    estimator_ : classifier
        The classifier, fitted on the samples that were kept.
    detector_ : classifier
        The detector, fitted on all samples.
    kept_ : ndarray of shape (n_samples,)
        True for the training samples that `estimator_` was fitted on.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from sklearn_lgd import CleanedClassifier, NoiseInjector
    >>> X, y = make_blobs(600, n_features=5, random_state=0)
    >>> y_noisy = NoiseInjector(rate=0.3, random_state=0).fit_transform(y)
    >>> tree = DecisionTreeClassifier(random_state=0)
    >>> print(CleanedClassifier(tree).fit(X, y_noisy).score(X, y) > 0.95)
    True
    """

    __metadata_request__fit: ClassVar = FIT_REQUESTS

    def __init__(self, estimator: Any, detector: Any = None) -> None:
        self.estimator = estimator
        self.detector = detector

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
        """Fit `detector` on all samples, and `estimator` on those that it does not flag.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Any input that both `detector` and `estimator` accept.
        y : array-like of shape (n_samples,)
            The labels, some of which may be wrong. Unlabeled samples go to `detector`, and to
            `estimator` only if it is a classifier of this package.
        trusted : array-like of bool of shape (n_samples,), default=None
            Samples whose labels are known to be correct. They are always kept.
        verified_labels : array-like of shape (n_samples,) or Series, default=None
            As in :meth:`LGDClassifier.fit`. These samples are always kept, and `estimator`
            is fitted on their verified labels.
        votes : frame or array-like of shape (n_samples, n_annotators), default=None
            As in :meth:`LGDClassifier.fit`.
        groups : array-like of shape (n_samples,), default=None
            As in :meth:`LGDClassifier.fit`.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the samples in both fits.
        **fit_params : dict
            Passed to the `fit` of `estimator`, with per-sample parameters restricted to the
            kept samples. With metadata routing enabled, `detector` and `estimator` each
            receive the parameters that they request.

        Returns
        -------
        self : CleanedClassifier
            The fitted classifier.
        """
        _check_detector(self._get_detector())
        metadata = {"trusted": trusted, "verified_labels": verified_labels, "votes": votes}
        metadata |= {"groups": groups, "sample_weight": sample_weight}
        fit_input = check_wrapper_input(self, X, y, metadata | fit_params)
        classes, data = fit_input.classes, fit_input.data
        detector_params, estimator_params = self._route_params(fit_input.params)

        context = self._init_callback_context(max_subtasks=2)
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)
        detector = self._get_detector()
        is_usable = find_usable_samples(detector, data.given_labels, data)
        arguments = select_fit_arguments(
            detector, X, data.given_labels, classes, detector_params, is_usable
        )
        detector = self._fit_sub_estimator(context, "detector", *arguments)

        labels = np.where(data.is_verified, data.verified_labels, data.given_labels)
        is_refuted = _suggest_labels(detector, X, fit_input) != classes[data.given_labels]
        is_refuted &= (labels != UNLABELED) & ~data.trusted & ~data.is_verified
        kept = _compute_kept_mask(labels, is_refuted) & find_usable_samples(
            self.estimator, labels, data
        )
        arguments = select_fit_arguments(self.estimator, X, labels, classes, estimator_params, kept)
        self.estimator_ = self._fit_sub_estimator(context, "estimator", *arguments)
        self.detector_, self.kept_ = detector, kept
        context.call_on_fit_task_end(estimator=self, X=X, y=y, reconstruction_attributes={})
        return self

    def _get_detector(self) -> Any:
        if self.detector is not None:
            return self.detector
        # Seeded, so that a seeded estimator stays reproducible once it is wrapped.
        detector = LGDClassifier(random_state=0)
        if get_config()["enable_metadata_routing"]:
            detector.set_fit_request(
                **dict.fromkeys(detector.get_metadata_routing().fit.requests, True)
            )
        return detector

    def _get_sub_estimators(self) -> dict[str, Any]:
        return {"detector": self._get_detector(), "estimator": self.estimator}

    def _route_params(self, params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the fit parameters of the detector, and those of the estimator."""
        if get_config()["enable_metadata_routing"]:
            routed_params = process_routing(self, "fit", **params)
            return routed_params.detector.fit, routed_params.estimator.fit
        detector_params = {name: params[name] for name in SAMPLE_PARAMETERS if name in params}
        # The estimator's y already contains the verified labels.
        estimator_params = {name: params[name] for name in params.keys() - {"verified_labels"}}
        optional = ["trusted", "votes", "groups"]
        return (
            qualify_fit_params(self._get_detector(), detector_params),
            qualify_fit_params(self.estimator, estimator_params, optional),
        )

    def __sklearn_tags__(self) -> Tags:
        tags, detector_tags = super().__sklearn_tags__(), get_tags(self._get_detector())
        tags.input_tags.sparse &= detector_tags.input_tags.sparse
        tags.input_tags.allow_nan &= detector_tags.input_tags.allow_nan
        return tags


def _check_detector(detector: Any) -> None:
    components = list_components(detector)
    if not any(isinstance(component, DETECTOR_CLASSES) for component in components):
        raise TypeError(
            "detector must be an LGDClassifier or AbstainingClassifier, or a pipeline "
            f"that ends in one; got {type(detector).__name__}."
        )
    check_no_resampling(components, "Resample in the pipeline of estimator, not of detector.")


def _suggest_labels(detector: Any, X: Any, fit_input: WrapperInput) -> NDArray[Any]:
    nested_estimators = list_nested_estimators(detector, follow_detector=True)
    if any(isinstance(estimator, FrozenEstimator) for estimator in nested_estimators):
        # The stored results are those of the samples that it was fitted on.
        classifier, features = find_predictor(detector, X)
        y = decode_labels(fit_input.data.given_labels, fit_input.classes)
        verified_labels = fit_input.metadata.get("verified_labels")
        audit = audit_samples(classifier, features, y, verified_labels=verified_labels)
        return audit["suggested_labels_"]
    return find_detector(detector).suggested_labels_


def _compute_kept_mask(
    labels: NDArray[np.int64], is_refuted: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Return the samples that are not refuted, and all those of a class that has no others."""
    return ~is_refuted | ~np.isin(labels, labels[~is_refuted])
