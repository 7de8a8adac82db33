"""The inputs that all stages of a fit share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._algorithms.constants import DEFAULT_CONSTANTS, Constants
from .._algorithms.votes import Votes


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The checked labels and metadata of the samples with a positive weight.

    Labels are indices into the classes, some of which may have no sample. ``verified_labels``
    is -1 for an unverified sample. ``groups`` are integers from 0.
    """

    given_labels: np.ndarray
    class_count: int
    trusted: np.ndarray
    verified_labels: np.ndarray
    groups: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    votes: Votes | None = None

    @property
    def is_verified(self) -> np.ndarray:
        """Whether each sample has a verified label."""
        return self.verified_labels >= 0

    @property
    def sample_indices(self) -> np.ndarray:
        """The indices of all samples."""
        return np.arange(len(self.given_labels))

    @property
    def weights(self) -> np.ndarray:
        """``sample_weight``, or ones if there is none."""
        return np.ones(len(self.trusted)) if self.sample_weight is None else self.sample_weight


@dataclass(frozen=True)
class AbstentionConfig:
    """The parameters that only ``AbstainingClassifier`` has."""

    alpha: float | str
    warmup: int | str
    abstention_rate: float | None


@dataclass(frozen=True)
class FitConfig:
    """A classifier's validated parameters. ``beta=None`` disables label shifting and selection."""

    beta: Any
    selection: str
    averaging: bool
    patience: int | str | None
    refine: bool
    mixup: float | str
    augmentation: Callable[[Any], Any] | None
    abstention: AbstentionConfig | None = None
    constants: Constants = DEFAULT_CONSTANTS
