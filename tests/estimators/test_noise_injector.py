import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from sklearn_lgd import NoiseInjector

y = np.arange(60_000) % 3
X = np.random.default_rng(0).normal(size=(len(y), 4))
EYE = np.eye(3)
MATRIX = np.array([[0.5, 0.5, 0], [0, 0, 1], [0.2, 0.3, 0.5]])


def is_first_feature_positive(X):
    return X[:, 0] > 0


KINDS = {
    "symmetric": {},
    "asymmetric": {},
    "matrix": {"matrix": MATRIX},
    "instance": {},
    "structured": {"where": is_first_feature_positive},
}
for_each_kind = pytest.mark.parametrize("kind", KINDS)


def make_injector(kind, rate=0.4, random_state=0, **params):
    return NoiseInjector(kind, rate, random_state=random_state, **KINDS[kind], **params)


@pytest.mark.parametrize("rate", [0, 0.02, 0.4, 1])
@pytest.mark.parametrize(
    ("kind", "params", "corruption_matrix"),
    [
        ("symmetric", {}, (1 - EYE) / 2),
        ("asymmetric", {}, EYE[[1, 2, 0]]),
        ("asymmetric", {"mapping": {0: 1, 1: 0}}, EYE[[1, 0, 2]]),
        ("matrix", {}, MATRIX),
        ("structured", {}, EYE / 2 + 1 / 6),
    ],
)
def test_noise_matches_expected_transition_matrix(kind, params, corruption_matrix, rate):
    noisy = make_injector(kind, rate, **params).fit_transform(y, X=X)
    observed = confusion_matrix(y, noisy, normalize="true")
    expected = (1 - rate) * EYE + rate * corruption_matrix
    assert_allclose(observed, expected, atol=0.012)
    assert not observed[expected == 0].any()


@pytest.mark.parametrize("rate", [0, 0.02, 0.4, 1])
def test_instance_noise_matches_rate(rate):
    noisy = make_injector("instance", rate).fit_transform(y, X=X)
    standard_error = np.sqrt(rate * (1 - rate) / len(y))
    assert abs(np.mean(noisy != y) - rate) <= 3 * standard_error


def test_instance_noise_is_a_linear_function_of_the_features():
    noisy = make_injector("instance").fit_transform(y, X=X * 100)
    for label in range(3):
        is_flipped = (y == label) & (noisy != y)
        model = LogisticRegression().fit(X[is_flipped], noisy[is_flipped])
        assert model.score(X[is_flipped], noisy[is_flipped]) > 0.98


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_matrix,
        sparse.coo_array,
        pd.DataFrame,
        torch.tensor,
        np.ndarray.tolist,
        lambda X: X.astype("float32"),
        lambda X: X.astype("uint8").reshape(-1, 1, 2, 2),
    ],
)
def test_instance_noise_is_independent_of_container(convert):
    pixels = np.round(np.abs(X[:300]))
    corrupt = make_injector("instance").fit(y).transform
    assert_array_equal(corrupt(y[:300], X=convert(pixels)), corrupt(y[:300], X=pixels))


def test_instance_noise_does_not_allocate_all_logits():
    labels = np.zeros(len(y), dtype=int)
    labels[:300] = range(300)
    tracemalloc.start()
    make_injector("instance", rate=1).fit_transform(labels, X=X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(y) * 300 * 8 / 5


def test_structured_noise_changes_only_eligible_samples():
    flipped = make_injector("structured", rate=1).fit_transform(y, X=X) != y
    assert is_first_feature_positive(X)[flipped].all()


@given(
    st.sampled_from(list(KINDS)),
    st.sampled_from([["a", "b", "c"], [-1, 4, 9], [1.0, 2.0, 5.0]]),
    st.sampled_from([list, np.array, pd.Series, pd.Categorical]),
    st.integers(3, 50),
)
def test_noise_is_independent_of_label_type(kind, classes, container, n_samples):
    classes = np.array(classes)
    labels = container(classes[y[:n_samples]].tolist())
    noisy = make_injector(kind).fit_transform(labels, X=X[:n_samples])
    assert_array_equal(
        noisy, classes[make_injector(kind).fit_transform(y[:n_samples], X=X[:n_samples])]
    )
    assert list(labels) == list(classes[y[:n_samples]])


@for_each_kind
def test_seeded_noise_is_reproducible_after_clone_and_pickle(kind):
    fitted = make_injector(kind).fit(y)
    noisy = fitted.transform(y, X=X)
    assert_array_equal(noisy, clone(fitted).fit_transform(y, X=X))
    assert_array_equal(noisy, pickle.loads(pickle.dumps(fitted)).transform(y, X=X))
    assert (noisy != make_injector(kind, random_state=1).fit_transform(y, X=X)).any()


@for_each_kind
def test_higher_rate_flips_superset_of_labels(kind):
    low, high = (make_injector(kind, rate).fit_transform(y, X=X) for rate in (0.2, 0.4))
    assert_array_equal(low[low != y], high[low != y])


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("symmetric", "121220201021220101222220"),
        ("asymmetric", "120120120020120120122120"),
        ("matrix", "022121122022120022122121"),
        ("instance", "101200221001200121202200"),
        ("structured", "002010122012210012202012"),
    ],
)
def test_seeded_noise_matches_recording(kind, expected):
    noisy = make_injector(kind, 0.8).fit_transform(y[:24], X=np.cos(range(24))[:, None])
    assert "".join(map(str, noisy)) == expected


def test_transform_keeps_the_fitted_classes():
    fitted = make_injector("symmetric", rate=1).fit(["a", "b", "c"])
    assert set(fitted.transform(["c"] * 50)) == {"a", "b"}
    with pytest.raises(ValueError, match=r"y holds \['d'\], but the classes"):
        fitted.transform(["a", "d"])
    with pytest.raises(NotFittedError):
        clone(fitted).transform(["a"])


@pytest.mark.parametrize("final_steps", [[], [LogisticRegression()]])
def test_use_as_pipeline_step_names_noise_injection_classifier(final_steps):
    with pytest.raises(TypeError, match="NoiseInjectionClassifier"):
        make_pipeline(NoiseInjector(), *final_steps).fit(X, y)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"kind": "uniform"}, "kind must be one of"),
        ({"rate": 40}, r"rate .* \[0, 1\]"),
        ({"mapping": {0: 1}}, "requires kind='asymmetric'"),
        ({"kind": "asymmetric", "mapping": {0: "1"}}, "mapping holds"),
        ({"kind": "asymmetric", "mapping": [1, 2, 0]}, "must be a dict"),
        ({"kind": "matrix"}, r"shape \(3, 3\)"),
        ({"kind": "matrix", "matrix": MATRIX.T}, "sum to 1"),
        ({"kind": "matrix", "matrix": 2 * EYE - 1 / 3}, "probabilities"),
        ({"kind": "structured"}, "requires where"),
        ({"kind": "structured", "where": lambda X: [0, 1]}, "a boolean for each"),
    ],
)
def test_invalid_parameters_raise(params, message):
    with pytest.raises(ValueError, match=message):
        NoiseInjector(**params).fit_transform(y, X=X)


@pytest.mark.parametrize(
    ("labels", "features", "message"),
    [
        ([0, 0], X[:2], "one class"),
        ([0, 1], None, "pass X=X"),
        ([0, 1], X[:3], "inconsistent numbers"),
        ([0, 1], [[0], [np.nan]], "NaN"),
    ],
)
def test_invalid_data_raises(labels, features, message):
    with pytest.raises(ValueError, match=message):
        make_injector("instance").fit_transform(labels, X=features)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_repr,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
    ],
)
def test_estimator_checks_without_features(check):
    check("NoiseInjector", NoiseInjector())


def test_unlabeled_samples_stay_unlabeled():
    injector = NoiseInjector(rate=1)
    assert injector.fit_transform(["a", None, "b"]).tolist() == ["b", None, "a"]
    assert injector.transform([None, "b"]).tolist() == [None, "a"]
    np.testing.assert_array_equal(injector.fit_transform([0, np.nan, 1]), [1, np.nan, 0])
