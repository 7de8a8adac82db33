"""What a loader worker receives of a feature store."""

import pickle

import numpy as np
import pytest
import torch

from sklearn_lgd._data.feature_store import FeatureStore
from sklearn_lgd._data.inputs import check_features


@pytest.mark.parametrize("key", [np.s_[:], np.s_[100::2, 3:], np.s_[::-1]])
def test_memory_map_is_pickled_by_reference(tmp_path, key):
    X = np.random.default_rng(0).normal(size=(5000, 40)).astype(np.float32)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")[key]
    pickled = pickle.dumps(FeatureStore(check_features({"X": mapped})))
    assert len(pickled) < 2000
    batch = pickle.loads(pickled).get_batch(np.array([0, 7, 2000]))
    assert torch.equal(batch["X"], torch.tensor(X[key][[0, 7, 2000]]))


def test_copy_on_write_map_is_pickled_by_value(tmp_path):
    np.save(tmp_path / "X.npy", np.zeros((10, 2)))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="c")
    mapped[3] = 1
    restored = pickle.loads(pickle.dumps(FeatureStore(mapped)))
    assert restored.get_batch(np.array([3])).tolist() == [[1, 1]]
