import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from sklearn_lgd.metrics import estimate_accuracy, make_verified_scorer

SAMPLE_COUNT, DRAW_COUNT = 2000, 300
RNG = np.random.default_rng(0)
y_true = RNG.integers(3, size=SAMPLE_COUNT)


def corrupt_labels(labels, rate):
    return (labels + (RNG.random(SAMPLE_COUNT) < rate) * RNG.integers(1, 3, SAMPLE_COUNT)) % 3


y, y_pred = corrupt_labels(y_true, 0.25), corrupt_labels(y_true, 0.2)
# The baseline agrees more with y than y_pred does, but is less accurate.
baseline_pred = corrupt_labels(y, 0.1)
ACCURACY = np.mean(y_pred == y_true)
GAIN = ACCURACY - np.mean(baseline_pred == y_true)


class MarkedTree(DecisionTreeClassifier):
    def __init__(self, missing_label=None):
        super().__init__()
        self.missing_label = missing_label


def verify_samples(indices):
    return np.where(np.isin(np.arange(SAMPLE_COUNT), indices), y_true, np.nan)


def draw_estimates(count, probabilities=None, **arguments):
    rng, arguments = np.random.default_rng(1), {"y": y, "y_pred": y_pred} | arguments
    p = None if probabilities is None else probabilities / probabilities.sum()
    reviews = (rng.choice(SAMPLE_COUNT, count, replace=False, p=p) for _ in range(DRAW_COUNT))
    results = [estimate_accuracy(**arguments, verified_labels=verify_samples(i)) for i in reviews]
    return np.transpose(results)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize(
    ("count", "arguments", "expected"),
    [
        (30, {}, ACCURACY),
        (500, {"confidence": 0.8}, ACCURACY),
        (100, {"probabilities": np.where(y == y_pred, 1, 5)}, ACCURACY),
        (100, {"y": np.where(y_true == 0, np.nan, y)}, ACCURACY),
        (100, {"y_pred": y}, np.mean(y == y_true)),
        (100, {"baseline_pred": baseline_pred, "probabilities": y_pred != baseline_pred}, GAIN),
    ],
    ids=["few", "many", "disproportionate", "unlabeled", "given_labels", "gain"],
)
def test_estimate_is_unbiased_and_interval_holds(count, arguments, expected):
    estimates, low, high = draw_estimates(count, **arguments)
    assert estimates.mean() == pytest.approx(expected, abs=3 * estimates.std() / DRAW_COUNT**0.5)
    miss_count = np.sum((expected < low) | (high < expected))
    min_count, max_count = binom.interval(0.99, DRAW_COUNT, 1 - arguments.get("confidence", 0.95))
    assert min_count / 2 <= miss_count <= max_count


def test_given_labels_narrow_the_wilson_interval():
    _, low, high = draw_estimates(100)
    wilson = binomtest(round(100 * ACCURACY), 100).proportion_ci(method="wilson")
    assert np.mean(high - low) < 0.9 * (wilson.high - wilson.low)


def test_one_stratum_of_a_large_population_gives_the_wilson_interval():
    labels = np.arange(100_000) % 2
    verified_labels = pd.Series(np.r_[labels[:45], 1 - labels[45:50]])
    result = estimate_accuracy(pd.Series(labels), labels, verified_labels=verified_labels)
    wilson = binomtest(45, 50).proportion_ci(method="wilson")
    assert result == pytest.approx((0.9, wilson.low, wilson.high), abs=1e-4)


def test_stratum_without_verified_labels_widens_the_interval_and_warns():
    verified_labels = verify_samples(np.flatnonzero(y != y_pred))
    with pytest.warns(UndefinedMetricWarning, match="samples where y equals y_pred"):
        _, low, high = estimate_accuracy(y, y_pred, verified_labels=verified_labels)
    assert low == pytest.approx(np.mean((y != y_pred) & (y_pred == y_true)))
    assert high - low == pytest.approx(np.mean(y == y_pred))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@given(st.lists(st.tuples(*[st.integers(0, 2)] * 4, st.booleans()), max_size=30))
def test_interval_is_ordered_antisymmetric_and_exact_after_a_full_review(samples):
    given_labels, first, second, true, is_verified = np.transpose(
        [*samples, (0, 1, 2, 0, True), (2,) * 5]
    )

    def estimate(pred, baseline, mask):
        labels = np.where(mask, true, np.nan)
        return estimate_accuracy(given_labels, pred, verified_labels=labels, baseline_pred=baseline)

    accuracy, gain = estimate(first, None, is_verified), estimate(first, second, is_verified)
    assert 0 <= accuracy.low <= accuracy.estimate <= accuracy.high <= 1
    assert -1 <= gain.low <= gain.estimate <= gain.high <= 1
    expected = (-gain.estimate, -gain.high, -gain.low)
    assert estimate(second, first, is_verified) == pytest.approx(expected)
    assert estimate(first, None, True) == pytest.approx([np.mean(first == true)] * 3)
    expected_gain = np.mean(first == true) - np.mean(second == true)
    assert estimate(first, second, first != second) == pytest.approx([expected_gain] * 3)


def test_result_does_not_depend_on_containers_or_class_names():
    verified_labels = verify_samples(np.arange(100))
    expected = estimate_accuracy(y, y_pred, verified_labels=verified_labels)
    names, index = np.array(["fox", "cat", "dog"]), RNG.permutation(SAMPLE_COUNT) + 7
    series = pd.Series(names[y_true], index=index)[:100].sample(frac=1, random_state=0)
    for arguments in [
        (pd.Series(names[y], index=index, dtype="category"), list(names[y_pred]), series),
        (pl.Series(y), torch.tensor(y_pred), pl.Series(verified_labels, nan_to_null=True)),
    ]:
        assert estimate_accuracy(*arguments[:2], verified_labels=arguments[2]) == expected


def test_accuracy_of_given_labels_omits_unlabeled_samples():
    labels = np.where(np.arange(SAMPLE_COUNT) < 500, y, np.nan)
    result = estimate_accuracy(labels, labels, verified_labels=y_true)
    assert result.estimate == pytest.approx(np.mean((y == y_true)[:500]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"confidence": 95}, "confidence must be"),
        ({"y_pred": y_pred[:5]}, "y_pred must have one entry for each sample"),
        ({"y_pred": y_pred / 3}, "y_pred contains non-integer"),
        ({"y_pred": np.where(y == 0, np.nan, y)}, "y_pred holds None or NaN"),
        ({"baseline_pred": y.astype(str)}, "all strings or all numbers"),
        ({"verified_labels": np.where(y == 0, -1, y_true)}, r"verified_labels holds \[-1\]"),
        ({"verified_labels": y == y_true}, "holds booleans"),
        ({"verified_labels": pd.Series(y_true)[:9]}, "y has no index"),
        ({"y": pd.Series(y), "y_pred": pd.Series(y_pred)[::-1]}, "different indexes"),
        ({"y": [], "y_pred": [], "verified_labels": []}, "0 predictions"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(ValueError, match=message):
        estimate_accuracy(**{"y": y, "y_pred": y_pred, "verified_labels": y_true} | arguments)


def test_search_with_verified_scorer_selects_the_more_accurate_model():
    X = np.random.default_rng(0).normal(size=(SAMPLE_COUNT, 2))
    true_labels = pd.Series(X[:, 0] > 0, index=RNG.permutation(SAMPLE_COUNT))
    # A rule mislabels a region, which the tree learns and the linear model cannot.
    labels = true_labels ^ (np.abs(X[:, 1]) < 0.25)
    grid = {"model": [DecisionTreeClassifier(random_state=0), LogisticRegression()]}
    search = GridSearchCV(Pipeline([("model", None)]), grid, cv=KFold(2), scoring="accuracy")
    assert search.fit(X, labels).best_index_ == 0

    scorer = make_verified_scorer(true_labels.sample(600, random_state=0).reindex(labels.index))
    with pytest.warns(UndefinedMetricWarning):
        search.set_params(scoring=scorer).fit(X, labels)
    assert search.best_index_ == 1
    expected_score = np.mean(search.predict(X) == true_labels)
    assert pickle.loads(pickle.dumps(search)).score(X, labels) == pytest.approx(
        expected_score, abs=0.02
    )


def test_verified_scorer_treats_missing_label_of_the_model_as_missing():
    X, is_unlabeled = y_pred[:, None], np.arange(SAMPLE_COUNT) % 3 == 0
    model = DecisionTreeClassifier().fit(X, y_pred)
    labels, verified_labels = pd.Series(y).mask(is_unlabeled), pd.Series(verify_samples(range(99)))
    expected = estimate_accuracy(labels, y_pred, verified_labels=verified_labels).estimate
    assert make_verified_scorer(verified_labels)(model, X, labels) == expected

    model = MarkedTree(missing_label=-1).fit(X, y_pred)
    assert make_verified_scorer(verified_labels.fillna(-1))(model, X, labels.fillna(-1)) == expected


def test_verified_scorer_uses_sample_weight():
    X, weights = y_pred[:, None], 1 + 4 * (y_pred != y_true)
    model = FrozenEstimator(DecisionTreeClassifier().fit(X, y_pred))
    cv, scorer = [(np.arange(5), np.arange(SAMPLE_COUNT))], make_verified_scorer(pd.Series(y_true))
    with config_context(enable_metadata_routing=True):
        params = {"sample_weight": weights}
        scores = cross_validate(model, X, pd.Series(y), scoring=scorer, cv=cv, params=params)
    assert scores["test_score"] == pytest.approx(np.average(y_pred == y_true, weights=weights))


@pytest.mark.parametrize(
    ("verified_labels", "labels", "message"),
    [
        (y_true, pd.Series(y), "verified_labels must be a pandas Series"),
        (pd.Series([np.nan]), pd.Series(y), "at least one label"),
        (pd.Series([0, 1], index=[3, 3]), pd.Series(y), "unique index"),
        (pd.Series(y_true), y, "y must be a pandas Series"),
        (pd.Series([0], index=["a"]), pd.Series(y), "None of the 1 entries"),
    ],
)
def test_verified_scorer_rejects_labels_that_it_cannot_align(verified_labels, labels, message):
    with pytest.raises(ValueError, match=message):
        make_verified_scorer(verified_labels)(DummyClassifier().fit(y, y), y, labels)
