"""The data set type that loaders return and methods consume."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Labels = NDArray[np.int64]
type Mask = NDArray[np.bool_]


class DataError(ValueError):
    """A data file or a case name is invalid."""


@dataclass(frozen=True)
class NoisyDataset:
    """Training samples with given and clean labels, and test samples with clean labels.

    Labels are indices into ``classes``. Only oracle methods may train on ``y_clean``.
    """

    X: Any
    y: Labels
    y_clean: Labels
    X_test: Any
    y_test: Labels
    classes: tuple[str, ...]

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def is_mislabeled(self) -> Mask:
        return np.asarray(self.y != self.y_clean)

    def select_train(self, indices: NDArray[Any] | slice) -> NoisyDataset:
        return replace(self, X=self.X[indices], y=self.y[indices], y_clean=self.y_clean[indices])

    def select_test(self, indices: NDArray[Any] | slice) -> NoisyDataset:
        return replace(self, X_test=self.X_test[indices], y_test=self.y_test[indices])

    def remove_noise(self) -> NoisyDataset:
        return replace(self, y=self.y_clean)

    def map_features(self, function: Any) -> NoisyDataset:
        return replace(self, X=function(self.X), X_test=function(self.X_test))

    def transform_features(self, transformer: Any) -> NoisyDataset:
        """Fit a scikit-learn ``transformer`` on ``X``, and apply it to ``X`` and ``X_test``."""
        X = transformer.fit_transform(self.X).astype(np.float32)
        return replace(self, X=X, X_test=transformer.transform(self.X_test).astype(np.float32))
