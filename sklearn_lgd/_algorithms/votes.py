"""The votes of annotators, labeling rules or labeling models."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Votes:
    """One entry a vote: ``annotator_indices[i]`` gave ``labels[i]`` to ``sample_indices[i]``.

    ``labels`` are class indices, and ``sample_indices`` is sorted.
    """

    sample_indices: np.ndarray
    annotator_indices: np.ndarray
    labels: np.ndarray
    annotator_count: int

    def select_samples(self, sample_indices: np.ndarray) -> Votes:
        """Return the votes on the sorted ``sample_indices``, which are renumbered from 0."""
        is_selected = np.isin(self.sample_indices, sample_indices)
        return Votes(
            np.searchsorted(sample_indices, self.sample_indices[is_selected]),
            self.annotator_indices[is_selected],
            self.labels[is_selected],
            self.annotator_count,
        )
