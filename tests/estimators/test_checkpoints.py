"""Resuming a fit from ``checkpoint_directory``."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from torch import nn

from sklearn_lgd import AbstainingClassifier, LGDClassifier
from sklearn_lgd._estimators import resuming
from tests.estimators.interruptible_fit import BATCH_COUNT, StepCounter, X, make_classifier, y

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def count_steps(model, X=X, y=y, **metadata):
    StepCounter.count, StepCounter.max_count = 0, np.inf
    model.fit(X, y, **metadata)
    return StepCounter.count


def interrupt_fit(model, step):
    StepCounter.count, StepCounter.max_count = 0, step
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)


def assert_identical(actual, expected):
    np.testing.assert_array_equal(actual.predict_proba(X), expected.predict_proba(X))
    np.testing.assert_array_equal(actual.label_quality_, expected.label_quality_)
    np.testing.assert_equal(actual.history_, expected.history_)
    assert actual.best_step_ == expected.best_step_
    assert (
        actual.estimator_.history[:, "train_loss"] == expected.estimator_.history[:, "train_loss"]
    )


@pytest.mark.parametrize(
    "params",
    [
        {"classifier_class": LGDClassifier},
        {"classifier_class": LGDClassifier, "has_schedule": False},
        {"classifier_class": AbstainingClassifier, "abstention_rate": 0.2, "warmup": 1},
        {"classifier_class": AbstainingClassifier.paper},
    ],
)
def test_interrupted_fit_resumes_to_same_result(tmp_path, params):
    expected = make_classifier(None, **params)
    step_count = count_steps(expected)
    for step in (BATCH_COUNT + 2, step_count // 2, step_count):
        interrupt_fit(make_classifier(tmp_path, **params), step)
        resumed = make_classifier(tmp_path, **params)
        assert step + count_steps(resumed) <= step_count + BATCH_COUNT
        assert_identical(resumed, expected)
        assert not list(tmp_path.iterdir())


def test_process_killed_during_write_resumes(tmp_path, pytestconfig):
    code = "import sys, tests.estimators.interruptible_fit as m; m.fit_until_killed(sys.argv[1])"
    process = subprocess.run([sys.executable, "-c", code, tmp_path], cwd=pytestconfig.rootpath)
    assert process.returncode == -signal.SIGKILL
    assert len(list(tmp_path.rglob("*.tmp"))) == 1
    expected, resumed = make_classifier(None), make_classifier(tmp_path)
    assert count_steps(resumed) == count_steps(expected) - 4 * BATCH_COUNT
    assert_identical(resumed, expected)
    assert not list(tmp_path.iterdir())


def test_unseeded_fit_resumes_with_its_seed(tmp_path):
    first = make_classifier(tmp_path, random_state=None)
    interrupt_fit(first, 3 * BATCH_COUNT + 1)
    resumed = make_classifier(tmp_path, random_state=None)
    count_steps(resumed)
    np.testing.assert_array_equal(resumed.reverse_indices_, first.reverse_indices_)
    np.testing.assert_array_equal(resumed.history_["score"][:3], first.history_["score"])


@pytest.mark.parametrize(
    ("params", "arguments"),
    [
        ({"estimator__lr": 0.04}, {}),
        ({"estimator__optimizer__eps": 1e-7}, {}),
        ({"augmentation": lambda X: X}, {}),
        ({"random_state": 1}, {}),
        ({}, {"X": np.vstack([X[:-1], X[:1]])}),
        ({}, {"y": np.r_[y[:-1], (y[-1] + 1) % 3]}),
        ({}, {"trusted": np.arange(len(y)) == 0}),
    ],
)
def test_checkpoint_of_other_fit_is_ignored_and_kept(tmp_path, params, arguments):
    interrupt_fit(make_classifier(tmp_path, refine=False), 2 * BATCH_COUNT + 1)
    paths = list(tmp_path.iterdir())
    other = make_classifier(tmp_path, refine=False).set_params(**params)
    assert count_steps(other, **arguments) >= len(other.history_["epoch"]) * BATCH_COUNT
    assert list(tmp_path.iterdir()) == paths != []


def test_checkpoint_of_other_global_transform_is_ignored(tmp_path):
    namespace = {"transform": nn.Dropout(0.1)}
    params = {"refine": False, "augmentation": eval("lambda X: transform(X)", namespace)}
    interrupt_fit(make_classifier(tmp_path, **params), 2 * BATCH_COUNT + 1)
    namespace["transform"] = nn.Dropout(0.2)
    step_count = count_steps(make_classifier(None, **params))
    assert count_steps(make_classifier(tmp_path, **params)) == step_count


def test_checkpoint_of_other_version_is_ignored(tmp_path, monkeypatch):
    step_count = count_steps(make_classifier(None, refine=False))
    interrupt_fit(make_classifier(tmp_path, refine=False), 2 * BATCH_COUNT + 1)
    monkeypatch.setattr(resuming, "version", lambda name: "99")
    assert count_steps(make_classifier(tmp_path, refine=False)) == step_count
