"""Labels of every type, and classes of every size."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch

from sklearn_lgd import MLPNet
from tests.common.assertions import (
    assert_noise_corrected,
    assert_same_results,
    assert_valid_outputs,
)
from tests.common.data import (
    CLASS_NAMES,
    NAMED_LABELS,
    X,
    make_separated_blobs,
    y,
    y_true,
)
from tests.common.parameters import alternate_classifiers


@alternate_classifiers(
    "labels",
    [
        NAMED_LABELS,
        NAMED_LABELS.tolist(),
        pd.Series(NAMED_LABELS, index=np.arange(len(y))[::-1]),
        pd.Categorical(NAMED_LABELS, categories=["cat", "unused", "bee", "ant"]),
        pl.Series(NAMED_LABELS),
        torch.tensor(y),
        y.astype(np.int32),
        y.astype(float),
        y + 1,
        y * 10,
        y - 1,
    ],
)
def test_label_type_is_preserved(fit_classifier, reference_model, labels):
    model = fit_classifier(y=labels)
    assert_same_results(model, reference_model)
    assert_noise_corrected(model, X, model.classes_[y_true])
    np.testing.assert_array_equal(model.classes_, np.unique(np.asarray(labels)))
    np.testing.assert_array_equal(model.given_labels_, np.asarray(labels))


def test_two_boolean_classes(fit_classifier):
    model = fit_classifier(y=y == 0, module__n_out=2)
    assert_noise_corrected(model, X, y_true == 0)
    assert model.predict(X).dtype == model.suggested_labels_.dtype == bool


def test_samples_sorted_by_class_are_shuffled(fit_classifier):
    features, labels, true_labels = make_separated_blobs(900)
    order = np.argsort(labels)
    model = fit_classifier(features[order], labels[order], max_epochs=1, lr=0.1)
    assert_noise_corrected(model, features[order], true_labels[order])


def test_thousand_classes(fit_classifier):
    labels = np.arange(2000) % 1000
    features = np.random.default_rng(0).normal(size=(1000, 4))[labels]
    assert_valid_outputs(
        fit_classifier(features, labels, module__n_out=1000, batch_size=500), features
    )


def test_thirty_samples(fit_classifier):
    features, _, labels = make_separated_blobs(30)
    model = fit_classifier(features, labels, max_epochs=10)
    assert_valid_outputs(model, features)
    assert model.score(features, labels) > 0.9
    assert np.mean(model.suggested_labels_ == labels) > 0.9


@pytest.mark.parametrize("n_rare", [1, 6])
def test_rare_class_is_predicted_and_not_flagged(make_classifier, n_rare):
    features, _, labels = make_separated_blobs(300)
    features[:n_rare], labels[:n_rare] = features[:n_rare] / 9 + [0, 0, 0, 4], 3
    model = make_classifier(MLPNet(max_epochs=40, lr=0.003)).fit(features, labels)
    assert model.score(features, labels) > 0.9
    assert (model.predict(features[:n_rare]) == 3).all()
    assert not np.isin(np.arange(n_rare), model.label_issue_indices_).any()


@pytest.mark.parametrize("params", [{}, {"classes": [0, 1, 2]}, {"module__n_out": 6}])
def test_fold_with_missing_class(fit_classifier, params):
    fold = (y != 1) & (y_true != 1)
    model = fit_classifier(X[fold], y[fold], **params)
    assert_noise_corrected(model, X[fold], y_true[fold])
    assert list(model.classes_) == [0, 2]


def test_net_classes_map_labels_to_outputs(fit_classifier):
    order, fold = np.array(["cat", "ant", "bee"]), (y != 0) & (y_true != 0)
    model = fit_classifier(
        X[fold], NAMED_LABELS[fold], classes=order, criterion__weight=torch.ones(3)
    )
    expected = CLASS_NAMES[y_true[fold]]
    assert_noise_corrected(model, X[fold], expected)
    np.testing.assert_array_equal(order[model.estimator_.predict(X[fold])], expected)
    with pytest.raises(ValueError, match="`classes`"):
        fit_classifier(y=NAMED_LABELS, classes=["ant", "bee", "dog"])


def test_misaligned_class_weights_raise(fit_classifier):
    with pytest.raises(ValueError, match="class weights do not match"):
        fit_classifier(X[y != 1], y[y != 1], criterion__weight=torch.ones(3))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "requires y"),
        (np.full(len(y), np.nan), "missing"),
        (y + 0.5, "continuous"),
        (np.eye(3)[y], "Multi-label"),
        (0 * y, "one class"),
        (y[1:], "inconsistent"),
    ],
)
def test_invalid_labels_raise(fit_classifier, labels, message):
    with pytest.raises(ValueError, match=message):
        fit_classifier(y=labels)


def test_trusted_samples_are_never_shifted_corrected_or_flagged(make_classifier):
    trusted = np.arange(len(y)) % 2 == 0
    model = make_classifier().fit(X, y, trusted=pd.Series(trusted))
    assert not trusted[model.reverse_indices_].any()
    assert not trusted[model.label_issue_indices_].any()
    assert (model.suggested_labels_ == y)[trusted].all()
    assert (model.label_quality_[trusted] == 1).all()


def test_all_samples_can_be_trusted(make_classifier):
    model = make_classifier().fit(X, y_true, trusted=y >= 0)
    assert model.score(X, y_true) > 0.9
    assert (model.suggested_labels_ == y_true).all()


@pytest.mark.parametrize("trusted", [[0, 5], y % 2, y[1:] == 0])
def test_trusted_must_be_boolean_mask(make_classifier, trusted):
    with pytest.raises(ValueError, match="trusted must"):
        make_classifier().fit(X, y, trusted=trusted)
