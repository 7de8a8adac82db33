import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_lgd import (
    AbstainingClassifier,
    CleanedClassifier,
    LGDClassifier,
    MLPNet,
    NoiseInjectionClassifier,
    NoiseInjector,
    label_report,
)

X, encoded_labels = make_blobs(300, n_features=5, random_state=0)
y_true = pd.Series(np.array(["cat", "dog", "fox"])[encoded_labels]).rename(lambda i: f"id{i}")
INJECTOR = NoiseInjector(rate=0.1, random_state=0)
y = pd.Series(INJECTOR.fit_transform(y_true), index=y_true.index)


def make_detector(classifier_class=LGDClassifier):
    return classifier_class(MLPNet(max_epochs=15, lr=0.01), random_state=0)


@pytest.fixture(scope="module", params=[LGDClassifier, AbstainingClassifier])
def fitted_model(request):
    return make_detector(request.param).fit(X, y)


def test_report_keeps_index_and_sorts_by_label_quality(fitted_model):
    report = label_report(fitted_model, y)
    assert report["label_quality"].is_monotonic_increasing
    assert (y != y_true)[report.index[:10]].all()
    ordered_report = report.loc[y.index]
    assert_array_equal(ordered_report["given_label"], y)
    assert_array_equal(ordered_report["suggested_label"], fitted_model.suggested_labels_)
    assert_array_equal(ordered_report["label_quality"], fitted_model.label_quality_)
    assert set(np.flatnonzero(ordered_report["is_issue"])) == set(fitted_model.label_issue_indices_)


def test_report_of_list_has_positional_index(fitted_model):
    indices = label_report(fitted_model, y.tolist()).index
    assert_array_equal(y.index[indices], label_report(fitted_model, y).index)


@pytest.mark.parametrize("other_labels", [y[:-1], y[::-1], y_true, encoded_labels])
def test_labels_other_than_training_labels_raise(fitted_model, other_labels):
    with pytest.raises(ValueError, match="not the one that the model was fitted on"):
        label_report(fitted_model, other_labels)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline("passthrough", model),
        lambda model: make_sampling_pipeline("passthrough", model),
        lambda model: GridSearchCV(make_pipeline(model), {}, cv=2),
        lambda model: CleanedClassifier(LogisticRegression(), model),
    ],
)
def test_report_finds_nested_classifier(fitted_model, wrap):
    report = label_report(wrap(make_detector(type(fitted_model))).fit(X, y), y)
    pd.testing.assert_frame_equal(report, label_report(fitted_model, y))


def test_report_of_noise_injection_uses_noisy_labels(fitted_model):
    model = NoiseInjectionClassifier(make_detector(type(fitted_model)), INJECTOR).fit(X, y_true)
    for labels in (y_true, y):
        pd.testing.assert_frame_equal(label_report(model, labels), label_report(fitted_model, y))
    with pytest.raises(ValueError, match="labels differ"):
        label_report(model, y_true[::-1])


def test_resampling_pipeline_raises():
    sampler = RandomUnderSampler(random_state=0)
    model = make_sampling_pipeline(sampler, make_detector()).fit(X, y)
    with pytest.raises(ValueError, match="RandomUnderSampler resamples"):
        label_report(model, y)
    resampled = y.iloc[sampler.sample_indices_]
    assert set(label_report(model[-1], resampled).index) == set(resampled.index)


def test_model_without_detector_raises():
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    with pytest.raises(TypeError, match="found LogisticRegression"):
        label_report(model, y)


def test_audit_rejects_shuffled_labels_of_frame_with_default_index():
    features, labels = pd.DataFrame(np.eye(2).repeat(20, axis=0)), pd.Series([0, 1]).repeat(20)
    labels = labels.reset_index(drop=True)
    fitted = LGDClassifier(MLPNet(max_epochs=3, lr=0.01), random_state=0).fit(features, labels)
    with pytest.raises(ValueError, match="same index in different orders"):
        label_report(fitted, labels.sample(frac=1, random_state=0), X=features)
