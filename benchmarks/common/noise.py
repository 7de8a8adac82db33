"""Label noise injection: each function takes its options, then a data set and a seed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.common.dataset import NoisyDataset
from sklearn_lgd import NoiseInjector

type Noise = Callable[[NoisyDataset, int], NoisyDataset]


def inject_noise(
    kind: str, rate: float, data: NoisyDataset, seed: int, **params: Any
) -> NoisyDataset:
    """Replace ``y`` with ``y_clean`` passed through ``NoiseInjector(kind, rate, **params)``.

    Two more kinds move labels along a cycle of classes: a random cycle ("pairs"), or to the
    previous class ("previous"), which is the inverse of the paper's label shift.
    """
    if kind in ("pairs", "previous"):
        cycle = np.arange(data.n_classes)[::-1]
        if kind == "pairs":
            cycle = np.random.default_rng([seed, 2]).permutation(data.n_classes)
        mapping = dict(zip(cycle.tolist(), np.roll(cycle, -1).tolist(), strict=True))
        kind, params = "asymmetric", {"mapping": mapping}
    injector = NoiseInjector(kind, rate, random_state=seed, **params)
    return replace(data, y=np.asarray(injector.fit_transform(data.y_clean, X=data.X), np.int64))


def inject_duplicated_noise(
    rate: float, n_copies: int, data: NoisyDataset, seed: int
) -> NoisyDataset:
    """Inject symmetric noise and then repeat each sample, so duplicates share a wrong label."""
    indices = np.random.default_rng([seed, 3]).permutation(len(data.y) * n_copies) // n_copies
    return inject_noise("symmetric", rate, data, seed).select_train(indices)
