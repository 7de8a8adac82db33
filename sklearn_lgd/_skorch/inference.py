"""Run a net over samples in evaluation mode, with complete results in input order."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet
from skorch.dataset import Dataset as SkorchDataset
from skorch.utils import to_device
from torch import nn
from torch.utils.data import Dataset

from .._data.feature_store import FeatureStore
from .._data.inputs import count_samples
from .._training.outputs import convert_to_logits, get_class_scores
from .evaluation_loader import EvaluationLoader
from .overrides import overrides_method

#: Maps the logits and the sample indices of a batch to arrays with one entry per sample.
type BatchReducer = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, ...]]


@dataclass(frozen=True)
class OutputSpec:
    """How to run a net and read its class logits. A fitted classifier stores these fields.

    ``columns`` are the outputs of the classes, followed by the abstention output if there is
    one. ``threshold`` is that of a binary net. See :class:`FeatureStore` for ``keep_integers``.
    """

    columns: list[int]
    is_probability: bool
    batch_size: int
    threshold: float | None
    keep_integers: bool

    def compute_logits(self, net: NeuralNet, inputs: Any) -> torch.Tensor:
        """Return the logits of one batch."""
        scores = get_class_scores(run_module(net, inputs))
        if scores.ndim == 1 and not hasattr(net, "threshold"):
            scores = scores[None]  # The module's squeeze() removed a batch dimension of size 1.
        if callable(net.predict_nonlinearity):
            logits = convert_to_logits(net.predict_nonlinearity(scores), is_probability=True)
        else:
            logits = convert_to_logits(scores, self.is_probability)
        return logits if self.columns == list(range(logits.shape[1])) else logits[:, self.columns]


def list_modules(net: NeuralNet) -> list[nn.Module]:
    """Return the net's initialized modules and criteria."""
    attributes = vars(net).items()
    return [value for name, value in attributes if name[-1] == "_" and isinstance(value, nn.Module)]


def has_embeddings(net: NeuralNet) -> bool:
    """Return whether the module looks up ids, which must be neither cast nor interpolated."""
    return any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in net.module_.modules())


def create_feature_store(
    net: NeuralNet, data: Any, keep_integers: bool, subset: np.ndarray | None = None
) -> FeatureStore:
    """Return checked features as the module takes them, through the net's dataset class."""
    has_custom_dataset = net.dataset is not SkorchDataset or overrides_method(net, "get_dataset")
    if has_custom_dataset and not isinstance(data, Dataset):
        data = net.get_dataset(data, np.zeros(count_samples(data), dtype=np.int64))
    dtypes = (p.dtype for p in net.module_.parameters() if p.is_floating_point())
    keep_float64 = getattr(net.module_, "accepts_any_precision", False)
    features = FeatureStore(data, next(dtypes, torch.float32), keep_integers, keep_float64, subset)
    if keep_integers and has_embeddings(net):
        features.check_ids_are_exact()
    return features


@contextmanager
def evaluation_mode(net: NeuralNet) -> Iterator[None]:
    """Disable gradients and enter evaluation mode; skorch leaves it at each training step."""
    for module in list_modules(net):
        if module.training:
            module.eval()
    with torch.no_grad():
        yield


def run_module(net: NeuralNet, inputs: Any) -> Any:
    """Return the module's output, or raise an error that says why the inputs do not suit it."""
    if net.device is None:
        # Accelerate moves only the batches of the loaders that it has prepared.
        inputs = to_device(inputs, next(net.module_.parameters()).device)
    try:
        return net.infer(inputs)
    except torch.OutOfMemoryError:
        raise
    except (RuntimeError, IndexError) as error:
        raise ValueError(
            f"The module cannot process X: {error}\nCheck that X's shape matches its input "
            "size, and that ids are integers within its vocabulary. If a callback sets "
            "module__* parameters, remove it and set them on the net."
        ) from error


def predict_in_batches(
    net: NeuralNet,
    output_spec: OutputSpec,
    loader: EvaluationLoader,
    sample_indices: np.ndarray,
    reduce_batch: BatchReducer,
) -> list[np.ndarray]:
    """Reduce the logits of the sorted ``sample_indices`` without storing all of them."""
    results: list[np.ndarray] = []
    with evaluation_mode(net):
        for inputs, offsets in loader.iterate_batches(sample_indices, output_spec.batch_size):
            logits = output_spec.compute_logits(net, inputs).cpu().numpy()
            if not logits.max() < np.inf:
                raise ValueError(
                    "The net's outputs are NaN or infinite. Likely causes: too high a learning "
                    f"rate (lr={net.lr}), or features that are not scaled."
                )
            arrays = reduce_batch(logits, sample_indices[offsets])
            if not results:
                results = [np.empty((len(sample_indices), *a.shape[1:]), a.dtype) for a in arrays]
            for result, array in zip(results, arrays, strict=True):
                result[offsets] = array
    return results


def predict_new_samples(
    net: NeuralNet, output_spec: OutputSpec, data: Any, reduce_batch: BatchReducer
) -> list[np.ndarray]:
    """Reduce a fitted net's logits for all samples of checked features."""
    features = create_feature_store(net, data, output_spec.keep_integers)
    loader = EvaluationLoader(net, features)
    return predict_in_batches(net, output_spec, loader, np.arange(len(features)), reduce_batch)
