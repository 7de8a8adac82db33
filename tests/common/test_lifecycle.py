"""Seeds, interruptions, refits, copies and parameters."""

import copy
import pickle
import random

import joblib
import numpy as np
import pytest
import skops.io
import torch
from sklearn.exceptions import NotFittedError
from skorch import NeuralNetClassifier
from skorch.callbacks import Callback, LRScheduler
from skorch.exceptions import DeviceWarning

from sklearn_lgd import MLPNet, label_report
from tests.common.assertions import (
    assert_noise_corrected,
    assert_same_results,
    assert_unpatched,
)
from tests.common.data import (
    LazyDataset,
    X,
    y,
)
from tests.common.nets import (
    Dense,
    EventCallback,
    flatten_weights,
    make_net,
)


def get_global_rng_state():
    return pickle.dumps([random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()])


@pytest.mark.parametrize("features", [X, LazyDataset()], ids=["array", "lazy"])
def test_integer_seed_is_reproducible_and_preserves_global_rng_state(make_classifier, features):
    before = get_global_rng_state()
    first = make_classifier().fit(features, y)
    assert get_global_rng_state() == before
    torch.rand(1), np.random.rand()
    assert torch.equal(
        flatten_weights(first.estimator_),
        flatten_weights(make_classifier().fit(features, y).estimator_),
    )
    other = make_classifier(random_state=1).fit(features, y)
    assert set(other.reverse_indices_) != set(first.reverse_indices_)


class InPlaceModule(Dense):
    def forward(self, X):
        return super().forward(X.mul_(0.5))


@pytest.mark.parametrize(
    "wrap", [np.asarray, torch.from_numpy, lambda X: LazyDataset(X.__getitem__)]
)
def test_fit_does_not_modify_data_or_net(make_classifier, wrap):
    features, labels = X.copy(), y.copy()
    net = make_net(InPlaceModule, callbacks=[LRScheduler("StepLR", step_size=1)])
    before = pickle.dumps(vars(net))
    make_classifier(net).fit(wrap(features), labels).predict(wrap(features))
    np.testing.assert_array_equal(features, X)
    np.testing.assert_array_equal(labels, y)
    assert pickle.dumps(vars(net)) == before


class InterruptCallback(Callback):
    """Raises KeyboardInterrupt within an epoch, counted over all stages."""

    remaining_epochs = 0

    def on_epoch_begin(self, net, **kwargs):
        InterruptCallback.remaining_epochs -= 1

    def on_batch_end(self, net, **kwargs):
        if InterruptCallback.remaining_epochs == 0:
            raise KeyboardInterrupt


def fit_until_interrupt(model, epoch):
    InterruptCallback.remaining_epochs = epoch
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    return model


def test_interrupt_propagates_and_keeps_best_epoch(make_classifier):
    model = fit_until_interrupt(
        make_classifier(make_net(max_epochs=30, batch_size=4, callbacks=[InterruptCallback()])), 4
    )
    assert model.termination_condition_ == "interrupted"
    assert len(model.history_["epoch"]) == 3
    assert_unpatched(model.estimator_)
    earlier = fit_until_interrupt(make_classifier(model.estimator), model.best_epoch_ + 1)
    restored = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(restored.predict_proba(X), earlier.predict_proba(X))


def test_interrupt_in_first_step_leaves_classifier_unfitted(make_classifier):
    with pytest.raises(NotFittedError):
        fit_until_interrupt(make_classifier(make_net(callbacks=[InterruptCallback()])), 1).predict(
            X
        )


def make_interrupted_net(stage):
    """Stage 1 is selection, 0 a cross-validation fold, and 2 refinement."""

    def raise_interrupt(net, **_):
        if net.history[-1, "stage"] == stage:
            raise KeyboardInterrupt

    return make_net(callbacks=[EventCallback("epoch_end", raise_interrupt)])


def test_interrupt_in_refinement_keeps_selected_net(make_classifier):
    model = make_classifier(make_interrupted_net(2))
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert (model.termination_condition_, model.refined_) == ("interrupted", False)
    assert_noise_corrected(model)
    selection = make_classifier(make_interrupted_net(0))
    with pytest.raises(KeyboardInterrupt):
        selection.fit(X, y)
    assert torch.equal(flatten_weights(model.estimator_), flatten_weights(selection.estimator_))


def test_label_report_names_interrupt(make_classifier):
    model = make_classifier(make_interrupted_net(1))
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.termination_condition_ == "interrupted"
    with pytest.raises(ValueError, match="interrupted"):
        label_report(model, y)


def test_invalid_refit_keeps_model_and_failed_refit_resets_it(fit_classifier, reference_model):
    model = fit_classifier()
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit(X, y[1:])
    assert_same_results(model, reference_model)
    with pytest.raises(ValueError, match="cannot process"):
        model.fit(X[:, :2], y)
    assert not [name for name in vars(model) if name.endswith("_")]
    assert_same_results(model.fit(X, y), reference_model)


def test_copies_give_same_results(reference_model, tmp_path):
    joblib.dump(reference_model, tmp_path / "model")
    assert_same_results(joblib.load(tmp_path / "model"), reference_model)
    assert_same_results(pickle.loads(pickle.dumps(reference_model)), reference_model)
    assert_same_results(copy.deepcopy(reference_model), reference_model)


def test_tensor_parameters_of_net_are_unpickled(fit_classifier):
    weight = torch.tensor([1.0, 2.0, 3.0])
    model = fit_classifier(criterion__weight=weight)
    loaded = pickle.loads(pickle.dumps(model))
    assert torch.equal(loaded.estimator.criterion__weight, weight)
    assert_same_results(loaded, model)


@pytest.mark.parametrize("load_kwargs", [None, {"weights_only": True}])
def test_unpickled_net_keeps_weights_only_loading(fit_classifier, load_kwargs, tmp_path):
    net = pickle.loads(pickle.dumps(fit_classifier(torch_load_kwargs=load_kwargs))).estimator_
    assert net.torch_load_kwargs == load_kwargs
    torch.save(Dense(), tmp_path / "module.pt")
    with pytest.raises(pickle.UnpicklingError):
        net.load_params(f_params=tmp_path / "module.pt")


def test_pickle_contains_no_snapshots_features_or_private_classes(fit_classifier):
    wide = np.random.default_rng(0).normal(size=(len(y), 4000))
    scheduler = LRScheduler("StepLR", step_size=1)
    model = fit_classifier(
        wide, module__n_in=4000, optimizer=torch.optim.SGD, callbacks=[scheduler]
    )
    saved = pickle.dumps(model)
    assert len(saved) < 1.3 * 4 * len(flatten_weights(model.estimator_))
    assert b"sklearn_lgd._" not in saved


def test_trained_tensors_are_in_cuda_dependent_attributes(fit_classifier):
    criterion = torch.nn.CrossEntropyLoss(torch.ones(3))
    model = fit_classifier(
        module=Dense(), criterion=criterion, callbacks=[LRScheduler("StepLR", step_size=1)]
    )
    state = NeuralNetClassifier.__getstate__(model.estimator_)
    del state["__cuda_dependent_attributes__"]
    assert b"torch.storage" not in pickle.dumps(state)
    assert_same_results(pickle.loads(pickle.dumps(model)), model)


class LossRecorder(Callback):
    def on_batch_end(self, net, loss, **kwargs):
        self.loss_ = loss.detach()


class RecurrentModule(Dense):
    """Has flattened weights, a tied parameter and a bound method, which a copy must rebind."""

    def __init__(self):
        super().__init__()
        self.recurrent = torch.nn.RNN(4, 4)
        self.recurrent.bias_hh_l0 = self.recurrent.bias_ih_l0
        self.encode = self.run_recurrent

    def run_recurrent(self, X):
        return self.recurrent(X[None])[0][0]

    def forward(self, X):
        return super().forward(self.encode(X))


@pytest.mark.parametrize("device", ["cuda:7", "xpu:7"])
def test_pickle_loads_on_machine_without_its_device(make_classifier, monkeypatch, device):
    net = make_net(RecurrentModule(), criterion__weight=torch.ones(3), callbacks=[LossRecorder()])
    model = make_classifier(net, augmentation=torch.nn.PReLU(init=1)).fit(X, y)
    expected = model.predict_proba(X)
    with monkeypatch.context() as patches:
        patches.setattr(torch.serialization, "location_tag", lambda storage: device)
        model.estimator.device = model.estimator_.device = device
        saved = pickle.dumps(model)
    with pytest.warns(DeviceWarning, match="not available"):
        loaded = pickle.loads(saved)
    np.testing.assert_array_equal(loaded.predict_proba(X), expected)
    np.testing.assert_array_equal(loaded.fit(X, y).predict_proba(X), expected)


def test_skops_loads_tensor_parameters(fit_classifier):
    model = fit_classifier(criterion__weight=torch.ones(3))
    saved = skops.io.dumps(model)
    loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    assert torch.equal(loaded.estimator.criterion__weight, torch.ones(3))
    assert_same_results(loaded, model)


def test_nested_parameters_reach_default_net(classifier_class):
    model = classifier_class().set_params(estimator__lr=0.02, estimator__max_epochs=2).fit(X, y)
    assert isinstance(model.estimator_, MLPNet)
    assert model.estimator_.optimizer_.param_groups[0]["lr"] == 0.02
    assert classifier_class().estimator is None


@pytest.mark.parametrize("params", [{"beta": 0}, {"beta": 0.5}, {"beta": "x"}, {"verbose": -1}])
def test_out_of_range_parameter_raises_in_fit(make_classifier, params):
    model = make_classifier(**params)
    with pytest.raises(ValueError, match=rf"{next(iter(params))} must be .* range"):
        model.fit(X, y)


def test_verbose_shows_progress_with_same_results(make_classifier, reference_model, capsys):
    make_classifier().fit(X, y)
    assert capsys.readouterr() == ("", "")
    assert_same_results(make_classifier(verbose=1).fit(X, y), reference_model)
    output = capsys.readouterr().err
    assert all(word in output for word in ("selection", "refinement", "3/3"))
    make_classifier(make_net(verbose=1)).fit(X, y)
    assert "train_loss" in capsys.readouterr().out
