import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from sklearn_lgd._estimators.labels import UNLABELED, check_labels, decode_labels, encode_labels

TEXT, NUMBERS, FLAGS = ["b", "a", "b"], [7, -1, 7], [True, False, True]


@pytest.mark.parametrize(
    ("y", "kinds"),
    [
        (TEXT, "U"),
        (tuple(NUMBERS), "i"),
        (FLAGS, "b"),
        (np.array(TEXT, dtype=object), "U"),
        (np.array(NUMBERS, dtype=object), "i"),
        (np.array(NUMBERS, dtype="int32"), "i"),
        (np.array(NUMBERS, dtype="float32"), "f"),
        (torch.tensor(NUMBERS), "i"),
        (pd.Categorical(TEXT, categories=["c", "b", "a"]), "U"),
        (pd.Series(TEXT, dtype="string", index=[5, 5, 0]), "U"),
        (pd.Series(NUMBERS, dtype="category"), "i"),
        (pd.Series(NUMBERS, dtype="Int64"), "i"),
        (pd.Series(FLAGS, dtype="boolean"), "b"),
        (pl.Series(TEXT), "U"),
        (pl.Series(TEXT, dtype=pl.Categorical), "U"),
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
        (pd.DataFrame(np.eye(3)), r"aggregate_votes\(votes\), votes=votes"),
        (sparse.csr_array(np.eye(3)), "sparse"),
        ("label", "1d array"),
    ],
)
def test_invalid_labels_raise(y, message):
    with pytest.raises(ValueError, match=message):
        check_labels(y)


@pytest.mark.parametrize(
    ("y", "missing_label", "kind"),
    [
        ([7, None, 3], None, "i"),
        ([7, np.nan, 3], None, "f"),
        (["b", np.nan, "a"], None, "U"),
        (["b", pd.NA, "a"], -1, "U"),
        (["b", -1, "a"], -1, "U"),
        (np.array(["b", -1, "a"]), -1, "U"),
        (["b", "?", "a"], "?", "U"),
        (np.array([7, -1, 3]), -1, "i"),
        (np.ma.array([7, 0, 3], mask=[0, 1, 0]), None, "i"),
        (np.array(["b", None, "a"], dtype=np.dtypes.StringDType(na_object=None)), None, "U"),
        (torch.tensor([7, torch.nan, 3], dtype=torch.bfloat16), None, "f"),
        (pd.Series([2**60 + 1, None, 2**60], dtype="Int64"), None, "i"),
        (pd.Series([7, None, 3], dtype="category"), None, "i"),
        (pd.Series([True, None, False], dtype="boolean"), None, "b"),
        (pl.Series([7, None, 3]), None, "i"),
        (pl.Series([7.0, np.nan, 3.0]), None, "f"),
    ],
)
def test_missing_label_is_not_a_class(y, missing_label, kind):
    classes, encoded_labels = encode_labels(y, missing_label)
    assert classes.dtype.kind == kind
    assert encoded_labels.tolist() == [1, UNLABELED, 0]
    decoded = decode_labels(encoded_labels, classes, missing_label)
    actual_classes, actual = encode_labels(decoded, missing_label)
    assert (actual_classes.tolist(), actual_classes.dtype.kind) == (classes.tolist(), kind)
    np.testing.assert_array_equal(actual, encoded_labels)


def test_string_classes_load_without_pickle(tmp_path):
    np.save(tmp_path / "classes.npy", encode_labels(pd.Series(TEXT))[0])
    assert np.load(tmp_path / "classes.npy").tolist() == ["a", "b"]
