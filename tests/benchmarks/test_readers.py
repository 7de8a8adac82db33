import gzip
import os

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.common import features, image_readers
from benchmarks.common.csv_reader import read_csv
from benchmarks.common.dataset import DataError

CSV = """split,label,noisy_label,size,color,text
train,10,9,1.5,red,big red apple
train,9,9,,green,"small, green apple"
train,10,10,3,,big red pear
test,9,,4,blue,small green pear
"""


def write_file(directory, content, name="data.csv"):
    (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory / name


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", ",\n") + "\n,,,,,,\n",
        CSV.replace("split,label,noisy_label", "Split, Label ,Noisy Label"),
        CSV.replace("train,10,9,", "Train , 10, 9.0,").replace("9,9,,", "9,9,N/A,"),
        "".join(f"{i or ''},{line}\n" for i, line in enumerate(CSV.splitlines())),
    ],
    ids=["plain", "windows", "empty cells", "typed header", "typed cells", "index"],
)
def test_csv_variants_parse_identically(tmp_path, content):
    data = read_csv(write_file(tmp_path, content))
    assert data.classes == ("9", "10")
    assert (data.y.tolist(), data.y_clean.tolist()) == ([0, 0, 1], [1, 0, 1])
    assert data.y_test.tolist() == [0]
    assert list(data.X) == ["size", "color", "text"]
    np.testing.assert_array_equal(data.X["size"], [1.5, np.nan, 3])
    assert data.X["text"].iloc[1] == "small, green apple"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "first line"),
        (CSV.replace(",", ";"), "separated by commas"),
        ("Fruit\n" + CSV, "lines above the header"),
        (CSV.encode("utf-16"), "not UTF-8"),
        (CSV.replace("size", "label"), "more than one column is named 'label'"),
        (CSV.replace("1.5", "1,5"), "line 2 has 7 cells"),
        (CSV.replace("1.5", '"1,5"'), "line 2 has '1,5' as 'size'"),
        (CSV.replace("1.5", "inf"), "line 2 has 'inf' as 'size'"),
        (CSV.replace("test,", "valid,"), "line 5 has 'valid' as 'split'"),
        (CSV.replace("test,9,,", "train,9,9,"), "both 'train' and 'test'"),
        (CSV.replace("10,9,", "10,,"), "line 2 .* needs a label"),
        (CSV.replace("10,9,", "10,8,"), "line 2 has '8' as 'noisy_label'"),
        ("split,label,x\ntrain,cat,1\ntest,Cat,2", "line 3 .* letter case"),
        ("split,label,x\ntrain,cat,1\ntest,cat,2", "two classes"),
        ("split,label\ntrain,cat\ntest,dog", "no feature columns"),
    ],
)
def test_invalid_csv_error_names_the_cause(tmp_path, content, cause):
    with pytest.raises(DataError, match=cause):
        read_csv(write_file(tmp_path, content))


def test_features_of_a_gzipped_csv(tmp_path):
    path = write_file(tmp_path, gzip.compress(CSV.encode()), "data.csv.gz")
    dense = features.extract_dense_features(path)
    assert dense.X[:, 0].tolist() == [1.5, 2.25, 3]
    assert dense.X[:, 1:4].sum(axis=1).tolist() == [1, 1, 1]
    assert not dense.X_test[0, 1:4].any()
    assert features.extract_tfidf(path, 3).X.getnnz(axis=1).tolist() == [3, 1, 2]
    ids = features.extract_token_ids(path, vocabulary_size=5, length=4)
    assert ids.X.tolist() == [[2, 3, 4, 0], [1, 1, 4, 0], [2, 3, 1, 0]]


def test_editing_a_file_invalidates_the_cache(blobs_csv):
    before = features.load_cached(features.extract_dense_features, blobs_csv)
    pd.read_csv(blobs_csv).drop(columns="a").to_csv(blobs_csv, index=False)
    after = features.load_cached(features.extract_dense_features, blobs_csv)
    assert (before.X.shape[1], after.X.shape[1]) == (3, 2)


def generate_pixels(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


def test_fashion_mnist(tmp_path):
    root = tmp_path / "fashion-mnist"
    root.mkdir()
    images, labels = generate_pixels(3, 28, 28), np.uint8([9, 0, 4])
    for split in ("train", "t10k"):
        for part, array in (("images-idx3", images), ("labels-idx1", labels)):
            header = np.array([0x800 + array.ndim, *array.shape], ">u4").tobytes()
            write_file(
                root,
                gzip.compress(header + array.tobytes()),
                f"{split}-{part}-ubyte.gz",
            )
    data = image_readers.read_fashion_mnist(tmp_path)
    np.testing.assert_array_equal(data.X[:, 0], images)
    assert data.y_test.tolist() == [9, 0, 4]
    assert features.extract_pooled_fashion(tmp_path).X[1, 1] == images[1, :2, 2:4].mean()


def write_cifar(root, files, labels):
    root.mkdir()
    images = generate_pixels(len(labels), 3, 32, 32)
    for name in files:
        np.hstack([np.uint8(labels), images.reshape(len(labels), -1)]).tofile(root / name)
    return images


def test_cifar10_with_crowd_labels(tmp_path):
    root = tmp_path / "cifar-10-batches-bin"
    files = [*(f"data_batch_{i}.bin" for i in range(1, 6)), "test_batch.bin"]
    images = write_cifar(root, files, [[0], [1]])
    write_file(root, "airplane\nautomobile\n\n", "batches.meta.txt")
    clean, crowd = np.tile([0, 1], 5), np.ones(10, dtype=np.int64)
    torch.save({"clean_label": clean, "worse_label": crowd}, tmp_path / "CIFAR-10_human.pt")
    data = image_readers.read_cifar10(tmp_path, "worse_label")
    np.testing.assert_array_equal(data.X[8:], images)
    np.testing.assert_array_equal([data.y, data.y_clean], [crowd, clean])
    assert data.classes == ("airplane", "automobile")

    torch.save({"clean_label": crowd, "worse_label": crowd}, tmp_path / "CIFAR-10_human.pt")
    with pytest.raises(DataError, match="not in the order"):
        image_readers.read_cifar10(tmp_path, "worse_label")
    os.truncate(root / "test_batch.bin", 4000)
    with pytest.raises(DataError, match="incomplete"):
        image_readers.read_cifar10(tmp_path)


def test_cifar100_with_superclasses(tmp_path):
    root = tmp_path / "cifar-100-binary"
    images = write_cifar(root, ["train.bin", "test.bin"], [[7, 2], [4, 0], [7, 1]])
    write_file(root, "apple\nbear\nbee\n", "fine_label_names.txt")
    data = image_readers.read_cifar100(tmp_path)
    np.testing.assert_array_equal(data.X_test, images)
    assert data.y.tolist() == [2, 0, 1]
    assert image_readers.read_cifar100_superclasses(tmp_path).tolist() == [4, 7, 7]
