"""Read checked features as batches of tensors."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from skorch.helper import SliceDataset
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from .devices import move_to_device
from .inputs import count_samples, get_entries, get_sample_features, is_lazy
from .memory_maps import reference_memory_maps

_WIDTH_SAMPLE_COUNT = 16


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
        """Return the samples flattened to one float64 row each.

        Of a dataset's samples, values that are not numbers are left out. An input of varying
        length is padded with zeros, or folded by summation, to the width of the first samples.
        """
        if self.is_lazy:
            blocks = list(
                map(_fold_columns, self._read_blocks(sample_indices), self._widths, strict=False)
            )
        else:
            entries = get_entries(self.get_batch(sample_indices)).values()
            blocks = [entry.reshape(len(sample_indices), -1) for entry in entries]
        empty = torch.empty(len(sample_indices), 0, dtype=torch.float64)
        return torch.cat([empty, *(block.detach().cpu().double() for block in blocks)], 1).numpy()

    def find_uint8_images(self) -> list[Any]:
        """Return the keys, as in :func:`get_entries`, of the images that are cast from uint8."""
        entries = get_entries(self._fetch_sample(0) if self.is_lazy else self.data)
        return [
            key
            for key, entry in entries.items()
            if getattr(entry, "ndim", 0) + self.is_lazy > 2
            and str(entry.dtype) in ("uint8", "torch.uint8")
        ]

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

    @cached_property
    def _widths(self) -> list[int]:
        blocks = self._read_blocks(np.arange(min(len(self), _WIDTH_SAMPLE_COUNT)))
        return [max(block.shape[1], 1) for block in blocks]

    def _read_blocks(self, sample_indices: np.ndarray) -> list[torch.Tensor]:
        """Return a matrix for each numeric input of a dataset."""
        inputs = zip(*map(_list_tensors, self.get_samples(sample_indices)), strict=False)
        return [pad_sequence(list(vectors), batch_first=True) for vectors in inputs]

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


def _list_tensors(features: Any) -> list[torch.Tensor]:
    """Return each numeric input of one sample as a vector."""
    if isinstance(features, list | tuple) and all(isinstance(v, int | float) for v in features):
        return [torch.tensor(features, dtype=torch.float64)]
    if isinstance(features, Mapping | tuple | list):
        entries = features.values() if isinstance(features, Mapping) else features
        return [tensor for entry in entries for tensor in _list_tensors(entry)]
    if isinstance(features, int | float):
        return _list_tensors([features])
    return [features.to_dense().reshape(-1)] if isinstance(features, torch.Tensor) else []


def _fold_columns(block: torch.Tensor, width: int) -> torch.Tensor:
    padded = F.pad(block.cpu().double(), (0, -block.shape[1] % width))
    return padded.unflatten(1, (-1, width)).sum(1)


def _take(array: Any, indices: np.ndarray) -> torch.Tensor:
    if isinstance(array, np.ndarray):
        return torch.from_numpy(np.ascontiguousarray(array[indices]))
    if sparse.issparse(array):
        return torch.from_numpy(array[indices].toarray())
    return array.index_select(0, move_to_device(indices, array.device))
