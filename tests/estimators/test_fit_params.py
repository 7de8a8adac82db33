"""Fit parameters reach the sub-estimators of both wrappers, with and without metadata routing."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    TunedThresholdClassifierCV,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_lgd import CleanedClassifier, LGDClassifier, NoiseInjectionClassifier, NoiseInjector

X, y = make_blobs(60, random_state=0)
INDICES = np.arange(len(y))
METADATA = {
    "trusted": INDICES < 10,
    "verified_labels": np.where(INDICES >= 50, (y + 1) % 3, None),
    "votes": np.c_[y, y[::-1]],
    "groups": INDICES // 2,
    "sample_weight": INDICES + 1.0,
}


class RecordingClassifier(ClassifierMixin, BaseEstimator):
    def fit(
        self,
        X,
        y,
        trusted=None,
        verified_labels=None,
        votes=None,
        groups=None,
        sample_weight=None,
        X_val=None,
    ):
        self.received_ = dict(locals())
        self.classes_ = np.unique(y[~pd.isna(y)])
        self.suggested_labels_ = np.where(np.arange(len(y)) % 4, y, -9)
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


@config_context(enable_metadata_routing=True)
@pytest.mark.parametrize("wrap", [lambda estimator: estimator, wrap_in_pipeline])
def test_aliased_parameters_act_like_named_ones(wrap):
    detector = RecordingDetector().set_fit_request(verified_labels="reviewed", trusted="checked")
    labels = pd.Series(y, index=INDICES[::-1])
    model = CleanedClassifier(RecordingClassifier(), wrap(detector))
    model.fit(X, labels, reviewed=pd.Series({59: (y[0] + 1) % 3}))
    assert model.kept_[0]
    assert model.estimator_.received_["y"][0] == (y[0] + 1) % 3
    model = NoiseInjectionClassifier(wrap(detector), NoiseInjector(rate=1))
    assert_array_equal(model.fit(X, y, checked=INDICES < 10).flipped_, INDICES >= 10)


@pytest.mark.filterwarnings("error:.*sample_weight")
def test_calibration_passes_sample_weight_to_wrapper():
    model = CleanedClassifier(GaussianNB(), RecordingDetector())
    model = CalibratedClassifierCV(model, cv=2, ensemble=False)
    (calibrated,) = model.fit(X, y, sample_weight=INDICES + 1).calibrated_classifiers_
    assert_array_equal(calibrated.estimator.detector_.received_["sample_weight"], INDICES + 1)


def test_bagging_resamples_estimator_without_sample_weight():
    model = NoiseInjectionClassifier(KNeighborsClassifier(1), NoiseInjector(rate=0))
    with pytest.warns(UserWarning, match="KNeighborsClassifier does not accept sample_weight"):
        bagging = BaggingClassifier(model, n_estimators=1, random_state=0).fit(X, y)
    expected_count = len(set(bagging.estimators_samples_[0]))
    assert bagging.estimators_[0].estimator_.n_samples_fit_ == expected_count < len(y)


def test_groups_are_omitted_for_threshold_tuner():
    model = CleanedClassifier(TunedThresholdClassifierCV(GaussianNB(), cv=2), RecordingDetector())
    model.fit(X, y == 0, groups=METADATA["groups"])
    assert_array_equal(model.detector_.received_["groups"], METADATA["groups"])
    assert model.estimator_.estimator_.class_count_.sum() == model.kept_.sum() == 45


def test_tensors_reach_sub_estimators_as_arrays():
    weights = torch.tensor(METADATA["sample_weight"], requires_grad=True)
    model = CleanedClassifier(GaussianNB(), RecordingDetector()).fit(X, y, sample_weight=weights)
    assert model.estimator_.class_count_.sum() == METADATA["sample_weight"][model.kept_].sum()


@pytest.mark.parametrize("missing_label", [None, -1])
def test_unlabeled_samples_reach_only_classifiers_that_accept_them(missing_label):
    is_labeled = INDICES % 5 > 0
    labels = np.where(is_labeled, y, missing_label)
    detector = RecordingDetector(missing_label=missing_label)
    is_confirmed = is_labeled & (INDICES % 4 > 0)

    model = CleanedClassifier(GaussianNB(), detector).fit(X, labels)
    assert_array_equal(model.detector_.received_["y"], labels)
    assert_array_equal(model.kept_, is_confirmed)
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.score(X, labels) == model.score(X[is_labeled], y[is_labeled])
    model.fit(X, labels, verified_labels=np.where(INDICES == 5, y, None))
    assert_array_equal(model.kept_, is_confirmed | (INDICES == 5))
    model = CleanedClassifier(detector, detector).fit(X, labels)
    assert_array_equal(model.kept_, is_confirmed | ~is_labeled)

    model = NoiseInjectionClassifier(detector, NoiseInjector(rate=1)).fit(X, labels)
    assert_array_equal(model.flipped_, is_labeled)
    assert_array_equal(model.estimator_.received_["y"][~is_labeled], labels[~is_labeled])


def test_noise_injection_omits_unlabeled_samples_for_other_classifiers():
    model = NoiseInjectionClassifier(GaussianNB(), NoiseInjector(random_state=0))
    model.fit(X, np.where(INDICES < 10, np.nan, y), sample_weight=INDICES)
    assert model.estimator_.class_count_.sum() == INDICES[10:].sum()
