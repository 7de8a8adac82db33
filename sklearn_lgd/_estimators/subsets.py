"""Select samples from features and fit parameters, in the containers that the caller passed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing, indexable
from torch.utils.data import Dataset, Subset


def select_samples(X: Any, mask: NDArray[np.bool_]) -> Any:
    """Return the samples of `X` for which `mask` is True."""
    if mask.all():
        return X
    # skorch's SliceDict has a shape and slices itself; a plain dict does neither.
    if isinstance(X, Mapping) and not hasattr(X, "shape"):
        return {name: select_samples(column, mask) for name, column in X.items()}
    if isinstance(X, Dataset):
        return Subset(X, np.flatnonzero(mask).tolist())
    # Despite its underscore, this is in scikit-learn's public API reference.
    return _safe_indexing(indexable(X)[0], np.flatnonzero(mask))


def select_params(params: dict[str, Any], mask: NDArray[np.bool_]) -> dict[str, Any]:
    """Return `params`, with each per-sample parameter restricted to `mask`."""
    return {
        name: select_samples(value, mask) if _is_per_sample(name, value, len(mask)) else value
        for name, value in params.items()
    }


def _is_per_sample(name: str, value: Any, n_samples: int) -> bool:
    # Validation data, such as X_val, can have as many samples as X.
    if name.endswith("_val"):
        return False
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return tuple(shape[:1]) == (n_samples,)
