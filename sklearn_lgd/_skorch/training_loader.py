"""Train through the net's own loader, and trace its batches back to samples."""

from collections import deque
from collections.abc import Iterable, Iterator, Sized
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    RandomSampler,
    SequentialSampler,
    WeightedRandomSampler,
)

from .._data.batch import Batch
from .._data.dataset import BatchedDataset, SampleDataset
from .._data.inputs import get_entries
from .._training.objectives import Objective
from .loaders import (
    NO_WORKER_OPTIONS,
    build_loader,
    can_slice_batches,
    get_sequential_options,
    is_default_loader,
)


class SkorchBatch(list):
    """The [inputs, labels] that skorch unpacks, carrying the complete :class:`Batch`."""

    def __init__(self, batch: Batch) -> None:
        super().__init__((batch.inputs, batch.labels))
        self.batch = batch


class TrainingLoader:
    """Wraps the net's training loader, and lets the objective prepare each batch.

    User-defined loaders, samplers and collate functions receive labels, as in skorch. To find a
    batch's samples, the indices that the batch sampler yields are recorded, and verified
    against the batch's labels. A batch that fails this check, or whose loader has no batch
    sampler, trains on its hard labels, which are sampled from the soft targets in each epoch.
    """

    def __init__(self, net: NeuralNet, dataset: SampleDataset, objective: Objective) -> None:
        self.dataset = dataset
        self._objective = objective
        self._recorded_batches: deque[Any] = deque()
        self._is_sliced = can_slice_batches(net, dataset.features, training=True)
        has_augmentation = objective.augmentation is not None
        self._uint8_keys = dataset.features.find_uint8_images() if has_augmentation else []
        net_options = net.get_params_for("iterator_train")
        _check_sampler(net_options.get("sampler"), len(dataset))
        options = _get_default_options(net, net_options, len(dataset))
        if self._is_sliced:
            options |= NO_WORKER_OPTIONS | {"collate_fn": _keep_batch}
            batched = BatchedDataset(dataset.features, dataset.sample_indices, dataset.labels)
            self._loader = build_loader(net, batched, True, options)
            return
        self._loader = build_loader(net, dataset, True, options)
        data_loader = _find_data_loader(self._loader)
        if data_loader is None or data_loader.num_workers:
            dataset.labels.share_memory_()
        if data_loader is not None and data_loader.batch_sampler is not None:
            if "shuffle" not in net_options:
                _enable_shuffling(data_loader.batch_sampler)
            # DataLoader's __setattr__ rejects a new batch sampler.
            vars(data_loader)["batch_sampler"] = _RecordingSampler(
                data_loader.batch_sampler, self._recorded_batches
            )

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_loader"), name)

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[SkorchBatch]:
        self._recorded_batches.clear()
        self._objective.begin_epoch()
        last_index = (self.count_batches() or 0) - 1
        for index, loaded in enumerate(self._iterate_loader()):
            inputs, labels, sample_indices = loaded if self._is_sliced else self._trace(*loaded)
            if index == 0:
                first_size = len(labels)
            elif index == last_index and len(labels) == 1 < first_size:
                continue  # BatchNorm cannot train on a last batch of one sample.
            keys = self._uint8_keys
            if not self._is_sliced:  # User-defined code may have rescaled the images.
                keys = [key for key in keys if _holds_bytes(get_entries(inputs).get(key))]
            yield SkorchBatch(self._objective.prepare_batch(inputs, labels, sample_indices, keys))

    def count_batches(self) -> int | None:
        """Return the number of batches in an epoch, or ``None`` if the loader does not say."""
        try:
            return len(self._loader)
        except TypeError:
            return None

    def _iterate_loader(self) -> Iterable[Any]:
        """Bypass the per-batch overhead of a DataLoader that would only slice arrays."""
        loader = self._loader
        is_plain = self._is_sliced and type(loader) is DataLoader and not loader.pin_memory
        if not (is_plain and loader.batch_size):
            return loader
        order, size = np.fromiter(loader.sampler, np.intp), loader.batch_size
        starts = range(0, len(order) - loader.drop_last * (size - 1), size)
        return (loader.dataset.__getitems__(order[start : start + size]) for start in starts)

    def _trace(self, inputs: Any, labels: Any) -> tuple[Any, Any, np.ndarray | None]:
        if not self._recorded_batches:
            return inputs, labels, None
        sample_indices = self.dataset.resolve_indices(self._recorded_batches.popleft())
        expected = self.dataset.labels[sample_indices]
        is_verified = (
            isinstance(labels, torch.Tensor)
            and labels.numel() == len(expected)
            and bool((labels.reshape(-1).cpu() == expected).all())
        )
        return inputs, labels, sample_indices if is_verified else None


def build_validation_loader(net: NeuralNet, dataset: SampleDataset) -> Any:
    """Return the net's validation loader, without options that drop or reorder samples."""
    options = get_sequential_options(net)
    if can_slice_batches(net, dataset.features, training=False):
        options |= NO_WORKER_OPTIONS | {"collate_fn": _drop_indices}
        dataset = BatchedDataset(dataset.features, dataset.sample_indices, dataset.labels)
    return build_loader(net, dataset, False, options)


class _RecordingSampler:
    """A batch sampler that appends each batch's indices to ``batches``."""

    def __init__(self, wrapped: Any, batches: deque[Any]) -> None:
        self._wrapped = wrapped
        self._batches = batches

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_wrapped"), name)

    def __len__(self) -> int:
        return len(self._wrapped)

    def __iter__(self) -> Iterator[Any]:
        for indices in self._wrapped:
            self._batches.append(indices)
            yield indices


def _holds_bytes(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and torch.equal(value.byte().to(value.dtype), value)


def _check_sampler(sampler: Any, sample_count: int) -> None:
    if isinstance(sampler, WeightedRandomSampler) and len(sampler.weights) != sample_count:
        raise ValueError(
            f"iterator_train__sampler has {len(sampler.weights)} weights, but the training data "
            f"has {sample_count} samples; train_split holds out none. In a search or "
            "cross-validation, build the sampler from the dataset in a DataLoader subclass, and "
            "pass that class as iterator_train."
        )


def _get_default_options(
    net: NeuralNet, net_options: dict[str, Any], sample_count: int
) -> dict[str, Any]:
    """Shuffle by default. Drop a last batch of one sample, but never the only batch.

    Accelerate ends an accumulation at the loader's last batch, so the loader itself drops it.
    """
    if not is_default_loader(net, training=True) or net_options.get("batch_sampler") is not None:
        return {}
    sampler = net_options.get("sampler")
    options = {"shuffle": net_options.get("shuffle", sampler is None)}
    drawn_count = len(sampler) if isinstance(sampler, Sized) else sample_count
    batch_size = net_options.get("batch_size", net.batch_size)
    if drawn_count <= batch_size:
        options["drop_last"] = False
    elif batch_size > 1 and drawn_count % batch_size == 1:
        options["drop_last"] = True
    return options


def _enable_shuffling(batch_sampler: Any) -> None:
    if type(batch_sampler) is BatchSampler and type(batch_sampler.sampler) is SequentialSampler:
        batch_sampler.sampler = RandomSampler(batch_sampler.sampler.data_source)


def _find_data_loader(loader: Any, depth: int = 2) -> DataLoader | None:
    """Return the innermost DataLoader among ``loader`` and its attributes."""
    for attribute in getattr(loader, "__dict__", {}).values() if depth else ():
        if (data_loader := _find_data_loader(attribute, depth - 1)) is not None:
            return data_loader
    return loader if isinstance(loader, DataLoader) else None


def _keep_batch(batch: list[Any]) -> list[Any]:
    return batch


def _drop_indices(batch: list[Any]) -> list[Any]:
    return batch[:2]
