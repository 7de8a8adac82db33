"""Early stopping, callbacks and batch slicing for plain skorch nets."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import gen_batches
from skorch import NeuralNetClassifier
from skorch.callbacks import Callback, EarlyStopping
from torch.utils.data import Subset

from benchmarks.common.dataset import Labels, Mask

PATIENCE = 10


def sample_validation_mask(y: Labels, seed: int) -> Mask:
    """Select a random tenth of each class. Unlike ``StratifiedKFold``, it accepts tiny classes."""
    class_order = np.lexsort((np.random.default_rng([seed, 4]).random(len(y)), y))
    return np.isin(np.arange(len(y)), class_order[5::10])


def _split_dataset(seed: int, mask: Mask | None, dataset: Any, y: Labels) -> list[Subset[Any]]:
    mask = sample_validation_mask(y, seed) if mask is None else mask
    return [Subset(dataset, np.flatnonzero(part).tolist()) for part in (~mask, mask)]


def add_callback(net: NeuralNetClassifier, callback: Any) -> NeuralNetClassifier:
    """Return a clone of ``net`` with ``callback`` appended."""
    net = clone(net)
    return net.set_params(callbacks=[*(net.callbacks or []), callback])


def add_early_stopping(
    net: NeuralNetClassifier, seed: int, mask: Mask | None = None, patience: int = PATIENCE
) -> NeuralNetClassifier:
    """Return a clone that stops on the accuracy of the samples in ``mask``, or of a tenth."""
    callback = EarlyStopping("valid_acc", patience=patience, lower_is_better=False, load_best=True)
    return add_callback(net, callback).set_params(train_split=partial(_split_dataset, seed, mask))


class EpochHook(Callback):
    """Call ``function(net)`` after each epoch. Clones share the function and its closure."""

    def __init__(self, function: Callable[[NeuralNetClassifier], object]):
        self.function = function

    def on_epoch_end(self, net: NeuralNetClassifier, **kwargs: Any) -> None:
        # A DataLoader consumes a seed even in prediction, which would change later shuffles.
        with torch.random.fork_rng(devices=[]):
            self.function(net)


class SlicedBatchLoader:
    """A skorch iterator that indexes the arrays once a batch, instead of once a sample."""

    def __init__(self, dataset: Any, batch_size: int, shuffle: bool = False):
        is_subset = isinstance(dataset, Subset)
        self.source = dataset.dataset if is_subset else dataset
        self.indices = np.asarray(dataset.indices if is_subset else range(len(dataset)))
        self.batch_size, self.shuffle = batch_size, shuffle

    def __iter__(self) -> Iterator[list[torch.Tensor]]:
        n_samples, source = len(self.indices), self.source
        order = self.indices[torch.randperm(n_samples).numpy()] if self.shuffle else self.indices
        for indices in (order[batch] for batch in gen_batches(n_samples, self.batch_size)):
            X, y = source.X[indices], indices if source.y is None else source.y[indices]
            yield [torch.as_tensor(X.toarray() if sparse.issparse(X) else X), torch.as_tensor(y)]


def enable_batch_slicing(net: NeuralNetClassifier) -> NeuralNetClassifier:
    """Return a clone with sliced batches and fused Adam: the same updates in less time."""
    loaders = dict.fromkeys(("iterator_train", "iterator_valid"), SlicedBatchLoader)
    fused = {"optimizer__fused": True} if net.optimizer is torch.optim.Adam else {}
    return clone(net).set_params(**loaders, **fused, iterator_valid__batch_size=512)
