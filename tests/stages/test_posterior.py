"""The label attributes and the calibration of LGDClassifier."""

import pickle

import numpy as np
import pytest
import torch
from sklearn.datasets import load_iris, make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning
from skorch import NeuralNetClassifier
from torch import nn
from torch.nn import functional as F

from sklearn_lgd import LGDClassifier, MLPNet
from tests.stages import data
from tests.stages.data import X, add_noise, compute_recall, fit_classifier, make_net, y, y_true

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


class FocalLoss(nn.Module):
    def forward(self, logits, target):
        losses = F.cross_entropy(logits, target, reduction="none")
        return ((1 - torch.exp(-losses)) ** 2 * losses).mean()


def test_incorrect_labels_are_reported_and_corrected(model):
    issues = model.label_issue_indices_
    assert np.mean(y[issues] != y_true[issues]) > 0.9
    assert np.mean(model.suggested_labels_ == y_true) > 0.93


def test_label_attributes_are_consistent(model):
    issues, matrix = model.label_issue_indices_, model.transition_matrix_
    assert set(issues) >= set(np.flatnonzero(model.suggested_labels_ != y))
    assert model.label_quality_[issues].max() <= 0.75
    assert (np.diff(model.label_quality_[issues]) >= 0).all()
    assert model.noise_rate_ == pytest.approx(1 - model.label_quality_.mean())
    np.testing.assert_allclose(matrix.sum(axis=1), 1)
    assert 1 - matrix.diagonal().mean() == pytest.approx(model.noise_rate_, abs=0.02)


def test_transition_matrix_requires_fit():
    assert not hasattr(LGDClassifier(), "transition_matrix_")


def test_predict_proba_and_label_quality_are_calibrated():
    labels = add_noise(y_true, 0.4)
    model = fit_classifier(y=labels, net=MLPNet())
    confidence = model.predict_proba(data.X_test).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(data.X_test, data.y_test), abs=0.05)
    assert model.label_quality_.mean() == pytest.approx(np.mean(labels == y_true), abs=0.04)


def test_paper_keeps_probabilities_of_net():
    model = LGDClassifier.paper(make_net(max_epochs=3), random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), model.estimator_.predict_proba(X), atol=1e-6)


def test_noise_rate_is_stable_over_seeds_class_names_and_sample_order(model):
    noise_rates = [model.noise_rate_]
    for seed in (1, 2):
        rng = np.random.default_rng(seed)
        order, names = rng.permutation(len(y)), rng.permutation(10)
        noise_rates.append(fit_classifier(X[order], names[y[order]], seed=seed).noise_rate_)
    assert np.ptp(noise_rates) < 0.03


def test_reverse_samples_are_not_reported_as_noise():
    model = fit_classifier(y=y_true, beta=0.2)
    assert model.noise_rate_ < 0.02
    assert np.isin(model.reverse_indices_, model.label_issue_indices_).mean() < 0.03


def test_trusted_samples_are_never_shifted_corrected_or_reported():
    trusted = np.arange(len(y)) < 400
    model = fit_classifier(fit_params={"trusted": trusted})
    assert min(model.reverse_indices_.min(), model.label_issue_indices_.min()) >= 400
    assert (model.label_quality_[trusted] == 1).all()
    assert (model.suggested_labels_[trusted] == y[trusted]).all()


@pytest.mark.parametrize("seed", range(2))
def test_indistinguishable_classes_are_not_inverted(seed):
    features, labels = make_blobs(1200, centers=[[0], [0], [6], [6]], random_state=0)
    model = fit_classifier(features, labels, seed=seed)
    assert (model.suggested_labels_ // 2 == labels // 2).mean() > 0.99
    # Within a pair, any choice matches about half of the labels; an inversion would match none.
    assert np.mean(model.suggested_labels_ == labels) > 0.45
    assert np.diag(model.transition_matrix_).min() > 0.4


@pytest.mark.parametrize("seed", range(2))
def test_noise_is_found_in_small_table(seed):
    features, true = load_iris(return_X_y=True)
    labels = add_noise(true, 0.3, seed=1)
    model = fit_classifier(features, labels, make_net(max_epochs=30), seed)
    assert compute_recall(model, labels != true) > 0.8


def test_focal_loss_does_not_hide_label_issues():
    features, true = make_blobs(1200, n_features=8, centers=2, cluster_std=2.5, random_state=0)
    labels = add_noise(true, 0.2)
    model = fit_classifier(features, labels, make_net(criterion=FocalLoss))
    assert compute_recall(model, labels != true) > 0.8


@pytest.mark.parametrize("is_weighted", [False, True])
def test_rare_class_that_overlaps_others_does_not_vanish(is_weighted):
    features, labels = make_classification(
        1500, n_classes=3, n_informative=5, weights=[0.85, 0.12], flip_y=0, random_state=0
    )
    weight = torch.tensor(500 / np.bincount(labels)).float() if is_weighted else None
    model = fit_classifier(features, labels, make_net(criterion__weight=weight))
    assert len(model.label_issue_indices_) < 0.05 * len(labels)
    assert np.mean(model.suggested_labels_[labels == 2] == 2) > 0.3
    assert np.sum(model.predict(features) == 2) > 0.3 * np.sum(labels == 2)


def test_net_at_chance_is_not_refined_and_reports_nothing():
    module = nn.Linear(64, 10)
    module.bias.data[0] = 1000
    with pytest.warns(ConvergenceWarning, match="not above chance"):
        model = fit_classifier(y=y_true, net=NeuralNetClassifier(module, lr=0.0, verbose=0))
    assert not model.refined_
    assert not len(model.label_issue_indices_)


def test_undertrained_net_warns_and_reports_few_issues():
    net = MLPNet(optimizer=torch.optim.SGD, lr=0.01, max_epochs=5)
    with pytest.warns(ConvergenceWarning, match="still rising at max_epochs=5"):
        model = LGDClassifier(net, random_state=0).fit(X, y_true)
    assert len(model.label_issue_indices_) < 20
    assert model.noise_rate_ < 0.05


def test_many_tiny_classes_give_small_pickle():
    rng = np.random.default_rng(0)
    centers, true = rng.normal(0, 1.2, (1500, 32)), rng.permutation(np.repeat(np.arange(1500), 2))
    features = centers[true] + rng.normal(size=(len(true), 32))
    net = MLPNet(max_epochs=2, module__hidden_layer_sizes=[32], lr=0.01)
    model = fit_classifier(features, add_noise(true, 0.2), net)
    assert len(pickle.dumps(model)) < model.transition_matrix_.nbytes / 10
