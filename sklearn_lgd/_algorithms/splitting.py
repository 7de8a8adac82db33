"""Choose the reverse samples and their shifted labels, the folds, and the samples to hold out."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .._constants import Constants


def compute_auto_beta(group_count: int) -> float:
    """Return the fraction of reverse samples for ``beta="auto"``."""
    return min(Constants.max_beta, Constants.max_reverse_count / group_count)


def sample_uniformly(
    trusted: np.ndarray, groups: np.ndarray, beta: float, rng: np.random.Generator
) -> np.ndarray:
    """Return the reverse samples of Algorithm 1: a fraction ``beta`` of the groups, or one."""
    group_count = max(1, round(beta * (groups.max() + 1)))
    chosen = rng.permutation(np.unique(groups[~trusted]))[:group_count]
    return np.flatnonzero(np.isin(groups, chosen) & ~trusted)


def sample_shifted_labels(
    labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Sample another class for each label, in proportion to the class sizes.

    Equal labels within a group get the same class.
    """
    sizes = np.bincount(labels)
    ends = np.cumsum(sizes)
    quantiles = rng.random(groups.max() + 1)[groups]
    positions = (quantiles * (len(labels) - sizes[labels])).astype(np.intp)
    positions += np.where(positions >= (ends - sizes)[labels], sizes[labels], 0)
    return np.searchsorted(ends, positions, side="right")


def sample_by_class(
    labels: np.ndarray,
    shifted_labels: np.ndarray,
    trusted: np.ndarray,
    groups: np.ndarray,
    beta: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return whole groups of untrusted samples that make up a fraction ``beta`` of each class.

    No class loses half of its samples, or grows by more than ``max_class_growth``.
    """
    sizes, candidates = np.bincount(labels), np.flatnonzero(~trusted)
    ranks, classes = _rank_groups(labels[candidates], groups[candidates], rng)
    group_counts = np.zeros(len(sizes))
    np.maximum.at(group_counts, classes, ranks + 1)
    # A random offset rounds each class's number of groups up or down without bias.
    quotas = np.floor(beta * group_counts + rng.random(len(sizes)))
    order = candidates[ranks < quotas[classes]]
    order = order[np.argsort(rng.permutation(groups.max() + 1)[groups[order]], kind="stable")]
    is_excess = rank_within_class(labels[order]) + 1 >= sizes[labels[order]] / 2
    max_growth = Constants.max_class_growth * sizes[shifted_labels[order]]
    is_excess |= rank_within_class(shifted_labels[order]) + 1 > max_growth
    return np.sort(order[~np.isin(groups[order], groups[order[is_excess]])])


def assign_folds(
    labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator, fold_count: int | None = None
) -> list[np.ndarray]:
    """Return the sample indices of each fold, stratified by class, with whole groups.

    A sample is in no fold if its class has no sample in another fold, which could teach it.
    """
    fold_count = fold_count or Constants.fold_count
    ranks, classes = _rank_groups(labels, groups, rng)
    folds = np.unique_inverse(classes * len(labels) + ranks)[1] % fold_count
    sizes = np.bincount(labels * fold_count + folds)
    folds[sizes[labels * fold_count + folds] == np.bincount(labels)[labels]] = -1
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds[folds >= 0])]


def sample_held_out(
    labels: np.ndarray, groups: np.ndarray, sample_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return whole groups of about ``sample_count`` samples, leaving a group of each class."""
    order = np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")
    last_groups = np.zeros(labels.max() + 1, dtype=np.intp)
    last_groups[labels[order]] = groups[order]
    order = order[~np.isin(groups[order], last_groups[labels])]
    return np.flatnonzero(np.isin(groups, groups[order[:sample_count]]))


def replace_held_out(
    sample_indices: np.ndarray, held_out_indices: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Replace the held-out samples by others, so that a sampler keeps its length."""
    is_held_out = np.isin(sample_indices, held_out_indices)
    result = sample_indices.copy()
    result[is_held_out] = np.resize(rng.permutation(result[~is_held_out]), is_held_out.sum())
    return result


def separate_observations(duplicate_groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return group ids in which only duplicates that are copies of one observation stay together.

    Duplicates with different labels were labeled separately. Very frequent ones are a category,
    about which the other samples may say nothing.
    """
    _, first, groups = np.unique(duplicate_groups, return_index=True, return_inverse=True)
    is_mixed = np.bincount(groups, labels != labels[first][groups]) > 0
    return split_large_groups(_split_groups(groups, is_mixed), Constants.max_group_fraction)


def split_large_groups(groups: np.ndarray, max_fraction: float) -> np.ndarray:
    """Return group ids from 0, with a group for each sample of a group above ``max_fraction``."""
    return _split_groups(groups, np.bincount(groups) > max_fraction * len(groups))


def merge_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return group ids that keep together the samples that share either id."""
    edges = np.ones(len(first), dtype=bool), (first, second + first.max() + 1)
    node_count = first.max() + second.max() + 2
    return connected_components(coo_array(edges, (node_count, node_count)), False)[1][first]


def rank_within_class(classes: np.ndarray) -> np.ndarray:
    """Return, for each entry, the number of earlier entries with the same class."""
    sizes = np.bincount(classes)
    ranks = np.empty(len(classes), dtype=np.intp)
    starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    # NumPy's stable sort is a radix sort for integers of up to 16 bits.
    order = np.argsort(classes.astype(np.min_scalar_type(len(sizes))), kind="stable")
    ranks[order] = np.arange(len(classes)) - starts
    return ranks


def _split_groups(groups: np.ndarray, is_split: np.ndarray) -> np.ndarray:
    """Number the groups in order of appearance, with a group for each sample of a split one."""
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return np.unique_inverse(np.where(is_split[groups], np.arange(len(groups)), first[inverse]))[1]


def _rank_groups(
    labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each sample, its group's random rank within the group's class, and that class.

    The class of a group is the label of a random member.
    """
    order = rng.permutation(len(labels))
    _, first, group_indices = np.unique(groups[order], return_index=True, return_inverse=True)
    classes, group_order = labels[order[first]], rng.permutation(len(first))
    ranks = np.empty(len(first), dtype=np.intp)
    ranks[group_order] = rank_within_class(classes[group_order])
    sample_groups = np.empty_like(group_indices)
    sample_groups[order] = group_indices
    return ranks[sample_groups], classes[sample_groups]
