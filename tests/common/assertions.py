"""Assertions on a fitted classifier."""

import pickle

import numpy as np
import pytest

from sklearn_lgd import LGDClassifier
from tests.common.data import X, y_true


def assert_valid_outputs(model, features):
    """Probabilities cover ``classes_``, and per-sample results cover the training samples."""
    probabilities = model.predict_proba(features)
    assert probabilities.shape == (len(model.label_quality_), len(model.classes_))
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert ((model.label_quality_ >= 0) & (model.label_quality_ <= 1)).all()
    assert np.isin(model.suggested_labels_, model.classes_).all()


def assert_noise_corrected(model, features=X, true_labels=y_true):
    """Predictions and suggested labels match the true labels, so they are also in input order."""
    assert_valid_outputs(model, features)
    true_labels = np.asarray(true_labels)
    is_incorrect = model.given_labels_ != true_labels
    assert is_incorrect.any(), "The training labels must contain noise."
    assert np.mean(model.predict(features) == true_labels) > 0.9
    assert np.mean(model.suggested_labels_ == true_labels) > 0.9
    assert np.isin(np.flatnonzero(is_incorrect), model.label_issue_indices_).mean() > 0.5


def assert_same_results(actual, expected, actual_features=X, expected_features=X):
    np.testing.assert_allclose(
        actual.predict_proba(actual_features), expected.predict_proba(expected_features), atol=1e-6
    )
    np.testing.assert_allclose(actual.label_quality_, expected.label_quality_, atol=1e-6)


def fit_with_required_outputs(classifier_class, fit_with_output_count):
    """Fit a module whose last layer cannot be resized, following the advice of the error."""
    if classifier_class is LGDClassifier:
        return fit_with_output_count(3)
    with pytest.raises(ValueError, match=r"Build it with k \+ 1 = 4 outputs"):
        fit_with_output_count(3)
    return fit_with_output_count(4)


def assert_unpatched(net):
    """The net pickles, and refers to nothing in this package."""
    assert b"sklearn_lgd" not in pickle.dumps(net)
    assert not {"get_iterator", "get_split_datasets", "optimizer__fused"} & vars(net).keys()
    assert "forward" not in vars(net.criterion_)
    assert not any(name.startswith("lgd") for name, _ in net.callbacks_)
    assert not net.warm_start
