"""Fashion-MNIST and CIFAR, as uint8 images of shape (n, channels, height, width)."""

import gzip
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.common.dataset import DataError, Labels, NoisyDataset

FASHION_CLASSES = (
    *("T-shirt", "trouser", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "ankle boot"),
)
CIFAR_SHAPE = (3, 32, 32)
FASHION_DIRECTORY = "fashion-mnist"
CIFAR_DIRECTORIES = {10: "cifar-10-batches-bin", 100: "cifar-100-binary"}
CIFAR10N_LABEL_FILE = "CIFAR-10_human.pt"
CIFAR10N_FILES = (CIFAR_DIRECTORIES[10], CIFAR10N_LABEL_FILE)


def read_fashion_mnist(data_directory: Path) -> NoisyDataset:
    """Read the four gzipped IDX files in ``data_directory/fashion-mnist``."""
    X, y, X_test, y_test = (
        _read_idx(data_directory / FASHION_DIRECTORY / f"{split}-{part}-ubyte.gz")
        for split in ("train", "t10k")
        for part in ("images-idx3", "labels-idx1")
    )
    y, y_test = y.astype(np.int64), y_test.astype(np.int64)
    return NoisyDataset(X[:, None], y, y, X_test[:, None], y_test, FASHION_CLASSES)


def read_cifar10(data_directory: Path, labels: str | None = None) -> NoisyDataset:
    """Read ``data_directory/cifar-10-batches-bin``.

    ``labels`` names a set of CIFAR-10N's crowd labels in ``data_directory/CIFAR-10_human.pt``,
    such as ``"worse_label"`` or ``"random_label1"``.
    """
    root = data_directory / CIFAR_DIRECTORIES[10]
    X, y = _read_records([root / f"data_batch_{i}.bin" for i in range(1, 6)], 1)
    X_test, y_test = _read_records([root / "test_batch.bin"], 1)
    clean = given = y[:, 0]
    if labels is not None:
        given = _read_crowd_labels(data_directory / CIFAR10N_LABEL_FILE, labels, clean)
    classes = _read_names(root / "batches.meta.txt")
    return NoisyDataset(X, given, clean, X_test, y_test[:, 0], classes)


def read_cifar100(data_directory: Path) -> NoisyDataset:
    """Read ``data_directory/cifar-100-binary``, with the fine labels."""
    root = data_directory / CIFAR_DIRECTORIES[100]
    X, y = _read_records([root / "train.bin"], 2)
    X_test, y_test = _read_records([root / "test.bin"], 2)
    classes = _read_names(root / "fine_label_names.txt")
    return NoisyDataset(X, y[:, 1], y[:, 1], X_test, y_test[:, 1], classes)


def read_cifar100_superclasses(data_directory: Path) -> Labels:
    """Return the superclass of each fine class of CIFAR-100."""
    _, labels = _read_records([data_directory / CIFAR_DIRECTORIES[100] / "test.bin"], 2)
    _, first = np.unique(labels[:, 1], return_index=True)
    return labels[first, 0]


def _read_names(path: Path) -> tuple[str, ...]:
    return tuple(path.read_text(encoding="utf-8").split())


def _read_idx(path: Path) -> NDArray[Any]:
    raw = gzip.decompress(path.read_bytes())
    if raw[:3] != b"\0\0\x08":
        raise DataError(f"{path} is not an IDX file of unsigned bytes.")
    shape = np.frombuffer(raw, ">u4", count=raw[3], offset=4).tolist()
    values = np.frombuffer(raw, np.uint8, offset=4 + 4 * len(shape))
    if values.size != math.prod(shape):
        raise DataError(f"{path} is incomplete: its header declares shape {shape}.")
    return values.reshape(shape)


def _read_records(paths: list[Path], n_label_bytes: int) -> tuple[NDArray[np.uint8], Labels]:
    """Split CIFAR records into their pixels and their leading label bytes."""
    width = n_label_bytes + math.prod(CIFAR_SHAPE)
    for path in paths:
        if path.stat().st_size % width:
            raise DataError(f"{path} is incomplete: a record has {width} bytes.")
    raw = np.concatenate([np.fromfile(path, np.uint8) for path in paths])
    labels, pixels = np.split(raw.reshape(-1, width), [n_label_bytes], axis=1)
    return pixels.reshape(-1, *CIFAR_SHAPE), labels.astype(np.int64)


def _read_crowd_labels(path: Path, name: str, clean: Labels) -> Labels:
    # The file is a pickle of numpy arrays: allow only their constructors.
    rebuild = np.empty(0).__reduce__()[0]
    allowed: list[Any] = [rebuild, (rebuild, "numpy.core.multiarray._reconstruct")]
    allowed += [np.ndarray, np.dtype, np.dtypes.Int64DType, np.dtypes.Int32DType]
    with torch.serialization.safe_globals(allowed):
        label_sets = torch.load(path, weights_only=True)
    if name not in label_sets:
        raise DataError(f"{path} has no labels {name!r}; it has {sorted(label_sets)}.")
    if not np.array_equal(label_sets["clean_label"], clean):
        raise DataError(f"The images are not in the order of the labels in {path}.")
    return np.asarray(label_sets[name], dtype=np.int64)
