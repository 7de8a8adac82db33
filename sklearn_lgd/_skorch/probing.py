"""Run a module on a few samples, to find what it takes and what it returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet
from torch import nn

from .._data.feature_store import FeatureStore
from .._training.outputs import get_class_scores, is_distribution
from .._training.random_state import preserve_rng_state
from .distributed import get_device
from .evaluation_loader import EvaluationLoader
from .inference import evaluation_mode, run_module
from .overrides import get_criterion_class

_PROBE_SIZE = 4
#: An inference batch may produce this many activations, unless a training batch produces more.
_MAX_ACTIVATION_COUNT = 2**21
_MAX_BATCH_SIZE = 2048
_RESHAPE_OPERATIONS = ("View", "Squeeze", "Reshape", "Select")


@dataclass(frozen=True)
class ProbeResult:
    """The result of one forward pass.

    ``layers`` are in execution order.
    """

    output_count: int
    has_single_score: bool
    returns_tensor: bool
    is_probability: bool
    takes_tensor: bool
    batch_size: int
    layers: list[nn.Module]


def load_probe_inputs(net: NeuralNet, features: FeatureStore) -> tuple[Any, int]:
    """Return the inputs of the first few samples, and their count."""
    sample_indices = np.arange(min(len(features), _PROBE_SIZE))
    with preserve_rng_state(get_device(net)):
        batches = EvaluationLoader(net, features).iterate_batches(sample_indices, _PROBE_SIZE)
        inputs, offsets = next(batches)
    return inputs, len(sample_indices[offsets])


def probe_module(net: NeuralNet, features: FeatureStore) -> ProbeResult:
    """Run the module once, which also initializes its lazy layers."""
    inputs, sample_count = load_probe_inputs(net, features)
    output, layers, activation_count = _trace_module(net, inputs)
    scores = get_class_scores(output)
    if scores.ndim not in (1, 2) or len(scores) != sample_count:
        raise ValueError(
            "The module must return one row of class scores for each sample, but returned shape "
            f"{tuple(scores.shape)} for {sample_count} samples."
        )
    if scores.isnan().any():
        raise ValueError("The untrained module returns NaN; check its forward pass and X's scale.")
    return ProbeResult(
        output_count=scores.shape[1] if scores.ndim == 2 else 1 + hasattr(net, "threshold"),
        has_single_score=scores.ndim == 1,
        returns_tensor=isinstance(output, torch.Tensor),
        is_probability=_is_probability(net, scores),
        takes_tensor=isinstance(inputs, torch.Tensor),
        batch_size=_choose_batch_size(net, activation_count / sample_count),
        layers=layers,
    )


def _trace_module(net: NeuralNet, inputs: Any) -> tuple[Any, list[nn.Module], int]:
    """Return the output, the layers in execution order, and the number of activations."""
    layers: list[nn.Module] = []
    sizes = [inputs.numel() if isinstance(inputs, torch.Tensor) else 1]

    def record_layer(layer: nn.Module, layer_inputs: Any, output: Any) -> None:
        layers.append(layer)
        outputs = output if isinstance(output, tuple) else [output]
        sizes.extend(entry.numel() for entry in outputs if isinstance(entry, torch.Tensor))

    hooks = [module.register_forward_hook(record_layer) for module in net.module_.modules()]
    try:
        with evaluation_mode(net), torch.enable_grad():
            output = run_module(net, inputs)
    finally:
        for hook in hooks:
            hook.remove()
    return output, layers, sum(sizes)


def _is_probability(net: NeuralNet, scores: torch.Tensor) -> bool:
    if scores.ndim == 2:
        return bool(is_distribution(scores))
    # An untrained net's single logit is often in [0, 1] too, so the autograd graph decides.
    operation = scores.grad_fn
    while operation is not None and operation.name().startswith(_RESHAPE_OPERATIONS):
        operation = operation.next_functions[0][0]
    ends_in_sigmoid = operation is not None and operation.name().startswith("Sigmoid")
    return ends_in_sigmoid or issubclass(get_criterion_class(net), nn.BCELoss)


def _choose_batch_size(net: NeuralNet, activations_per_sample: float) -> int:
    requested = net.get_params_for("iterator_valid").get("batch_size", 0)
    if requested > 0:
        return requested
    size = min(_MAX_BATCH_SIZE, int(_MAX_ACTIVATION_COUNT / activations_per_sample))
    return max(net.batch_size, size, 1)
