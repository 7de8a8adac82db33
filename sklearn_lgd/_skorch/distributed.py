"""Support for Accelerate: broadcast from rank 0, so that all ranks select the same weights."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from skorch import NeuralNet

from .patching import patch_attributes


def is_distributed(net: NeuralNet) -> bool:
    """Return whether the net trains in several processes."""
    return hasattr(net, "accelerator") and net.accelerator.num_processes > 1


def is_main_process(net: NeuralNet) -> bool:
    """Return whether this process has rank 0."""
    return not is_distributed(net) or net.accelerator.is_main_process


def get_device(net: NeuralNet) -> torch.device:
    """Return the device on which the net will train."""
    device = getattr(net, "accelerator", net).device
    return torch.device("cpu" if device is None else device)


def get_gradient_scaler(net: NeuralNet) -> torch.amp.GradScaler | None:
    """Return Accelerate's scaler of float16 gradients, if the net has one."""
    return net.accelerator.scaler if hasattr(net, "accelerator") else None


def broadcast_object[T](net: NeuralNet, value: T) -> T:
    """Return the ``value`` of rank 0."""
    objects = [value]
    if is_distributed(net):
        torch.distributed.broadcast_object_list(objects)
    return objects[0]


def broadcast_tensors(net: NeuralNet, tensors: Iterable[torch.Tensor]) -> None:
    """Overwrite ``tensors`` with those of rank 0; each rank has its own BatchNorm statistics."""
    if is_distributed(net):
        for tensor in tensors:
            torch.distributed.broadcast(tensor, 0)


def disable_sharding(net: NeuralNet) -> AbstractContextManager[None]:
    """Make the loaders that are built inside the block yield all samples on every rank."""
    if not hasattr(net, "accelerator"):
        return nullcontext()
    return patch_attributes(net.accelerator, prepare=lambda loader: loader)


@contextmanager
def isolate_accelerator(net: NeuralNet, state: dict[str, Any]) -> Iterator[None]:
    """Make Accelerate keep its registries, step count and gradient scaler in ``state``.

    Its ``free_memory`` would also release the caller's. On CPUs, it also wraps a criterion
    without parameters in ``DistributedDataParallel``, which torch rejects.
    """
    if not hasattr(net, "accelerator"):
        yield
        return
    accelerator = net.accelerator
    patches: dict[str, Any] = {
        name: state.setdefault(name, list(value) if type(value) is list else copy.deepcopy(value))
        for name, value in vars(accelerator).items()
        if type(value) is list or name in ("step", "scaler")
    }
    if is_distributed(net) and accelerator.device.type == "cpu":
        prepare_model = accelerator.prepare_model

        def prepare_trainable_model(model: torch.nn.Module, **options: Any) -> torch.nn.Module:
            is_trainable = any(parameter.requires_grad for parameter in model.parameters())
            return prepare_model(model, **options) if is_trainable else model

        patches["prepare_model"] = prepare_trainable_model
    with patch_attributes(accelerator, **patches):
        yield
