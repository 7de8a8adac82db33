"""No feature switches off the detection of label noise. Each bound refers to a control fit."""

import numpy as np
import pytest
import torch
from sklearn.utils.class_weight import compute_sample_weight
from skorch.callbacks import EarlyStopping
from skorch.dataset import ValidSplit
from torch.utils.data import Subset, TensorDataset

from sklearn_lgd import MLPNet, label_report
from tests.common.data import LazyDataset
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

#: Three copies of 250 digits. The copies share their given label.
X_copies, y_copies, y_true_copies = (
    np.repeat(array[:250], 3, axis=0) for array in (X, add_noise(y_true, 0.2), y_true)
)


def fit_copies(features=X_copies, **fit_params):
    """Return the recall of the incorrect labels among the copies."""
    model = fit_classifier(features, y_copies, MLPNet(max_epochs=40), fit_params=fit_params)
    return compute_recall(model, y_copies != y_true_copies)


@pytest.fixture(scope="module")
def duplicate_recall():
    recall = fit_copies()
    assert recall > 0.5
    return recall


@pytest.mark.parametrize("group_count", [2, 15])
def test_few_large_groups_do_not_disable_selection(model, group_count):
    grouped = fit_classifier(fit_params={"groups": np.arange(len(y)) % group_count})
    assert len(grouped.reverse_indices_) > len(model.reverse_indices_) / 2
    assert grouped.noise_rate_ == pytest.approx(np.mean(y != y_true), abs=0.1)
    assert grouped.score(X_test, y_test) > model.score(X_test, y_test) - 0.03


def test_groups_do_not_disable_duplicate_detection(duplicate_recall):
    assert fit_copies(groups=np.arange(len(y_copies))) == duplicate_recall


def test_duplicates_in_dataset_do_not_hide_label_noise(duplicate_recall):
    tensors = TensorDataset(torch.tensor(X_copies), torch.tensor(y_copies))
    recall = fit_copies(Subset(tensors, range(len(y_copies))))
    assert recall > max(0.5, duplicate_recall - 0.1)


def test_dataset_does_not_disable_correction_by_verified_labels():
    """The noise follows the second feature, in a way that the net's logits do not show."""
    features = np.random.default_rng(0).normal(size=(3000, 4)).astype(np.float32)
    true_labels = (features[:, 0] > 0).astype(int)
    labels = np.where(features[:, 1] > 0.5, 1, true_labels)[:1500]
    fit_params = {"verified_labels": np.where(np.arange(1500) < 200, true_labels[:1500], np.nan)}
    control, model = (
        fit_classifier(inputs, labels, make_net(max_epochs=15), fit_params=fit_params)
        for inputs in (features[:1500], LazyDataset(features.__getitem__, labels))
    )
    expected_accuracy = control.score(features[1500:], true_labels[1500:])
    assert expected_accuracy > 0.93
    assert model.score(features[1500:], true_labels[1500:]) > expected_accuracy - 0.03


def test_incorrect_labels_of_zero_weight_samples_are_reported():
    has_weight = np.arange(len(X)) < 900
    labels = np.where(has_weight, y_true, y)
    model = fit_classifier(y=labels, fit_params={"sample_weight": has_weight.astype(float)})
    is_issue = label_report(model, labels[900:], X=X[900:]).is_issue.sort_index()
    audit_recall = is_issue[(labels != y_true)[900:]].mean()
    assert audit_recall > 0.9
    assert compute_recall(model, labels != y_true) > audit_recall - 0.2


def test_balanced_sample_weight_reports_few_clean_labels():
    """The classes overlap, so the unweighted control reports about its own errors."""
    rng = np.random.default_rng(0)
    labels = (rng.random(4000) < 0.05).astype(int)
    features = rng.normal(size=(4000, 10)) + 2 * np.outer(labels, np.eye(10)[0])
    control = fit_classifier(features, labels, MLPNet())
    assert len(control.label_issue_indices_) < 1.5 * np.sum(control.predict(features) != labels)

    net = MLPNet(criterion__weight=torch.tensor(len(labels) / np.bincount(labels) / 2))
    fit_params = {"sample_weight": compute_sample_weight("balanced", labels)}
    for model in (
        fit_classifier(features, labels, net),
        fit_classifier(features, labels, MLPNet(), fit_params=fit_params),
    ):
        assert len(model.label_issue_indices_) < 1.3 * len(control.label_issue_indices_)
        assert model.predict(features).sum() > control.predict(features).sum()


def test_heavy_noise_on_small_data_matches_early_stopping():
    differences = []
    for seed in range(3):
        labels = add_noise(y_true, 0.8, seed)
        torch.manual_seed(seed)
        stopping = EarlyStopping("valid_acc", patience=10, lower_is_better=False, load_best=True)
        baseline = MLPNet(train_split=ValidSplit(10), callbacks=[stopping]).fit(X, labels)
        accuracy = fit_classifier(X, labels, MLPNet(), seed).score(X_test, y_test)
        differences.append(accuracy - baseline.score(X_test, y_test))
    assert np.mean(differences) > -0.03
