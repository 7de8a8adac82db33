"""``augmentation`` and ``sample_weight``."""

import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs
from torch.utils.data import default_collate

from sklearn_lgd import MLP, AbstainingClassifier, LGDClassifier, MLPNet, NoiseInjector

X, y_true = make_blobs(300, n_features=4, random_state=0)
y = NoiseInjector(rate=0.2, random_state=0).fit_transform(y_true)

pytestmark = [
    pytest.mark.parametrize("classifier_class", [LGDClassifier, AbstainingClassifier]),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]


def make_net(**params):
    return MLPNet(max_epochs=6, lr=0.02, batch_size=32, module__hidden_layer_sizes=[16], **params)


class MarkerCheckingMLP(MLP):
    def forward(self, X):
        assert X.shape[1] == 4 + self.training
        return super().forward(X[:, :4])


def test_augmentation_applies_to_every_training_step_only(classifier_class):
    def append_marker(inputs):
        return torch.cat([inputs, torch.ones(len(inputs), 1)], dim=1)

    net = make_net(module=MarkerCheckingMLP)
    model = classifier_class(net, augmentation=append_marker, random_state=0).fit(X, y)
    assert model.refined_
    assert model.score(X, y_true) > 0.95


def test_augmentation_result_is_cast_to_module_precision(classifier_class):
    model = classifier_class(make_net(), augmentation=torch.Tensor.double, random_state=0)
    assert model.fit(X, y).score(X, y_true) > 0.95


@pytest.mark.parametrize("augmentation", [lambda X: None, lambda X: X[1:], lambda X: X * np.nan])
def test_invalid_augmentation_result_is_rejected(classifier_class, augmentation):
    with pytest.raises(ValueError, match="augmentation"):
        classifier_class(make_net(), augmentation=augmentation).fit(X, y)


def test_zero_weight_samples_have_no_influence_and_are_scored(classifier_class):
    weights = np.arange(len(y)) % 5 > 0
    expected = classifier_class(make_net(), random_state=0).fit(X[weights], y[weights])
    model = classifier_class(make_net(), random_state=0).fit(X, y, sample_weight=3 * weights)
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-4)
    np.testing.assert_allclose(model.label_quality_[weights], expected.label_quality_, atol=1e-4)
    assert (model.reverse_indices_ == np.flatnonzero(weights)[expected.reverse_indices_]).all()
    assert np.mean(model.suggested_labels_[~weights] == y_true[~weights]) > 0.95


def test_class_with_zero_weight_is_not_predicted(classifier_class):
    model = classifier_class(make_net(), random_state=0).fit(X, y_true, sample_weight=y_true != 1)
    assert model.classes_.tolist() == [0, 1, 2]
    assert set(model.predict(X[y_true != 1])) == {0, 2}
    assert np.isfinite(model.label_quality_).all()


def test_weights_decide_between_conflicting_labels(classifier_class):
    labels = np.where(np.arange(len(y)) % 3 == 0, y_true, (y_true + 1) % 3)
    weights = np.where(labels == y_true, 20.0, 1.0)
    model = classifier_class(make_net(), random_state=0).fit(X, labels, sample_weight=weights)
    assert model.score(X, y_true) > 0.95


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones(3), r"sample_weight must have shape \(300,\)"),
        (-np.ones(len(y)), "Negative values"),
        (np.full(len(y), np.nan), "NaN"),
        (np.zeros(len(y)), "sample_weight are zero"),
        (y == 0, "one class with a positive sample_weight"),
    ],
)
def test_invalid_weights_are_rejected(classifier_class, weights, message):
    with pytest.raises(ValueError, match=message):
        classifier_class(make_net()).fit(X, y, sample_weight=weights)


def test_weights_with_reordering_collate_function_are_rejected(classifier_class):
    net = make_net(iterator_train__collate_fn=lambda samples: default_collate(samples[::-1]))
    with pytest.raises(ValueError, match="sample_weight requires a DataLoader that keeps the"):
        classifier_class(net).fit(X, y, sample_weight=1 + y)
