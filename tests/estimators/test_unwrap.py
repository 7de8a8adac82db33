import pytest
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from sklearn_lgd import (
    AbstainingClassifier,
    CleanedClassifier,
    MLPNet,
    NoiseInjectionClassifier,
    NoiseInjector,
    predict_or_abstain,
)

X, y = make_blobs([80, 70, 60], random_state=0)


def make_abstaining_classifier():
    net = MLPNet(max_epochs=6)
    return AbstainingClassifier(net, abstention_rate=0.3, random_state=0)


def test_predict_or_abstain_applies_all_nested_transformers():
    inner = make_sampling_pipeline(
        PolynomialFeatures(),
        "passthrough",
        RandomUnderSampler(random_state=0),
        make_abstaining_classifier(),
    )
    search = GridSearchCV(inner, {}, cv=2)
    noisy = NoiseInjectionClassifier(search, NoiseInjector(random_state=0))
    model = make_pipeline(StandardScaler(), None, noisy).fit(X, y)

    labels, abstained = predict_or_abstain(FrozenEstimator(model), X)

    best_pipeline = model[-1].estimator_.best_estimator_
    features = best_pipeline[0].transform(model[0].transform(X))
    assert_array_equal(labels, model.predict(X))
    assert_array_equal(abstained, best_pipeline[-1].abstains(features))
    assert 0 < abstained.sum() < len(X)


def test_cleaned_classifier_abstains_with_estimator():
    model = CleanedClassifier(make_abstaining_classifier(), make_abstaining_classifier()).fit(X, y)
    assert_array_equal(predict_or_abstain(model, X)[1], model.estimator_.abstains(X))
    model.set_params(estimator=LogisticRegression()).fit(X, y)
    with pytest.raises(TypeError, match="predicts with LogisticRegression"):
        predict_or_abstain(model, X)


def test_unfitted_model_raises():
    with pytest.raises(NotFittedError):
        predict_or_abstain(make_pipeline(StandardScaler(), make_abstaining_classifier()), X)
    search = GridSearchCV(LogisticRegression(), {}, cv=2, refit=False).fit(X, y)
    with pytest.raises(ValueError, match="refit=True"):
        predict_or_abstain(search, X)
