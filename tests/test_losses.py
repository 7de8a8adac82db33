from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from skorch import NeuralNetClassifier
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from sklearn_lgd import NoiseInjector
from sklearn_lgd.losses import AbstentionLoss, GeneralizedCrossEntropy

WEIGHT = torch.tensor([0.5, 1.0, 3.0], dtype=torch.float64)
seeds = st.integers(0, 1000)


def make_batch(n_outputs, seed=0, soft=False):
    rng = np.random.default_rng(seed)
    logits = torch.tensor(rng.normal(0, 2, (8, n_outputs)), requires_grad=True)
    target = rng.dirichlet(np.ones(3), 8) if soft else rng.integers(3, size=8)
    return logits, torch.tensor(target)


for_each_configuration = pytest.mark.parametrize(
    ("soft", "weight", "reduction"),
    [
        (soft, weight, reduction)
        for soft in (False, True)
        for weight in (None, WEIGHT)
        for reduction in ("mean", "sum", "none")
    ],
)


@given(seeds, st.floats(0.01, 1))
def test_lq_matches_formula(seed, q):
    logits, y = make_batch(3, seed)
    p = logits.softmax(1)[range(8), y]
    assert_close(GeneralizedCrossEntropy(q)(logits, y), ((1 - p**q) / q).mean())


@for_each_configuration
def test_lq_converges_to_cross_entropy_for_small_q(soft, weight, reduction):
    logits, y = make_batch(3, soft=soft)
    loss = GeneralizedCrossEntropy(1e-10, weight=weight, reduction=reduction)
    expected = F.cross_entropy(logits, y, weight, reduction=reduction)
    assert_close(loss(logits, y), expected)


@given(seeds, st.sampled_from([None, 0.5]))
def test_lq_of_soft_targets_equals_expectation_over_hard_targets(seed, truncation):
    logits, soft = make_batch(3, seed, soft=True)
    loss = GeneralizedCrossEntropy(0.7, truncation, weight=WEIGHT, reduction="none")
    hard = torch.stack([loss(logits, torch.full((8,), c)) for c in range(3)], dim=1)
    assert_close(loss(logits, soft), (soft * hard).sum(1))


def test_truncated_lq_matches_paper_at_full_confidence():
    p = torch.tensor([[1, 1e-9], [1e-9, 1], [0.6, 0.4], [0.6, 0.4]])
    logits = p.log().requires_grad_()
    loss = GeneralizedCrossEntropy(0.7, 0.5, reduction="none")
    losses = loss(logits, torch.tensor([0, 1, 0, 1]))
    assert_close(losses, (1 - torch.tensor([1, 1, 0.6, 0.5]) ** 0.7) / 0.7)
    losses.sum().backward()
    assert logits.grad[2].all()
    assert not logits.grad[3].any()


@pytest.mark.parametrize("truncation", [None, 0.5])
@pytest.mark.parametrize("sizes", [[60] * 10, [300, 300], [500, 100]])
def test_untrained_net_learns_every_class_with_lq(sizes, truncation):
    X, y = make_blobs(sizes, n_features=20, center_box=(-2, 2), random_state=0)
    X = X.astype("float32")
    torch.manual_seed(0)
    net = NeuralNetClassifier(
        nn.Sequential(nn.Linear(20, 32), nn.ReLU(), nn.Linear(32, len(sizes))),
        criterion=GeneralizedCrossEntropy,
        criterion__truncation=truncation,
        optimizer=torch.optim.Adam,
        max_epochs=12,
        iterator_train__shuffle=True,
        train_split=None,
        verbose=0,
    ).fit(X, NoiseInjector(rate=0.2, random_state=0).fit_transform(y))
    proba = net.predict_proba(X)
    np.testing.assert_allclose(proba.sum(1), 1, rtol=1e-5)
    assert (np.bincount(y, proba.argmax(1) == y) / sizes).min() > 0.8


def test_lq_rejects_float_class_indices():
    with pytest.raises(ValueError, match="integer classes"):
        GeneralizedCrossEntropy()(torch.zeros(3, 3), torch.tensor([0.0, 1.0, 2.0]))


@given(seeds, st.floats(0, 5))
def test_abstention_loss_matches_formula_with_reassigned_alpha(seed, alpha):
    logits, y = make_batch(4, seed)
    loss = AbstentionLoss(1.0)
    loss.alpha = alpha
    p = logits.softmax(1)
    acceptance = 1 - p[:, -1]
    expected = -acceptance * (p[range(8), y] / acceptance).log() - alpha * acceptance.log()
    assert_close(loss(logits, y), expected.mean())


@for_each_configuration
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_abstention_loss_equals_cross_entropy_without_abstention(
    soft, weight, reduction, smoothing
):
    logits, y = make_batch(3, soft=soft)
    params = {"weight": weight, "reduction": reduction, "label_smoothing": smoothing}
    loss = AbstentionLoss(0.5, **params)(F.pad(logits, (0, 1), value=-1e4), y)
    assert_close(loss, F.cross_entropy(logits, y, **params))


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize(
    ("make_loss", "output_count"), [(partial(AbstentionLoss, 0.5), 4), (GeneralizedCrossEntropy, 3)]
)
def test_targets_of_minus_100_are_ignored(make_loss, output_count, reduction, weight):
    logits, y = make_batch(output_count)
    y[5:] = -100
    loss = make_loss(weight=weight, reduction=reduction)
    assert_close(loss(logits, y), loss(logits[:5], y[:5]))
    assert not torch.autograd.grad(loss(logits, y), logits)[0][5:].any()


def test_class_weights_scale_both_terms_of_the_abstention_loss():
    logits, y = make_batch(4)
    loss = partial(AbstentionLoss, 0.5, reduction="none")
    assert_close(loss(weight=WEIGHT)(logits, y), WEIGHT[y] * loss()(logits, y))


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize("soft", [False, True])
def test_gradients_match_finite_differences(soft, weight):
    abstention = AbstentionLoss(0.5, weight=weight, label_smoothing=0.1)
    assert torch.autograd.gradcheck(abstention, make_batch(4, soft=soft))
    lq = GeneralizedCrossEntropy(weight=weight)
    assert torch.autograd.gradcheck(lq, make_batch(3, soft=soft))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("loss", [AbstentionLoss(2.0), GeneralizedCrossEntropy(0.7, 0.5)])
def test_losses_are_finite_for_saturated_logits(loss, dtype):
    values = [[0, 1, 20], [0, 1, 200], [-6e4, 0, 6e4], [-6e4, 6e4, -6e4]]
    logits = torch.tensor(values, dtype=dtype, requires_grad=True)
    value = loss(logits, torch.zeros(4, dtype=torch.int64))
    value.backward()
    assert value.isfinite()
    assert logits.grad.isfinite().all()


def test_true_class_probability_increases_during_abstention():
    logits = torch.tensor([[-2.0, 2.0, 0.0, 5.0]], requires_grad=True)
    optimizer = torch.optim.SGD([logits], lr=0.1)
    for _ in range(20):
        previous_probability = logits[0, :3].softmax(0)[0].item()
        optimizer.zero_grad()
        AbstentionLoss(0.1)(logits, torch.tensor([0])).backward()
        optimizer.step()
        assert logits.argmax() == 3
        assert logits[0, :3].softmax(0)[0] > previous_probability


@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_losses_do_not_synchronize_with_device(weight):
    # Meta tensors hold no values, so any read that would synchronize with a GPU fails here.
    logits = torch.empty(8, 4, device="meta")
    y = torch.empty(8, dtype=torch.int64, device="meta")
    abstention = AbstentionLoss(0.5, weight=weight).to("meta")
    lq = GeneralizedCrossEntropy(0.7, 0.5, weight=weight).to("meta")
    assert abstention(logits, y).shape == lq(logits[:, :3], y).shape == ()


@pytest.mark.parametrize(
    ("loss", "name", "value"),
    [
        (GeneralizedCrossEntropy, "q", 0),
        (GeneralizedCrossEntropy, "q", 1.5),
        (GeneralizedCrossEntropy, "truncation", 1),
        (GeneralizedCrossEntropy, "reduction", "max"),
        (AbstentionLoss, "alpha", -1),
        (partial(AbstentionLoss, 1), "label_smoothing", 2),
    ],
)
def test_out_of_range_parameters_raise(loss, name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        loss(**{name: value})
