"""Refinement, through LGDClassifier."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from skorch.callbacks import LRScheduler

from sklearn_lgd import MLPNet, NoiseInjector
from sklearn_lgd._constants import Constants
from tests.stages.data import (
    X,
    X_test,
    add_noise,
    compute_recall,
    fit_classifier,
    make_net,
    y,
    y_test,
    y_true,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def test_refinement_corrects_pair_noise():
    mapping = {label: (label + 3) % 10 for label in range(10)}
    labels = NoiseInjector("asymmetric", 0.3, mapping=mapping, random_state=0).fit_transform(y_true)
    selected, refined = (
        fit_classifier(y=labels, refine=refine).score(X_test, y_test) for refine in (False, True)
    )
    assert refined > max(0.92, selected + 0.03)


@pytest.mark.parametrize("noise_rate", [0, 0.2])
def test_mixup_does_not_harm_few_features(noise_rate):
    """On a checkerboard, an interpolation of two samples often has the other class."""
    features = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    true = (np.floor(2 * features).sum(axis=1) % 2).astype(int)
    arguments = features, add_noise(true, noise_rate), make_net(max_epochs=40, lr=0.01)
    selected, refined = (
        fit_classifier(*arguments, refine=refine).score(features, true) for refine in (False, True)
    )
    assert refined > max(0.85, selected - 0.01)


def test_weak_net_does_not_learn_its_own_errors(monkeypatch):
    """The labels are correct, and the net generalizes poorly from 400 samples of 100 features."""
    rng = np.random.default_rng(0)
    labels = np.arange(4400) % 4
    features = (rng.normal(size=(4400, 100)) + 2.5 * np.eye(4, 100)[labels]).astype(np.float32)

    def compute_accuracy():
        models = (fit_classifier(features[:400], labels[:400], seed=seed) for seed in range(3))
        return np.mean([model.score(features[400:], labels[400:]) for model in models])

    accuracy = compute_accuracy()
    monkeypatch.setattr(Constants, "given_label_gain", 0.0)
    assert accuracy > compute_accuracy() + 0.05


@pytest.mark.parametrize("seed", range(3))
def test_net_that_peaks_early_does_not_memorize_a_gross_error(seed):
    features, labels = make_blobs(600, n_features=5, shuffle=False, random_state=0)
    labels[7] = 2
    assert fit_classifier(features, labels, MLPNet(), seed).label_quality_[7] < 0.02


def test_few_unlabeled_samples_do_not_change_the_noise_rate():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1500, 40)).astype(np.float32)
    labels = add_noise((features[:, 0] > 0.7).astype(float), 0.2)
    labels[:200] = np.nan
    net = make_net(max_epochs=20, callbacks=[LRScheduler("CosineAnnealingLR", T_max=20)])
    model = fit_classifier(features, labels, net)
    control = fit_classifier(features[200:], labels[200:], net)
    assert model.noise_rate_ == pytest.approx(control.noise_rate_, abs=0.02)


@pytest.mark.parametrize("missing_label", [None, -1])
def test_unlabeled_samples_get_suggestions_and_raise_accuracy(missing_label):
    is_labeled = np.arange(len(y)) < 200
    labels = np.where(is_labeled, y, missing_label or np.nan)
    model = fit_classifier(y=labels, missing_label=missing_label)
    assert model.classes_.tolist() == list(range(10))
    assert np.isnan(model.label_quality_[~is_labeled]).all()
    assert max(model.label_issue_indices_.max(), model.reverse_indices_.max()) < 200
    assert model.noise_rate_ == pytest.approx(1 - model.label_quality_[is_labeled].mean())
    assert model.score(X, labels) == model.score(X[is_labeled], y[is_labeled])
    accuracy = fit_classifier(X[is_labeled], y[is_labeled]).score(X_test, y_test)
    assert model.score(X_test, y_test) > accuracy
    assert np.mean((model.suggested_labels_ == y_true)[~is_labeled]) > accuracy - 0.03


def test_marker_of_scikit_learn_warns():
    with pytest.warns(UserWarning, match="missing_label"):
        fit_classifier(y=np.where(np.arange(len(y)) < 200, y, -1), net=make_net(max_epochs=1))


@pytest.mark.parametrize("review_count", [100, 250])
def test_refit_after_worst_first_review_keeps_accuracy(model, review_count):
    trusted = np.isin(np.arange(len(y)), np.argsort(model.label_quality_)[:review_count])
    labels = np.where(trusted, y_true, y)
    refit = fit_classifier(y=labels, fit_params={"trusted": trusted})
    assert refit.score(X_test, y_test) > model.score(X_test, y_test) - 0.03
    assert compute_recall(refit, labels != y_true) > 0.7
