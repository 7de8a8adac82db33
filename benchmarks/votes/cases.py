"""Data sets with the votes in ``votes/NAME.csv.gz``, whose majority is the given label."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import features
from benchmarks.common.cases import Case
from benchmarks.common.checksums import declare_data_files
from benchmarks.common.dataset import DataError, Labels, NoisyDataset
from benchmarks.common.image_readers import CIFAR10N_FILES, read_cifar10

ANNOTATOR_SETS = ("labelme", "agnews", "agnews-llm", "cifar10n", "music", "polarity")
RULE_SETS = ("trec", "claude9", "census", "sms")
HELD_OUT = ("music", "polarity", "sms")
#: The data sets whose most active annotator is replaced, and their sample counts.
ADVERSARY_SETS = {"labelme": None, "agnews": 3000}
ADVERSARIES = ("removed", "random", "constant", "swap")


@dataclass(frozen=True)
class VotedDataset(NoisyDataset):
    """``votes`` has a class index or NaN for each training sample and annotator.

    The annotators are in descending order of their vote count.
    """

    votes: np.ndarray


def read_votes(path: Path, classes: tuple[str, ...], sample_count: int) -> np.ndarray:
    """Read the votes on the first samples from the columns ``row``, ``annotator`` and ``label``."""
    table = pd.read_csv(path, dtype={"label": str}).query(f"row < {sample_count}")
    labels = pd.Index(classes).get_indexer(table["label"])
    if (labels < 0).any():
        raise DataError(
            f"{path} has the label {table['label'][labels < 0].iloc[0]!r}, not a class."
        )
    annotators = table["annotator"].value_counts().index
    votes = np.full((sample_count, len(annotators)), np.nan)
    votes[table["row"], annotators.get_indexer(table["annotator"])] = labels
    return votes


def count_votes(votes: np.ndarray, class_count: int) -> np.ndarray:
    """Return the number of votes for each sample and class."""
    return np.column_stack([(votes == label).sum(axis=1) for label in range(class_count)])


def compute_majority(votes: np.ndarray, class_count: int, seed: int) -> Labels:
    """Return each sample's most frequent vote, with ties broken at random."""
    counts = count_votes(votes, class_count)
    return (counts + np.random.default_rng([seed, 6]).random(counts.shape)).argmax(axis=1)


def replace_first_annotator(
    adversary: str, votes: np.ndarray, class_count: int, seed: int
) -> np.ndarray:
    """Return a copy in which the most active annotator is removed, or is an adversary."""
    votes, has_vote = votes.copy(), ~np.isnan(votes[:, 0])
    labels = votes[has_vote, 0]
    votes[has_vote, 0] = {
        "removed": np.nan,
        "random": np.random.default_rng([seed, 7]).integers(class_count, size=len(labels)),
        "constant": 0,
        "swap": np.where(labels < 2, 1 - labels, labels),
    }[adversary]
    return votes[:, 1:] if adversary == "removed" else votes


def load_votes(
    name: str, sample_count: int | None, adversary: str | None, data_directory: Path, seed: int
) -> VotedDataset:
    """Load the first ``sample_count`` training samples, without those that have no vote."""
    if name == "cifar10n":
        extract = features.extract_resnet_features
        data = features.load_cached(extract, data_directory, read_cifar10, 10_000)
        data = replace(data, classes=tuple("0123456789"))
    else:
        path = data_directory / get_data_files(name)[0]
        data = features.load_cached(features.extract_dense_features, path)
    data = data.select_train(slice(sample_count))
    votes = read_votes(data_directory / get_data_files(name)[-1], data.classes, len(data.y))
    if adversary:
        # All variants keep the same samples: those that another annotator has voted on.
        votes[np.isnan(votes[:, 1:]).all(axis=1)] = np.nan
        votes = replace_first_annotator(adversary, votes, data.n_classes, seed)
    has_vote = ~np.isnan(votes).all(axis=1)
    data, votes = features.standardize_columns(data.select_train(has_vote)), votes[has_vote]
    data = replace(data, y=compute_majority(votes, data.n_classes, seed))
    return VotedDataset(**vars(data), votes=votes)


def get_data_files(name: str) -> tuple[str | Path, ...]:
    """Return the files of the features, followed by that of the votes."""
    files = CIFAR10N_FILES if name == "cifar10n" else [f"{name.partition('-')[0]}.csv.gz"]
    return *files, f"votes/{name}.csv.gz"


def build_case(
    name: str, methods: tuple[str, ...], sample_count: int | None = None, adversary: str = ""
) -> Case:
    loader = declare_data_files(*get_data_files(name))(
        partial(load_votes, name, sample_count, adversary)
    )
    return Case("real", loader, methods=methods, is_held_out=name in HELD_OUT)


_COMMON_METHODS = ("majority", "dawid-skene", "labels", "votes")
CASES = {name: build_case(name, (*_COMMON_METHODS, "crowdlab", "audit")) for name in ANNOTATOR_SETS}
CASES |= {
    name: build_case(name, (*_COMMON_METHODS, "snorkel", "labels-verified", "votes-verified"))
    for name in RULE_SETS
}
ADVERSARY_CASES = {
    f"{name}-{adversary}": build_case(name, ("majority", "votes"), sample_count, adversary)
    for name, sample_count in ADVERSARY_SETS.items()
    for adversary in ADVERSARIES
}
