"""Load samples for inference, through the net's validation loader where it has an effect."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet
from torch.utils.data import DataLoader, default_collate

from .._data.dataset import SampleDataset
from .._data.feature_store import FeatureStore
from .distributed import disable_sharding
from .loaders import build_loader, can_slice_batches, get_sequential_options, is_default_loader

_WORKER_OPTIONS = ("num_workers", "worker_init_fn", "multiprocessing_context")


class EvaluationLoader:
    """Yields the inputs of any samples once each. Its workers are reused by later passes.

    Inference has no labels, so sample indices take their place, which traces the samples
    through a loader or collate function that reorders them. If user-defined code rejects or
    changes the indices, it receives zeros and must keep the order, as in skorch's ``predict``.
    """

    def __init__(self, net: NeuralNet, features: FeatureStore) -> None:
        self._net = net
        self._features = features
        self._traces_indices: bool | None = None
        self._batches: list[np.ndarray] = []
        self._worker_loader: DataLoader | None = None

    def iterate_batches(
        self, sample_indices: np.ndarray, batch_size: int
    ) -> Iterator[tuple[Any, Any]]:
        """Yield inputs, and the offsets of their samples in the sorted ``sample_indices``."""
        if can_slice_batches(self._net, self._features, training=False):
            for start in range(0, len(sample_indices), batch_size):
                offsets = slice(start, start + batch_size)
                yield self._features.get_batch(sample_indices[offsets]), offsets
            return
        if self._traces_indices is None:
            self._traces_indices = self._check_tracing()
        count = 0
        for inputs, labels in self._load(sample_indices, batch_size, self._traces_indices):
            if self._traces_indices:
                yield inputs, np.searchsorted(sample_indices, _convert_to_indices(labels))
            else:
                yield inputs, slice(count, count + len(labels))
            count += len(labels)
        if count != len(sample_indices):
            raise ValueError(
                f"iterator_valid yields {count} of {len(sample_indices)} samples; it must yield "
                "each sample once."
            )

    def _check_tracing(self) -> bool:
        if is_default_loader(self._net, training=False) and self._get_collate() is _stack_samples:
            return True
        indices = np.arange(len(self._features))[-2:]
        try:
            batches = self._load(indices, len(indices), traces_indices=True)
            returned = np.concatenate([_convert_to_indices(labels) for _, labels in batches])
        except Exception:
            # An error with another cause is raised again when the samples are loaded.
            return False
        return np.array_equal(np.sort(returned), indices)

    def _load(self, sample_indices: np.ndarray, batch_size: int, traces_indices: bool) -> Any:
        net, all_indices = self._net, np.arange(len(self._features))
        labels = torch.from_numpy(all_indices * traces_indices)
        if not is_default_loader(net, training=False):
            dataset = SampleDataset(self._features, sample_indices, labels)
            changes = get_sequential_options(net) | {"batch_size": batch_size}
            with disable_sharding(net):
                return build_loader(net, dataset, False, changes)
        self._batches[:] = np.split(
            sample_indices, range(batch_size, len(sample_indices), batch_size)
        )
        dataset = SampleDataset(self._features, all_indices, labels)
        options: dict[str, Any] = {
            "batch_sampler": self._batches,
            "collate_fn": self._get_collate(),
        }
        net_options = net.get_params_for("iterator_train") | net.get_params_for("iterator_valid")
        if len(self._batches) == 1 or not net_options.get("num_workers"):
            return DataLoader(dataset, **options)
        if self._worker_loader is None:
            options |= {name: net_options[name] for name in _WORKER_OPTIONS if name in net_options}
            self._worker_loader = DataLoader(dataset, persistent_workers=True, **options)
        return self._worker_loader

    def _get_collate(self) -> Any:
        return getattr(self._net, "iterator_valid__collate_fn", None) or _stack_samples


def _stack_samples(samples: list[Any]) -> Any:
    try:
        return default_collate(samples)
    except RuntimeError as error:
        raise ValueError(
            f"The samples of X cannot be stacked: {error}\nPad them, or set both "
            "iterator_train__collate_fn and iterator_valid__collate_fn."
        ) from error


def _convert_to_indices(labels: Any) -> np.ndarray:
    return torch.as_tensor(labels).reshape(-1).long().numpy(force=True)
