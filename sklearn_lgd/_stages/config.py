"""The validated parameters of a classifier."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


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
    calibrate: bool
    augmentation: Callable[[Any], Any] | None
    abstention: AbstentionConfig | None = None
