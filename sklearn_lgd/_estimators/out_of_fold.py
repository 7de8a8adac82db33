"""Cross-validate any classifier on the arguments of a wrapper's ``fit``."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from .._algorithms.splitting import assign_folds
from .._classes import find_class_indices
from .fit_params import WrapperInput, find_usable_samples, select_fit_arguments
from .labels import UNLABELED
from .subsets import select_samples

FOLD_COUNT = 5


def predict_labels_out_of_fold(
    estimator: Any, X: Any, fit_input: WrapperInput, params: dict[str, Any]
) -> NDArray[np.int64]:
    """Return each sample's predicted class index, or its own label if it is in no fold."""
    predicted = fit_input.corrected_labels.copy()
    for model, is_test in _fit_folds(estimator, X, fit_input, params):
        labels = np.ravel(model.predict(select_samples(X, is_test)))
        predicted[is_test] = find_class_indices("The prediction", labels, fit_input.classes)
    return predicted


def predict_proba_out_of_fold(
    fitted_detector: Any, X: Any, fit_input: WrapperInput, params: dict[str, Any]
) -> NDArray[np.float32]:
    """Return probabilities from clones of `fitted_detector` that did not see the sample's label.

    A labeled sample that is in no fold gets probability 1 for its own label.
    """
    labels, classes = fit_input.corrected_labels, fit_input.classes
    probabilities = (labels[:, None] == np.arange(len(classes))).astype(np.float32)

    def fill_probabilities(model: Any, mask: NDArray[np.bool_]) -> None:
        columns = find_class_indices("classes_", np.asarray(model.classes_), classes)
        probabilities[mask] = 0
        indices = np.flatnonzero(mask)[:, None]
        probabilities[indices, columns] = model.predict_proba(select_samples(X, mask))

    fold_count = 0
    for model, is_test in _fit_folds(fitted_detector, X, fit_input, params):
        fill_probabilities(model, is_test)
        fold_count += 1
    if fold_count == 0:
        raise ValueError(
            "detector cannot be cross-validated, because each class has one sample or one group."
        )
    if (labels == UNLABELED).any():
        fill_probabilities(fitted_detector, labels == UNLABELED)
    return probabilities


def _fit_folds(
    estimator: Any, X: Any, fit_input: WrapperInput, params: dict[str, Any]
) -> Iterator[tuple[Any, NDArray[np.bool_]]]:
    """Yield a fitted clone for each fold of the labeled samples, with the mask of that fold.

    Folds are stratified and hold whole groups. A class that lies within one fold is always
    trained on, and never predicted.
    """
    labels, data = fit_input.corrected_labels, fit_input.data
    indices = np.flatnonzero(labels != UNLABELED)
    groups = indices if data.groups is None else data.groups[indices]
    is_usable = find_usable_samples(estimator, labels, data)
    # Seeded, so that a seeded estimator stays reproducible.
    for fold in assign_folds(labels[indices], groups, np.random.default_rng(0), FOLD_COUNT):
        is_test = np.zeros(len(labels), dtype=bool)
        is_test[indices[fold]] = True
        X_train, y_train, train_params = select_fit_arguments(
            estimator, X, labels, fit_input.classes, params, is_usable & ~is_test
        )
        model = clone(estimator)
        model.fit(X_train, y_train, **train_params)
        yield model, is_test
