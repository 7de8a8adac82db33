"""Loaders: each takes its options, then ``data_directory`` and ``seed``, and returns a data set."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets

from benchmarks.common import features
from benchmarks.common.checksums import declare_data_files
from benchmarks.common.dataset import NoisyDataset
from benchmarks.common.features import load_cached, standardize_columns
from benchmarks.common.image_readers import CIFAR10N_FILES, FASHION_DIRECTORY, read_cifar10

type Loader = Callable[[Path, int], NoisyDataset]
#: A total count, a count for each class, or None for all samples.
type SampleCount = int | Sequence[int] | None


def subsample_dataset(data: NoisyDataset, n_samples: SampleCount, seed: int) -> NoisyDataset:
    """Select training samples without replacement, in random order."""
    # A separate stream keeps the selection independent of the noise with the same seed.
    order = np.random.default_rng([seed, 1]).permutation(len(data.y))
    if n_samples is None or isinstance(n_samples, int):
        return data.select_train(order[:n_samples])
    by_class = [np.flatnonzero(data.y_clean[order] == y)[:n] for y, n in enumerate(n_samples)]
    return data.select_train(order[np.sort(np.concatenate(by_class))])


def create_csv_loader(
    file: str | Path,
    n_samples: SampleCount = None,
    extract: Callable[..., NoisyDataset] | None = None,
    *args: Any,
    standardize: bool = True,
) -> Loader:
    """Return a loader that subsamples ``extract(data_directory / file, *args)``.

    ``extract`` defaults to ``extract_dense_features``.
    """
    loader = partial(_load_csv, Path(file), n_samples, extract, args, standardize)
    return declare_data_files(file)(loader)


def _load_csv(
    file: Path,
    n_samples: SampleCount,
    extract: Callable[..., NoisyDataset] | None,
    args: tuple[Any, ...],
    standardize: bool,
    data_directory: Path,
    seed: int,
) -> NoisyDataset:
    data = load_cached(extract or features.extract_dense_features, data_directory / file, *args)
    data = subsample_dataset(data, n_samples, seed)
    return standardize_columns(data) if standardize else data


@declare_data_files(FASHION_DIRECTORY)
def load_fashion(
    n_samples: SampleCount, data_directory: Path, seed: int, offset: int = 0, target: str = ""
) -> NoisyDataset:
    """Subsample every second image from ``offset``; ``target`` makes it that class vs. the rest."""
    data = load_cached(features.extract_pooled_fashion, data_directory)
    data = data.select_train(slice(offset, None, 2))
    if target:
        is_target = (np.array(data.classes) == target).astype(np.int64)
        y, y_test = is_target[data.y_clean], is_target[data.y_test]
        data = replace(data, y=y, y_clean=y, y_test=y_test, classes=("other", target))
    return standardize_columns(subsample_dataset(data, n_samples, seed))


def load_digits(n_samples: SampleCount, data_directory: Path, seed: int) -> NoisyDataset:
    """Subsample scikit-learn's digits, of which a fixed third is the test set."""
    X, y = datasets.load_digits(return_X_y=True)
    is_test = np.random.default_rng(0).permutation(len(y)) % 3 == 0
    data = NoisyDataset(X, y, y, X, y, tuple("0123456789")).select_train(~is_test)
    return standardize_columns(subsample_dataset(data.select_test(is_test), n_samples, seed))


def generate_ordinal(n_samples: int, data_directory: Path, seed: int) -> NoisyDataset:
    """Generate overlapping classes: the quintiles of a noisy sum of Gaussian features."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_samples + 5000, 10))
    score = X.sum(axis=1) / np.sqrt(10) + rng.normal(scale=0.4, size=len(X))
    y = np.digitize(score, np.quantile(score, [0.2, 0.4, 0.6, 0.8]))
    return _split_generated(X, y, n_samples)


def generate_gaussians(n_samples: int, data_directory: Path, seed: int) -> NoisyDataset:
    """Generate four Gaussian classes in 64 dimensions, each of which overlaps all others."""
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=n_samples + 5000)
    X = rng.normal(scale=0.3, size=(4, 64))[y] + rng.standard_normal((len(y), 64))
    return _split_generated(X, y, n_samples)


def _split_generated(X: np.ndarray, y: np.ndarray, n_samples: int) -> NoisyDataset:
    data = NoisyDataset(X, y, y, X, y, tuple(map(str, np.unique(y) + 1)))
    data = data.select_train(slice(n_samples)).select_test(slice(n_samples, None))
    return standardize_columns(data)


@declare_data_files(*CIFAR10N_FILES)
def load_cifar10n_features(labels: str, data_directory: Path, seed: int) -> NoisyDataset:
    """Load ResNet-18 features of the first 10,000 images, with the crowd label set ``labels``."""
    data = load_cached(features.extract_resnet_features, data_directory, read_cifar10, 10_000)
    data = replace(data, y=read_cifar10(data_directory, labels).y[: len(data.y)])
    return standardize_columns(subsample_dataset(data, None, seed))


@declare_data_files(*CIFAR10N_FILES)
def load_cifar10n_images(n_samples: SampleCount, data_directory: Path, seed: int) -> NoisyDataset:
    """Subsample standardized images with CIFAR-10N's worst labels."""
    data = subsample_dataset(read_cifar10(data_directory, "worse_label"), n_samples, seed)
    return features.standardize_channels(data)
