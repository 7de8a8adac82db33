"""``augmentation`` and ``sample_weight``."""

import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs
from skorch import NeuralNetClassifier
from torch import nn
from torch.utils.data import default_collate
from torchvision.transforms import v2

from sklearn_lgd import MLP, AbstainingClassifier, LGDClassifier, MLPNet, NoiseInjector
from tests.common.data import LazyDataset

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


IMAGES = np.clip(128 + 10 * X, 0, 255).astype(np.uint8).reshape(-1, 1, 2, 2)


class ImageModule(nn.Linear):
    def __init__(self):
        super().__init__(4, 3)

    def forward(self, images):
        assert images.dtype != torch.uint8
        return super().forward((images.flatten(1) - 128) / 30)


def make_plain_net(module, **params):
    defaults = {"max_epochs": 4, "batch_size": 32, "lr": 0.3, "train_split": None, "verbose": 0}
    return NeuralNetClassifier(module, criterion=nn.CrossEntropyLoss, **defaults | params)


@pytest.mark.parametrize(
    ("images", "augmentation"),
    [
        (IMAGES, v2.ColorJitter(brightness=0.02)),
        ({"images": IMAGES}, v2.ColorJitter(brightness=0.02)),
        (LazyDataset(IMAGES.__getitem__, y), v2.ColorJitter(brightness=0.02)),
        (IMAGES, lambda images: images + torch.randn_like(images)),
    ],
    ids=["array", "dict", "dataset", "float-only"],
)
def test_augmentation_of_uint8_images_keeps_accuracy(classifier_class, images, augmentation):
    model = classifier_class(make_plain_net(ImageModule), augmentation=augmentation, random_state=0)
    assert model.fit(images, y).score(images, y_true) > 0.9


def test_images_that_collate_function_rescales_stay_floats(classifier_class):
    def collate_rescaled(samples):
        images, labels = default_collate(samples)
        return images + 0.5, labels

    def record_fractions(images):
        fractions.update(images.float().frac().unique().tolist())
        return images

    fractions = set()
    net = make_plain_net(ImageModule, max_epochs=1, iterator_train__collate_fn=collate_rescaled)
    classifier_class(net, augmentation=record_fractions, random_state=0).fit(IMAGES, y)
    assert fractions == {0.5}


def test_line_search_minimizes_weighted_loss(classifier_class):
    is_reliable = np.arange(len(y)) % 3 == 0
    labels = np.where(is_reliable, y_true, (y_true + 1) % 3)
    params = {"optimizer": torch.optim.LBFGS, "optimizer__line_search_fn": "strong_wolfe"}
    net = make_plain_net(ImageModule, lr=1, batch_size=-1, optimizer__max_iter=5, **params)
    model = classifier_class(net, random_state=0)
    model.fit(IMAGES, labels, sample_weight=np.where(is_reliable, 1, 0.02))
    assert model.score(IMAGES, y_true) > 0.95


def test_weights_below_float32_range_are_harmless(classifier_class):
    weights = np.r_[np.ones(200), np.exp(-np.linspace(0, 300, len(y) - 200))]
    model = classifier_class(make_net(), random_state=0).fit(X, y, sample_weight=weights)
    assert model.score(X, y_true) > 0.95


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
        (np.ones(3), "sample_weight must have one entry for each sample"),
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
