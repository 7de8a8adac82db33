"""The data sets from which the runs of an experiment sample."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import features, image_readers
from benchmarks.common.checksums import declare_data_files
from benchmarks.common.dataset import Labels, NoisyDataset
from benchmarks.common.features import load_cached, standardize_columns

#: Truck to automobile, bird to airplane, deer to horse, and cat swapped with dog.
CIFAR10_MAPPING = {9: 1, 2: 0, 4: 7, 3: 5, 5: 3}


@dataclass(frozen=True)
class Pool:
    """A data set, the class mapping of its asymmetric noise, and its own validation set."""

    data: NoisyDataset
    mapping: dict[int, int] | None = None
    validation: NoisyDataset | None = None


@declare_data_files(image_readers.FASHION_DIRECTORY)
def load_fashion(data_directory: Path, pooled: bool = False) -> Pool:
    if not pooled:
        return Pool(image_readers.read_fashion_mnist(data_directory))
    return Pool(standardize_columns(load_cached(features.extract_pooled_fashion, data_directory)))


@declare_data_files(*image_readers.CIFAR10N_FILES)
def load_cifar10n(data_directory: Path) -> Pool:
    return Pool(image_readers.read_cifar10(data_directory, "worse_label"))


def load_cifar(n_classes: int, n_embedded: int | None, data_directory: Path) -> Pool:
    """Load CIFAR-10 or CIFAR-100 as images, or its first ``n_embedded`` images as features."""
    read_images = image_readers.read_cifar10 if n_classes == 10 else image_readers.read_cifar100
    mapping = CIFAR10_MAPPING
    if n_classes == 100:
        mapping = cycle_superclasses(image_readers.read_cifar100_superclasses(data_directory))
    if n_embedded is None:
        return Pool(read_images(data_directory), mapping)
    data = load_cached(features.extract_resnet_features, data_directory, read_images, n_embedded)
    return Pool(standardize_columns(data), mapping)


def create_cifar_loader(n_classes: int, n_embedded: int | None) -> Callable[[Path], Pool]:
    loader = partial(load_cifar, n_classes, n_embedded)
    return declare_data_files(image_readers.CIFAR_DIRECTORIES[n_classes])(loader)


def cycle_superclasses(superclasses: Labels) -> dict[int, int]:
    """Map each class to the next class of its superclass, and the last to the first."""
    groups = (np.flatnonzero(superclasses == value).tolist() for value in np.unique(superclasses))
    return {label: group[(i + 1) % len(group)] for group in groups for i, label in enumerate(group)}
