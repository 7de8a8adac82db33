"""The scale of an experiment, and the samples and net of each of its runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from skorch import NeuralNetClassifier

from benchmarks.common.checksums import compute_checksums
from benchmarks.common.dataset import NoisyDataset
from benchmarks.common.loaders import subsample_dataset
from benchmarks.common.noise import inject_noise
from benchmarks.paper.pools import Pool


@dataclass(frozen=True)
class Preset:
    """A grid of fits. A noise is "real", or a kind and a rate such as "symmetric 0.4".

    A count of ``None`` means all samples. ``patience`` stops Algorithm 1 that many epochs after
    its highest LoR; ``None`` runs all epochs, as in the paper.
    """

    load_pool: Callable[[Path], Pool]
    build_net: Callable[..., NeuralNetClassifier]
    n_samples: int | None
    max_epochs: int
    n_runs: int
    batch_size: int = 128
    n_test_samples: int | None = None
    validation_sizes: tuple[int | None, ...] = (5000,)
    noises: tuple[str, ...] = ("real",)
    losses: tuple[str, ...] = ("cross-entropy",)
    betas: tuple[float, ...] = (0.05,)
    methods: tuple[str, ...] = ("validation", "paper", "guarded")
    patience: int | None = None

    def create_smoke_test(self) -> Preset:
        """Keep the data, net, losses and methods, but train each for four steps."""
        preset = replace(self, noises=self.noises[-1:], betas=self.betas[-1:], n_runs=1)
        preset = replace(preset, n_samples=28, n_test_samples=8, validation_sizes=(4, 8))
        return replace(preset, batch_size=14, max_epochs=2)


@dataclass
class Settings:
    """A preset with its data directory and device. Files are read on first use."""

    preset: Preset
    data_directory: Path
    device: str = "cpu"

    @cached_property
    def pool(self) -> Pool:
        return self.preset.load_pool(self.data_directory)

    @cached_property
    def checksums(self) -> dict[str, str]:
        """The checksums of the data files and of the preset's fields that are not in a key."""
        preset = self.preset
        sizes = preset.n_samples, preset.n_test_samples, preset.validation_sizes
        settings = sizes, preset.max_epochs, preset.batch_size
        return compute_checksums(self.data_directory, preset.load_pool, preset.build_net, *settings)

    def sample_datasets(self, noise: str, seed: int) -> tuple[NoisyDataset, NoisyDataset]:
        """Return a noisy training set, and a disjoint validation set with clean labels."""
        preset, data = self.preset, self.pool.data
        if noise != "real":
            kind, rate = noise.split()
            mapping = self.pool.mapping if kind == "asymmetric" else None
            data = inject_noise(kind, float(rate), data, seed, mapping=mapping)
        data = subsample_dataset(data, None, seed).select_test(slice(preset.n_test_samples))
        train = data.select_train(slice(preset.n_samples)).map_features(self._move_to_device)
        validation = self.pool.validation or data.select_train(slice(len(train.y), None))
        validation = validation.select_train(slice(preset.validation_sizes[-1])).remove_noise()
        return train, replace(validation, X=self._move_to_device(validation.X))

    def build_net(self, data: NoisyDataset, seed: int, **params: Any) -> NeuralNetClassifier:
        """Build the preset's net, and seed torch for its initialization."""
        torch.manual_seed(seed)
        params |= {"max_epochs": self.preset.max_epochs, "batch_size": self.preset.batch_size}
        # With explicit classes, output i is class i even if the subsample lacks a class.
        classes = list(range(data.n_classes))
        return self.preset.build_net(data, device=self.device, classes=classes, **params)

    def _move_to_device(self, X: Any) -> Any:
        return torch.tensor(X, device=self.device) if isinstance(X, np.ndarray) else X
