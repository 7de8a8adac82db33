"""A classifier that trains on the samples that a detector does not flag as label issues."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.callback import with_callbacks
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.metadata_routing import process_routing
from torch.utils.data import Dataset, Subset

from .audit import audit_samples
from .fit_params import SAMPLE_PARAMETERS, check_fit_params, qualify_fit_params
from .labels import check_labels, encode_labels
from .lgd import LGDClassifier
from .unwrap import (
    DETECTOR_CLASSES,
    check_no_resampling,
    find_detector,
    find_predictor,
    list_nested_estimators,
)
from .wrapper import Wrapper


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
        **fit_params: Any,
    ) -> Self:
        """Fit `detector` on all samples, and `estimator` on those that it does not flag.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Any input that both `detector` and `estimator` accept.
        y : array-like of shape (n_samples,)
            The labels, some of which may be wrong.
        trusted : array-like of bool of shape (n_samples,), default=None
            Samples whose labels are known to be correct. They are always kept.
        verified_labels : array-like of shape (n_samples,) or Series, default=None
            As in :meth:`LGDClassifier.fit`. These samples are always kept, and `estimator`
            is fitted on their verified labels.
        **fit_params : dict
            Passed to the `fit` of `estimator`, with per-sample parameters restricted to the
            kept samples. `detector` receives `trusted`, `verified_labels`, `groups` and
            `sample_weight`. With metadata routing enabled, each of the two receives the
            parameters that it requests.

        Returns
        -------
        self : CleanedClassifier
            The fitted classifier.
        """
        _check_detector(self._get_detector())
        labels = check_labels(y)
        params = check_fit_params(y, labels, trusted, verified_labels, fit_params)
        detector_params, estimator_params = self._route_params(params)

        context = self._init_callback_context(max_subtasks=2)
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)
        detector = self._fit_sub_estimator(context, "detector", X, labels, detector_params)
        is_issue = _find_label_issues(detector, X, labels, params.get("verified_labels"))
        if trusted is not None:
            is_issue &= ~params["trusted"]
        if verified_labels is not None:
            is_verified = np.not_equal(params["verified_labels"], None)
            is_issue &= ~is_verified
            labels = np.where(is_verified, params["verified_labels"], labels).astype(labels.dtype)
        kept = _compute_kept_mask(labels, is_issue)

        indices = np.flatnonzero(kept)
        estimator_params = {
            name: _take_samples(value, indices) if _is_per_sample(name, value, len(kept)) else value
            for name, value in estimator_params.items()
        }
        self.estimator_ = self._fit_sub_estimator(
            context, "estimator", _take_samples(X, indices), labels[indices], estimator_params
        )
        self.detector_, self.kept_ = detector, kept
        context.call_on_fit_task_end(estimator=self, X=X, y=y, reconstruction_attributes={})
        return self

    def _get_detector(self) -> Any:
        if self.detector is not None:
            return self.detector
        # Seeded, so that a seeded estimator stays reproducible once it is wrapped.
        detector = LGDClassifier(random_state=0)
        if get_config()["enable_metadata_routing"]:
            detector.set_fit_request(**dict.fromkeys(SAMPLE_PARAMETERS, True))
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
        return (
            qualify_fit_params(self._get_detector(), detector_params),
            qualify_fit_params(self.estimator, estimator_params, optional=["trusted", "groups"]),
        )

    def __sklearn_tags__(self) -> Tags:
        tags, detector_tags = super().__sklearn_tags__(), get_tags(self._get_detector())
        tags.input_tags.sparse &= detector_tags.input_tags.sparse
        tags.input_tags.allow_nan &= detector_tags.input_tags.allow_nan
        return tags


def _list_components(estimator: Any) -> list[Any]:
    """List `estimator` and its nested parameters, including those of frozen estimators."""
    components = [estimator, *estimator.get_params().values()]
    for frozen in [component for component in components if isinstance(component, FrozenEstimator)]:
        components += _list_components(frozen.estimator)
    return components


def _check_detector(detector: Any) -> None:
    components = _list_components(detector)
    if not any(isinstance(component, DETECTOR_CLASSES) for component in components):
        raise TypeError(
            "detector must be an LGDClassifier or AbstainingClassifier, or a pipeline "
            f"that ends in one; got {type(detector).__name__}."
        )
    check_no_resampling(components, "Resample in the pipeline of estimator, not of detector.")


def _find_label_issues(
    detector: Any, X: Any, labels: NDArray[Any], verified_labels: Any
) -> NDArray[np.bool_]:
    nested_estimators = list_nested_estimators(detector, follow_detector=True)
    if any(isinstance(estimator, FrozenEstimator) for estimator in nested_estimators):
        # The stored label issues are those of the samples that it was fitted on.
        classifier, features = find_predictor(detector, X)
        return audit_samples(classifier, features, labels, verified_labels).is_issue
    is_issue = np.zeros(len(labels), dtype=bool)
    is_issue[find_detector(detector).label_issue_indices_] = True
    return is_issue


def _compute_kept_mask(labels: NDArray[Any], is_issue: NDArray[np.bool_]) -> NDArray[np.bool_]:
    _, encoded_labels = encode_labels(labels)
    is_class_fully_flagged = np.bincount(encoded_labels, weights=~is_issue) == 0
    return ~is_issue | is_class_fully_flagged[encoded_labels]


def _is_per_sample(name: str, value: Any, n_samples: int) -> bool:
    # Validation data, such as X_val, can have as many samples as X.
    if name.endswith("_val"):
        return False
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return tuple(shape[:1]) == (n_samples,)


def _take_samples(X: Any, indices: NDArray[np.intp]) -> Any:
    # skorch's SliceDict has a shape and slices itself; a plain dict does neither.
    if isinstance(X, Mapping) and not hasattr(X, "shape"):
        return {name: _take_samples(column, indices) for name, column in X.items()}
    if isinstance(X, Dataset):
        return Subset(X, indices.tolist())
    # Despite its underscore, this is in scikit-learn's public API reference.
    return _safe_indexing(indexable(X)[0], indices)
