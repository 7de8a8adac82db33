"""Read checked features as batches of tensors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from skorch.helper import SliceDataset

from .devices import move_to_device
from .inputs import count_samples, get_sample_features, is_lazy
from .memory_maps import reference_memory_maps


@dataclass(eq=False, repr=False)
class FeatureStore:
    """The samples of ``data``, cast one batch at a time so that ``data`` is never copied.

    Features are cast to ``dtype``, except named boolean masks and, with ``keep_integers``,
    integers. With ``keep_float64``, features that ``dtype`` could round are cast to float64.
    If ``subset`` is set, sample ``i`` of the store is sample ``subset[i]`` of ``data``.
    """

    data: Any
    dtype: torch.dtype = torch.float32
    keep_integers: bool = False
    keep_float64: bool = False
    subset: np.ndarray | None = None

    def __len__(self) -> int:
        return count_samples(self.data) if self.subset is None else len(self.subset)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"data": reference_memory_maps(self.data)}

    @property
    def is_lazy(self) -> bool:
        """Whether samples can only be fetched one at a time."""
        return is_lazy(self.data)

    def get_batch(self, sample_indices: np.ndarray) -> Any:
        """Return a copy of the samples as one batch. Not available if ``is_lazy``."""
        indices = self._resolve_indices(sample_indices)
        if isinstance(self.data, dict):
            return self._cast({name: _take(entry, indices) for name, entry in self.data.items()})
        return self._cast(_take(self.data, indices))

    def get_samples(self, sample_indices: np.ndarray) -> list[Any]:
        """Return the features of each sample separately, as collate functions take them."""
        if self.is_lazy:
            indices = self._resolve_indices(sample_indices).tolist()
            return [self._cast(self._fetch_sample(index)) for index in indices]
        batch = self.get_batch(sample_indices)
        if isinstance(batch, dict):
            samples = zip(*batch.values(), strict=True)
            return [dict(zip(batch, values, strict=True)) for values in samples]
        return list(batch)

    def get_matrix(self, sample_indices: np.ndarray) -> np.ndarray:
        """Return the samples flattened to one row each. Not available if ``is_lazy``."""
        batch = self.get_batch(sample_indices)
        entries = batch.values() if isinstance(batch, dict) else [batch]
        blocks = [entry.reshape(len(sample_indices), -1).cpu() for entry in entries]
        return torch.cat([block.double() for block in blocks], dim=1).numpy()

    def check_ids_are_exact(self) -> None:
        """Raise if ids that share an array with floats would be rounded by the cast."""
        max_exact = 2 / torch.finfo(self.dtype).eps
        for entry in self.data.values() if isinstance(self.data, dict) else [self.data]:
            is_float_array = isinstance(entry, np.ndarray) and entry.dtype.kind == "f"
            if not is_float_array or float(entry.max()) <= max_exact:
                continue
            values = torch.from_numpy(entry[entry > max_exact])
            if ((values == values.floor()) & (values.to(self.dtype) != values)).any():
                raise ValueError(
                    f"X holds whole numbers above {max_exact:.0f}, which {self.dtype} would round, "
                    "and the module has embeddings. Renumber such ids from 0, or pass them as an "
                    "integer entry of a dict. If they are not ids, scale them."
                )

    def _resolve_indices(self, sample_indices: np.ndarray) -> np.ndarray:
        return sample_indices if self.subset is None else self.subset[sample_indices]

    def _cast(self, features: Any, is_named: bool = False) -> Any:
        if isinstance(features, np.ndarray | np.number):
            features = torch.from_numpy(np.array(features))
        if isinstance(features, torch.Tensor):
            if features.dtype == self.dtype or (is_named and features.dtype == torch.bool):
                return features
            if self.keep_integers and not features.is_floating_point():
                return features.long()
            may_round = features.dtype in (torch.float64, torch.int64, torch.int32, torch.uint32)
            return features.to(torch.float64 if self.keep_float64 and may_round else self.dtype)
        if isinstance(features, Mapping):
            return {name: self._cast(entry, is_named=True) for name, entry in features.items()}
        if type(features) in (tuple, list):
            return type(features)(self._cast(entry, is_named=True) for entry in features)
        return features

    def _fetch_sample(self, index: int) -> Any:
        sample = self.data[index]
        features = sample if isinstance(self.data, SliceDataset) else get_sample_features(sample)
        if not _is_finite(features):
            raise ValueError(f"Sample {index} of X contains NaN or infinity; impute or drop it.")
        return features


def _is_finite(features: Any) -> bool:
    if isinstance(features, Mapping):
        features = list(features.values())
    if isinstance(features, tuple | list):
        return all(map(_is_finite, features))
    # Checking a device tensor would synchronize; its NaN is detected in the loss instead.
    if isinstance(features, torch.Tensor) and features.is_cpu and features.is_floating_point():
        features = features.detach().float().numpy()
    is_float = isinstance(features, float | np.floating) or (
        isinstance(features, np.ndarray) and features.dtype.kind == "f"
    )
    return not is_float or bool(np.isfinite(features).all())


def _take(array: Any, indices: np.ndarray) -> torch.Tensor:
    if isinstance(array, np.ndarray):
        return torch.from_numpy(np.ascontiguousarray(array[indices]))
    if sparse.issparse(array):
        return torch.from_numpy(array[indices].toarray())
    return array.index_select(0, move_to_device(indices, array.device))
