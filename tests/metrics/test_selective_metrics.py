import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.datasets import make_blobs
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_lgd import AbstainingClassifier, MLPNet, predict_or_abstain
from sklearn_lgd.metrics import (
    aurc,
    coverage,
    make_abstention_scorer,
    risk_coverage_curve,
    selective_accuracy,
)

# Whether each sample is an error, and its score: few values, so that many are tied.
samples = st.lists(st.tuples(st.booleans(), st.integers(0, 2)), min_size=1, max_size=5)


def make_arguments(samples):
    errors, scores = map(np.array, zip(*samples, strict=True))
    return ["a"] * len(samples), np.where(errors, "b", "a"), scores


@given(samples)
def test_curve_matches_metrics_at_each_threshold(samples):
    y_true, y_pred, scores = make_arguments(samples)
    coverages, risks, thresholds = risk_coverage_curve(y_true, y_pred, scores)
    assert thresholds.tolist() == sorted(set(scores))
    masks = [scores > threshold for threshold in thresholds]
    assert_allclose(coverages, [coverage(mask) for mask in masks])
    assert_allclose(1 - risks, [selective_accuracy(y_true, y_pred, m) for m in masks])


@given(samples)
def test_aurc_averages_over_permutations_of_ties(samples):
    risks = [
        np.cumsum([error for error, _ in sorted(order, key=lambda sample: sample[1])])
        / np.arange(1, len(samples) + 1)
        for order in itertools.permutations(samples)
    ]
    assert aurc(*make_arguments(samples)) == pytest.approx(np.mean(risks))


def test_series_are_aligned_by_position():
    y_true = pd.Series(["a", "b", "b"], index=[2, 1, 0], dtype="category")
    abstained = pd.Series([False, False, True], dtype="boolean")
    assert selective_accuracy(y_true, pd.Series(["a", "b", "a"]), abstained) == 1


def test_selective_accuracy_is_undefined_at_zero_coverage():
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(selective_accuracy([0], [0], [True]))


@pytest.mark.parametrize(
    ("metric", "args", "message"),
    [
        (coverage, ([0.2, 0.9],), "a boolean for each sample"),
        (coverage, ([],), "a boolean for each sample"),
        (selective_accuracy, ([0, 1], [0, 1], [0, 1]), "a boolean for each sample"),
        (selective_accuracy, ([0, 1], [0, 1], [True]), "inconsistent numbers"),
        (aurc, ([0, 1], ["0", "1"], [0, 1]), "both be strings"),
        (aurc, ([0, 1], [0], [0, 1]), "inconsistent numbers"),
        (aurc, ([0, 1], [0, 1], [0]), "inconsistent numbers"),
        (aurc, ([0, 1], [0, 1], [0, np.nan]), "abstention_score contains NaN"),
        (aurc, ([0, 1], [0, 1], np.eye(2)), "1d array"),
        (make_abstention_scorer, (-1,), "cost must be"),
    ],
)
def test_invalid_arguments_raise(metric, args, message):
    with pytest.raises(ValueError, match=message):
        metric(*args)


@pytest.mark.parametrize(("cost", "best_rate"), [(0.01, 0.5), (0.9, 0.05)])
def test_search_tunes_abstention_rate_through_pipeline(cost, best_rate):
    X, y = make_blobs(400, cluster_std=1.5, random_state=0)
    classifier = AbstainingClassifier(MLPNet(max_epochs=8), random_state=0)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), classifier),
        {"abstainingclassifier__abstention_rate": [0.05, 0.5]},
        scoring=make_abstention_scorer(cost),
        cv=2,
    ).fit(X, y)
    assert list(search.best_params_.values()) == [best_rate]

    labels, abstained = predict_or_abstain(search, X)
    total_cost = np.sum((labels != y) & ~abstained) + cost * abstained.sum()
    assert pickle.loads(pickle.dumps(search)).score(X, y) == pytest.approx(-total_cost / 400)


@pytest.mark.filterwarnings("error:.*sample_weight")
@pytest.mark.parametrize("enable_metadata_routing", [False, True])
@pytest.mark.parametrize("is_multimetric", [False, True])
def test_abstention_scorer_uses_sample_weight_of_search(enable_metadata_routing, is_multimetric):
    X, y = make_blobs(200, cluster_std=1.5, random_state=0)
    model = AbstainingClassifier(MLPNet(max_epochs=2), abstention_rate=0.3, random_state=0)
    scorer, test_indices = make_abstention_scorer(0.3), np.arange(100, 200)
    with config_context(enable_metadata_routing=enable_metadata_routing):
        if enable_metadata_routing:
            model.set_fit_request(sample_weight=True)
        scoring = {"score": scorer} if is_multimetric else scorer
        cv = [(np.arange(100), test_indices)]
        search = GridSearchCV(model, {}, scoring=scoring, cv=cv, refit=False)
        search.fit(X, y, sample_weight=1 + 4 * y)

    model.fit(X[:100], y[:100], sample_weight=1 + 4 * y[:100])
    repeated = test_indices.repeat(1 + 4 * y[test_indices])
    expected_score = scorer(model, X[repeated], y[repeated])
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(expected_score)
    assert expected_score != pytest.approx(scorer(model, X[test_indices], y[test_indices]))
