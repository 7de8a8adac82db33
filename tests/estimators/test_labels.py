import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from sklearn_lgd._estimators.labels import encode_labels

TEXT, NUMBERS, FLAGS = ["b", "a", "b"], [7, -1, 7], [True, False, True]


@pytest.mark.parametrize(
    ("y", "kinds"),
    [
        (TEXT, "U"),
        (tuple(NUMBERS), "i"),
        (FLAGS, "b"),
        (np.array(TEXT, dtype=object), "O"),
        (np.array(NUMBERS, dtype=object), "i"),
        (np.array(NUMBERS, dtype="int32"), "i"),
        (np.array(NUMBERS, dtype="float32"), "f"),
        (torch.tensor(NUMBERS), "i"),
        (pd.Categorical(TEXT, categories=["c", "b", "a"]), "O"),
        (pd.Series(TEXT, dtype="string", index=[5, 5, 0]), "O"),
        (pd.Series(NUMBERS, dtype="category"), "i"),
        (pd.Series(NUMBERS, dtype="Int64"), "i"),
        (pd.Series(FLAGS, dtype="boolean"), "b"),
        (pl.Series(TEXT), "UO"),
        (pl.Series(TEXT, dtype=pl.Categorical), "UO"),
        (pl.Series(NUMBERS), "i"),
    ],
)
def test_label_type_is_preserved_for_each_container(y, kinds):
    classes, encoded_labels = encode_labels(y)
    assert classes.dtype.kind in kinds
    assert classes[encoded_labels].tolist() in (TEXT, NUMBERS, FLAGS)
    assert encoded_labels.dtype == np.int64
    assert encoded_labels.tolist() == [1, 0, 1]


@given(st.lists(st.text(), min_size=1) | st.lists(st.integers(-9, 2**62), min_size=1))
def test_encoding_is_sorted_and_lossless(labels):
    classes, encoded_labels = encode_labels(np.array(labels, dtype=object))
    assert classes.tolist() == sorted(set(labels))
    assert classes[encoded_labels].tolist() == labels


@pytest.mark.parametrize("y", [[["b"], ["a"]], pd.DataFrame({"label": [1, 0]})])
def test_column_vector_warns(y):
    with pytest.warns(DataConversionWarning, match="column-vector"):
        assert encode_labels(y)[1].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y to be passed"),
        ([], "0 sample"),
        ([1, np.nan], "missing"),
        ([1, None], "missing"),
        (["a", np.nan], "missing"),
        (np.ma.array([1, 2], mask=[0, 1]), "missing"),
        (pd.Series(["a", None], dtype="string"), "missing"),
        (pd.Series(["a", None], dtype="category"), "missing"),
        (pd.Series([1, None], dtype="Int64"), "missing"),
        (pd.Series([True, None], dtype="boolean"), "missing"),
        (pl.Series(["a", None]), "missing"),
        ([1, np.inf], "infinity"),
        ([0.5, 1], "continuous"),
        ([1, "a"], "int and str"),
        ([1j, 2j], "Complex data"),
        ([b"a", b"b"], "Unknown label type"),
        (pd.Series([[0, 1], [1]]), "Unknown label type"),
        (np.eye(3), "Multi-label"),
        (sparse.csr_array(np.eye(3)), "sparse"),
        ("label", "1d array"),
    ],
)
def test_invalid_labels_raise(y, message):
    with pytest.raises(ValueError, match=message):
        encode_labels(y)
