"""A classifier that trains on the samples that a detector does not flag as label issues."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.callback import with_callbacks
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import process_routing

from .audit import audit_checked_input, audit_samples
from .audit_input import AuditInput
from .fit_params import (
    FIT_REQUESTS,
    LABEL_PARAMETERS,
    SAMPLE_PARAMETERS,
    WrapperInput,
    check_wrapper_input,
    find_usable_samples,
    has_label_model,
    qualify_fit_params,
    select_fit_arguments,
)
from .labels import decode_labels, warn_if_marker_is_class
from .lgd import LGDClassifier
from .out_of_fold import predict_labels_out_of_fold, predict_proba_out_of_fold
from .unwrap import (
    check_no_resampling,
    list_label_estimators,
    list_nested_estimators,
    transform_features,
)
from .wrapper import Wrapper, find_missing_label, list_components

_DEFAULT_DETECTOR_NOTE = (
    "The default detector of CleanedClassifier raised this error. It receives X without the "
    "preprocessing of estimator, and needs numbers without NaN. Put the preprocessing before "
    "CleanedClassifier, or pass detector=estimator."
)


class CleanedClassifier(Wrapper):
    """Drop the samples that a detector would relabel, then fit any classifier on the rest.

    This brings label cleaning to models that are not nets. If every sample of a class
    would be dropped, all of them are kept, so cleaning never removes a class.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier or pipeline. It is cloned.
    detector : classifier, default=None
        Any classifier with ``predict_proba``, alone or in a pipeline or search. It is cloned.

        - An :class:`LGDClassifier` or :class:`AbstainingClassifier` is fitted once.
        - Another classifier is cross-validated in five folds, and its probabilities are
          audited as in :func:`audit_labels`.
        - A :class:`~sklearn.frozen.FrozenEstimator` is not refitted, and audits the samples
          that `fit` receives.
        - `None` means ``LGDClassifier(random_state=0)``, checked by `estimator`: a sample is
          kept if `estimator` predicts its given label in cross-validation.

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
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn_lgd import CleanedClassifier, NoiseInjector
    >>> X, y = make_blobs(600, n_features=5, random_state=0)
    >>> y_noisy = NoiseInjector(rate=0.3, random_state=0).fit_transform(y)
    >>> print(CleanedClassifier(KNeighborsClassifier(3)).fit(X, y_noisy).score(X, y) > 0.95)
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
        """Fit `detector` on all samples, and `estimator` on those that it does not relabel.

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
        detector = self._get_detector()
        _check_detector(detector)
        metadata = {"trusted": trusted, "verified_labels": verified_labels, "votes": votes}
        metadata |= {"groups": groups, "sample_weight": sample_weight}
        fit_input = check_wrapper_input(self, X, y, metadata | fit_params)
        classes, data, labels = fit_input.classes, fit_input.data, fit_input.corrected_labels
        detector_params, estimator_params = self._route_params(fit_input.params)

        context = self._init_callback_context(max_subtasks=2)
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)
        detector_labels = data.given_labels if has_label_model(detector) else labels
        mask = find_usable_samples(detector, detector_labels, data)
        arguments = select_fit_arguments(
            detector, X, detector_labels, classes, detector_params, mask
        )
        try:
            detector = self._fit_sub_estimator(context, "detector", *arguments)
        except (TypeError, ValueError) as error:
            if self.detector is None:
                error.add_note(_DEFAULT_DETECTOR_NOTE)
            raise
        audit = self._audit_detector(detector, X, fit_input, detector_params)

        suggested = (audit or vars(list_label_estimators(detector)[-1]))["suggested_labels_"]
        is_dropped = (suggested != classes[labels]) & data.is_labeled
        is_dropped &= ~data.trusted & ~data.is_verified
        if self.detector is None and is_dropped.any():
            is_dropped &= ~self._find_confirmed_labels(X, fit_input, estimator_params)
        is_dropped &= np.isin(labels, labels[~is_dropped])
        kept = ~is_dropped & find_usable_samples(self.estimator, labels, data)

        arguments = select_fit_arguments(self.estimator, X, labels, classes, estimator_params, kept)
        self.estimator_ = self._fit_sub_estimator(context, "estimator", *arguments)
        for name in self.__dict__.pop("_audit_names", ()):
            delattr(self, name)
        self.__dict__.update(audit, _audit_names=list(audit), detector_=detector, kept_=kept)
        context.call_on_fit_task_end(estimator=self, X=X, y=y, reconstruction_attributes={})
        return self

    def _audit_detector(
        self, detector: Any, X: Any, fit_input: WrapperInput, params: dict[str, Any]
    ) -> dict[str, Any]:
        """Return the label attributes of the samples, or none if the fitted `detector` has them."""
        classes, data = fit_input.classes, fit_input.data
        nested_estimators = list_nested_estimators(detector, follow_detector=True)
        missing_label = find_missing_label(self)
        if any(isinstance(estimator, FrozenEstimator) for estimator in nested_estimators):
            y = decode_labels(data.given_labels, classes, missing_label)
            features = transform_features(nested_estimators, X)
            options = fit_input.metadata | {"missing_label": missing_label}
            return audit_samples(nested_estimators[-1], features, y, **options)
        if has_label_model(detector):
            return {}
        if missing_label is None:
            warn_if_marker_is_class("y", classes)
        probabilities = predict_proba_out_of_fold(detector, X, fit_input, params)
        audit_input = AuditInput(classes, data, probabilities, fit_input.annotator_names)
        return audit_checked_input(audit_input, missing_label)

    def _find_confirmed_labels(
        self, X: Any, fit_input: WrapperInput, params: dict[str, Any]
    ) -> NDArray[np.bool_]:
        """Return the samples whose label `estimator` predicts, unless other evidence refutes it.

        Where the default net is the weaker model, dropping these would teach `estimator` the
        net's errors. But `estimator` also predicts the noise that follows the features, which
        only verified labels and dissenting votes reveal.
        """
        data = fit_input.data
        if data.is_verified.any():
            return np.zeros(len(data.given_labels), dtype=bool)
        predicted = predict_labels_out_of_fold(self.estimator, X, fit_input, params)
        is_confirmed = predicted == data.given_labels
        if (votes := data.votes) is not None:
            is_dissent = votes.labels != data.given_labels[votes.sample_indices]
            is_confirmed[votes.sample_indices[is_dissent]] = False
        return is_confirmed

    def _get_detector(self) -> Any:
        if self.detector is not None:
            return self.detector
        # Seeded, so that a seeded estimator stays reproducible once it is wrapped.
        detector = LGDClassifier(missing_label=find_missing_label(self.estimator), random_state=0)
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
        optional = [*LABEL_PARAMETERS, "groups"]
        return (
            qualify_fit_params(self._get_detector(), detector_params, optional),
            qualify_fit_params(self.estimator, estimator_params, optional),
        )

    def __sklearn_tags__(self) -> Tags:
        tags, detector_tags = super().__sklearn_tags__(), get_tags(self._get_detector())
        tags.input_tags.sparse &= detector_tags.input_tags.sparse
        tags.input_tags.allow_nan &= detector_tags.input_tags.allow_nan
        return tags


def _check_detector(detector: Any) -> None:
    if has_label_model(detector):
        remedy = "Resample in the pipeline of estimator, not of detector."
        check_no_resampling(list_components(detector), remedy)
    elif not hasattr(detector, "predict_proba"):
        raise TypeError(
            f"detector must be a classifier with predict_proba; got {type(detector).__name__}. "
            "CalibratedClassifierCV adds that method to any classifier."
        )
