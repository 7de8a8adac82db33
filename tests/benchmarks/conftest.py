from functools import partial

import numpy as np
import pandas as pd
import pytest

from benchmarks.common import features, store
from benchmarks.common.models import build_mlp_net
from sklearn_lgd._constants import Constants


@pytest.fixture(autouse=True)
def isolate_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "CACHE_DIRECTORY", tmp_path / "cache")
    monkeypatch.setattr(store, "LOCK_DIRECTORY", tmp_path / "locks")


@pytest.fixture(autouse=True)
def shorten_fits(monkeypatch):
    """Lower the minimum step count of each stage, which is most of the cost on tiny inputs."""
    monkeypatch.setattr(Constants, "patience_steps", 20)


@pytest.fixture
def build_small_net():
    """Build a net that learns the blobs in a few steps."""
    return partial(build_mlp_net, module__hidden=(16,), lr=0.05, max_epochs=6)


@pytest.fixture
def blobs_csv(tmp_path):
    """Three separable classes; every fifth training label is wrong."""
    y, indices = np.arange(240) % 3, np.arange(240)
    X = np.random.default_rng(0).normal(size=(240, 3)) + 6 * np.eye(3)[y]
    names = np.array(["ant", "bee", "cat"])
    table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(
        split=np.where(indices < 180, "train", "test"),
        label=names[y],
        noisy_label=names[(y + (indices % 5 == 0)) % 3],
    )
    table.to_csv(tmp_path / "blobs.csv", index=False)
    return tmp_path / "blobs.csv"
