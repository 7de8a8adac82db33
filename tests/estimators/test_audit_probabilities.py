"""Audits of the probabilities that real models give, with cleanlab as the baseline."""

import warnings

import numpy as np
import pytest
import torch
from cleanlab.filter import find_label_issues
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.tree import DecisionTreeClassifier

from sklearn_lgd import LGDClassifier, MLPNet, NoiseInjector, audit_labels, label_report

X, y_true = load_digits(return_X_y=True)
X = X / 16
y = NoiseInjector(rate=0.2, random_state=0).fit_transform(y_true)


def predict_out_of_fold(classifier, X=X, y=y):
    return cross_val_predict(classifier, X, y, cv=3, method="predict_proba")


def make_imbalanced_data(positive_rate, separation, seed=0):
    """Return 4,000 samples of two overlapping classes, and their true labels."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(4000) < positive_rate).astype(int)
    return rng.normal(size=(4000, 10)) + separation * np.outer(labels, np.eye(10)[0]), labels


def compute_audit_f1(probabilities, y=y, y_true=y_true):
    return f1_score(y != y_true, audit_labels(y, probabilities).is_issue.sort_index())


def assert_f1_reaches_cleanlab(probabilities, y=y, y_true=y_true):
    expected = f1_score(y != y_true, find_label_issues(y, probabilities, n_jobs=1))
    assert compute_audit_f1(probabilities, y, y_true) >= expected > 0


def sharpen_probabilities(probabilities, exponent):
    """Keep each prediction. An infinite ``exponent`` gives one-hot probabilities."""
    return normalize(normalize(probabilities, "max") ** exponent, "l1")


@pytest.fixture(scope="module")
def probabilities():
    return predict_out_of_fold(LogisticRegression(C=0.3))


@pytest.mark.parametrize(
    "classifier",
    [
        GaussianNB(var_smoothing=0.01),
        RandomForestClassifier(20, random_state=0),
        KNeighborsClassifier(),
        LogisticRegression(C=0.3, max_iter=300, class_weight=dict(enumerate([1, 5] * 5))),
    ],
    ids=["saturated", "forest", "neighbors", "class_weight"],
)
def test_f1_reaches_cleanlab(classifier):
    assert_f1_reaches_cleanlab(predict_out_of_fold(classifier))


def test_f1_reaches_cleanlab_for_sharpened_probabilities(probabilities):
    assert_f1_reaches_cleanlab(sharpen_probabilities(probabilities, 30))


def test_f1_reaches_cleanlab_for_other_class_frequencies(probabilities):
    is_kept = (y_true % 2 == 0) | (np.arange(len(y)) % 5 == 0)
    assert_f1_reaches_cleanlab(probabilities[is_kept], y[is_kept], y_true[is_kept])


@pytest.mark.parametrize("class_weight", [None, {0: 1, 1: 5}], ids=str)
def test_f1_reaches_cleanlab_if_one_class_is_always_predicted(class_weight):
    """The probabilities rank the samples well, although their argmax is nearly constant."""
    features, true_labels = make_imbalanced_data(0.1, 1.5)
    labels = NoiseInjector(rate=0.2, random_state=1).fit_transform(true_labels)
    classifier = LogisticRegression(C=0.001, class_weight=class_weight)
    probabilities = predict_out_of_fold(classifier, features, labels)
    assert not 0.05 < probabilities.argmax(axis=1).mean() < 0.95
    assert_f1_reaches_cleanlab(probabilities, labels, true_labels)


@pytest.mark.parametrize("exponent", [30, np.inf])
def test_audit_of_overconfident_probabilities_finds_label_issues(probabilities, exponent):
    assert compute_audit_f1(sharpen_probabilities(probabilities, exponent)) > 0.75


def test_audit_of_hard_probabilities_warns_or_is_uncertain():
    probabilities = predict_out_of_fold(DecisionTreeClassifier(random_state=0), y=y_true)
    assert np.mean(probabilities.argmax(axis=1) != y_true) > 0.1
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as records:
        report = audit_labels(y_true, probabilities)
    assert records or (report.label_quality < 0.01).mean() < 0.02


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_audit_with_class_weighted_net_reports_few_clean_labels():
    """The classes overlap, so the unweighted control reports about its own errors."""
    features, labels = make_imbalanced_data(0.05, 2)
    X_new, y_new = make_imbalanced_data(0.05, 2, seed=2)
    control, weighted = (
        LGDClassifier(
            MLPNet(criterion__weight=weight, module__hidden_layer_sizes=[32], lr=0.01),
            random_state=0,
        ).fit(features, labels)
        for weight in (None, torch.tensor(len(labels) / np.bincount(labels) / 2))
    )
    error_rate = 1 - control.score(X_new, y_new)
    assert 1 - weighted.score(X_new, y_new) > 2 * error_rate
    expected_rate = label_report(control, y_new, X=X_new).is_issue.mean()
    assert expected_rate < 1.5 * error_rate
    assert label_report(weighted, y_new, X=X_new).is_issue.mean() < expected_rate + 0.01


def test_audit_warns_about_class_that_model_never_predicts(probabilities):
    with pytest.warns(UserWarning, match=r"classes \[9\]"):
        audit_labels(y, normalize(probabilities * (np.arange(10) != 9), "l1"))


def test_audit_warns_about_swapped_probability_columns(probabilities):
    with pytest.warns(UserWarning, match=r"classes \[0, 1\]"):
        audit_labels(y, probabilities[:, [1, 0, *range(2, 10)]])
