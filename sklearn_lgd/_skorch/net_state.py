"""Save, restore and release the training state of a net."""

from collections.abc import Iterator
from numbers import Number
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet

from .._training.weights import ModuleWeights
from .callbacks import NamedCallbacks


def list_optimizers(net: NeuralNet) -> list[torch.optim.Optimizer]:
    """Return the net's initialized optimizers."""
    return [value for value in vars(net).values() if isinstance(value, torch.optim.Optimizer)]


def release_training_memory(net: NeuralNet) -> None:
    """Free the gradients and the optimizers' state."""
    for optimizer in list_optimizers(net):
        optimizer.state.clear()
    for _, parameter in net.get_all_learnable_params():
        parameter.grad = None


def get_net_state(
    net: NeuralNet, weights: ModuleWeights, callbacks: NamedCallbacks
) -> dict[str, Any]:
    """Return what a new net needs to continue as ``net`` would, between two epochs."""
    weights.enter_training_mode()
    return {
        "modules": [module.state_dict() for module in weights.modules],
        "parameters": [(p.requires_grad, p.grad) for _, p in net.get_all_learnable_params()],
        "optimizers": [optimizer.state_dict() for optimizer in list_optimizers(net)],
        "callbacks": [_get_attribute_states(callback) for _, callback in callbacks],
        "generators": [generator.get_state() for generator in _find_generators(net)],
        "lr": net.lr,
    }


def set_net_state(
    net: NeuralNet, weights: ModuleWeights, callbacks: NamedCallbacks, state: dict[str, Any]
) -> None:
    """Restore the result of :func:`get_net_state`, after the callbacks' ``on_train_begin``."""
    weights.enter_training_mode()
    for module, module_state in zip(weights.modules, state["modules"], strict=True):
        module.load_state_dict(module_state)
    parameters = zip(net.get_all_learnable_params(), state["parameters"], strict=True)
    for (_, parameter), (requires_grad, gradient) in parameters:
        parameter.requires_grad_(requires_grad)
        # Gradient accumulation may continue across epochs.
        parameter.grad = None if gradient is None else gradient.to(parameter.device)
    for optimizer, optimizer_state in zip(list_optimizers(net), state["optimizers"], strict=True):
        optimizer.load_state_dict(optimizer_state)
    for (_, callback), (values, state_dicts) in zip(callbacks, state["callbacks"], strict=True):
        callback.__dict__.update(values)
        for name, state_dict in state_dicts.items():
            getattr(callback, name).load_state_dict(state_dict)
    for generator, generator_state in zip(_find_generators(net), state["generators"], strict=True):
        generator.set_state(generator_state)
    vars(net)["lr"] = state["lr"]


def _get_attribute_states(callback: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a callback's plain data, and the ``state_dict`` of attributes such as a scheduler."""
    attributes = vars(callback).items()
    return (
        {name: value for name, value in attributes if _is_plain_data(value)},
        {
            name: value.state_dict()
            for name, value in attributes
            if hasattr(value, "load_state_dict") and not isinstance(value, type)
        },
    )


def _is_plain_data(value: Any) -> bool:
    if type(value) is dict:
        return all(map(_is_plain_data, value.items()))
    if type(value) in (list, tuple, set):
        return all(map(_is_plain_data, value))
    if isinstance(value, torch.Tensor):
        return not value.requires_grad
    return value is None or isinstance(value, Number | str | np.ndarray | np.generic)


def _find_generators(net: NeuralNet) -> Iterator[torch.Generator]:
    """Yield the generators of the training loader and of its sampler."""
    for option in net.get_params_for("iterator_train").values():
        sampler = getattr(option, "sampler", option)
        if isinstance(generator := getattr(sampler, "generator", sampler), torch.Generator):
            yield generator
