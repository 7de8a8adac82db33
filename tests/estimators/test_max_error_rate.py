import pickle
from copy import deepcopy

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError

from sklearn_lgd import AbstainingClassifier, MLPNet

X, class_indices = make_blobs(13_000, centers=[[0, 0], [2.5, 0], [0, 2.5]], random_state=0)
y = np.array(["cat", "dog", "fox"])[class_indices]
TRAIN, CALIBRATION, TEST = slice(500), slice(500, 3000), slice(3000, None)


@pytest.fixture(scope="module")
def fitted_model():
    net = MLPNet(max_epochs=40, lr=0.05, module__hidden_layer_sizes=[16])
    return AbstainingClassifier(net, abstention_rate=0.1, random_state=0).fit(X[TRAIN], y[TRAIN])


@pytest.fixture
def model(fitted_model):
    return deepcopy(fitted_model)


def test_error_rate_of_new_samples_is_bounded(model):
    assert model.score(X[TEST], y[TEST]) < 0.9
    assert model.set_max_error_rate(0.05, X[CALIBRATION], y[CALIBRATION]) is model
    labels, abstains = pickle.loads(pickle.dumps(model)).predict_or_abstain(X[TEST])
    assert 0.02 < (labels != y[TEST])[~abstains].mean() <= 0.05
    assert abstains.mean() < 0.7


def test_refit_returns_to_abstention_rate(model, fitted_model):
    model.set_max_error_rate(0.05, X[CALIBRATION], y[CALIBRATION])
    assert model.abstention_threshold_ < fitted_model.abstention_threshold_
    assert clone(model).abstention_rate == 0.1
    model.fit(X[TRAIN], y[TRAIN])
    assert model.abstention_threshold_ == fitted_model.abstention_threshold_


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X[:20], "y": y[:20]}, "At least 59 samples are needed"),
        ({"max_error_rate": 5}, "max_error_rate must be"),
        ({"confidence": 1}, "confidence must be"),
        ({"y": y[:10]}, "inconsistent numbers of samples"),
        ({"y": class_indices[CALIBRATION]}, "no label in classes_"),
    ],
)
def test_invalid_input_raises_and_keeps_the_threshold(model, fitted_model, arguments, message):
    defaults = {"max_error_rate": 0.05, "X": X[CALIBRATION], "y": y[CALIBRATION]}
    with pytest.raises(ValueError, match=message):
        model.set_max_error_rate(**defaults | arguments)
    assert model.abstention_threshold_ == fitted_model.abstention_threshold_


def test_unfitted_classifier_raises():
    with pytest.raises(NotFittedError):
        AbstainingClassifier().set_max_error_rate(0.05, X, y)
