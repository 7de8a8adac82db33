"""Validate the containers that users pass as ``X``, without copying large arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.utils import check_array
from skorch.dataset import Dataset as SkorchDataset
from skorch.helper import SliceDataset
from torch.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset

_MAX_FAST_CHECK_SIZE = 2**16


def is_lazy(X: Any) -> bool:
    """Return whether the samples of ``X`` can only be fetched one at a time."""
    return isinstance(X, Dataset | SliceDataset)


def check_features(X: Any) -> Any:
    """Return ``X`` as an array, a CSR matrix, a device tensor, a dict of those, or a dataset."""
    if isinstance(X, DataLoader):
        raise TypeError(
            "X is a DataLoader. Pass its dataset, X.dataset, and set the loader's options "
            "through the net's batch_size and iterator_train__* parameters."
        )
    if isinstance(X, IterableDataset):
        raise TypeError(
            "X is an iterable dataset, but labels are shifted and scored by sample index. "
            "Pass a map-style Dataset, with __getitem__ and __len__."
        )
    if type(X) is TensorDataset:
        return check_features(get_sample_features(X.tensors))
    if type(X) is SkorchDataset:
        return check_features(X.X)
    if is_lazy(X):
        if not len(X):
            raise ValueError("X is a dataset with 0 samples.")
        return X
    if isinstance(X, Mapping) and not sparse.issparse(X):
        return _check_mapping(X)
    if _is_list_of_labeled_samples(X):
        raise TypeError(
            "X is a list of (features, label) pairs, which is how scikit-learn slices a Dataset. "
            "Pass skorch.helper.SliceDataset(dataset) as X, and the labels as y."
        )
    return _check_array(X, ensure_2d=True)


def count_samples(data: Any) -> int:
    """Return the number of samples in checked features."""
    if isinstance(data, dict):
        return count_samples(next(iter(data.values())))
    return len(data) if is_lazy(data) else data.shape[0]


def get_sample_features(sample: Any) -> Any:
    """Return the features of a dataset's sample, which may include a label."""
    if not isinstance(sample, tuple | list):
        return sample
    if len(sample) > 2:
        raise ValueError(
            f"The dataset yields {len(sample)} values per sample; expected (features, label). "
            "Combine several inputs into one dict, and pass weights as sample_weight."
        )
    return sample[0]


def get_entries(features: Any) -> dict[Any, Any]:
    """Return the inputs in ``features`` by name or position; a single one has the key ``None``."""
    if isinstance(features, Mapping):
        return dict(features)
    return dict(enumerate(features)) if type(features) in (tuple, list) else {None: features}


def read_labels(X: Any) -> Any:
    """Return the labels of a dataset, or ``None`` for other containers."""
    if type(X) is TensorDataset and len(X.tensors) > 1:
        return X.tensors[1].cpu()
    if type(X) is SkorchDataset:
        return X.y
    if not isinstance(X, Dataset):
        return None
    dataset: Any = X
    labels = []
    for index in range(len(dataset)):
        sample = dataset[index]
        if get_sample_features(sample) is sample or len(sample) != 2:
            raise ValueError("The dataset does not yield (features, label) pairs; pass y.")
        label = sample[1]
        labels.append(label.tolist() if hasattr(label, "tolist") else label)
    return labels


def _is_list_of_labeled_samples(X: Any) -> bool:
    if not (isinstance(X, list) and X and isinstance(X[0], tuple) and len(X[0]) == 2):
        return False
    features, label = X[0]
    is_container = isinstance(features, Mapping | tuple | list) or getattr(features, "ndim", 0) > 0
    return is_container and (np.isscalar(label) or getattr(label, "ndim", None) == 0)


def _check_mapping(X: Mapping[str, Any]) -> dict[str, Any]:
    entries = {name: _check_array(entry, ensure_2d=False) for name, entry in X.items()}
    lengths = {name: count_samples(entry) for name, entry in entries.items()}
    if len(set(lengths.values())) != 1:
        raise ValueError(f"The entries of X must have one common length; got {lengths}.")
    return entries


def _is_small_valid_array(X: Any) -> bool:
    """Return whether ``check_array``, which is slower than predicting one sample, is redundant."""
    if type(X) is not np.ndarray or X.dtype not in (np.float32, np.float64):
        return False
    return X.ndim > 1 and 0 < X.size < _MAX_FAST_CHECK_SIZE and bool(np.isfinite(X).all())


def _check_array(X: Any, ensure_2d: bool) -> Any:
    if _is_small_valid_array(X):
        return X
    if isinstance(X, torch.Tensor):
        X = X.detach()
        if X.device.type != "cpu" or X.dtype == torch.bfloat16:
            if not len(X) or not torch.stack(X.aminmax()).isfinite().all():
                raise ValueError("Input X is empty, or contains NaN or infinity.")
            return X
        X = X.numpy()
    if np.ma.isMaskedArray(X) and np.ma.is_masked(X):
        raise ValueError("X has masked values; impute them or drop their samples.")
    try:
        array = _convert_to_numeric(X, ensure_2d)
    except (TypeError, ValueError) as error:
        if "inhomogeneous" in str(error):
            error.add_note(
                "Pad samples to one length, or pass a Dataset and a collate function. "
                "Pass several inputs as a dict of arrays."
            )
        elif "string" in str(error) or "promoted" in str(error):
            error.add_note("If a column holds text or dates, encode it as numbers first.")
        raise
    if sparse.issparse(array):
        return sparse.csr_matrix(array)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"X has dtype {array.dtype}; encode it as numbers first.")
    # pandas converts nullable integers to floats, which an embedding cannot look up.
    if hasattr(X, "iloc") and all(dtype.kind in "biu" for dtype in np.ravel(X.dtypes)):
        return array.astype(np.int64) if array.dtype.kind == "f" else array
    # torch supports neither a foreign byte order nor extended precision.
    supported_dtype = np.dtype(f"{array.dtype.kind}{min(array.itemsize, 8)}")
    return array.astype(supported_dtype, copy=False)


def _convert_to_numeric(X: Any, ensure_2d: bool) -> Any:
    X = np.asarray(X) if isinstance(X, list | tuple) else X
    options = {"allow_nd": True, "ensure_2d": ensure_2d, "input_name": "X"}
    X = check_array(X, accept_sparse="csr", dtype="numeric", **options)
    # A frame with mixed column types may be converted to dtype=object.
    return check_array(X, dtype=np.float64, **options) if X.dtype == object else X
