"""Paper mode against a plain torch loop written from the paper's Algorithm 1."""

import copy

import numpy as np
import pytest
import torch

from sklearn_lgd import LGDClassifier
from tests.common.nets import (
    Dense,
    make_net,
)

MAX_EPOCHS, BATCH_SIZE, LEARNING_RATE = 25, 32, 0.5


def run_algorithm_1(module, X, y, is_reverse):
    """Return the LoR of each epoch, and the weights at its first maximum."""
    shifted_labels = torch.where(is_reverse, (y + 1) % 3, y)
    optimizer = torch.optim.SGD(module.parameters(), LEARNING_RATE)
    ratios, best_weights = [], None
    for _ in range(MAX_EPOCHS):
        for features, labels in zip(
            X.split(BATCH_SIZE), shifted_labels.split(BATCH_SIZE), strict=True
        ):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(module(features), labels).backward()
            optimizer.step()
        is_correct = (module(X).argmax(1) == shifted_labels).double()
        ratio = float(
            is_correct[~is_reverse].mean()
            / (is_correct[is_reverse].sum().clamp(0.5) / is_reverse.sum())
        )
        if not ratios or ratio > max(ratios):
            best_weights = copy.deepcopy(module.state_dict())
        ratios.append(ratio)
    return ratios, best_weights


@pytest.mark.parametrize("seed", range(3))
def test_paper_mode_selects_weights_at_maximum_lor(seed):
    torch.manual_seed(seed)
    y = torch.randint(3, (200,))
    X = torch.randn(200, 60, dtype=torch.float64) + 2 * torch.eye(60)[y]
    module = Dense(60).double()
    params = {
        "lr": LEARNING_RATE,
        "max_epochs": MAX_EPOCHS,
        "batch_size": BATCH_SIZE,
        "iterator_train__shuffle": False,
    }
    net = make_net(module, optimizer=torch.optim.SGD, **params)
    model = LGDClassifier.paper(net, beta=0.1, random_state=seed).fit(X, y)

    is_reverse = torch.from_numpy(np.isin(np.arange(200), model.reverse_indices_))
    ratios, best_weights = run_algorithm_1(module, X, y, is_reverse)
    assert is_reverse.sum() == 20
    np.testing.assert_allclose(model.history_["lor"], ratios)
    assert model.best_epoch_ == np.argmax(ratios) + 1 < MAX_EPOCHS
    torch.testing.assert_close(
        model.estimator_.module_.state_dict(), best_weights, rtol=0, atol=1e-12
    )
