import sys

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import softmax
from sklearn.datasets import make_blobs
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from skorch.callbacks import Callback

from sklearn_lgd import (
    AbstainingClassifier,
    LGDClassifier,
    MLPNet,
    NoiseInjector,
    audit_labels,
    label_report,
)

RNG = np.random.default_rng(0)
CLASSES = np.array(["ant", "bee", "cat", "dog"])
CLASS_INDICES = RNG.integers(4, size=1000)
PROBABILITIES = softmax(4 * np.eye(4)[CLASS_INDICES] + RNG.normal(size=(1000, 4)), axis=1)
y_true = pd.Series(CLASSES[CLASS_INDICES], index=RNG.permutation(1000) + 5)
y = pd.Series(NoiseInjector(rate=0.2, random_state=0).fit_transform(y_true), index=y_true.index)


def test_audit_finds_the_incorrect_labels():
    report = audit_labels(y, PROBABILITIES)
    assert report["label_quality"].is_monotonic_increasing
    assert f1_score(y != y_true, report.loc[y.index, "is_issue"]) > 0.9
    assert (report.loc[y.index, "suggested_label"] == y_true).mean() > 0.98
    assert_array_equal(report.loc[y.index, "given_label"], y)


def test_large_input_gives_nearly_the_same_issues_in_any_order():
    def find_issues(indices):
        report = audit_labels(y.to_numpy()[indices], PROBABILITIES[indices])
        return report.sort_index()["is_issue"].groupby(indices).mean()

    sorted_indices = np.argsort(CLASS_INDICES).repeat(250)
    actual = find_issues(sorted_indices)
    expected = find_issues(np.random.default_rng(1).permutation(sorted_indices))
    # The order changes the subsample, which moves the samples whose quality is close to 1/2.
    assert (actual == expected).mean() > 0.99
    assert f1_score(y != y_true, actual == 1) > 0.9


def test_clean_labels_have_few_issues():
    assert audit_labels(y_true, PROBABILITIES)["is_issue"].mean() < 0.01


@pytest.mark.parametrize(
    "arguments",
    [
        {"probabilities": PROBABILITIES[:, ::-1], "classes": CLASSES[::-1]},
        {"probabilities": pd.DataFrame(PROBABILITIES[:, ::-1], y.index, CLASSES[::-1])},
        {"probabilities": pd.DataFrame(PROBABILITIES)},
        {"probabilities": torch.tensor(PROBABILITIES, requires_grad=True)},
        {"probabilities": PROBABILITIES.tolist()},
    ],
)
def test_formats_and_column_orders_give_the_same_report(arguments):
    actual, expected = audit_labels(y, **arguments), audit_labels(y, PROBABILITIES)
    assert_frame_equal(actual.sort_index(), expected.sort_index(), atol=1e-4)


def test_classes_may_include_one_that_y_lacks():
    is_kept = y != "dog"
    report = audit_labels(y[is_kept], PROBABILITIES[is_kept], classes=CLASSES)
    assert (report.loc[y_true[is_kept] == "dog", "suggested_label"] == "dog").mean() > 0.8


def test_verified_labels_are_last_and_override_the_model():
    verified_labels = y_true[:100].copy()
    verified_labels.iloc[0] = CLASSES[PROBABILITIES[0].argmin()]
    rows = audit_labels(y, PROBABILITIES, verified_labels=verified_labels).tail(100)
    assert rows["is_verified"].all()
    assert not rows["is_issue"].any()
    assert_array_equal(rows.loc[verified_labels.index, "suggested_label"], verified_labels)


def test_verified_labels_show_that_disagreement_is_overlap():
    probabilities = softmax(np.random.default_rng(1).normal(0, 2, (2000, 3)), axis=1)
    labels = pd.Series(np.random.default_rng(2).multinomial(1, probabilities).argmax(axis=1))
    report = audit_labels(labels, probabilities, verified_labels=labels[:100])
    assert report["is_issue"].mean() < audit_labels(labels, probabilities)["is_issue"].mean() / 5


@pytest.mark.filterwarnings("error", "ignore:.*(no better|no higher|0 or 1):UserWarning")
@given(st.integers(1, 30), st.integers(2, 20), st.sampled_from([0, 1, 1000]), st.integers(0, 3))
def test_any_probabilities_give_a_valid_report(n_samples, class_count, scale, verified_count):
    rng = np.random.default_rng(n_samples)
    probabilities = softmax(scale * rng.normal(size=(n_samples, class_count)), axis=1)
    labels = pd.Series(rng.integers(class_count, size=n_samples))
    report = audit_labels(
        labels, probabilities, classes=range(class_count), verified_labels=labels[:verified_count]
    )
    assert report["label_quality"].between(0, 1).all()
    is_relabeled = report["given_label"] != report["suggested_label"]
    assert report["is_issue"][is_relabeled].all()
    assert (report["label_quality"][report["is_issue"]] <= 0.75).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"probabilities": np.log(PROBABILITIES)}, "softmax"),
        ({"probabilities": PROBABILITIES[:10]}, r"shape \(10, 4\).* 1000 labels"),
        ({"probabilities": PROBABILITIES[:, 0]}, r"shape \(1000,\)"),
        ({"probabilities": PROBABILITIES * np.nan}, "probabilities contains NaN"),
        ({"probabilities": pd.DataFrame(PROBABILITIES, y.index[::-1])}, "different indexes"),
        ({"y": y.replace("dog", "cat")}, "pass classes"),
        ({"classes": ["ant", "bee", "cat", "owl"]}, r"y holds \['dog'\]"),
        ({"classes": ["ant", "bee", "cat", "cat"]}, "distinct labels"),
    ],
)
def test_invalid_input_raises(arguments, message):
    with pytest.raises(ValueError, match=message):
        audit_labels(**{"y": y, "probabilities": PROBABILITIES} | arguments)


def test_missing_pandas_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match=r"sklearn-lgd\[report\]"):
        audit_labels([0, 1], np.eye(2))


@pytest.mark.parametrize("classifier_class", [LGDClassifier, AbstainingClassifier])
@pytest.mark.parametrize("noise_rate", [0, 0.3])
def test_report_audits_new_samples_through_a_pipeline(classifier_class, noise_rate):
    X, labels = make_blobs(900, n_features=5, random_state=0)
    y_train = NoiseInjector(rate=0.15, random_state=0).fit_transform(labels[:500])
    y_test = NoiseInjector(rate=noise_rate, random_state=1).fit_transform(labels[500:])
    classifier = classifier_class(MLPNet(max_epochs=20, lr=0.01), random_state=0)
    model = make_pipeline(FunctionTransformer(np.negative), classifier).fit(X[:500], y_train)
    report = label_report(model, y_test, X=X[500:]).sort_index()
    assert (report["is_issue"] == (y_test != labels[500:])).mean() > 0.95


class InterruptInThirdEpoch(Callback):
    def on_epoch_begin(self, net, **kwargs):
        if len(net.history) == 3:
            raise KeyboardInterrupt


def test_report_after_an_interrupted_fit_says_so():
    model = LGDClassifier(MLPNet(callbacks=[InterruptInThirdEpoch()]), random_state=0)
    with pytest.raises(KeyboardInterrupt):
        model.fit(PROBABILITIES, y)
    with pytest.raises(ValueError, match="interrupted"):
        label_report(model, y)
