"""Choose the reverse samples, whose labels are shifted, and the samples to hold out."""

from dataclasses import dataclass

import numpy as np

from .._algorithms import splitting
from .._algorithms.duplicates import find_duplicate_groups
from .._algorithms.memorization import ControlGroup, create_control_group
from .._skorch.runner import NetRunner
from .config import FitConfig, TrainingData

#: The fraction of the samples, and their largest number, that set the abstention threshold.
_HELD_OUT_FRACTION, _MAX_HELD_OUT_COUNT = 0.1, 4000


@dataclass(frozen=True, eq=False)
class Split:
    """The roles of the samples.

    Every sample has a shifted label, but only the reverse samples are trained on it. Samples with
    equal ``groups`` stay together. ``held_out_indices`` are in no training run, and set the
    abstention threshold. ``training_indices`` repeats samples if a sampler must keep its length.
    """

    shifted_labels: np.ndarray
    reverse_indices: np.ndarray
    groups: np.ndarray
    training_indices: np.ndarray
    held_out_indices: np.ndarray

    def get_training_labels(self, data: TrainingData) -> np.ndarray:
        """Return the labels of selection: the given ones, shifted for the reverse samples."""
        labels = data.given_labels.copy()
        labels[self.reverse_indices] = self.shifted_labels[self.reverse_indices]
        return labels

    def sample_control_group(
        self, data: TrainingData, max_counts: tuple[int, int] | None, rng: np.random.Generator
    ) -> ControlGroup:
        """Sample at most ``max_counts`` reverse and leftover samples, or take all of them."""
        reverse = self.reverse_indices
        leftover = np.setdiff1d(self.training_indices, reverse)
        if max_counts is not None:
            reverse = rng.permutation(reverse)[: max_counts[0]]
            leftover = rng.permutation(leftover)[: max_counts[1]]
        return create_control_group(
            reverse, leftover, data.given_labels, data.trusted, data.weights
        )


def sample_reverse_indices(
    net: NetRunner, data: TrainingData, config: FitConfig, rng: np.random.Generator
) -> Split:
    """Sample a fraction ``beta`` of the untrusted samples for label shifting."""
    labels, constants, groups = data.given_labels, config.constants, _find_groups(net, data, config)
    held_out = np.arange(0)
    if config.abstention is not None and config.abstention.abstention_rate is not None:
        # A net is more confident on its training samples, which would set the threshold too low.
        count = min(int(_HELD_OUT_FRACTION * len(labels)), _MAX_HELD_OUT_COUNT)
        held_out = splitting.sample_held_out(labels, groups, count, rng)
    is_excluded = data.trusted | np.isin(data.sample_indices, held_out)
    beta = config.beta
    if beta == "auto":
        beta = splitting.compute_auto_beta(groups.max() + 1, constants)
    if config.selection == "lor":
        shifted = (labels + 1) % data.class_count
        reverse = splitting.sample_uniformly(is_excluded, groups, beta, rng)
    else:
        shifted = splitting.sample_shifted_labels(labels, groups, rng)
        reverse = splitting.sample_by_class(
            labels, shifted, is_excluded, groups, beta or 0, constants, rng
        )
    training = exclude_samples(net, data.sample_indices, held_out, rng)
    return Split(shifted, reverse, groups, training, held_out)


def exclude_samples(
    net: NetRunner, sample_indices: np.ndarray, excluded: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Remove the ``excluded`` samples, or replace them if the net's sampler has a fixed length."""
    if net.has_sampler:
        return splitting.replace_held_out(sample_indices, excluded, rng)
    return sample_indices[~np.isin(sample_indices, excluded)]


def _find_groups(net: NetRunner, data: TrainingData, config: FitConfig) -> np.ndarray:
    """Return the user's groups, or else the duplicates: a copy would reveal a shifted label."""
    features = net.current.features
    if data.groups is not None:
        return data.groups
    if features.is_lazy or config.selection == "lor":
        return data.sample_indices
    duplicate_groups = find_duplicate_groups(features.get_matrix, len(features))
    return splitting.separate_observations(duplicate_groups, data.given_labels, config.constants)
