"""Label reports: tables of the given labels, in the order in which to review them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from .._extras import require_extra
from .audit import audit_checked_input, audit_samples
from .audit_input import check_audit_input
from .labels import decode_labels, encode_labels
from .sample_arguments import check_same_order
from .unwrap import (
    check_no_resampling,
    list_label_estimators,
    list_nested_estimators,
    list_preprocessing_steps,
    transform_features,
)
from .wrapper import find_missing_label


def label_report(model: Any, y: ArrayLike, X: Any = None, *, votes: Any = None) -> pd.DataFrame:
    """Tabulate a model's training labels or other labels, in ascending order of quality.

    This requires pandas, which the ``report`` extra installs.

    Parameters
    ----------
    model : fitted classifier
        An :class:`LGDClassifier` or :class:`AbstainingClassifier`, or a pipeline, search,
        :class:`CleanedClassifier` or :class:`NoiseInjectionClassifier` around one. Without `X`,
        a pipeline must not resample.
    y : array-like of shape (n_samples,)
        Without `X`, the labels that `model` was fitted on, in the same order. For a
        :class:`NoiseInjectionClassifier`, its ``noisy_labels_`` are also accepted. With `X`, the
        labels of those samples.
    X : array-like of shape (n_samples, ...), default=None
        Samples that `model` was not trained on, such as a test set. Their label noise is
        estimated independently of the training labels', as in :func:`audit_labels`.
    votes : array-like or frame of shape (n_samples, n_annotators), default=None
        With `X`, the votes on those samples, as in :meth:`LGDClassifier.fit`.

    Returns
    -------
    report : DataFrame
        One row for each sample, on the index of `y`, or on positions if it has none. Unlabeled
        and verified samples are last. The columns are:

        - ``given_label``: the label in `y`;
        - ``suggested_label``: the most probable true label;
        - ``label_quality``: the probability that the given label is correct;
        - ``is_issue``: whether the label is worth a review, and not verified;
        - ``is_verified``: whether the sample is in ``verified_labels``. This column is only
          present if some sample is.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn_lgd import LGDClassifier, label_report
    >>> X, y = make_blobs(600, n_features=5, shuffle=False, random_state=0)
    >>> y[7] = 2
    >>> model = LGDClassifier(random_state=0).fit(X, y)
    >>> label_report(model, y).head(1)[["given_label", "suggested_label"]]
       given_label  suggested_label
    7            2                0
    """
    require_extra("report", "label_report")
    detector = find_audited_estimator(model)
    if X is not None:
        estimators = list_nested_estimators(model, follow_detector=True)
        check_same_order(X, y)
        features = transform_features(estimators, X)
        options = {"votes": votes, "missing_label": find_missing_label(model)}
        return _build_report(audit_samples(estimators[-1], features, y, **options), y)
    if votes is not None:
        raise ValueError("votes requires X. Pass the votes on the training samples to fit.")
    _check_training_labels(list_label_estimators(model), y)
    return _build_report(vars(detector), y)


def audit_labels(
    y: ArrayLike,
    probabilities: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    verified_labels: Any = None,
    votes: Any = None,
) -> pd.DataFrame:
    """Tabulate labels in ascending order of quality, from any model's probabilities.

    This requires pandas, which the ``report`` extra installs.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The labels to audit.
    probabilities : array-like of shape (n_samples, n_classes)
        Predictions from a model that was not trained on the sample, such as those of
        :func:`~sklearn.model_selection.cross_val_predict`.
    classes : array-like of shape (n_classes,), default=None
        The class of each column of `probabilities`. The default is the sorted labels of `y`, or
        a frame's column names if they are those labels.
    verified_labels : array-like of shape (n_samples,) or Series, default=None
        True labels for some samples, as in :meth:`LGDClassifier.fit`.
    votes : array-like or frame of shape (n_samples, n_annotators), default=None
        The label that each annotator, rule or model gave each sample, likewise.

    Returns
    -------
    report : DataFrame
        As in :func:`label_report`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import cross_val_predict
    >>> from sklearn_lgd import audit_labels
    >>> X, y = make_blobs(600, n_features=5, shuffle=False, random_state=0)
    >>> y[7] = 2
    >>> probabilities = cross_val_predict(LogisticRegression(), X, y, method="predict_proba")
    >>> audit_labels(y, probabilities).query("is_issue")[["given_label", "suggested_label"]]
       given_label  suggested_label
    7            2                0
    """
    require_extra("report", "audit_labels")
    checked = check_audit_input(
        y,
        probabilities,
        classes,
        verified_labels=verified_labels,
        votes=votes,
    )
    return _build_report(audit_checked_input(checked), y)


def find_audited_estimator(model: Any) -> Any:
    """Return the estimator in ``model`` whose attributes describe its training labels."""
    detector = list_label_estimators(model)[-1]
    if getattr(detector, "termination_condition_", None) == "interrupted":
        raise ValueError(
            "The fit was interrupted (termination_condition_='interrupted'), so it has no label "
            "report. Call fit again."
        )
    return detector


def _build_report(attributes: Mapping[str, Any], y: Any) -> pd.DataFrame:
    quality = attributes["label_quality_"]
    is_issue, is_verified = np.zeros((2, len(quality)), dtype=bool)
    is_issue[attributes["label_issue_indices_"]] = True
    is_verified[attributes["verified_indices_"]] = True
    columns = {
        "given_label": attributes["given_labels_"],
        "suggested_label": attributes["suggested_labels_"],
        "label_quality": quality,
        "is_issue": is_issue,
    } | ({"is_verified": is_verified} if is_verified.any() else {})
    order = np.lexsort([~is_issue, quality, is_verified])
    index = y.index[order] if isinstance(y, pd.Series | pd.DataFrame) else order
    return pd.DataFrame({name: values[order] for name, values in columns.items()}, index)


def _check_training_labels(estimators: list[Any], y: Any) -> None:
    check_no_resampling(
        list_preprocessing_steps(estimators), "Pass the last step, with the resampled labels."
    )
    detector = estimators[-1]

    def read_labels(values: Any) -> np.ndarray:
        """Return the labels with one marker for a missing one, which unlike NaN equals itself."""
        classes, class_indices = encode_labels(values, getattr(detector, "missing_label", None))
        return decode_labels(class_indices, classes, "")

    labels, given_labels = read_labels(y), read_labels(detector.given_labels_)
    if len(labels) != len(given_labels):
        reason = f"it has {len(labels)} samples, and fit saw {len(given_labels)}"
    else:
        differs = labels != given_labels
        flip_masks = [model.flipped_ for model in estimators if hasattr(model, "flipped_")]
        if not differs.any() or any((differs == mask).all() for mask in flip_masks):
            return
        reason = f"{differs.sum()} of its labels differ"
    raise ValueError(
        f"y is not the one that the model was fitted on: {reason}. Pass the training labels in "
        "the same order, or pass X to audit other samples."
    )
