"""Check that a net's criterion suits its module's outputs and the classes."""

import numpy as np
import torch
from skorch import NeuralNet
from torch import nn

from .overrides import get_criterion_class


def replace_nll_loss(net: NeuralNet) -> None:
    """Give a module that returns logits a cross-entropy; skorch's NLLLoss takes their log."""
    if not issubclass(get_criterion_class(net), nn.NLLLoss):
        return
    if get_criterion_class(net) is not nn.NLLLoss:
        raise ValueError(
            "skorch passes an NLLLoss the log of the module's outputs, but these are not "
            "probabilities. End the module with a softmax, or use CrossEntropyLoss."
        )
    original = net.criterion
    net.criterion = nn.CrossEntropyLoss
    if isinstance(original, nn.NLLLoss):
        # skorch's __setattr__ would register any module as an initialized component.
        vars(net)["criterion"] = nn.CrossEntropyLoss(
            original.weight, ignore_index=original.ignore_index, reduction=original.reduction
        )


def check_ignore_index(net: NeuralNet, class_columns: np.ndarray) -> None:
    """Raise if the criterion ignores one of the classes."""
    if getattr(net.criterion_, "ignore_index", None) in class_columns.tolist():
        raise ValueError(
            f"The criterion has ignore_index={net.criterion_.ignore_index}, which is a class. "
            "Drop that class's samples instead."
        )


def check_class_weights(
    net: NeuralNet, class_count: int, column_count: int, dtype: torch.dtype
) -> None:
    """Raise unless the criterion's weights match classes and outputs; cast them to ``dtype``."""
    weight = getattr(net.criterion_, "weight", None)
    if not isinstance(weight, torch.Tensor) or weight.ndim != 1:
        return
    if not len(weight) == class_count == column_count:
        raise ValueError(
            f"The criterion's {len(weight)} class weights do not match y's {class_count} classes "
            f"and the module's {column_count} outputs. Give one weight per class, and set the "
            "net's `classes` to all labels if y may lack some."
        )
    if isinstance(net.criterion_, nn.Module):
        net.criterion_.to(dtype)
