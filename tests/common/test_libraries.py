"""Adapters, loggers and estimators of other libraries. Nothing is downloaded."""

import pickle

import loralib
import mlflow
import peft
import pytest
import torch
from skorch.callbacks import MlflowLogger, TensorBoard
from tabsra.skorch_tabsra import TabSRALinearClassifier
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from tests.common.assertions import (
    assert_noise_corrected,
    assert_same_results,
    fit_with_required_outputs,
)
from tests.common.data import X, y
from tests.common.nets import Dense, EventCallback


def test_loralib_adapter_that_merges_in_evaluation_mode(fit_classifier, classifier_class):
    def fit_adapter(n_out):
        module = nn.Sequential(first_layer, nn.Tanh(), loralib.Linear(16, n_out, r=3))
        loralib.mark_only_lora_as_trainable(module)
        return fit_classifier(module=module, max_epochs=6)

    torch.manual_seed(0)
    first_layer = loralib.Linear(4, 16, r=4)
    model = fit_with_required_outputs(classifier_class, fit_adapter)
    assert_noise_corrected(model)
    unmerged_layer = model.estimator_.module_.train()[0]
    torch.testing.assert_close(unmerged_layer.weight, first_layer.weight)


def test_peft_adapter(fit_classifier):
    torch.manual_seed(0)
    config = peft.LoraConfig(r=4, lora_alpha=4, target_modules=["body"], modules_to_save=["head"])
    module = peft.get_peft_model(Dense(), config)
    model = fit_classifier(module=module, max_epochs=6)
    assert_noise_corrected(model)
    assert torch.equal(model.estimator_.module_.body.weight, module.body.weight)
    assert_same_results(pickle.loads(pickle.dumps(model)), model)


def test_estimator_built_on_skorch(make_classifier, classifier_class):
    """TabSRA subclasses NeuralNetClassifier, and rebuilds its module in on_train_begin."""

    def fit_without_callback(n_out):
        net.set_params(module__dim_input=4, module__dim_output=n_out, callbacks=[])
        return make_classifier(net).fit(X, y)

    net = TabSRALinearClassifier(
        criterion=nn.CrossEntropyLoss, max_epochs=4, batch_size=30, verbose=0
    )
    with pytest.raises(ValueError, match="set them on the net"):
        make_classifier(net).fit(X, y)
    model = fit_with_required_outputs(classifier_class, fit_without_callback)
    assert_noise_corrected(model)
    assert model.estimator_.get_attention(X.copy()).shape == (2, *X.shape)


def assert_one_run_is_logged(steps_by_name, stages):
    """Each column is logged once in each epoch of each stage."""
    assert {"train_loss", "stage", "reverse_acc"} <= steps_by_name.keys()
    for steps in steps_by_name.values():
        assert steps == list(range(1, len(stages) + 1))
    assert stages == sorted(stages)
    assert set(stages) == {1, 2}


def test_tensorboard_logs_one_run(fit_classifier, reference_model, tmp_path):
    close_calls = []

    class Writer(SummaryWriter):
        def close(self):
            close_calls.append(self)
            super().close()

    model = fit_classifier(callbacks=[TensorBoard(Writer(tmp_path), key_mapper=str)])
    assert_same_results(model, reference_model)
    assert len(close_calls) == 1
    events = EventAccumulator(str(tmp_path)).Reload()
    steps = {tag: [event.step for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]}
    assert_one_run_is_logged(steps, [event.value for event in events.Scalars("stage")])


def test_mlflow_logs_one_run(fit_classifier, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    client = mlflow.MlflowClient(tmp_path.as_uri())
    run = client.create_run(client.create_experiment("experiment"))
    run_id, statuses = run.info.run_id, set()
    recorder = EventCallback(
        "epoch_end", lambda *_, **__: statuses.add(client.get_run(run_id).info.status)
    )
    fit_classifier(callbacks=[MlflowLogger(run, client), recorder])

    assert statuses == {"RUNNING"}
    assert client.get_run(run_id).info.status == "FINISHED"
    assert "params.pth" in [artifact.path for artifact in client.list_artifacts(run_id)]
    metrics = {
        name: client.get_metric_history(run_id, name)
        for name in client.get_run(run_id).data.metrics
    }
    steps = {name: [entry.step for entry in entries] for name, entries in metrics.items()}
    assert_one_run_is_logged(steps, [entry.value for entry in metrics["stage"]])
