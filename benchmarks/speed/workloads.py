"""Synthetic data sets with 20% symmetric noise, and their nets."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.common.dataset import Labels, NoisyDataset
from benchmarks.common.models import build_cnn_net, build_mlp_net
from benchmarks.common.noise import inject_noise

#: The shape of a sample (None for 5,000 sparse columns), and the net.
WORKLOADS: dict[str, Any] = {
    "mlp": ((100,), build_mlp_net),
    "sparse": (None, partial(build_mlp_net, module__hidden=(64,))),
    "cnn": ((1, 16, 16), partial(build_cnn_net, module__channels=(16, 32))),
}


def generate_dataset(n_samples: int, shape: Any = (100,), n_classes: int = 10) -> NoisyDataset:
    """Generate Gaussian blobs of ``shape``, or sparse counts. The test set is the training set."""
    rng = np.random.default_rng(0)
    y = rng.permutation(n_samples) % n_classes
    if shape:
        X = rng.standard_normal((n_classes, *shape), dtype=np.float32)[y]
        X += rng.standard_normal(X.shape, dtype=np.float32)
    else:
        # Half of a sample's 30 nonzero entries lie in the 100 columns of its class.
        columns = rng.integers(5000, size=(n_samples, 30))
        columns[:, ::2] = columns[:, ::2] % 100 + 100 * y[:, None]
        indices = np.arange(n_samples).repeat(30), columns.ravel()
        X = sparse.csr_matrix((np.ones(columns.size, np.float32), indices), (n_samples, 5000))
    data = NoisyDataset(X, y, y, X, y, tuple(map(str, range(n_classes))))
    return inject_noise("symmetric", 0.2, data, seed=0)


def generate_votes(data: NoisyDataset) -> np.ndarray:
    """Return the votes of 12 annotators with 20% noise: three for each sample, NaN elsewhere."""
    rng, indices = np.random.default_rng(0), np.arange(len(data.y))
    votes = np.full((len(indices), 12), np.nan)
    for seed, annotators in enumerate(np.split(np.arange(12), 3)):
        labels = inject_noise("symmetric", 0.2, data, seed).y
        votes[indices, rng.choice(annotators, len(indices))] = labels
    return votes


def mask_labels(y: Labels, labeled_count: int) -> np.ndarray:
    """Return ``y`` with NaN after its first ``labeled_count`` labels."""
    return np.where(np.arange(len(y)) < labeled_count, y, np.nan)
