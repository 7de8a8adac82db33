"""One step under soft targets or sample weights equals that of a plain torch loss."""

import numpy as np
import pytest
import torch
from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, default_collate

from sklearn_lgd._data.batch import Batch
from sklearn_lgd._training.soft_target_loss import SoftTargetLoss
from sklearn_lgd.losses import GeneralizedCrossEntropy
from tests.skorch.runs import X, make_module, make_runner, train_once

CLASS_WEIGHT = torch.tensor([1.0, 2.0, 5.0], dtype=torch.float64)


def assert_step_matches(
    compute_loss, class_count=3, output_count=3, activation=None, sample_weight=None, **params
):
    # Sixteen stratified samples reproduce these targets exactly.
    probabilities = np.full(class_count, 1 / class_count)
    targets = np.random.default_rng(0).multinomial(16, probabilities, len(X)) / 16
    module = make_module(output_count).append(activation or nn.Identity())
    runner = make_runner(module, class_count=class_count, **params)
    history = train_once(runner, targets, sample_weight).history

    reference = make_module(output_count)
    loss = compute_loss(reference(torch.tensor(X)), torch.tensor(targets))
    loss.backward()
    if sample_weight is None:
        assert history[-1, "train_loss"] == pytest.approx(loss.item(), rel=1e-7)
    trained = runner.current.net.module_.parameters()
    for actual, initial in zip(trained, reference.parameters(), strict=True):
        torch.testing.assert_close(initial - actual, initial.grad, rtol=1e-6, atol=1e-8)


def compute_weighted_mean(losses, targets):
    return (losses * targets * CLASS_WEIGHT).sum() / (targets * CLASS_WEIGHT).sum()


def compute_lq_losses(logits):
    return (1 - logits.softmax(1) ** 0.7) / 0.7


def compute_brier_losses(logits, targets):
    probabilities = logits.softmax(1)
    return probabilities.square().sum(1) - 2 * (probabilities * targets).sum(1) + 1


class BrierLoss(nn.Module):
    def __init__(self, reduce):
        super().__init__()
        self.reduce = reduce

    def forward(self, logits, labels):
        return self.reduce((logits.softmax(1) - F.one_hot(labels, 3)).square().sum(1))


class LabelCopyingNet(NeuralNetClassifier):
    def train_step(self, batch, **fit_params):
        return super().train_step((batch[0], batch[1].clone()), **fit_params)


class KeywordNet(NeuralNetClassifier):
    def get_loss(self, y_pred, y_true, X=None, training=False):
        return self.criterion_(y_pred, target=y_true)


class LoaderWrapper:
    def __init__(self, dataset, **options):
        self.loader = DataLoader(dataset, **options)

    def __iter__(self):
        return ((inputs.clone(), labels.clone()) for inputs, labels in self.loader)


NLL = {"criterion": nn.NLLLoss, "activation": nn.Softmax(1)}
LQ = {"criterion": GeneralizedCrossEntropy}
WEIGHTED = {"criterion__weight": CLASS_WEIGHT}


@pytest.mark.parametrize(
    ("params", "compute_loss"),
    [
        ({}, F.cross_entropy),
        ({"criterion__ignore_index": 255}, F.cross_entropy),
        ({"criterion": nn.NLLLoss}, F.cross_entropy),
        (NLL, F.cross_entropy),
        ({"criterion__reduction": "sum"}, lambda z, t: F.cross_entropy(z, t, reduction="sum")),
        ({"criterion__label_smoothing": 0.2}, lambda z, t: F.cross_entropy(z, 0.8 * t + 0.2 / 3)),
        (WEIGHTED, lambda z, t: compute_weighted_mean(-z.log_softmax(1), t)),
        (NLL | WEIGHTED, lambda z, t: compute_weighted_mean(-z.log_softmax(1), t)),
        (LQ, lambda z, t: (compute_lq_losses(z) * t).sum(1).mean()),
        (LQ | WEIGHTED, lambda z, t: compute_weighted_mean(compute_lq_losses(z), t)),
        ({"criterion": BrierLoss(torch.mean)}, lambda z, t: compute_brier_losses(z, t).mean()),
        ({"criterion": BrierLoss(torch.sum)}, lambda z, t: compute_brier_losses(z, t).sum()),
        ({"classes": [2, 0, 1]}, lambda z, t: F.cross_entropy(z, t[:, [2, 0, 1]])),
        ({"output_count": 5}, lambda z, t: F.cross_entropy(z, F.pad(t, (0, 2)))),
        ({"net_class": LabelCopyingNet}, F.cross_entropy),
        ({"net_class": KeywordNet}, F.cross_entropy),
        ({"iterator_train": LoaderWrapper}, F.cross_entropy),
        ({"iterator_train__collate_fn": default_collate}, F.cross_entropy),
    ],
)
def test_soft_target_step(params, compute_loss):
    assert_step_matches(compute_loss, **params)


@pytest.mark.parametrize(
    "params",
    [{"criterion": nn.BCEWithLogitsLoss}, {"criterion": nn.BCELoss, "activation": nn.Sigmoid()}],
)
def test_soft_target_step_of_binary_net(params):
    def compute_loss(logits, targets):
        return F.binary_cross_entropy_with_logits(logits[:, 0], targets[:, 1])

    assert_step_matches(compute_loss, 2, 1, net_class=NeuralNetBinaryClassifier, **params)


@pytest.mark.parametrize(
    ("params", "compute_losses"),
    [
        ({}, lambda z, t: F.cross_entropy(z, t, reduction="none")),
        ({"criterion": BrierLoss(torch.mean)}, compute_brier_losses),
    ],
)
def test_sample_weight_step(params, compute_losses):
    weights = np.tile([0.25, 1.75], len(X) // 2)

    def compute_loss(logits, targets):
        return (compute_losses(logits, targets) * torch.tensor(weights)).mean()

    assert_step_matches(compute_loss, sample_weight=weights, **params)


def test_batch_evaluated_twice_has_one_loss():
    targets = torch.tensor(np.random.default_rng(0).dirichlet(np.ones(3), len(X))).float()
    batch = Batch(None, targets.argmax(1), targets)
    loss, criterion = SoftTargetLoss(np.random.default_rng(0)), nn.MultiMarginLoss()
    arguments = (batch, criterion, criterion.forward, (torch.tensor(X[:, :3]), batch.labels), {})
    assert loss.compute_loss(*arguments) == loss.compute_loss(*arguments)
