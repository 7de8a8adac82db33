"""Seeded fits reproduce their recorded outputs, so that a refactoring cannot change results.

After an intended change, run ``python -m tests.regression.test_recorded_outputs``.
"""

from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from skorch import NeuralNetClassifier
from skorch.callbacks import LRScheduler
from torch import nn

from sklearn_lgd import AbstainingClassifier, LGDClassifier, NoiseInjector

RECORDED_OUTPUTS = Path(__file__).with_name("recorded_outputs.npz")
COSINE_SCHEDULE = [LRScheduler("CosineAnnealingLR", T_max=12)]
#: Name: (constructor, sample count, callbacks). "large" is above the limit of the folds.
CASES = {
    "lgd-small": (LGDClassifier, 400, None),
    "lgd-large": (LGDClassifier, 3000, None),
    "lgd-metadata": (LGDClassifier, 400, None),
    "lgd-schedule": (LGDClassifier, 1500, COSINE_SCHEDULE),
    "lgd-paper": (LGDClassifier.paper, 400, None),
    "abstaining-small": (AbstainingClassifier, 400, None),
    "abstaining-large": (AbstainingClassifier, 3000, None),
    "abstaining-paper": (AbstainingClassifier.paper, 400, None),
}


def make_module():
    """Double precision keeps the outputs equal across processors."""
    return nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10)).double()


def compute_outputs(name):
    constructor, sample_count, callbacks = CASES[name]
    X, y_true = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    X, y_true = np.r_[X, X + rng.normal(0, 3, X.shape)] / 16, np.tile(y_true, 2)
    y = NoiseInjector(rate=0.3, random_state=0).fit_transform(y_true)
    metadata = {}
    if name == "lgd-metadata":
        indices = np.arange(sample_count)
        second_votes = NoiseInjector(rate=0.3, random_state=1).fit_transform(y_true)
        metadata = {
            "verified_labels": np.where(indices < 40, y_true[indices], np.nan),
            "groups": indices // 2,
            "sample_weight": indices % 4,
            "votes": np.column_stack([y, second_votes])[indices],
        }
        y = np.where(np.arange(len(y)) % 7 == 0, np.nan, y)
    net = NeuralNetClassifier(
        make_module,
        criterion=nn.CrossEntropyLoss,
        optimizer=torch.optim.Adam,
        lr=0.02,
        max_epochs=12,
        train_split=None,
        callbacks=callbacks,
        verbose=0,
    )
    model = constructor(net, random_state=0).fit(X[:sample_count], y[:sample_count], **metadata)
    outputs = model.history_ | {
        "label_quality": model.label_quality_,
        "predict_proba": model.predict_proba(X[-50:]),
    }
    return {f"{name}/{key}": values for key, values in outputs.items()}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", CASES)
def test_outputs_match_recording(name):
    with np.load(RECORDED_OUTPUTS) as recording:
        expected = {key: recording[key] for key in recording if key.startswith(f"{name}/")}
    actual = compute_outputs(name)
    assert actual.keys() == expected.keys()
    for key, values in expected.items():
        np.testing.assert_allclose(actual[key], values, atol=1e-4, err_msg=key)


if __name__ == "__main__":
    np.savez_compressed(
        RECORDED_OUTPUTS,
        **{key: values for name in CASES for key, values in compute_outputs(name).items()},
    )
