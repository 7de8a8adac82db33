"""Modules, criteria and net subclasses."""

import copy

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier, NeuralNetRegressor
from skorch.callbacks import Freezer
from skorch.dataset import ValidSplit
from torch import nn
from torch.nn.utils import parametrizations, prune

from sklearn_lgd import AbstainingClassifier, LGDClassifier
from sklearn_lgd.losses import GeneralizedCrossEntropy
from tests.common.assertions import (
    assert_noise_corrected,
    assert_same_results,
    assert_unpatched,
    fit_with_required_outputs,
)
from tests.common.data import (
    X,
    y,
    y_true,
)
from tests.common.nets import (
    Dense,
    EventCallback,
    flatten_weights,
    make_net,
    softmax,
)


def prune_layer(layer):
    prune.l1_unstructured(layer, "weight", 0.1)


class SoftmaxWhenEvaluating(Dense):
    def forward(self, X):
        return super().forward(X) if self.training else softmax(super().forward(X))


@pytest.mark.parametrize(
    "params",
    [
        {"criterion": nn.NLLLoss},
        {"criterion": nn.NLLLoss()},
        {"criterion": nn.NLLLoss, "module__output_transform": softmax},
        {"criterion": nn.NLLLoss, "module__output_transform": nn.LogSoftmax(1)},
        {"module__output_transform": nn.LogSoftmax(1)},
        {"module__output_transform": lambda logits: (logits, logits.sum())},
        {"module__output_transform": lambda logits: {"logits": logits}},
        {"module__output_transform": torch.squeeze, "iterator_valid__batch_size": 7},
        {"module": SoftmaxWhenEvaluating},
    ],
)
def test_each_output_format_trains_like_logits(fit_classifier, reference_model, params):
    errors = np.abs(fit_classifier(**params).predict_proba(X) - reference_model.predict_proba(X))
    assert np.mean(errors > 0.1) < 0.01


def test_compiled_net(fit_classifier):
    params = {"criterion": nn.NLLLoss, "module__output_transform": softmax, "max_epochs": 2}
    assert_same_results(
        fit_classifier(compile=True, compile__backend="eager", **params), fit_classifier(**params)
    )


class BrierLoss(nn.Module):
    def forward(self, logits, labels):
        return (logits.softmax(1) - torch.eye(3)[labels]).square().sum(1).mean()


@pytest.mark.parametrize("criterion", [BrierLoss, GeneralizedCrossEntropy, nn.MultiMarginLoss])
def test_custom_criterion_trains_unless_abstaining(fit_classifier, classifier_class, criterion):
    if classifier_class is AbstainingClassifier:
        with pytest.raises(ValueError, match="cannot replace criterion"):
            fit_classifier(criterion=criterion)
    else:
        assert_noise_corrected(fit_classifier(criterion=criterion))


BINARY_NET_PARAMS = {
    "net_class": NeuralNetBinaryClassifier,
    "criterion": nn.BCEWithLogitsLoss,
    "module__n_out": 1,
}


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"module__output_transform": lambda logits: logits.squeeze(-1)},
        {"module__output_transform": lambda logits: (logits, logits)},
        {"criterion__pos_weight": torch.tensor(2.0)},
    ],
)
def test_binary_net(fit_classifier, params):
    labels, true_labels = np.where([y == 0, y_true == 0], "yes", "no")
    assert_noise_corrected(
        fit_classifier(y=labels, train_split=ValidSplit(5), **BINARY_NET_PARAMS | params),
        X,
        true_labels,
    )


def test_predict_uses_threshold_of_binary_net(fit_classifier):
    model = fit_classifier(y=y == 0, threshold=0.1, **BINARY_NET_PARAMS)
    segment = np.linspace(X[y_true == 0][0], X[y_true == 1][0], 200)
    np.testing.assert_array_equal(model.predict(segment), model.predict_proba(segment)[:, 1] > 0.1)


@pytest.mark.parametrize(
    "params",
    [
        {"criterion": nn.BCELoss, "module__output_transform": torch.sigmoid},
        {"module__output_transform": torch.flatten},
    ],
)
def test_non_extendable_binary_net_trains_unless_abstaining(
    fit_classifier, classifier_class, params
):
    if classifier_class is AbstainingClassifier:
        with pytest.raises(ValueError, match="3 outputs"):
            fit_classifier(y=y == 0, **BINARY_NET_PARAMS | params)
    else:
        assert_noise_corrected(
            fit_classifier(y=y == 0, **BINARY_NET_PARAMS | params), X, y_true == 0
        )


@pytest.mark.parametrize(
    ("net", "message"),
    [
        (make_net(module__n_out=2), "one output per class"),
        (make_net(**BINARY_NET_PARAMS), "one output per class"),
        (NeuralNetRegressor(Dense), "skorch classifier"),
        (LogisticRegression(), "skorch classifier"),
        (Dense(), "bare torch module"),
        (make_net(max_epochs=0), "max_epochs"),
        (make_net(Dense(), module__n_out=3), "lose its weights"),
        (make_net(module__output_transform=torch.sum), "one row of class scores"),
        (make_net(module__output_transform=lambda logits: {"scores": logits}), '"logits"'),
        (make_net(criterion__ignore_index=0), "ignore_index"),
    ],
)
def test_unsupported_net_raises(make_classifier, net, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_classifier(net).fit(X, y)


def test_class_weights_apply_in_every_stage(fit_classifier):
    features = X + np.random.default_rng(0).normal(0, 2 * X.std(), X.shape).astype(np.float32)
    unweighted, weighted = (
        np.mean(fit_classifier(features, criterion__weight=weight).predict(features) == 2)
        for weight in (None, torch.tensor([1.0, 1.0, 20.0]))
    )
    assert weighted > unweighted + 0.3


def test_label_smoothing_applies_in_every_stage(fit_classifier):
    """The classifier calibrates its probabilities, so the net's own are checked."""
    for smoothing, is_smoothed in [(0.7, True), (0.0, False)]:
        model = fit_classifier(criterion__label_smoothing=smoothing)
        logits = model.estimator_.module_(torch.tensor(X))[:, :3]
        assert model.refined_
        assert (logits.softmax(dim=1).max() < 0.75) == is_smoothed


class PenalizedNet(NeuralNetClassifier):
    def get_loss(self, y_pred, y_true, X=None, training=False):
        return super().get_loss(y_pred[0], y_true, X=X, training=training) + 100 + y_pred[1]


def test_overridden_get_loss_applies_in_every_step(fit_classifier):
    losses = []
    recorder = EventCallback("batch_end", lambda _, loss, **__: losses.append(loss.item()))
    model = fit_classifier(
        net_class=PenalizedNet,
        module__output_transform=lambda logits: (logits, logits.mean() ** 2),
        callbacks=[recorder],
    )
    assert_noise_corrected(model)
    assert min(losses) > 100


class FunctionalLossNet(NeuralNetClassifier):
    def get_loss(self, y_pred, y_true, X=None, training=False):
        return nn.functional.cross_entropy(y_pred, y_true)


def test_get_loss_without_criterion_trains_unless_abstaining(fit_classifier, classifier_class):
    if classifier_class is AbstainingClassifier:
        with pytest.raises(ValueError, match="does not call criterion_"):
            fit_classifier(net_class=FunctionalLossNet)
    else:
        assert_noise_corrected(fit_classifier(net_class=FunctionalLossNet))


class AccumulatingNet(NeuralNetClassifier):
    def train_step(self, batch, **fit_params):
        step = self.train_step_single(batch, **fit_params)
        if len(self.history[-1, "batches"]) % 2 == 0:
            self.optimizer_.step()
            self.optimizer_.zero_grad()
        return step


def test_gradient_accumulation_in_train_step(fit_classifier):
    def record_counts(net, **_):
        state = next(iter(net.optimizer_.state.values()))
        step_counts.append((2 * int(state["step"]), sum(net.history[:, "train_batch_count"])))

    step_counts = []
    recorder = EventCallback("epoch_end", record_counts)
    assert_noise_corrected(fit_classifier(net_class=AccumulatingNet, callbacks=[recorder]))
    assert step_counts[:3] == [(8, 8), (16, 16), (24, 24)]


def test_lbfgs(fit_classifier):
    search = {"optimizer__line_search_fn": "strong_wolfe", "optimizer__max_iter": 4}
    net = {"criterion": nn.NLLLoss, "module__output_transform": softmax, "batch_size": -1, "lr": 1}
    assert_noise_corrected(fit_classifier(optimizer=torch.optim.LBFGS, **search, **net))


def test_each_fit_starts_from_unchanged_module_instance(make_classifier):
    torch.manual_seed(0)
    module, initial_weights = Dense(), []
    original = copy.deepcopy(module.state_dict())
    recorder = EventCallback(
        "train_begin", lambda net, **_: initial_weights.append(net.module_.head.weight[:3].clone())
    )
    model = make_classifier(make_net(module, callbacks=[recorder], warm_start=True))
    assert_same_results(copy.deepcopy(model.fit(X, y)), model.fit(X, y))
    torch.testing.assert_close(module.state_dict(), original, rtol=0, atol=0)
    # A fit's later runs may continue from the selected weights.
    for weight in (initial_weights[0], initial_weights[len(initial_weights) // 2]):
        assert torch.equal(weight, original["head.weight"])


def test_warm_start_uses_loaded_weights(make_classifier, tmp_path):
    pretrained = make_net().fit(X.copy(), y_true.copy())
    pretrained.save_params(f_params=tmp_path / "weights.pt")
    net = make_net(warm_start=True, callbacks=[Freezer("body.*")]).initialize()
    net.load_params(f_params=tmp_path / "weights.pt")
    model = make_classifier(net).fit(X, y)
    assert_noise_corrected(model)
    assert torch.equal(model.estimator_.module_.body.weight, pretrained.module_.body.weight)


@pytest.mark.filterwarnings("ignore:.*weight_norm. is deprecated")
@pytest.mark.parametrize("layer_name", ["body", "head"])
@pytest.mark.parametrize(
    "normalize", [nn.utils.weight_norm, parametrizations.weight_norm, prune_layer]
)
def test_module_instance_with_computed_weight(
    fit_classifier, classifier_class, normalize, layer_name
):
    def make_module(n_out):
        torch.manual_seed(0)
        module = Dense(n_out=n_out)
        normalize(getattr(module, layer_name))
        return module

    if layer_name == "head":
        assert_noise_corrected(
            fit_with_required_outputs(
                classifier_class, lambda n_out: fit_classifier(module=make_module(n_out))
            )
        )
    else:
        assert_noise_corrected(fit_classifier(module=make_module(3)))


def test_single_output_with_bce_names_binary_classifier(fit_classifier, classifier_class):
    # Abstention rejects BCELoss before it inspects the module.
    remedy = (
        "NeuralNetBinaryClassifier" if classifier_class is LGDClassifier else "CrossEntropyLoss"
    )
    with pytest.raises(ValueError, match=remedy):
        fit_classifier(
            y=y == 0, module__n_out=1, module__output_transform=torch.sigmoid, criterion=nn.BCELoss
        )


def test_lazy_module_instance(fit_classifier):
    module = nn.Sequential(nn.LazyLinear(16), nn.LazyBatchNorm1d(), nn.LazyLinear(3))
    assert_noise_corrected(fit_classifier(module=module))
    assert module[0].has_uninitialized_params()


def test_fitted_net_with_module_class_is_reinitialized(make_classifier, reference_model):
    net = make_net().fit(X.copy(), 2 - y)
    original = flatten_weights(net)
    assert_same_results(make_classifier(net).fit(X, y), reference_model)
    assert torch.equal(flatten_weights(net), original)


def test_batch_norm_with_last_batch_of_one_sample(fit_classifier):
    model = fit_classifier(module__hidden_layer=nn.BatchNorm1d, batch_size=17)
    assert_noise_corrected(model)
    np.testing.assert_allclose(model.predict_proba(X[:1]), model.predict_proba(X)[:1], atol=1e-6)


def test_evaluation_does_not_consume_the_training_random_stream(fit_classifier):
    def record_losses(variate_count):
        def consume_rng(logits):
            torch.rand(variate_count * (not torch.is_grad_enabled()))
            return logits

        losses = []
        recorder = EventCallback("batch_end", lambda _, loss, **__: losses.append(loss.item()))
        fit_classifier(
            module__output_transform=consume_rng,
            module__hidden_layer=lambda _: nn.Dropout(0.3),
            callbacks=[recorder],
        )
        return losses[:24]  # The three epochs of selection.

    assert record_losses(0) == record_losses(5)


class RebindingModule(Dense):
    """Rebinds tensors instead of updating them in place, and has an infinite buffer."""

    def __init__(self):
        super().__init__()
        self.register_buffer("center", torch.full((4,), 50.0))
        self.register_buffer("mask", torch.tensor([0, -torch.inf]))

    def forward(self, X):
        self.head.weight.data = self.head.weight.data.renorm(2, 0, 3)
        if self.training:
            self.center = X.mean(0)
        return super().forward(X - self.center) * self.mask.exp().sum()


def test_module_that_replaces_its_tensors(fit_classifier):
    model = fit_classifier(module=RebindingModule)
    assert_noise_corrected(model)
    assert model.estimator_.module_.center.max() < 5


@pytest.mark.parametrize(
    ("scale", "params"),
    [
        (
            1,
            {
                "module__output_transform": lambda logits: (
                    logits / (not torch.is_grad_enabled() or len(logits) < 9)
                )
            },
        ),
        (1e20, {"module": lambda: nn.Linear(4, 3), "optimizer": torch.optim.SGD}),
    ],
)
def test_non_finite_loss_raises(make_classifier, scale, params):
    model = make_classifier(make_net(**params))
    with pytest.raises(ValueError, match=r"NaN or infinite.*learning rate"):
        model.fit(X * scale, y)
    assert not hasattr(model, "estimator_")


def test_fitted_net_is_unpatched(fit_classifier, classifier_class):
    model = fit_classifier(train_split=ValidSplit(5))
    net = model.estimator_
    assert type(net) is NeuralNetClassifier
    assert_unpatched(net)
    assert net.predict_proba(X.copy()).shape[1] == (3 if classifier_class is LGDClassifier else 4)
    assert net.partial_fit(X.copy(), y.copy()).score(X.copy(), y_true) > 0.9
