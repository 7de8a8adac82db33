"""Find a classifier of this package inside the meta-estimators that wrap it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .abstaining import AbstainingClassifier
from .lgd import LGDClassifier
from .wrapper import Wrapper

DETECTOR_CLASSES = (LGDClassifier, AbstainingClassifier)


def predict_or_abstain(model: Any, X: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Return the predicted labels and the abstention mask, from one forward pass.

    Parameters
    ----------
    model : fitted classifier
        An :class:`AbstainingClassifier` or :class:`SelectiveClassifier`, or a pipeline, search
        or :class:`NoiseInjectionClassifier` around one.
    X : array-like of shape (n_samples, ...)
        The samples, in the format that ``model.predict`` accepts.

    Returns
    -------
    labels : ndarray of shape (n_samples,)
        The most probable class of each sample, including those abstained on.
    abstained : ndarray of shape (n_samples,)
        True for the samples that the model abstains on.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from sklearn_lgd import AbstainingClassifier, predict_or_abstain
    >>> X, y = make_blobs(2000, random_state=0)
    >>> classifier = AbstainingClassifier(abstention_rate=0.2, random_state=0)
    >>> model = make_pipeline(StandardScaler(), classifier).fit(X, y)
    >>> labels, abstained = predict_or_abstain(model, X)
    >>> print(abstained.mean().round(1))
    0.2
    """
    classifier, X = find_predictor(model, X)
    if not hasattr(classifier, "predict_or_abstain"):
        raise TypeError(
            "model must predict with an AbstainingClassifier or a SelectiveClassifier, but it "
            f"predicts with {type(classifier).__name__}."
        )
    return classifier.predict_or_abstain(X)


def find_predictor(model: Any, X: Any) -> tuple[Any, Any]:
    """Return the classifier that makes `model`'s predictions, and the transformed `X`."""
    estimators = list_nested_estimators(model, follow_detector=False)
    # The outermost abstention rule applies. A FrozenEstimator only forwards the method.
    depths = [
        i for i, nested in enumerate(estimators) if hasattr(type(nested), "predict_or_abstain")
    ]
    estimators = estimators[: min(depths, default=len(estimators)) + 1]
    return estimators[-1], transform_features(estimators, X)


def transform_features(estimators: Iterable[Any], X: Any) -> Any:
    """Return `X` as the innermost of the nested `estimators` receives it in prediction."""
    for step in list_preprocessing_steps(estimators):
        if not _is_sampler(step):
            X = step.transform(X)
    return X


def find_detector(model: Any) -> Any:
    """Return the classifier of this package that is, or is the detector of, `model`."""
    classifier = list_nested_estimators(model, follow_detector=True)[-1]
    if not isinstance(classifier, DETECTOR_CLASSES):
        raise TypeError(
            "Expected an LGDClassifier or AbstainingClassifier, alone or inside a "
            f"pipeline or search, but found {type(classifier).__name__}."
        )
    return classifier


def list_label_estimators(model: Any) -> list[Any]:
    """List the nested estimators of `model`, down to the one that has the label attributes.

    That is a `CleanedClassifier` if it audited the probabilities of its detector.
    """
    estimators = list_nested_estimators(model, follow_detector=True)
    for depth, estimator in enumerate(estimators):
        if isinstance(estimator, Wrapper) and hasattr(estimator, "label_quality_"):
            return estimators[: depth + 1]
    return [*estimators[:-1], find_detector(model)]


def list_nested_estimators(model: Any, *, follow_detector: bool) -> list[Any]:
    """List a fitted model and the estimators nested in it, outermost first.

    `follow_detector` selects a `CleanedClassifier`'s `detector_` instead of its `estimator_`.
    """
    check_is_fitted(model)
    if isinstance(model, FrozenEstimator):
        inner = model.estimator
    elif isinstance(model, Pipeline):
        inner = model[-1]
    elif follow_detector and hasattr(model, "detector_"):
        inner = model.detector_
    elif isinstance(model, Wrapper):
        inner = model.estimator_
    elif hasattr(model, "best_estimator_"):
        inner = model.best_estimator_
    elif hasattr(model, "cv_results_"):
        raise ValueError("The search has no best_estimator_ because refit=False. Set refit=True.")
    else:
        return [model]
    return [model, *list_nested_estimators(inner, follow_detector=follow_detector)]


def list_preprocessing_steps(models: Iterable[Any]) -> list[Any]:
    """List the non-final steps of the pipelines among `models`, in order of execution."""
    pipelines = [model for model in models if isinstance(model, Pipeline)]
    steps = [step for pipeline in pipelines for _, step in pipeline.steps[:-1]]
    return [step for step in steps if step not in (None, "passthrough")]


def check_no_resampling(steps: Iterable[Any], remedy: str) -> None:
    """Raise a ValueError for a sampler, which invalidates the indices of per-sample results."""
    for step in filter(_is_sampler, steps):
        raise ValueError(
            f"{type(step).__name__} resamples the rows, so the classifier's per-sample "
            f"results cannot be aligned with y. {remedy}"
        )


def _is_sampler(step: Any) -> bool:
    # imbalanced-learn's samplers run in fit only.
    return hasattr(step, "fit_resample")
