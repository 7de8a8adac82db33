"""What a loader worker receives of a feature store."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sklearn_lgd._data.feature_store import FeatureStore
from sklearn_lgd._data.inputs import check_features
from tests.common.data import LazyDataset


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


def test_matrix_of_dataset_equals_that_of_array():
    values = np.random.default_rng(0).normal(size=(20, 2, 3))
    dataset = LazyDataset(
        lambda i: {"a": values[i, 0], "name": "text", "b": values[i, 1]}, [0] * 20
    )
    indices = np.array([1, 7, 19])
    expected = FeatureStore(values).get_matrix(indices)
    np.testing.assert_array_equal(FeatureStore(dataset).get_matrix(indices), expected)


@given(st.lists(st.lists(st.integers(1, 99), max_size=9), min_size=17, max_size=24))
def test_matrix_row_of_sequence_does_not_depend_on_its_batch(sequences):
    features = FeatureStore(LazyDataset(sequences.__getitem__, [0] * len(sequences)))
    indices = np.arange(len(sequences))
    matrix = features.get_matrix(indices)
    np.testing.assert_array_equal([features.get_matrix(i[None])[0] for i in indices], matrix)
    assert matrix.sum(axis=1).tolist() == list(map(sum, sequences))
