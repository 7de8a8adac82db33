"""Choose the reverse samples, whose labels are shifted, and the samples to hold out."""

from dataclasses import dataclass

import numpy as np

from .._algorithms import splitting
from .._algorithms.duplicates import find_duplicate_groups
from .._algorithms.memorization import ControlGroup, create_control_group
from .._algorithms.training_data import TrainingData
from .._constants import Constants
from .._skorch.runner import NetRunner
from .config import FitConfig

#: The fraction of the samples, and their largest number, that set the abstention threshold.
_HELD_OUT_FRACTION, _MAX_HELD_OUT_COUNT = 0.1, 4000


@dataclass(frozen=True, eq=False)
class Split:
    """The roles of the samples.

    ``labels`` are the given ones, with class 0 for an unlabeled sample. Every sample has a shifted
    label, but only the reverse samples are trained on it. Samples with equal ``groups`` stay
    together. ``held_out_indices`` are in no training run, and set the abstention threshold.
    ``leftover_indices`` are the other labeled samples.
    """

    labels: np.ndarray
    shifted_labels: np.ndarray
    groups: np.ndarray
    reverse_indices: np.ndarray
    leftover_indices: np.ndarray
    held_out_indices: np.ndarray

    @property
    def labeled_indices(self) -> np.ndarray:
        """The samples that selection trains on."""
        return np.union1d(self.reverse_indices, self.leftover_indices)

    def get_training_labels(self) -> np.ndarray:
        """Return the labels of selection: the given ones, shifted for the reverse samples."""
        labels = self.labels.copy()
        labels[self.reverse_indices] = self.shifted_labels[self.reverse_indices]
        return labels

    def sample_control_group(
        self, data: TrainingData, max_count: int | None, rng: np.random.Generator
    ) -> ControlGroup:
        """Return all reverse samples, and at most ``max_count`` leftover ones."""
        leftover = rng.permutation(self.leftover_indices)[:max_count]
        return create_control_group(
            self.reverse_indices, leftover, self.labels, data.trusted, data.weights
        )


def split_samples(
    net: NetRunner, data: TrainingData, config: FitConfig, rng: np.random.Generator
) -> Split:
    """Sample a fraction ``beta`` of the labeled, untrusted samples for label shifting."""
    labels, groups = data.given_labels.clip(min=0), _find_groups(net, data, config)
    labeled = np.flatnonzero(data.is_labeled)
    given = labels[labeled]
    units = splitting.split_large_groups(groups[labeled], Constants.max_group_fraction)
    is_held_out = np.zeros(len(labeled), dtype=bool)
    if config.abstention is not None and config.abstention.abstention_rate is not None:
        # A net is more confident on its training samples, which would set the threshold too low.
        count = min(int(_HELD_OUT_FRACTION * len(given)), _MAX_HELD_OUT_COUNT)
        is_held_out[splitting.sample_held_out(given, units, count, rng)] = True
    is_excluded = data.trusted[labeled] | is_held_out
    beta = splitting.compute_auto_beta(units.max() + 1) if config.beta == "auto" else config.beta
    shifted = (labels + 1) % data.class_count
    if config.selection == "lor":
        reverse = splitting.sample_uniformly(is_excluded, units, beta, rng)
    else:
        shifted[labeled] = splitting.sample_shifted_labels(given, units, rng)
        reverse = splitting.sample_by_class(
            given, shifted[labeled], is_excluded, units, beta or 0, rng
        )
    leftover = np.setdiff1d(labeled[~is_held_out], labeled[reverse])
    return Split(labels, shifted, groups, labeled[reverse], leftover, labeled[is_held_out])


def _find_groups(net: NetRunner, data: TrainingData, config: FitConfig) -> np.ndarray:
    """Return the user's groups, merged with the duplicates: a copy would reveal a shifted label."""
    groups, features = data.sample_indices, net.current.features
    if config.selection != "lor" and features.get_matrix(groups[:1]).size:
        duplicate_groups = find_duplicate_groups(features.get_matrix, len(features))
        groups = splitting.separate_observations(duplicate_groups, data.given_labels)
    if data.groups is not None:
        groups = splitting.merge_groups(data.groups, groups)
    return splitting.split_large_groups(groups, 1 / Constants.fold_count)
