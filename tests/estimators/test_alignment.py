"""Inputs whose order is ambiguous are rejected instead of being matched by position."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_lgd import CleanedClassifier, LGDClassifier, MLPNet, audit_labels, label_report

features, labels = make_blobs(120, random_state=0)
X = pd.DataFrame(features, index=np.random.default_rng(0).permutation(len(labels)))
y = pd.Series(labels, index=X.index)


@pytest.fixture(scope="module")
def model():
    net = MLPNet(max_epochs=30, lr=0.02, module__hidden_layer_sizes=[16])
    return LGDClassifier(net, refine=False, random_state=0).fit(X, y)


def test_verified_series_in_other_order_than_features_is_rejected():
    with pytest.raises(ValueError, match="verified_labels and X have different indexes"):
        LGDClassifier().fit(X, labels, verified_labels=y.sort_index())


@pytest.mark.parametrize(
    ("other_y", "message"),
    [(y.sort_index(), r"y\.loc\[X\.index\]"), (y.iloc[:50], "X has 120 samples, but y has 50")],
)
def test_report_rejects_misaligned_labels(model, other_y, message):
    with pytest.raises(ValueError, match=message):
        label_report(model, other_y, X=X)


def test_report_warns_if_labels_are_unrelated_to_predictions(model):
    with pytest.warns(UserWarning, match="no better than chance"):
        label_report(model, np.sort(labels), X=X)


def test_audit_rejects_classes_that_contradict_column_names():
    probabilities = pd.DataFrame(np.eye(3)[labels], columns=[2, 1, 0])
    with pytest.raises(ValueError, match="columns of probabilities are named"):
        audit_labels(labels, probabilities, classes=[0, 1, 2])


@pytest.mark.parametrize(
    ("wrapper", "name"),
    [
        (make_pipeline(StandardScaler(), LGDClassifier()), "lgdclassifier__verified_labels"),
        (CleanedClassifier(GaussianNB()), "verified_labels"),
    ],
)
def test_wrapper_rejects_verified_series_if_y_has_no_index(wrapper, name):
    verified_labels = y.iloc[:30].reindex(range(len(y)))
    with pytest.raises(ValueError, match=r"verified_labels .* y has no index"):
        wrapper.fit(X, labels, **{name: verified_labels})


@pytest.mark.parametrize("classifier", [LGDClassifier(), CleanedClassifier(GaussianNB())])
def test_fit_rejects_labels_in_other_order_than_features(classifier):
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        classifier.fit(X, y.sort_index())


@pytest.mark.parametrize("column_names", [["2", "0", "1"], ["2.0", "0.0", "1.0"]])
@pytest.mark.parametrize("create_frame", [pd.DataFrame, pl.DataFrame])
def test_audit_matches_string_columns_with_integer_classes(create_frame, column_names):
    probabilities = 0.1 + 0.7 * np.eye(3)[labels]
    frame = create_frame(dict(zip(column_names, probabilities.T[[2, 0, 1]], strict=True)))
    report = audit_labels(labels, frame).sort_index()
    assert report["suggested_label"].tolist() == labels.tolist()
    with pytest.raises(ValueError, match="columns of probabilities are named"):
        audit_labels(labels, frame, classes=[0, 1, 2])
