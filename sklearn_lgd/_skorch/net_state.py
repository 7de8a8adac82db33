"""Save, restore and release the training state of a net."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from skorch import NeuralNet

from .._training.weights import ModuleWeights
from .callback_state import get_callback_state, set_callback_state
from .callbacks import NamedCallbacks
from .distributed import get_gradient_scaler


def list_optimizers(net: NeuralNet) -> list[torch.optim.Optimizer]:
    """Return the net's initialized optimizers."""
    return [value for value in vars(net).values() if isinstance(value, torch.optim.Optimizer)]


@contextmanager
def scale_learning_rates(net: NeuralNet, factor: float) -> Iterator[None]:
    """Multiply the optimizers' learning rates by ``factor`` inside the block."""
    groups = [group for optimizer in list_optimizers(net) for group in optimizer.param_groups]
    # An optimizer that chooses its own step size may have no learning rate.
    rates = [(group, group["lr"]) for group in groups if group.get("lr") is not None]
    for group, rate in rates:
        group["lr"] = factor * rate
    try:
        yield
    finally:
        for group, rate in rates:
            group["lr"] = rate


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
    components, scaler = _list_components(net, weights), get_gradient_scaler(net)
    return {
        "modules": [module.state_dict() for module in weights.modules],
        "parameters": [(p.requires_grad, p.grad) for _, p in net.get_all_learnable_params()],
        "optimizers": [optimizer.state_dict() for optimizer in list_optimizers(net)],
        "callbacks": [get_callback_state(callback, components) for _, callback in callbacks],
        "generators": [generator.get_state() for generator in _find_generators(net)],
        "lr": net.lr,
        "scaler": scaler and scaler.state_dict(),
        "accumulation_step": net.accelerator.step if hasattr(net, "accelerator") else None,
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
    for (_, callback), callback_state in zip(callbacks, state["callbacks"], strict=True):
        set_callback_state(callback, _list_components(net, weights), callback_state)
    for generator, generator_state in zip(_find_generators(net), state["generators"], strict=True):
        generator.set_state(generator_state)
    vars(net)["lr"] = state["lr"]
    if (scaler := get_gradient_scaler(net)) is not None:
        scaler.load_state_dict(state["scaler"])
    if hasattr(net, "accelerator"):
        net.accelerator.step = state["accumulation_step"]


def _list_components(net: NeuralNet, weights: ModuleWeights) -> list[Any]:
    parameters = [parameter for module in weights.modules for parameter in module.parameters()]
    return [net, *weights.modules, *list_optimizers(net), *parameters]


def _find_generators(net: NeuralNet) -> Iterator[torch.Generator]:
    """Yield the generators of the training loader and of its sampler."""
    for option in net.get_params_for("iterator_train").values():
        sampler = getattr(option, "sampler", option)
        if isinstance(generator := getattr(sampler, "generator", sampler), torch.Generator):
            yield generator
