"""Label shifting and selection, through LGDClassifier."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from sklearn_lgd import MLPNet
from tests.stages import data
from tests.stages.data import X, add_noise, compute_recall, fit_classifier, make_net, y, y_true


def test_refinement_does_not_change_selection(model):
    selected = fit_classifier(refine=False)
    assert model.refined_
    assert not selected.refined_
    assert (selected.best_epoch_, selected.best_step_) == (model.best_epoch_, model.best_step_)
    np.testing.assert_equal(selected.history_, model.history_)
    assert selected.score(data.X_test, data.y_test) > 0.88


def test_rising_score_warns():
    with pytest.warns(ConvergenceWarning, match="still rising at max_epochs=4"):
        model = fit_classifier(y=y_true, net=make_net(max_epochs=4), refine=False)
    assert model.termination_condition_ == "max_epochs"


def test_singleton_classes_do_not_disable_label_shifting():
    names = y.astype(str).astype(object)
    for label in range(10):
        names[np.flatnonzero(y == label)[0]] += " "
    model = fit_classifier(y=names)
    assert len(model.reverse_indices_) > 100
    assert compute_recall(model, y != y_true) > 0.85


@pytest.mark.parametrize(("copy_count", "jitter"), [(11, 0), (4, 0.003)])
def test_duplicates_do_not_hide_noise(copy_count, jitter):
    features, labels, true = (np.repeat(part[:300], copy_count, axis=0) for part in (X, y, y_true))
    features += np.random.default_rng(0).normal(0, jitter, features.shape).astype(np.float32)
    assert compute_recall(fit_classifier(features, labels), labels != true) > 0.75


def test_groups_reveal_labels_that_are_incorrect_by_group():
    groups = np.repeat(np.arange(400), 5)
    features = X[groups] + np.random.default_rng(0).normal(0, 0.1, (len(groups), 64))
    model = fit_classifier(features, y[groups], MLPNet(), fit_params={"groups": groups})
    assert compute_recall(model, (y != y_true)[groups]) > 0.85


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("sample_count", [120, 600])
@pytest.mark.parametrize("rate", [0, 0.2])
def test_frequent_duplicates_are_separate_observations(sample_count, rate):
    """A net that has seen no sample of one of 16 categories cannot predict its class."""
    categories = np.arange(sample_count) % 16
    features = np.eye(4)[np.column_stack(np.divmod(categories, 4))].reshape(sample_count, -1)
    true = np.random.default_rng(0).integers(3, size=16)[categories]
    model = fit_classifier(features, add_noise(true, rate), make_net(max_epochs=40))
    assert model.score(features, true) > 0.9
    assert np.mean(model.suggested_labels_ == true) > 0.9
    assert rate or not len(model.label_issue_indices_)
