import pickle
import re
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_lgd import (
    AbstainingClassifier,
    MLPNet,
    RiskCoverageDisplay,
    SelectiveClassifier,
    predict_or_abstain,
)
from sklearn_lgd.metrics import aurc, make_abstention_scorer

X, class_indices = make_blobs(13_000, centers=[[0, 0], [2.5, 0], [0, 2.5]], random_state=0)
y = np.array(["cat", "dog", "fox"])[class_indices]
TRAIN, CALIBRATION, TEST = slice(500), slice(500, 3000), slice(3000, None)


def fit_selective(estimator, labels=y, **params):
    frozen = FrozenEstimator(estimator.fit(X[TRAIN], labels[TRAIN]))
    return SelectiveClassifier(frozen, **params).fit(X[CALIBRATION], labels[CALIBRATION])


# The checks fit on a few samples with random labels, which certify no useful bound.
@parametrize_with_checks(
    [SelectiveClassifier(LogisticRegression(), max_error_rate=0.99, confidence=0.01)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "labels"),
    [
        (make_pipeline(StandardScaler(), LogisticRegression()), y),
        (GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [30]}, cv=2), class_indices),
        (RidgeClassifier(), y),
        (RidgeClassifier(), y == "cat"),
    ],
    ids=["pipeline", "search_with_tied_scores", "multiclass_margin", "binary_margin"],
)
def test_error_rate_of_new_samples_is_bounded(estimator, labels):
    model = pickle.loads(pickle.dumps(fit_selective(estimator, labels)))
    y_pred, abstains = predict_or_abstain(model, X[TEST])
    assert_array_equal(y_pred, estimator.predict(X[TEST]))
    assert_array_equal(abstains, model.abstains(X[TEST]))
    is_error = y_pred != labels[TEST]
    assert is_error.mean() > 0.1
    assert 0.02 < is_error[~abstains].mean() <= 0.05
    assert abstains.mean() < 0.7


def test_threshold_equals_that_of_set_max_error_rate():
    net = MLPNet(max_epochs=10, lr=0.05, module__hidden_layer_sizes=[16])
    classifier = AbstainingClassifier(net, abstention_rate=0.1, random_state=0)
    pipeline = make_pipeline(StandardScaler(), classifier)
    model = fit_selective(pipeline, max_error_rate=0.08)
    features = pipeline[0].transform(X)
    assert classifier.abstains(features).mean() < 0.2

    expected = deepcopy(classifier).set_max_error_rate(0.08, features[CALIBRATION], y[CALIBRATION])
    assert model.abstention_threshold_ == expected.abstention_threshold_
    assert expected.abstains(features).mean() > 0.2
    assert_array_equal(
        predict_or_abstain(FrozenEstimator(model), X)[1], expected.abstains(features)
    )


def test_score_refers_to_the_predicted_class():
    estimator = FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
    model = fit_selective(estimator, y == "cat")
    probabilities = estimator.predict_proba(X)[:, 1]
    expected = np.where(probabilities >= 0.1, 1 - probabilities, probabilities)
    assert_allclose(model.abstention_score(X), expected, atol=1e-12)


def test_unfitted_estimator_is_bounded_on_samples_that_it_was_not_fitted_on():
    order = np.argsort(y[:3000])
    frame, labels = pd.DataFrame(X[order], index=order), pd.Series(y[order], index=order)
    # Its training samples would all be correct, at a score of 0.
    estimator = KNeighborsClassifier(30, weights="distance")
    model = SelectiveClassifier(estimator).fit(frame, labels)
    y_pred, abstains = model.predict_or_abstain(X[TEST])
    assert 0.02 < (y_pred != y[TEST])[~abstains].mean() <= 0.05
    assert model.estimator_.n_samples_fit_ == 1500
    assert not hasattr(estimator, "classes_")


@pytest.mark.parametrize("enable_metadata_routing", [False, True])
def test_search_tunes_max_error_rate(enable_metadata_routing):
    model = fit_selective(LogisticRegression())
    with config_context(enable_metadata_routing=enable_metadata_routing):
        for cost, expected_rate in [(0.05, 0.05), (0.9, 0.3)]:
            grid, scorer = {"max_error_rate": [0.05, 0.3]}, make_abstention_scorer(cost)
            search = GridSearchCV(model, grid, scoring=scorer, cv=2).fit(X[TEST], y[TEST])
            assert search.best_params_ == {"max_error_rate": expected_rate}


def test_display_ranks_by_abstention_score():
    model = fit_selective(RidgeClassifier())
    display = RiskCoverageDisplay.from_estimator(model, X, y)
    assert display.aurc == aurc(y, model.predict(X), model.abstention_score(X))


def test_rate_in_the_error_message_is_certifiable():
    with pytest.raises(ValueError, match="lowest error rate") as error:
        fit_selective(LogisticRegression(), max_error_rate=0.001)
    rate, coverage = map(float, re.findall(r"0\.\d+", str(error.value))[-2:])
    model = fit_selective(LogisticRegression(), max_error_rate=rate)
    assert 1 - model.abstains(X[CALIBRATION]).mean() == pytest.approx(coverage, rel=0.005)


@pytest.mark.parametrize(
    ("params", "labels", "message"),
    [
        ({"max_error_rate": 0}, y, "max_error_rate must be"),
        ({"confidence": 95}, y, "confidence must be"),
        ({}, y[:10], "inconsistent numbers of samples"),
        ({}, class_indices, "no label in classes_"),
        ({}, np.where(y == "cat", None, y), "missing"),
        ({"estimator": DummyClassifier().fit(X, y)}, y, r"FrozenEstimator\(estimator\)"),
    ],
)
def test_invalid_input_raises_and_leaves_the_classifier_unfitted(params, labels, message):
    frozen = FrozenEstimator(LogisticRegression().fit(X[TRAIN], y[TRAIN]))
    model = SelectiveClassifier(**{"estimator": frozen} | params)
    with pytest.raises(ValueError, match=message):
        model.fit(X, labels)
    with pytest.raises(NotFittedError):
        model.abstains(X)


def test_labels_in_another_order_than_the_frame_raise():
    frame = pd.DataFrame(X, index=np.arange(len(X)) ** 2)
    with pytest.raises(ValueError, match="same index in different orders"):
        SelectiveClassifier(LogisticRegression()).fit(frame, pd.Series(y, frame.index)[::-1])


def test_abstention_scorer_omits_unlabeled_samples():
    model, scorer = fit_selective(LogisticRegression()), make_abstention_scorer(0.3)
    labels, weights = np.where(np.arange(len(y)) < 900, y, None), 1 + class_indices
    expected_score = scorer(model, X[:900], y[:900], sample_weight=weights[:900])
    assert scorer(model, X, labels, sample_weight=weights) == expected_score


def test_estimator_without_scores_raises():
    with pytest.raises(TypeError, match="OutputCodeClassifier has no abstention_score"):
        fit_selective(OutputCodeClassifier(LogisticRegression(), random_state=0))
