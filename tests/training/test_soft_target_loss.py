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
from tests.skorch.runs import X, make_module, make_runner, train_once, y

CLASS_WEIGHT = torch.tensor([1.0, 2.0, 5.0], dtype=torch.float64)


def assert_step_matches(
    compute_loss,
    class_count=3,
    output_count=3,
    activation=None,
    sample_weight=None,
    has_soft_targets=True,
    value_tolerance=1e-7,
    **params,
):
    # Sixteen stratified samples reproduce these targets exactly.
    probabilities = np.full(class_count, 1 / class_count)
    targets = np.random.default_rng(0).multinomial(16, probabilities, len(X)) / 16
    if not has_soft_targets:
        targets = np.eye(class_count)[y]
    module = make_module(output_count).append(activation or nn.Identity())
    runner = make_runner(module, class_count=class_count, **params)
    history = train_once(runner, targets if has_soft_targets else None, sample_weight).history

    reference = make_module(output_count)
    loss = compute_loss(reference(torch.tensor(X)), torch.tensor(targets))
    loss.backward()
    assert history[-1, "train_loss"] == pytest.approx(loss.item(), rel=value_tolerance)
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


def compute_cross_entropies(logits, targets):
    return F.cross_entropy(logits, targets, reduction="none")


def compute_class_weighted_losses(logits, targets):
    weighted_targets = targets * CLASS_WEIGHT
    return compute_cross_entropies(logits, weighted_targets) / weighted_targets.sum(1).mean()


@pytest.mark.parametrize("has_soft_targets", [False, True])
@pytest.mark.parametrize(
    ("params", "compute_losses"),
    [
        ({}, compute_cross_entropies),
        (NLL, compute_cross_entropies),
        (WEIGHTED, compute_class_weighted_losses),
        (NLL | WEIGHTED, compute_class_weighted_losses),
        ({"criterion__reduction": "sum"}, lambda z, t: len(z) * compute_cross_entropies(z, t)),
        ({"criterion": BrierLoss(torch.mean)}, compute_brier_losses),
        ({"criterion": BrierLoss(torch.sum)}, lambda z, t: len(z) * compute_brier_losses(z, t)),
    ],
)
def test_sample_weight_step(params, compute_losses, has_soft_targets):
    weights = np.tile([0.25, 1.75], len(X) // 2)

    def compute_loss(logits, targets):
        return (compute_losses(logits, targets) * torch.tensor(weights)).mean()

    # The value of a user-defined criterion is estimated from a sample of each soft target.
    is_estimated = has_soft_targets and isinstance(params.get("criterion"), BrierLoss)
    options = {
        "has_soft_targets": has_soft_targets,
        "value_tolerance": 0.05 if is_estimated else 1e-6,
    }
    assert_step_matches(compute_loss, sample_weight=weights, **options, **params)


def test_batch_rule_sets_targets_and_weights_from_first_forward_pass():
    received_scores = []
    targets, weights = torch.eye(3)[(y + 1) % 3], torch.linspace(0, 2, len(y))

    def replace_targets(batch, scores):
        received_scores.append(scores[batch.indices.argsort()])
        return batch._replace(targets=targets[batch.indices], sample_weight=weights[batch.indices])

    runner = make_runner(optimizer=torch.optim.LBFGS, optimizer__max_iter=3)
    history = train_once(runner, batch_rule=replace_targets).history
    logits = make_module()(torch.tensor(X))
    torch.testing.assert_close(received_scores, [logits])
    expected = (compute_cross_entropies(logits, targets.double()) * weights).mean()
    assert history[-1, "train_loss"] == pytest.approx(expected.item())


def test_batch_evaluated_twice_has_one_loss():
    targets = torch.tensor(np.random.default_rng(0).dirichlet(np.ones(3), len(X))).float()
    batch = Batch(None, targets.argmax(1), targets)
    loss, criterion = SoftTargetLoss(np.random.default_rng(0)), nn.MultiMarginLoss()
    arguments = (batch, criterion, criterion.forward, (torch.tensor(X[:, :3]), batch.labels), {})
    assert loss.compute_loss(*arguments) == loss.compute_loss(*arguments)
