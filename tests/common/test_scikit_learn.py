"""The classifiers inside scikit-learn's checks and tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.callback import ProgressBar
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_lgd import (
    AbstainingClassifier,
    CleanedClassifier,
    LGDClassifier,
    MLPNet,
    NoiseInjectionClassifier,
    NoiseInjector,
    label_report,
)
from tests.common.assertions import assert_same_results
from tests.common.data import (
    NAMED_LABELS,
    X,
    make_separated_blobs,
    y,
    y_true,
)

SMALL_NET = MLPNet(max_epochs=3, lr=0.05, module__hidden_layer_sizes=(16,))
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "Repeating samples changes the batches."
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [LGDClassifier(SMALL_NET), AbstainingClassifier(SMALL_NET)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
    xfail_strict=False,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.usefixtures("short_default_net")
@parametrize_with_checks([LGDClassifier(), AbstainingClassifier()], legacy=False)
def test_api_checks_with_default_parameters(estimator, check):
    check(estimator)


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_column_transformer_in_pipeline(make_classifier, output):
    frame = pd.DataFrame({"size": X[:, 0], "kind": np.array(["a", "b", "c"])[y_true]})
    encoder = OneHotEncoder(sparse_output=output == "default")
    columns = make_column_transformer((StandardScaler(), ["size"]), (encoder, ["kind"]))
    model = make_pipeline(columns, make_classifier()).set_output(transform=output).fit(frame, y)
    assert model.score(frame, y_true) > 0.9
    assert hasattr(model[-1], "feature_names_in_") == (output != "default")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda model: VotingClassifier([("a", model), ("b", LogisticRegression())], voting="soft"),
        lambda model: StackingClassifier([("a", model)], cv=2),
    ],
    ids=["calibration", "voting", "stacking"],
)
def test_meta_estimators(make_classifier, wrap):
    assert wrap(make_classifier()).fit(X, y + 1).score(X, y_true + 1) > 0.9


def test_cross_val_predict(make_classifier):
    proba = cross_val_predict(make_classifier(), X, y, cv=2, method="predict_proba")
    assert np.mean(proba.argmax(axis=1) == y_true) > 0.9


def test_permutation_importance(reference_model):
    importance = permutation_importance(
        reference_model, X, y_true, n_repeats=2, random_state=0
    ).importances_mean
    assert importance.argmin() == 3


def test_imbalanced_learn_pipeline(make_classifier):
    pipeline = pytest.importorskip("imblearn.pipeline")
    sampler = pytest.importorskip("imblearn.over_sampling").RandomOverSampler(random_state=0)
    model = pipeline.make_pipeline(sampler, make_classifier()).fit(X[:100], y[:100])
    assert model.score(X, y_true) > 0.9


def test_array_api_dispatch(fit_classifier, reference_model, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    with sklearn.config_context(array_api_dispatch=True):
        for features, labels in [(X, NAMED_LABELS), (torch.tensor(X), torch.tensor(y))]:
            assert_same_results(fit_classifier(features, labels), reference_model, features)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: CleanedClassifier(LogisticRegression(), model),
        lambda model: NoiseInjectionClassifier(model, NoiseInjector(random_state=0)),
    ],
    ids=["direct", "cleaned", "noise_injection"],
)
def test_progress_bar_of_search_shows_stages(make_classifier, wrap, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    search = GridSearchCV(wrap(make_classifier()), {}, cv=2, error_score="raise")
    search.set_callbacks(ProgressBar(max_propagation_depth=None)).fit(X, y)
    output = capsys.readouterr().out
    assert "selection" in output
    assert "refinement" in output
    assert all("100%" in line for line in output.splitlines() if line.strip())
    assert pickle.loads(pickle.dumps(search.best_estimator_)).score(X, y_true) > 0.9


@pytest.mark.parametrize("freeze_last_step", [False, True])
def test_frozen_detector_audits_given_samples(make_classifier, freeze_last_step):
    detector = make_pipeline(StandardScaler(), make_classifier()).fit(X, y)
    if freeze_last_step:
        detector = make_pipeline(StandardScaler(), FrozenEstimator(detector[-1]))
    else:
        detector = FrozenEstimator(detector)
    features, labels, true_labels = make_separated_blobs(90)
    is_incorrect = labels != true_labels
    trusted = np.arange(90) == is_incorrect.argmax()
    model = CleanedClassifier(LogisticRegression(), detector).fit(features, labels, trusted=trusted)
    assert model.kept_[trusted].all()
    assert model.kept_[~is_incorrect].mean() > 0.97
    assert model.kept_[is_incorrect].mean() < 0.5
    report = label_report(model.detector_, labels, X=features).sort_index()
    np.testing.assert_array_equal(model.kept_, (report["suggested_label"] == labels) | trusted)
