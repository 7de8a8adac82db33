"""Fit parameters reach the sub-estimators of both wrappers, with and without metadata routing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_lgd import CleanedClassifier, LGDClassifier, NoiseInjectionClassifier, NoiseInjector

X, y = make_blobs(60, random_state=0)
INDICES = np.arange(len(y))
METADATA = {
    "trusted": INDICES < 10,
    "verified_labels": np.where(INDICES >= 50, (y + 1) % 3, None),
    "groups": INDICES // 2,
    "sample_weight": INDICES + 1.0,
}


class RecordingClassifier(ClassifierMixin, BaseEstimator):
    def fit(
        self, X, y, trusted=None, verified_labels=None, groups=None, sample_weight=None, X_val=None
    ):
        self.received_ = dict(locals())
        self.classes_ = np.unique(y)
        self.label_issue_indices_ = np.arange(0, len(y), 4)
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)


class RecordingDetector(LGDClassifier):
    """Flags every fourth sample without training."""

    fit, predict = RecordingClassifier.fit, RecordingClassifier.predict

    def __sklearn_is_fitted__(self):
        return hasattr(self, "received_")


def wrap_in_pipeline(estimator):
    return make_pipeline(FunctionTransformer(), estimator)


def wrap_in_search(estimator):
    return GridSearchCV(wrap_in_pipeline(estimator), {}, cv=2, scoring=lambda *args, **kwargs: 0)


def get_received(estimator):
    estimator = getattr(estimator, "best_estimator_", estimator)
    return (estimator[-1] if hasattr(estimator, "steps") else estimator).received_


@pytest.fixture(params=[False, True], ids=["unrouted", "routed"])
def request_metadata(request):
    """Return a function that requests all metadata for an estimator, if routing is enabled."""

    def set_request(estimator):
        requests = dict.fromkeys([*METADATA, "X_val"], True)
        return estimator.set_fit_request(**requests) if request.param else estimator

    with config_context(enable_metadata_routing=request.param):
        yield set_request


@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
@pytest.mark.parametrize("wrap", [lambda estimator: estimator, wrap_in_pipeline, wrap_in_search])
def test_cleaned_classifier_subsets_per_sample_parameters(wrap, request_metadata):
    # Without routing, a search passes groups to its splitter alone.
    names = METADATA.keys() - ({"groups"} if wrap is wrap_in_search else set())
    estimator, detector = map(request_metadata, [RecordingClassifier(), RecordingDetector()])
    model = CleanedClassifier(wrap(estimator), wrap(detector))
    model.fit(X, y, **{name: METADATA[name] for name in names})

    assert_array_equal(np.flatnonzero(~model.kept_), range(12, 50, 4))
    for name in names:
        assert_array_equal(get_received(model.detector_)[name], METADATA[name])
    for name in names - {"verified_labels"}:
        assert_array_equal(get_received(model.estimator_)[name], METADATA[name][model.kept_])
    assert_array_equal(get_received(model.detector_)["y"], y)
    corrected_labels = np.r_[y[:50], (y[50:] + 1) % 3]
    assert_array_equal(get_received(model.estimator_)["y"], corrected_labels[model.kept_])


def test_validation_data_of_equal_length_is_not_subset(request_metadata):
    estimator, detector = map(request_metadata, [RecordingClassifier(), RecordingDetector()])
    assert (
        CleanedClassifier(estimator, detector).fit(X, y, X_val=X).estimator_.received_["X_val"] is X
    )


def test_validation_data_reaches_gradient_boosting():
    booster = HistGradientBoostingClassifier(max_iter=2, early_stopping=True, scoring="accuracy")
    model = CleanedClassifier(booster, RecordingDetector()).fit(X, y, X_val=X, y_val=y)
    assert model.estimator_.validation_score_[-1] == model.score(X, y)


def test_estimator_need_not_accept_label_metadata():
    assert CleanedClassifier(GaussianNB(), RecordingDetector()).fit(X, y, **METADATA).kept_[0]


def test_unknown_parameter_raises():
    with pytest.raises(TypeError, match="sample_wieght"):
        CleanedClassifier(GaussianNB(), RecordingDetector()).fit(X, y, sample_wieght=INDICES)


@config_context(enable_metadata_routing=True)
def test_routing_requires_explicit_request():
    detector = RecordingDetector().set_fit_request(trusted=True)
    with pytest.raises(UnsetMetadataPassedError, match="RecordingClassifier"):
        CleanedClassifier(RecordingClassifier(), detector).fit(X, y, trusted=INDICES < 10)


@pytest.mark.parametrize("wrap", [lambda estimator: estimator, wrap_in_pipeline])
def test_noise_injection_forwards_metadata_and_keeps_trusted_labels(wrap, request_metadata):
    estimator = wrap(request_metadata(RecordingClassifier()))
    model = NoiseInjectionClassifier(estimator, NoiseInjector(rate=1)).fit(X, y, **METADATA)
    assert_array_equal(model.flipped_, ~METADATA["trusted"])
    for name, expected in (METADATA | {"y": model.noisy_labels_}).items():
        assert_array_equal(get_received(model.estimator_)[name], expected)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (GaussianNB(), "trusted"),
        (wrap_in_pipeline(RecordingClassifier()), "recordingclassifier__trusted"),
    ],
)
def test_trusted_labels_are_never_corrupted(estimator, name):
    model = NoiseInjectionClassifier(estimator, NoiseInjector(rate=1))
    assert_array_equal(model.fit(X, y, **{name: INDICES < 10}).flipped_, INDICES >= 10)


def test_nested_wrappers_are_split_by_cross_validation(request_metadata):
    cleaned = CleanedClassifier(
        request_metadata(RecordingClassifier()), request_metadata(RecordingDetector())
    )
    model = NoiseInjectionClassifier(cleaned, NoiseInjector(rate=1))
    params = {name: METADATA[name] for name in ["trusted", "verified_labels"]}
    splits = list(GroupKFold(2).split(X, groups=METADATA["groups"]))
    results = cross_validate(model, X, y, cv=splits, params=params, return_estimator=True)
    for fitted, (train_indices, _) in zip(results["estimator"], splits, strict=True):
        for name, value in params.items():
            assert_array_equal(fitted.estimator_.detector_.received_[name], value[train_indices])


@pytest.mark.parametrize(
    "model",
    [
        CleanedClassifier(GaussianNB(), RecordingDetector()),
        NoiseInjectionClassifier(RecordingDetector(), NoiseInjector()),
    ],
)
def test_series_are_aligned_by_index(model):
    labels = pd.Series(y, index=INDICES[::-1])
    model.fit(X, labels, verified_labels=pd.Series({0: 2}))
    received = getattr(model, "detector_", model.estimator_).received_
    assert received["verified_labels"].tolist() == [None] * 59 + [2]
    with pytest.raises(ValueError, match="different indexes"):
        model.fit(X, labels, trusted=pd.Series(METADATA["trusted"]))
