"""The containers, dtypes and shapes of X."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from scipy import sparse
from skorch.dataset import Dataset
from skorch.helper import SliceDict
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from sklearn_lgd._algorithms.feature_scaling import REFERENCE_SAMPLE_COUNT
from tests.common.assertions import (
    assert_noise_corrected,
    assert_same_results,
)
from tests.common.data import (
    TOKEN_IDS,
    X,
    make_separated_blobs,
    y,
    y_true,
)
from tests.common.nets import (
    Dense,
    EmbeddingModule,
    EventCallback,
)
from tests.common.parameters import alternate_classifiers

NAMES = list("abcd")
CONTAINERS = {
    "float64": lambda X: X.astype(np.float64),
    "longdouble": lambda X: X.astype(np.longdouble),
    "big-endian": lambda X: X.astype(">f4"),
    "object": lambda X: X.astype(object),
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "reversed": lambda X: X[::-1].copy()[::-1],
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "tensor": lambda X: torch.tensor(X, dtype=torch.float64, requires_grad=True),
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES, index=[f"r{i % 7}" for i in range(len(X))]),
    "nullable": lambda X: pd.DataFrame(X, columns=NAMES).astype("Float64"),
    "numbers as text": lambda X: pd.DataFrame(X, columns=NAMES).astype(float).astype({"a": str}),
    "polars": lambda X: pl.DataFrame(X, schema=NAMES),
    "TensorDataset": lambda X: TensorDataset(torch.tensor(X)),
    "skorch Dataset": Dataset,
} | {
    name: getattr(sparse, name)
    for name in ("csr_array", "csr_matrix", "csc_array", "coo_array", "lil_matrix", "dok_array")
}


@alternate_classifiers("name", CONTAINERS)
def test_container_matches_float32_array(fit_classifier, reference_model, name):
    features = CONTAINERS[name](X)
    assert_same_results(fit_classifier(features), reference_model, features)


@alternate_classifiers("container", [dict, SliceDict])
def test_dicts_of_arrays(fit_classifier, container):
    assert_noise_corrected(fit_classifier(container(X=X.astype(float))), container(X=X))


def test_memory_mapped_features(fit_classifier, reference_model, tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_same_results(fit_classifier(mapped), reference_model, mapped)


@alternate_classifiers("dtype", [np.int64, np.uint8, np.uint16, bool])
def test_integers_are_cast_and_never_rescaled(fit_classifier, dtype):
    integers = X.round().clip(0).astype(dtype)
    assert_same_results(
        fit_classifier(integers),
        fit_classifier(integers.astype(np.float32)),
        integers,
        integers.astype(np.float32),
    )


@alternate_classifiers("library", ["pandas", "polars"])
def test_frames_of_mixed_columns(fit_classifier, library):
    columns = {"a": X[:, 0], "b": X[:, 1] > 1, "c": X[:, 2].astype(int), "d": X[:, 3] > 0}
    array = np.column_stack(list(columns.values())).astype(np.float32)
    nullable = pd.DataFrame(columns).astype({"c": "Int64", "d": "boolean"})
    frame = nullable if library == "pandas" else pl.DataFrame(columns)
    model = fit_classifier(frame)
    assert_same_results(model, fit_classifier(array), frame, array)
    assert list(model.feature_names_in_) == NAMES
    for other in (frame[NAMES[::-1]], frame[NAMES[:3]]):
        with pytest.raises(ValueError, match="feature names"):
            model.predict(other)


def test_sparse_matrix_is_densified_per_batch(fit_classifier, monkeypatch):
    sizes, toarray = [], sparse.csr_matrix.toarray
    monkeypatch.setattr(
        sparse.csr_matrix, "toarray", lambda self: sizes.append(self.shape[0]) or toarray(self)
    )
    features, labels, _ = make_separated_blobs(150)
    wide = sparse.hstack([sparse.csr_array(features), sparse.csr_array((150, 2**16 - 4))])
    fit_classifier(wide, labels, module__n_in=2**16, max_epochs=1).predict(wide)
    # Duplicate detection reads one reference sample, whose size is constant.
    assert [size for size in sizes if size > 32] == [REFERENCE_SAMPLE_COUNT]


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        (torch.float64, np.float64),
        (torch.float32, np.float32),
        (torch.float16, np.float32),
        (torch.bfloat16, np.float32),
    ],
)
def test_features_and_probabilities_follow_module_dtype(fit_classifier, dtype, expected):
    torch.manual_seed(0)
    model = fit_classifier(
        module=Dense().to(dtype), optimizer=torch.optim.SGD, lr=0.3, criterion__weight=torch.ones(3)
    )
    assert_noise_corrected(model)
    assert model.predict_proba(X).dtype == expected
    assert model.estimator_.module_.head.weight.dtype == dtype


def make_convolutional_module():
    return nn.Sequential(nn.Conv2d(1, 4, 2), nn.Flatten(), Dense())


@alternate_classifiers("dtype", [np.float64, np.uint8])
def test_images(fit_classifier, dtype):
    images = X.clip(0).reshape(-1, 1, 2, 2).astype(dtype)
    model = fit_classifier(images, module=make_convolutional_module)
    assert_noise_corrected(model, images)
    with pytest.raises(ValueError, match="cannot process X"):
        model.predict(np.zeros((3, 1, 5, 5)))


class RecurrentModule(Dense):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(4, 4, batch_first=True)

    def forward(self, X):
        return super().forward(self.gru(X)[1][0])


def test_sequences(fit_classifier):
    sequences = X[:, None].repeat(2, axis=1)
    assert_noise_corrected(fit_classifier(sequences, module=RecurrentModule), sequences)


class MultiInputModule(EmbeddingModule):
    def forward(self, ids, values, mask):
        return Dense.forward(self, self.embedding(ids).masked_fill(mask[:, None], 0) + values)


def test_dict_keeps_ids_and_masks_and_validates_keys(fit_classifier):
    inputs = {
        "ids": pd.Series(y_true, dtype="Int32"),
        "values": X.astype(float),
        "mask": y_true == 0,
    }
    model = fit_classifier(inputs, module=MultiInputModule)
    assert_noise_corrected(model, inputs)
    with pytest.raises(ValueError, match="entries"):
        model.predict({"values": X})


class FloatIdModule(EmbeddingModule):
    def forward(self, X):
        return super().forward(X.long() % 8)


@pytest.mark.parametrize(
    ("ids", "params"),
    [
        (TOKEN_IDS, {"module": EmbeddingModule}),
        (TOKEN_IDS.astype(np.uint8), {"module": EmbeddingModule, "module__use_bag": True}),
        (pd.DataFrame(TOKEN_IDS).astype("Int64"), {"module": EmbeddingModule}),
        (TOKEN_IDS.astype(float), {"module": FloatIdModule}),
    ],
)
def test_ids_are_neither_cast_nor_mixed(fit_classifier, ids, params):
    received_ids = set()
    recorder = EventCallback(
        "batch_begin", lambda _, batch, **__: received_ids.update(map(tuple, batch[0].tolist()))
    )
    assert_noise_corrected(fit_classifier(ids, callbacks=[recorder], **params), ids)
    assert received_ids == set(map(tuple, TOKEN_IDS.tolist()))


class PaddedSequenceModule(RecurrentModule):
    def forward(self, sequences, lengths):
        states, _ = self.gru(sequences)
        return Dense.forward(self, states[torch.arange(len(states)), lengths - 1])


def test_named_integers_stay_integers_without_embedding(fit_classifier):
    inputs = {"sequences": X[:, None].repeat(3, axis=1), "lengths": 1 + np.arange(len(X)) % 3}
    assert_noise_corrected(fit_classifier(inputs, module=PaddedSequenceModule), inputs)


def test_ids_that_cast_would_round_raise(fit_classifier):
    frame = pd.DataFrame({"value": X[:, 0], "id": 2**24 + y})
    with pytest.raises(ValueError, match="would round"):
        fit_classifier(frame, module=FloatIdModule)


def replace_last_value(value):
    features = X.copy()
    features[-1, 0] = value
    return features


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (replace_last_value(np.nan), "NaN"),
        (replace_last_value(np.inf), "infinity"),
        (sparse.csr_array(replace_last_value(np.nan)), "NaN"),
        (torch.tensor(replace_last_value(np.nan)).bfloat16(), "NaN"),
        (pd.DataFrame(replace_last_value(np.nan)).astype("Float64"), "NaN"),
        ({"X": replace_last_value(np.nan)}, "NaN"),
        ({"X": X, "other": X[1:]}, "common length"),
        (np.ma.masked_greater(X, 3), "masked"),
        (X[:0], "0 sample"),
        (X[:, 0], "2D"),
        (pd.DataFrame(X).replace(X[0, 0], "Oslo"), "encode it"),
        (X.astype(str), "encode it"),
        ([row[: 1 + i % 4] for i, row in enumerate(X.tolist())], "Pad samples"),
        (TensorDataset(*[torch.tensor(X)] * 3), "one dict"),
        ([X[:, :1], X[:, 1:]], "dict of arrays"),
        (DataLoader(TensorDataset(torch.tensor(X))), "X.dataset"),
        (X[:, :3], "features|cannot process"),
    ],
)
def test_invalid_features_raise_in_fit_and_predict(
    fit_classifier, reference_model, features, message
):
    with pytest.raises((TypeError, ValueError), match=message):
        fit_classifier(features)
    with pytest.raises((TypeError, ValueError), match=message):
        reference_model.predict(features)
