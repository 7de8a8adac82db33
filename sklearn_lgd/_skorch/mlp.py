"""The default net: a perceptron that infers its input size and feature scaling from the data."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from sklearn.utils import check_consistent_length, column_or_1d
from skorch import NeuralNetClassifier
from torch import nn

from .._data.dataset import SampleDataset
from .._data.feature_store import FeatureStore
from .._data.inputs import check_features, count_samples, read_labels
from .._data.scaling import (
    MAX_TRAINING_Z_SCORE,
    MAX_Z_SCORE,
    estimate_center_and_scale,
    estimate_tail_slope,
)
from .pickling import State, restore_net

#: The largest rounding error of a scaled feature for which scaling runs in float32.
_MAX_ROUNDING_ERROR = 1e-3


class MLP(nn.Module):
    """The module of :class:`MLPNet`: it flattens and scales samples, and returns logits.

    Parameters
    ----------
    center, scale : tensors of shape (n_features,)
        Features become ``(X - center) / scale``, clipped to [-20, 20]. If these tensors are
        float64, that is computed before the cast to the layers' dtype.
    n_outputs : int
        Width of the last layer.
    hidden_layer_sizes : sequence of int, default=(256, 256)
        Widths of the ReLU layers.
    dropout : float, default=0.0
        Dropout rate after each of them.

    Attributes
    ----------
    tail_slope : tensor of shape (n_features,) or None
        Multiplies the part of a scaled feature beyond [-10, 10], before the clipping.
        :class:`MLPNet` sets it if training values would be clipped.
    """

    center: torch.Tensor
    scale: torch.Tensor
    tail_slope: torch.Tensor | None

    def __init__(
        self,
        center: torch.Tensor,
        scale: torch.Tensor,
        n_outputs: int,
        hidden_layer_sizes: Sequence[int] = (256, 256),
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.register_buffer("center", center)
        self.register_buffer("scale", scale)
        self.register_buffer("tail_slope", None)
        widths = [len(center), *hidden_layer_sizes]
        self.layers = nn.Sequential()
        for input_size, output_size in pairwise(widths):
            self.layers.extend([nn.Linear(input_size, output_size), nn.ReLU(inplace=True)])
            if dropout:
                self.layers.append(nn.Dropout(dropout))
        self.layers.append(nn.Linear(widths[-1], n_outputs))

    @property
    def accepts_any_precision(self) -> bool:
        """Whether ``X`` must arrive in its own precision, because scaling runs in float64."""
        return self.center.dtype == torch.float64

    def forward(self, X: torch.Tensor) -> torch.Tensor:
        """Return the logits of a batch."""
        # len(X) would fix the batch size in an exported program.
        features = X.reshape(X.shape[0], self.center.shape[0]) - self.center
        features = features.div_(self.scale)
        if (tail_slope := self.tail_slope) is not None:
            inner = features.clamp(-MAX_TRAINING_Z_SCORE, MAX_TRAINING_Z_SCORE)
            features = inner.addcmul(features - inner, tail_slope)
        features = features.clamp_(-MAX_Z_SCORE, MAX_Z_SCORE)
        if features.dtype == torch.float64:
            features = features.to(next(self.parameters()).dtype)
        return self.layers(features)

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        if not hasattr(self, "tail_slope"):  # Releases up to 0.2.0 only clip.
            self.register_buffer("tail_slope", None)


class MLPNet(NeuralNetClassifier):
    """A skorch classifier with a perceptron whose input and output sizes come from the data.

    Features are standardized with winsorized statistics, so they need no scaling, and
    outliers and large offsets are harmless. On its own the net requires labels from 0 to
    k - 1, as skorch classifiers do; this package's classifiers encode any labels.

    Parameters
    ----------
    module : class, default=MLP
        Configure it with ``module__hidden_layer_sizes`` and ``module__dropout``.
    criterion : class, default=torch.nn.CrossEntropyLoss
        The loss, which receives logits.
    optimizer : class, default=torch.optim.Adam
        The optimizer.
    lr : float, default=0.001
        The learning rate.
    max_epochs : int, default=100
        The maximum number of epochs in one training run.
    train_split : callable, default=None
        By default no samples are held out.
    verbose : int, default=0
        1 prints skorch's table.
    iterator_train__shuffle : bool, default=True
        Whether to shuffle the samples in each epoch.
    **kwargs
        Any other parameter of :class:`skorch.classifier.NeuralNetClassifier`, such as
        ``batch_size``, ``device`` or ``callbacks``.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_lgd import MLPNet
    >>> X, y = load_wine(return_X_y=True)
    >>> MLPNet(max_epochs=20, module__hidden_layer_sizes=[64]).fit(X, y).predict_proba(X).shape
    (178, 3)
    """

    def __init__(
        self,
        module: Any = MLP,
        *,
        criterion: Any = nn.CrossEntropyLoss,
        optimizer: Any = torch.optim.Adam,
        lr: float = 1e-3,
        max_epochs: int = 100,
        train_split: Any = None,
        verbose: int = 0,
        iterator_train__shuffle: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            module,
            criterion=criterion,
            optimizer=optimizer,
            lr=lr,
            max_epochs=max_epochs,
            train_split=train_split,
            verbose=verbose,
            iterator_train__shuffle=iterator_train__shuffle,
            **kwargs,
        )

    def infer_module_sizes(self, features: FeatureStore, n_outputs: int) -> None:
        """Store the sizes and the feature scaling with which the module is next initialized."""
        if isinstance(features.data, dict):
            raise TypeError(
                "MLPNet requires X to be one array, not a dict. Concatenate the entries, or use "
                "a net whose module takes them by name."
            )
        center, scale = estimate_center_and_scale(features.get_matrix, len(features))
        slope = estimate_tail_slope(features.get_matrix, len(features), center, scale)
        self.sizes_ = {"center": center, "scale": scale, "n_outputs": n_outputs}
        if (slope < 1).any():
            self.sizes_["tail_slope"] = slope

    def initialize_module(self) -> MLPNet:
        """Build the module for the data that ``fit`` was given."""
        if not hasattr(self, "sizes_"):
            raise ValueError(
                "MLPNet infers its sizes from the data; call fit instead of initialize."
            )
        center, scale = (torch.tensor(self.sizes_[name]) for name in ("center", "scale"))
        if self.module is not MLP or _can_scale_in_float32(center, scale):
            center, scale = center.float(), scale.float()
        params = self.get_params_for("module")
        self.module_ = self.module(center, scale, self.sizes_["n_outputs"], **params)
        if "tail_slope" in self.sizes_ and isinstance(self.module_, MLP):
            self.module_.tail_slope = torch.tensor(self.sizes_["tail_slope"]).to(center)
        return self

    def fit(self, X: Any, y: Any = None, **fit_params: Any) -> MLPNet:
        """Infer the module's sizes from ``X`` and ``y``, then train it."""
        y = _get_labels(X, y)
        if not (self.warm_start and self.initialized_):
            self._infer_sizes_from_data(X, y, None)
        return super().fit(X, y, **fit_params)

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, **fit_params: Any) -> MLPNet:
        """Continue training. If ``y`` lacks some classes, the first call needs ``classes``."""
        y = _get_labels(X, y)
        if not self.initialized_:
            self._infer_sizes_from_data(X, y, classes)
        return super().partial_fit(X, y, classes, **fit_params)

    def get_dataset(self, X: Any, y: Any = None) -> Any:
        """Accept frames, sparse matrices and any dtype, as this package's classifiers do."""
        if isinstance(X, SampleDataset):
            return X
        data = check_features(X)
        sample_indices = np.arange(count_samples(data))
        labels = np.zeros_like(sample_indices) if y is None else np.asarray(y, dtype=np.int64)
        check_consistent_length(sample_indices, labels)
        keep_float64 = self.initialized_ and getattr(self.module_, "accepts_any_precision", False)
        features = FeatureStore(data, keep_float64=keep_float64)
        return SampleDataset(features, sample_indices, torch.tensor(labels))

    def __setstate__(self, state: State) -> None:
        restore_net(self, state, super().__setstate__)

    def _infer_sizes_from_data(self, X: Any, y: np.ndarray, classes: Any) -> None:
        declared_classes = self.classes if classes is None else classes
        all_classes = (
            np.unique(y)
            if declared_classes is None or not len(declared_classes)
            else np.union1d(y, declared_classes)
        )
        if y.dtype.kind not in "iu" or not np.array_equal(all_classes, np.arange(len(all_classes))):
            raise ValueError(
                "MLPNet on its own requires integer labels from 0 to k - 1; got "
                f"{np.array2string(all_classes, threshold=10)}. Encode y, or wrap the net in "
                "LGDClassifier."
            )
        self.infer_module_sizes(FeatureStore(check_features(X), torch.float64), len(all_classes))


def _get_labels(X: Any, y: Any) -> np.ndarray:
    return column_or_1d(read_labels(X) if y is None else y, warn=True)


def _can_scale_in_float32(center: torch.Tensor, scale: torch.Tensor) -> bool:
    """Return whether float32 has the precision and the range for features of this scale."""
    float32 = torch.finfo(torch.float32)
    rounding_error = (center.abs() * float32.eps + float32.tiny) / scale
    max_value = center.abs() + MAX_Z_SCORE * scale
    return bool(((rounding_error < _MAX_ROUNDING_ERROR) & (max_value < float32.max)).all())
