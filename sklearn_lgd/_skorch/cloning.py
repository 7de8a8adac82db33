"""Validate the user's net, and copy it so that training leaves it unchanged."""

import copy
import warnings
from numbers import Integral
from typing import Any

import torch
from sklearn.base import clone, is_classifier
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, LoadInitState
from skorch.history import History
from torch import nn

from .callbacks import LOGGERS, get_callback, is_callback_of_type, list_callbacks


def check_net(net: Any) -> None:
    """Raise if the net cannot be trained, and warn about callbacks that are removed."""
    if isinstance(net, nn.Module):
        raise TypeError("estimator is a bare torch module; wrap it in skorch.NeuralNetClassifier.")
    if not (isinstance(net, NeuralNet) and is_classifier(net)):
        raise TypeError(
            "estimator must be a skorch classifier, such as NeuralNetClassifier(module); "
            f"got {type(net).__name__}."
        )
    if not isinstance(net.max_epochs, Integral) or net.max_epochs < 1:
        raise ValueError(f"The net's max_epochs must be an integer >= 1; got {net.max_epochs!r}.")
    if isinstance(net.module, nn.Module) and (names := sorted(net.get_params_for("module"))):
        raise ValueError(
            f"The net has a module instance and module__{names[0]}, so skorch would rebuild "
            "the module and lose its weights. Pass the module's class, or drop that parameter."
        )
    if not callable(net.dataset):
        raise TypeError(
            "The net's dataset is an instance, which skorch uses instead of X. Pass it as X."
        )
    if any(is_callback_of_type(entry, LoadInitState) for entry in list_callbacks(net)):
        raise ValueError(
            "LoadInitState would resume from weights that may have memorized incorrect labels. "
            "Remove it. To resume a fit, set checkpoint_directory; to start from given weights, "
            "pass a module instance that holds them."
        )
    if any(is_callback_of_type(entry, EarlyStopping) for entry in list_callbacks(net)):
        warnings.warn(
            "The net's EarlyStopping is removed, since epoch selection replaces it.",
            UserWarning,
            stacklevel=2,
        )


def copy_net(net: NeuralNet) -> NeuralNet:
    """Return an uninitialized copy, which shares only the accelerator and loggers' connections."""
    copied = {"accelerator": net.accelerator} if hasattr(net, "accelerator") else {}
    # Other threads may be cloning the caller's net, so it is not patched even briefly.
    remainder = object.__new__(type(net))
    try:
        if isinstance(net.module, nn.Module):
            copied["module"] = _copy_module(net.module)
        if entries := list_callbacks(net):
            copied["callbacks"] = [_copy_callback(entry) for entry in entries]
        vars(remainder).update(vars(net) | dict.fromkeys(copied))
        net_copy = clone(remainder)
    except (TypeError, RuntimeError) as error:
        raise TypeError(
            f"The net cannot be cloned: {error}\nA callback that holds an open file or "
            "connection should open it in on_train_begin."
        ) from error
    vars(net_copy).update(copied)
    return net_copy


def copy_fitted_net(net: NeuralNet) -> NeuralNet:
    """Return a net for prediction, which further training of ``net`` does not change."""
    modules = {
        name: _copy_module(value)
        for name, value in vars(net).items()
        if name[-1] == "_" and isinstance(value, nn.Module)
    }
    net_copy = object.__new__(type(net))
    vars(net_copy).update(vars(net) | modules, callbacks_=[], history_=History(net.history))
    return net_copy


def _copy_callback(entry: Any) -> Any:
    callback = get_callback(entry)
    is_logger = isinstance(callback, LOGGERS)
    callback_copy = copy.copy(callback) if is_logger else clone(callback, safe=False)
    return callback_copy if callback is entry else (entry[0], callback_copy)


def _copy_module(module: nn.Module) -> nn.Module:
    """Deep-copy a module, including the tensors on which ``deepcopy`` fails."""
    memo: dict[int, Any] = {
        id(buffer): nn.UninitializedBuffer().to(buffer.device, buffer.dtype)
        for buffer in module.buffers()
        if isinstance(buffer, nn.UninitializedBuffer)
    }
    # weight_norm and spectral_norm store a computed weight, which is not a graph leaf.
    for layer in module.modules():
        for value in vars(layer).values():
            if isinstance(value, torch.Tensor) and not value.is_leaf:
                memo[id(value)] = value.detach().clone()
    return copy.deepcopy(module, memo)
