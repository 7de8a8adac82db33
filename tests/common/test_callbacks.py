"""Validation splits and skorch's callbacks."""

import pickle
import threading

import numpy as np
import pytest
import torch
from skorch import callbacks
from skorch.dataset import Dataset, ValidSplit
from skorch.helper import predefined_split
from torch import nn
from torch.nn.utils import prune
from torch.optim import lr_scheduler
from torch.utils.data import Subset, TensorDataset

from tests.common.assertions import (
    assert_noise_corrected,
    assert_same_results,
    assert_unpatched,
)
from tests.common.data import (
    CLASS_NAMES,
    NAMED_LABELS,
    LazyDataset,
    X,
    y,
    y_true,
)
from tests.common.nets import (
    Dense,
    EventCallback,
    flatten_weights,
    make_net,
)


def split_in_half(dataset, y):
    return Subset(dataset, range(60)), Subset(dataset, range(60, 120))


@pytest.mark.parametrize("split", [ValidSplit(5, stratified=True), split_in_half])
@pytest.mark.parametrize("use_caching", ["auto", False])
def test_train_split_holds_out_no_samples_and_fills_valid_columns(
    fit_classifier, split, use_caching
):
    plateau = callbacks.LRScheduler("ReduceLROnPlateau", monitor="valid_loss")
    model = fit_classifier(train_split=split, callbacks=[plateau], use_caching=use_caching)
    last_epoch = model.estimator_.history[-1]
    assert sum(batch.get("train_batch_size", 0) for batch in last_epoch["batches"]) == len(y)
    assert last_epoch["batches"][-1]["valid_batch_size"] == len(model.reverse_indices_)
    assert last_epoch["valid_acc"] > 0.8


@pytest.mark.parametrize(
    ("labels", "valid"),
    [
        (y, Dataset(X[:7].astype(float), y_true[:7])),
        (y, Dataset(X[:1], y_true[:1])),
        (y + 1, TensorDataset(torch.tensor(X[:7]), torch.tensor(y_true[:7] + 1))),
        (NAMED_LABELS, LazyDataset(labels=CLASS_NAMES[y_true[:7]])),
        (NAMED_LABELS, Dataset(X[:7], y_true[:7])),
    ],
)
def test_predefined_split_is_kept(fit_classifier, labels, valid):
    last_epoch = fit_classifier(y=labels, train_split=predefined_split(valid)).estimator_.history[
        -1
    ]
    assert last_epoch["batches"][-1]["valid_batch_size"] == len(valid)
    assert last_epoch["valid_acc"] == 1


@pytest.mark.parametrize("valid", [Dataset(X, y), Dataset(X)])
def test_predefined_split_with_unknown_labels_raises(fit_classifier, valid):
    with pytest.raises(ValueError, match="predefined split"):
        fit_classifier(y=y + 1, train_split=predefined_split(valid))


@pytest.mark.parametrize(
    "params",
    [
        {"callbacks": [callbacks.EarlyStopping(patience=1, threshold=9)]},
        {"callbacks": [("stop", callbacks.EarlyStopping)], "callbacks__stop__patience": 1},
    ],
)
def test_early_stopping_is_removed_with_warning(make_classifier, reference_model, params):
    net = make_net(**params)
    with pytest.warns(UserWarning, match="selection replaces it"):
        model = make_classifier(net).fit(X, y)
    assert_same_results(model, reference_model)
    assert model.estimator_.callbacks == []
    assert len(net.callbacks) == 1


def test_checkpoint_does_not_replace_selected_weights(fit_classifier, reference_model, tmp_path):
    first = callbacks.Checkpoint(
        is_first_epoch, dirname=tmp_path, load_best=True, f_pickle="net.pkl"
    )
    last = callbacks.TrainEndCheckpoint(dirname=tmp_path)
    model = fit_classifier(callbacks=[first, last], torch_load_kwargs={"weights_only": False})
    assert_same_results(model, reference_model)
    saved = pickle.loads((tmp_path / "net.pkl").read_bytes())
    assert b"sklearn_lgd" not in pickle.dumps(saved)
    assert not torch.equal(flatten_weights(saved), flatten_weights(model.estimator_))
    saved.load_params(f_params=tmp_path / "train_end_params.pt")
    assert torch.equal(flatten_weights(saved), flatten_weights(model.estimator_))


def is_first_epoch(net):
    return len(net.history) == 1


def test_load_init_state_raises(fit_classifier):
    with pytest.raises(ValueError, match="LoadInitState"):
        fit_classifier(callbacks=[callbacks.LoadInitState(callbacks.Checkpoint())])


@pytest.mark.parametrize(
    "scheduler",
    [
        callbacks.LRScheduler(lr_scheduler.StepLR, step_size=1, gamma=0.5),
        callbacks.LRScheduler(
            lr_scheduler.OneCycleLR, step_every="batch", max_lr=0.1, total_steps=24
        ),
    ],
)
def test_each_stage_follows_schedule_of_plain_skorch(make_classifier, scheduler):
    def record_rate(net, **_):
        step = (len(net.history), len(net.history[-1, "batches"]))
        rates.setdefault(net.optimizer_, {})[step] = net.optimizer_.param_groups[0]["lr"]

    rates = {}
    net = make_net(callbacks=[scheduler, EventCallback("batch_begin", record_rate)])
    make_classifier(net).fit(X, y)
    net.fit(X.copy(), y.copy())
    selection_rates, refinement_rates, expected = rates.values()
    assert selection_rates == {step: expected[step] for step in selection_rates}
    assert selection_rates.keys() | refinement_rates.keys() == expected.keys()
    assert refinement_rates == pytest.approx({step: expected[step] for step in refinement_rates})


def test_train_end_checkpoint_holds_final_weights(make_classifier, tmp_path):
    net = make_net(callbacks=[callbacks.TrainEndCheckpoint(dirname=tmp_path)])
    model = make_classifier(net).fit(X, y)
    assert model.refined_
    saved = torch.load(tmp_path / "train_end_params.pt")
    torch.testing.assert_close(saved, model.estimator_.module_.state_dict(), rtol=0, atol=0)


def test_frozen_weights_are_unchanged(fit_classifier):
    torch.manual_seed(0)
    module = Dense()
    model = fit_classifier(module=module, callbacks=[callbacks.Freezer("body.*")])
    assert_noise_corrected(model)
    assert torch.equal(model.estimator_.module_.body.weight, module.body.weight)
    assert module.body.weight.requires_grad


def test_freezing_and_unfreezing_repeat_in_every_stage(fit_classifier):
    states = set()

    def record_state(net, **_):
        states.add((len(net.history), net.module_.body.weight.requires_grad))

    freezing = [callbacks.Freezer("body.*"), callbacks.Unfreezer("body.*", at=3)]
    fit_classifier(callbacks=[*freezing, EventCallback("epoch_end", record_state)])
    assert states == {(1, False), (2, False), (3, True)}


def test_initializer_sets_initial_weights(fit_classifier):
    initial_biases = []
    recorder = EventCallback(
        "batch_begin", lambda net, **_: initial_biases.append(net.module_.body.bias.clone())
    )
    assert_noise_corrected(
        fit_classifier(callbacks=[callbacks.Initializer("body.bias", fn=nn.init.zeros_), recorder])
    )
    assert not initial_biases[0].any()


def test_gradients_are_clipped(fit_classifier):
    norms = []
    recorder = EventCallback(
        "batch_end", lambda net, **_: norms.append(net.module_.head.weight.grad.norm())
    )
    fit_classifier(callbacks=[callbacks.GradientNormClipping(0.01), recorder])
    assert 0 < max(norms) <= 0.01


def test_input_shape_setter(fit_classifier):
    model = fit_classifier(X[:, :3], callbacks=[callbacks.InputShapeSetter("n_in")])
    assert_noise_corrected(model, X[:, :3])


def test_selection_columns_are_recorded_before_user_callbacks(fit_classifier):
    rows, lines = [], []
    recorder = EventCallback("epoch_end", lambda net, **_: rows.append(dict(net.history[-1])))
    model = fit_classifier(
        callbacks=[recorder], callbacks__print_log__sink=lambda line: lines.append(line)
    )
    for name, values in model.history_.items():
        np.testing.assert_array_equal([row[name] for row in rows[: len(values)]], values)
    assert "reverse_acc" in lines[0]


@pytest.mark.parametrize("use_caching", [True, False])
def test_scoring_callbacks_on_training_samples(fit_classifier, use_caching):
    params = {"on_train": True, "use_caching": use_caching}
    scorers = [
        callbacks.EpochScoring("accuracy", name="epoch_acc", **params),
        callbacks.BatchScoring("accuracy", name="batch_acc", **params),
    ]
    last_epoch = fit_classifier(callbacks=scorers).estimator_.history[-1]
    assert min(last_epoch["epoch_acc"], last_epoch["batch_acc"]) > 0.7


@pytest.mark.parametrize("event", ["epoch_begin", "batch_end", "epoch_end"])
def test_callbacks_can_predict_during_the_fit(fit_classifier, event):
    predictions = []
    recorder = EventCallback(event, lambda net, **_: predictions.append(net.predict(X[:20].copy())))
    assert_noise_corrected(
        fit_classifier(callbacks=[recorder], module__hidden_layer=nn.BatchNorm1d)
    )
    assert np.mean(predictions[-1] == y_true[:20]) > 0.8


def test_callback_can_set_learning_rate(fit_classifier):
    model = fit_classifier(
        callbacks=[EventCallback("epoch_end", lambda net, **_: net.set_params(lr=0.04))]
    )
    assert model.estimator_.optimizer_.param_groups[0]["lr"] == 0.04


@pytest.mark.parametrize("params", [{"module__n_in": 4}, {"callbacks__print_log__floatfmt": "f"}])
def test_callback_that_rebuilds_net_raises(fit_classifier, params):
    with pytest.raises(ValueError, match="rebuilt during training"):
        fit_classifier(
            callbacks=[EventCallback("epoch_end", lambda net, **_: net.set_params(**params))]
        )


def test_callback_that_prunes_raises(fit_classifier):
    recorder = EventCallback(
        "epoch_end", lambda net, **_: prune.l1_unstructured(net.module_.body, "weight", 0.2)
    )
    with pytest.raises(ValueError, match="rebuilt during training"):
        fit_classifier(callbacks=[recorder])


def test_callbacks_receive_shape_of_features(fit_classifier):
    shapes = set()
    fit_classifier(callbacks=[EventCallback("train_begin", lambda _, X, **__: shapes.add(X.shape))])
    # A cross-validation fold trains on three quarters of the samples.
    assert X.shape in shapes <= {X.shape, (80, 4)}


def test_uncloneable_callback_raises(fit_classifier):
    with pytest.raises(TypeError, match="on_train_begin"):
        fit_classifier(callbacks=[EventCallback("epoch_end", threading.Lock())])


def test_disabled_callbacks(fit_classifier, reference_model):
    model = fit_classifier(callbacks="disable")
    assert_same_results(model, reference_model)
    assert_unpatched(model.estimator_)


def test_every_run_executes_user_defined_callbacks(fit_classifier):
    """A run without the callback would train at lr=0, and its label issues would be wrong."""

    def set_learning_rate(net, **_):
        net.optimizer_.param_groups[0]["lr"] = 0.05

    model = fit_classifier(lr=0.0, callbacks=[EventCallback("train_begin", set_learning_rate)])
    assert_same_results(model, fit_classifier())


def test_weight_loading_callback_matches_module_instance(fit_classifier):
    torch.manual_seed(0)
    pretrained = make_net().fit(X.copy(), y_true.copy()).module_

    def load_weights(net, **_):
        with torch.no_grad():
            for name, tensor in pretrained.state_dict().items():
                # An abstaining net has one more output, whose initial weights are 0.
                net.module_.state_dict()[name][: len(tensor)] = tensor

    loader = EventCallback("train_begin", load_weights)
    actual = fit_classifier(lr=1e-3, callbacks=[loader])
    assert_same_results(actual, fit_classifier(lr=1e-3, module=pretrained))
    assert actual.score(X, y_true) > 0.9


def test_history_has_same_columns_in_every_run(fit_classifier, tmp_path):
    columns = set()
    recorder = EventCallback("epoch_end", lambda net, **_: columns.add(frozenset(net.history[-1])))
    fit_classifier(callbacks=[recorder])
    assert len(columns) == 1
    checkpoint = callbacks.Checkpoint(lambda net: net.history[-1, "score"] > 0, dirname=tmp_path)
    assert_noise_corrected(fit_classifier(callbacks=[checkpoint]))


def test_plateau_scheduler_does_not_extend_training_to_max_epochs(fit_classifier):
    """This scheduler never lowers the learning rate, so it must not affect the fit."""
    params = {"max_epochs": 150, "batch_size": 60, "lr": 0.2}
    plateau = callbacks.LRScheduler("ReduceLROnPlateau", patience=150)
    model = fit_classifier(callbacks=[plateau], **params)
    assert len(model.estimator_.history) < params["max_epochs"]
    assert_same_results(model, fit_classifier(**params))


def test_one_cycle_schedule_sized_for_default_train_split(fit_classifier):
    """total_steps counts 6 batches of 96 samples, but each epoch has 8 batches of 120."""
    scheduler = callbacks.LRScheduler(
        lr_scheduler.OneCycleLR, max_lr=0.1, total_steps=4 * 6, step_every="batch"
    )
    params = {"max_epochs": 4, "train_split": ValidSplit(5), "callbacks": [scheduler]}
    assert_noise_corrected(fit_classifier(**params))


@pytest.mark.parametrize("use_caching", [True, False])
@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr", "f1_macro"])
def test_scorers_receive_only_real_classes(fit_classifier, scoring, use_caching):
    scorer = callbacks.EpochScoring(scoring, name="metric", use_caching=use_caching)
    split = predefined_split(Dataset(X, y_true))
    model = fit_classifier(callbacks=[scorer], train_split=split)
    assert model.estimator_.history[-1, "metric"] > (-0.7 if scoring == "neg_log_loss" else 0.9)


@pytest.mark.parametrize("scoring", ["roc_auc", "f1"])
def test_binary_scorers(fit_classifier, scoring):
    scorer = callbacks.EpochScoring(scoring, name="metric")
    split = predefined_split(Dataset(X, (y_true == 0).astype(int)))
    labels = (y == 0).astype(int)
    model = fit_classifier(y=labels, module__n_out=2, callbacks=[scorer], train_split=split)
    assert model.estimator_.history[-1, "metric"] > 0.9
