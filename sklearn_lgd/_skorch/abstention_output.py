"""Add the abstention output to a net."""

import torch
from skorch import NeuralNet, NeuralNetBinaryClassifier, NeuralNetClassifier
from torch import nn

from .._data.feature_store import FeatureStore
from .overrides import get_criterion_class
from .probing import ProbeResult, probe_module

_OUTPUT_LAYER_TYPES = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


def convert_to_multiclass(net: NeuralNet) -> NeuralNet:
    """Return an equivalent net without the binary classifier's limit of one output."""
    if not isinstance(net, NeuralNetBinaryClassifier):
        return net
    if type(net) is not NeuralNetBinaryClassifier or net.criterion is not nn.BCEWithLogitsLoss:
        raise ValueError(
            "Abstention cannot extend this binary net. Use NeuralNetClassifier and build "
            "the module with k + 1 = 3 outputs."
        )
    params = net.get_params(deep=False) | {"criterion": nn.CrossEntropyLoss}
    del params["threshold"]
    if (weight := params.pop("criterion__pos_weight", None)) is not None:
        params["criterion__weight"] = torch.tensor([1.0, float(weight)])
    return NeuralNetClassifier(**params)


def check_cross_entropy(net: NeuralNet) -> None:
    """Raise unless the criterion is a cross-entropy, which the abstention loss extends."""
    if get_criterion_class(net) not in (nn.CrossEntropyLoss, nn.NLLLoss):
        raise ValueError(
            f"The abstention loss cannot replace criterion={get_criterion_class(net).__name__}. "
            "Use CrossEntropyLoss or NLLLoss, whose weight and label_smoothing are kept."
        )


def add_abstention_output(
    net: NeuralNet, features: FeatureStore, probe: ProbeResult, class_count: int
) -> ProbeResult:
    """Resize the module's last layer to ``class_count + 1`` outputs, keeping its weights."""
    resize_error = ValueError(
        "The module cannot be given one more output for abstention. Build it with "
        f"k + 1 = {class_count + 1} outputs."
    )
    layers = [layer for layer in probe.layers if isinstance(layer, _OUTPUT_LAYER_TYPES)]
    if not layers or not _is_resizable(layers[-1]) or len(layers[-1].weight) != probe.output_count:
        raise resize_error
    _resize_layer(layers[-1], class_count + 1)
    try:
        probe = probe_module(net, features)
    except ValueError as error:
        raise resize_error from error
    if probe.output_count != class_count + 1:
        raise resize_error
    return probe


def _is_resizable(layer: nn.Module) -> bool:
    """An adapter or a parametrization adds parameters whose shapes depend on the output count."""
    return dict(layer.named_parameters()).keys() <= {"weight", "bias"}


def _resize_layer(layer: nn.Module, output_count: int) -> None:
    for name, original in list(layer.named_parameters(recurse=False)):
        resized = original.new_zeros(output_count, *original.shape[1:])
        # A binary net's single logit belongs to the second class.
        start = 1 if len(original) == 1 else 0
        resized[start : start + len(original)] = original.detach()
        setattr(layer, name, nn.Parameter(resized, original.requires_grad))
    setattr(layer, "out_features" if isinstance(layer, nn.Linear) else "out_channels", output_count)
