"""The dataset that a net's loaders, callbacks and overrides receive."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from skorch.dataset import Dataset as SkorchDataset

from .feature_store import FeatureStore


class SampleDataset(SkorchDataset):
    """The samples ``sample_indices`` of a feature store, as (features, label) pairs.

    ``labels`` has one entry for each sample of the store. It is a tensor so that loader workers
    can share its memory.
    """

    def __init__(
        self, features: FeatureStore, sample_indices: np.ndarray, labels: torch.Tensor
    ) -> None:
        self.features = features
        self.sample_indices = sample_indices
        self.labels = labels

    @property
    def X(self) -> SampleDataset:
        """The input on which skorch's scoring callbacks predict when they do not cache."""
        return self

    @property
    def y(self) -> np.ndarray:
        """The label of each sample."""
        return self.labels.numpy()[self.sample_indices]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of ``X``, for callbacks and overrides that receive the dataset as ``X``."""
        return len(self), *getattr(self.features.data, "shape", ())[1:]

    def __len__(self) -> int:
        return len(self.sample_indices)

    def __getitem__(self, index: int) -> Any:
        if index >= len(self):
            raise IndexError(f"Index {index} is out of range for {len(self)} samples.")
        return SampleDataset.__getitems__(self, [index])[0]

    def __getitems__(self, indices: Sequence[int]) -> Any:
        sample_indices = self.resolve_indices(indices)
        labels = self.labels.numpy()[sample_indices]
        return list(zip(self.features.get_samples(sample_indices), labels, strict=True))

    def resolve_indices(self, indices: Sequence[int]) -> np.ndarray:
        """Convert a sampler's indices to indices into the feature store."""
        try:
            return self.sample_indices[np.asarray(indices)]
        except IndexError as error:
            raise ValueError(
                f"The sampler yields index {max(indices)}, but the training data has {len(self)} "
                "samples. In a search or cross-validation, build the sampler from the dataset in "
                "a DataLoader subclass, and pass that class as iterator_train."
            ) from error


class BatchedDataset(SampleDataset):
    """Slices each batch at once, and returns it as [features, labels, sample indices]."""

    def __getitems__(self, indices: Sequence[int]) -> Any:
        sample_indices = self.resolve_indices(indices)
        labels = torch.from_numpy(self.labels.numpy()[sample_indices])
        # NumPy indices stay on the host when Accelerate moves a batch to a device.
        return [self.features.get_batch(sample_indices), labels, sample_indices]
