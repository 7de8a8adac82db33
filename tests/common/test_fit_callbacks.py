"""The callbacks of ``sklearn.callback``."""

from inspect import signature

import numpy as np
import pytest
from sklearn.callback import FitCallback, ScoringMonitor

from tests.common.data import X, y, y_true
from tests.common.nets import EventCallback, make_net


class EpochRecorder(FitCallback):
    """Records the hooks of epochs, and requests a stop in ``stop_epoch``."""

    def __init__(self, stop_epoch=None):
        self.events, self.predictions, self.stop_epoch = [], [], stop_epoch

    def setup(self, estimator, context):
        pass

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        if context.task_name == "epoch":
            self.events.append("begin")

    def on_fit_task_end(self, estimator, context, *, X=None, fitted_estimator=None):
        if context.task_name != "epoch":
            return False
        self.events.append("end")
        self.predictions.append((fitted_estimator, fitted_estimator.predict_proba(X)))
        return context.task_id + 1 == self.stop_epoch


def test_epoch_task_encloses_its_training_steps(make_classifier):
    recorder = EpochRecorder()
    step_recorder = EventCallback("batch_end", lambda *_, **__: recorder.events.append("step"))
    net = make_net(batch_size=60, callbacks=[step_recorder])
    make_classifier(net).set_callbacks(recorder).fit(X, y)
    assert recorder.events[:8] == 2 * ["begin", "step", "step", "end"]


def test_stop_request_is_the_termination_condition(make_classifier):
    model = make_classifier().set_callbacks(EpochRecorder(stop_epoch=2)).fit(X, y)
    assert len(model.history_["epoch"]) == 2
    assert model.termination_condition_ == "callback"


def test_fitted_estimator_keeps_weights_of_its_epoch(make_classifier, reference_model):
    recorder = EpochRecorder()
    model = make_classifier().set_callbacks(recorder).fit(X, y)
    for estimator, expected in recorder.predictions:
        np.testing.assert_array_equal(estimator.predict_proba(X), expected)
    np.testing.assert_array_equal(model.predict_proba(X), reference_model.predict_proba(X))


def test_scoring_monitor_gets_sample_weight_and_needs_no_picklable_module(make_classifier):
    weights = np.where(y == y_true, 1, 0.01)
    # scikit-learn 1.10 renames the parameter.
    monitor = ScoringMonitor(**{next(iter(signature(ScoringMonitor).parameters)): "accuracy"})
    model = make_classifier(make_net(module__output_transform=lambda logits: logits))
    model.set_callbacks(monitor).fit(X, y, sample_weight=weights)
    logs = monitor.get_logs()
    rows = logs.train_scores if hasattr(logs, "train_scores") else logs.data
    scores = [row["accuracy"] for row in rows if row["task_name"] == "fit"]
    assert scores == [pytest.approx(model.score(X, y, weights))]
