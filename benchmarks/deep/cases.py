"""The deep cases: a data set, its label noise, a net, and its augmentation."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
lazy from transformers import AutoTokenizer

from benchmarks.common.cases import Case
from benchmarks.common.checksums import declare_data_files
from benchmarks.common.csv_reader import read_csv
from benchmarks.common.dataset import NoisyDataset
from benchmarks.common.image_readers import (
    CIFAR10N_FILES,
    FASHION_DIRECTORY,
    read_cifar10,
    read_fashion_mnist,
)
from benchmarks.common.loaders import Loader, SampleCount, subsample_dataset
from benchmarks.common.noise import inject_noise
from benchmarks.common.pretrained import SENTENCE_ENCODER
from benchmarks.deep import models
from benchmarks.deep.augmentation import (
    STRONG_AUGMENTATION,
    WEAK_AUGMENTATION,
    WEAK_FASHION_AUGMENTATION,
    Augmentation,
)

SEEDS = (0, 1)
#: T-shirt to shirt, pullover to coat, and sandal and ankle boot to sneaker.
FASHION_MAPPING = {0: 6, 2: 4, 5: 7, 9: 7}
#: About 10,000 samples; the first class has 100 times as many as the last.
LONG_TAIL_COUNTS = [round(4000 * 0.01 ** (rank / 9)) for rank in range(10)]


@dataclass(frozen=True)
class DeepCase(Case):
    """A case whose ``augmentation`` every method applies to its training batches."""

    augmentation: Augmentation | None = None


@declare_data_files(*CIFAR10N_FILES)
def load_images(
    n_samples: SampleCount, n_test_samples: int | None, data_directory: Path, seed: int
) -> NoisyDataset:
    """Subsample CIFAR-10N with its worst labels, as float32 images with values in [0, 1]."""
    data = subsample_dataset(read_cifar10(data_directory, "worse_label"), n_samples, seed)
    return data.select_test(slice(n_test_samples)).map_features(lambda X: X / np.float32(255))


@declare_data_files(FASHION_DIRECTORY)
def load_fashion_images(n_samples: SampleCount, data_directory: Path, seed: int) -> NoisyDataset:
    """Subsample Fashion-MNIST, padded to 32 pixels and repeated to 3 channels like CIFAR-10."""
    data = subsample_dataset(read_fashion_mnist(data_directory), n_samples, seed)
    padding = [(0, 0), (0, 0), (2, 2), (2, 2)]
    return data.map_features(lambda X: np.pad(X, padding).repeat(3, axis=1) / np.float32(255))


def load_token_ids(file: str, length: int, data_directory: Path, seed: int) -> NoisyDataset:
    """Subsample 2,000 texts and up to 3,000 test texts, as ``length`` token ids each."""
    data = read_csv(data_directory / file).map_features(lambda X: X["text"].to_numpy())
    data = subsample_dataset(data, 2000, seed).select_test(slice(3000))
    tokenizer = AutoTokenizer.from_pretrained(SENTENCE_ENCODER)
    options = {"max_length": length, "padding": "max_length", "truncation": True}
    return data.map_features(lambda X: np.array(tokenizer(list(X), **options)["input_ids"]))


def create_token_loader(file: str, length: int) -> Loader:
    return declare_data_files(file)(partial(load_token_ids, file, length))


_create_case = partial(DeepCase, "real", seeds=SEEDS)
_create_cnn_case = partial(
    _create_case, partial(load_images, 20_000, None), build_net=models.build_small_cnn_net
)
_create_text_case = partial(
    _create_case, build_net=partial(models.build_fine_tuning_net, models.TextClassifier, lr=2e-4)
)
_create_fashion_case = partial(
    DeepCase,
    loader=partial(load_fashion_images, 10_000),
    build_net=partial(models.build_small_cnn_net, max_epochs=15),
    seeds=SEEDS,
    augmentation=WEAK_FASHION_AUGMENTATION,
)
_create_control_case = partial(_create_fashion_case, "clean", methods=("plain", "default"))

PRESETS = {
    "cpu": {
        "cifar10n-cnn": _create_cnn_case(),
        "cifar10n-cnn-weak": _create_cnn_case(augmentation=WEAK_AUGMENTATION),
        "cifar10n-cnn-weak-15": _create_cnn_case(
            augmentation=WEAK_AUGMENTATION,
            build_net=partial(models.build_small_cnn_net, max_epochs=15),
            methods=("plain", "default"),
        ),
        "cifar10n-cnn-strong": _create_cnn_case(augmentation=STRONG_AUGMENTATION),
        "fashion-cnn-sym50": _create_fashion_case(
            "injected", noise=partial(inject_noise, "symmetric", 0.5)
        ),
        "fashion-cnn-one-way40": _create_fashion_case(
            "injected", noise=partial(inject_noise, "asymmetric", 0.4, mapping=FASHION_MAPPING)
        ),
        "fashion-cnn-clean": _create_control_case(),
        "fashion-cnn-long-tail": _create_control_case(
            loader=partial(load_fashion_images, LONG_TAIL_COUNTS)
        ),
        "cifar10n-pretrained": _create_case(
            partial(load_images, 2000, 2000),
            build_net=partial(models.build_fine_tuning_net, models.PretrainedResNet, lr=1e-3),
            augmentation=WEAK_AUGMENTATION,
        ),
        "agnews-transformer": _create_text_case(create_token_loader("agnews.csv.gz", 32)),
        "trec-transformer": _create_text_case(create_token_loader("trec.csv.gz", 16)),
    },
    "gpu": {
        "cifar10n-resnet18": _create_case(
            partial(load_images, None, None),
            build_net=models.build_cifar_resnet_net,
            augmentation=STRONG_AUGMENTATION,
        ),
    },
}
CASES = PRESETS["cpu"] | PRESETS["gpu"]
