"""Per-sample fit parameters, directly and through scikit-learn's meta-estimators."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import clone, config_context
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_lgd import CleanedClassifier, NoiseInjectionClassifier, NoiseInjector
from tests.common.assertions import assert_noise_corrected, assert_same_results
from tests.common.data import X, y, y_true
from tests.common.parameters import alternate_classifiers

INDICES = np.arange(len(y))
METADATA = {
    "trusted": (y == y_true) & (INDICES % 4 == 0),
    "verified_labels": np.where(INDICES % 4 == 1, y_true, None),
    "votes": np.c_[y, np.where(INDICES % 2, y_true, np.nan)],
    "groups": INDICES // 2,
    "sample_weight": 1.0 + INDICES % 3,
}


def wrap_in_pipeline(classifier):
    return Pipeline([("identity", FunctionTransformer()), ("net", classifier)])


def request_metadata(classifier):
    return classifier.set_fit_request(**dict.fromkeys(METADATA, True)).set_score_request(
        sample_weight=True
    )


@pytest.fixture(scope="module")
def direct_model(make_classifier):
    return make_classifier().fit(X, y, **METADATA)


@pytest.mark.parametrize("name", METADATA)
def test_each_parameter_affects_fit(make_classifier, direct_model, name):
    """Otherwise the tests below would pass for a parameter that is dropped."""
    model = make_classifier().fit(X, y, **METADATA | {name: None})
    assert_noise_corrected(model)
    with pytest.raises(AssertionError):
        assert_same_results(model, direct_model)


@alternate_classifiers("routing", [False, True])
def test_pipeline_in_search_and_cross_validation(make_classifier, direct_model, routing):
    with config_context(enable_metadata_routing=routing):
        classifier = request_metadata(make_classifier()) if routing else make_classifier()
        params = METADATA if routing else {f"net__{k}": v for k, v in METADATA.items()}
        splits = list(GroupKFold(2).split(X, groups=METADATA["groups"]))
        pipeline = wrap_in_pipeline(classifier)
        search = GridSearchCV(pipeline, {}, cv=splits, error_score="raise").fit(X, y, **params)
        folds = cross_validate(pipeline, X, y, cv=splits[:1], params=params, return_estimator=True)
    assert_same_results(search.best_estimator_[-1], direct_model)
    train = splits[0][0]
    fold_params = {name: value[train] for name, value in METADATA.items()}
    expected = make_classifier().fit(X[train], y[train], **fold_params)
    assert_same_results(folds["estimator"][0][-1], expected)


@config_context(enable_metadata_routing=True)
def test_groups_reach_splitter_and_classifier(make_classifier, direct_model):
    search = GridSearchCV(request_metadata(make_classifier()), {}, cv=GroupKFold(2))
    assert_same_results(search.fit(X, y, **METADATA).best_estimator_, direct_model)


@pytest.mark.parametrize("routing", [False, True])
def test_nested_wrappers(make_classifier, direct_model, routing):
    with config_context(enable_metadata_routing=routing):
        detector = request_metadata(make_classifier()) if routing else make_classifier()
        estimator = GaussianNB().set_fit_request(sample_weight=True) if routing else GaussianNB()
        cleaned = CleanedClassifier(estimator, wrap_in_pipeline(detector))
        model = NoiseInjectionClassifier(cleaned, NoiseInjector(rate=0)).fit(X, y, **METADATA)
    cleaned = model.estimator_
    assert_same_results(cleaned.detector_[-1], direct_model)
    assert cleaned.estimator_.class_count_.sum() == METADATA["sample_weight"][cleaned.kept_].sum()


def test_groups_are_shifted_together(direct_model):
    groups, reverse_indices = METADATA["groups"], direct_model.reverse_indices_
    is_eligible = ~METADATA["trusted"]
    expected = np.flatnonzero(np.isin(groups, groups[reverse_indices]) & is_eligible)
    assert len(expected)
    assert_array_equal(np.sort(reverse_indices), expected)


@pytest.mark.parametrize("name", METADATA)
def test_parameter_of_wrong_length_raises(make_classifier, name):
    with pytest.raises(ValueError, match=name):
        make_classifier().fit(X, y, **{name: METADATA[name][1:]})


@alternate_classifiers("missing_label", [None, -1])
def test_unlabeled_samples_pass_through_searches_and_wrappers(make_classifier, missing_label):
    labels = np.where(INDICES % 5 == 0, np.nan if missing_label is None else missing_label, y)
    classifier = make_classifier(missing_label=missing_label)
    expected = clone(classifier).fit(X, labels)
    search = GridSearchCV(wrap_in_pipeline(classifier), {}, cv=KFold(2), error_score="raise")
    model = NoiseInjectionClassifier(CleanedClassifier(GaussianNB(), search), NoiseInjector(rate=0))
    detector = model.fit(X, labels).estimator_.detector_
    assert detector.best_score_ > 0.6
    assert_array_equal(detector.predict_proba(X), expected.predict_proba(X))
    assert model.classes_.tolist() == [0, 1, 2]
