"""The evidence about the true classes of a set of samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from .votes import Votes


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The checked labels and metadata of the samples.

    Labels are indices into the classes, some of which may have no sample. ``given_labels`` is -1
    for an unlabeled sample, and ``verified_labels`` for an unverified one. ``groups`` are integers
    from 0.
    """

    given_labels: np.ndarray
    class_count: int
    trusted: np.ndarray
    verified_labels: np.ndarray
    groups: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    votes: Votes | None = None

    @property
    def is_labeled(self) -> np.ndarray:
        """Whether each sample has a given label."""
        return self.given_labels >= 0

    @property
    def is_verified(self) -> np.ndarray:
        """Whether each sample has a verified label."""
        return self.verified_labels >= 0

    @property
    def sample_indices(self) -> np.ndarray:
        """The indices of all samples."""
        return np.arange(len(self.given_labels))

    def get_vote_mask(self, sample_indices: np.ndarray) -> np.ndarray | None:
        """Return whether each of the samples has a vote for each class, if there are votes."""
        return None if self._vote_matrix is None else self._vote_matrix[sample_indices].toarray()

    @cached_property
    def _vote_matrix(self) -> csr_array | None:
        if (votes := self.votes) is None:
            return None
        entries = np.ones(len(votes.labels), dtype=bool), (votes.sample_indices, votes.labels)
        return csr_array(entries, shape=(len(self.given_labels), self.class_count))

    @cached_property
    def weights(self) -> np.ndarray:
        """The weights in all estimates: ``sample_weight``, with a mean of 1 for each given label.

        Weights of whole classes thus affect only the gradient, as those of a criterion do.
        """
        if self.sample_weight is None:
            return np.ones(len(self.given_labels))
        labels, weights = self.given_labels + 1, self.sample_weight
        sums = np.bincount(labels, weights).clip(min=np.finfo(float).tiny)
        return weights / sums[labels] * np.bincount(labels, weights > 0)[labels]
