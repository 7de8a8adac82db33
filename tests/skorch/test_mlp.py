"""The default net, used on its own."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from skorch.dataset import ValidSplit

from sklearn_lgd import MLPNet
from tests.common.data import (
    LazyDataset,
    X,
    y,
    y_true,
)


@pytest.mark.parametrize(
    "features",
    [
        X * [1e-6, 1, 1e6, 0] + [0, 1e3, 0, 7],
        X.reshape(-1, 1, 2, 2),
        pd.DataFrame(X),
        sparse.csr_array(X),
        LazyDataset(lambda index: X[index].astype(float)),
    ],
)
def test_input_size_and_scale_are_inferred(features):
    net = MLPNet(max_epochs=10, train_split=ValidSplit(5)).fit(features, pd.Series(y))
    assert pickle.loads(pickle.dumps(net)).score(features, y_true) > 0.9


def test_labels_default_to_those_of_dataset():
    assert MLPNet(max_epochs=10).fit(LazyDataset()).score(X, y_true) > 0.9
    assert MLPNet(max_epochs=10).fit(LazyDataset(), 2 - y).score(X, 2 - y_true) > 0.9


def test_fit_resizes_module_and_partial_fit_continues():
    net = MLPNet(max_epochs=2).partial_fit(X[y < 2], y[y < 2], classes=[0, 1, 2])
    assert len(net.partial_fit(X, y).history) == 4
    assert net.fit(X[:, :2], y % 2).predict_proba(X[:, :2]).shape == (len(X), 2)


def test_search_over_architecture():
    grid = {"module__hidden_layer_sizes": [[], [8]], "module__dropout": [0.1]}
    search = GridSearchCV(MLPNet(max_epochs=20, lr=0.05), grid, cv=2, error_score="raise")
    assert search.fit(X, y_true).best_score_ > 0.9


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (X, y + 1, "from 0 to k - 1"),
        (X, y.astype(str), "from 0 to k - 1"),
        (X, y[1:], "inconsistent"),
        (X * np.nan, y, "NaN"),
        ({"X": X}, y, "not a dict"),
    ],
)
def test_invalid_data_raises(features, labels, message):
    with pytest.raises((TypeError, ValueError), match=message):
        MLPNet().fit(features, labels)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_module_exports_with_dynamic_batch_size(offset):
    features = X.astype(np.float64) + offset if offset else X.copy()
    net = MLPNet(max_epochs=5).fit(features, y)
    inputs, shapes = torch.tensor(features), ({0: torch.export.Dim("batch")},)
    program = torch.export.export(net.module_.eval(), (inputs[:5],), dynamic_shapes=shapes)
    actual = program.module()(inputs).softmax(dim=1).detach()
    np.testing.assert_allclose(actual, net.predict_proba(features), atol=1e-6)
    assert net.score(features, y_true) > 0.9


def test_ordinary_float64_features_are_scaled_in_float32():
    module = MLPNet(max_epochs=1).fit(X * np.float64(1000) + 2020, y).module_
    assert {tensor.dtype for tensor in module.state_dict().values()} == {torch.float32}
    assert not module.accepts_any_precision


@pytest.mark.parametrize("outlier", [0, 1e9])
def test_classes_far_from_majority_stay_separable(outlier):
    """A sensor reads about 0 in 80% of the samples, and about 50 or 100 in the other classes."""
    rng = np.random.default_rng(0)
    labels, features = rng.choice(3, 600, p=[0.8, 0.1, 0.1]), rng.normal(size=(600, 2))
    features[:, 0] = rng.normal(np.array([0, 50, 100])[labels], np.array([0.1, 5, 5])[labels])
    features[0, 0] += outlier
    net = MLPNet(max_epochs=30, lr=0.01, batch_size=32, module__hidden_layer_sizes=[32])
    assert net.fit(features, labels).score(features, labels) > 0.98
