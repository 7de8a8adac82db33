import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import clone, config_context
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_lgd import (
    CleanedClassifier,
    LGDClassifier,
    MLPNet,
    NoiseInjectionClassifier,
    NoiseInjector,
)
from tests.common import data, nets


def make_wrappers(estimator):
    net = MLPNet(max_epochs=3, module__hidden_layer_sizes=(8,))
    return [
        NoiseInjectionClassifier(estimator, NoiseInjector(random_state=0)),
        CleanedClassifier(estimator, LGDClassifier(net, random_state=0)),
    ]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [*make_wrappers(LogisticRegression()), CleanedClassifier(LogisticRegression(), GaussianNB())],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "Repeating samples changes random draws."
        for kind in ("dense", "sparse")
    },
    xfail_strict=False,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", make_wrappers(GaussianNB()) + make_wrappers(RidgeClassifier()))
def test_wrapper_exposes_only_methods_of_estimator(model):
    X, y = make_blobs(60, random_state=0)
    X = pd.DataFrame(X, columns=["a", "b"])
    methods = ["predict", "predict_proba", "predict_log_proba", "decision_function"]
    exposed_methods = [name for name in methods if hasattr(model, name)]
    assert exposed_methods == [name for name in methods if hasattr(model.estimator, name)]
    model.fit(X, y)
    for name in exposed_methods:
        assert_array_equal(getattr(model, name)(X), getattr(model.estimator_, name)(X))
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert not hasattr(model.estimator, "classes_")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", make_wrappers(nets.make_net()))
def test_wrapper_of_skorch_net_unpickles(model):
    model.fit(data.X.copy(), data.y.copy())
    loaded = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(loaded.predict_proba(data.X), model.predict_proba(data.X))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", make_wrappers(KNeighborsClassifier()))
def test_string_labels_with_array_api_dispatch(model, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    expected = clone(model).fit(data.X, data.NAMED_LABELS).predict(data.X)
    with config_context(array_api_dispatch=True):
        assert_array_equal(model.fit(data.X, data.NAMED_LABELS).predict(data.X), expected)
