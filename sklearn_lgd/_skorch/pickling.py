"""Pickle estimators that hold skorch nets, so that they load on a machine without their device.

torch pickles tensors in a format that it rejects under ``weights_only=True``, with which skorch
reads them. A pickle that is being loaded is already trusted, so the option is disabled for that
call only, and still protects the net's ``load_params``.
"""

import copy
import io
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Self

import torch
from sklearn.base import BaseEstimator
from skorch import NeuralNet
from skorch.callbacks import Callback
from skorch.exceptions import DeviceWarning
from torch import nn

from .callbacks import list_schedulers
from .net_state import list_optimizers

type State = dict[str, Any]


def restore_net(net: NeuralNet, state: State, set_state: Callable[[State], None]) -> None:
    """Give an empty net its pickled state, through the ``__setstate__`` method ``set_state``."""
    load_kwargs, device = state["torch_load_kwargs"], state["device"]
    if device is not None and not _is_available(device):
        message = f"device={device!r} is not available, so the net is loaded on the CPU."
        warnings.warn(message, DeviceWarning, stacklevel=2)
        state = state | {"device": "cpu"}
    set_state(state | {"torch_load_kwargs": (load_kwargs or {}) | {"weights_only": False}})
    vars(net)["torch_load_kwargs"] = load_kwargs


def make_portable(net: NeuralNet) -> None:
    """Make a pickle hold the net's weights once, where skorch can move them off a GPU."""
    instances = [n for n in ("module", "criterion") if isinstance(getattr(net, n), nn.Module)]
    net.cuda_dependent_attributes_ = net.cuda_dependent_attributes_ + instances
    for callback in list_schedulers(net):
        # It references the optimizer, and is rebuilt whenever training begins.
        callback.lr_scheduler_ = None
    for optimizer in list_optimizers(net):
        vars(optimizer).pop("step", None)  # A scheduler's wrapper, which Accelerate would pickle.


class NetHolder(BaseEstimator):
    """An estimator that pickles each net as its class and state, and restores it itself."""

    def __copy__(self) -> Self:
        # The default calls __getstate__, in which skorch pickles the modules.
        copied = object.__new__(type(self))
        copied.__dict__.update(vars(self))
        return copied

    def __getstate__(self) -> State:
        memo: dict[int, Any] = {}
        state = _replace_tensors(super().__getstate__(), memo)
        for name in [name for name, value in state.items() if isinstance(value, NeuralNet)]:
            net = state.pop(name)
            state.setdefault("_nets", {})[name] = (
                type(net),
                _replace_tensors(net.__getstate__(), memo),
            )
        return state

    def __setstate__(self, state: State) -> None:
        for name, (net_class, net_state) in state.pop("_nets", {}).items():
            net = state[name] = object.__new__(net_class)
            restore_net(net, net_state, net.__setstate__)
        super().__setstate__(state)


class PortableTensor:
    """A saved tensor. Calling the class, as unpickling does, returns the tensor itself.

    The tensor is on its original device if that is available, and otherwise on the CPU.
    """

    data: bytes

    def __new__(cls, data: bytes) -> Any:
        def map_location(storage: Any, device: str) -> Any:
            return None if _is_available(device) else storage

        return torch.load(io.BytesIO(data), map_location=map_location, weights_only=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return PortableTensor, (self.data,)


def _replace_tensors(state: State, memo: dict[int, Any]) -> State:
    """Return a copy of ``state`` with a :class:`PortableTensor` for each tensor.

    skorch maps only the tensors of its nested pickle, which rejects the locally defined classes
    that joblib can send to a worker.
    """
    replaced = dict(state)
    for name, value in state.items():
        tensors = list(_find_tensors(value, set()))
        for tensor in tensors:
            if id(tensor) not in memo:
                torch.save(tensor, file := io.BytesIO())
                memo[id(tensor)] = object.__new__(PortableTensor)
                memo[id(tensor)].data = file.getvalue()
        if tensors:
            replaced[name] = copy.deepcopy(value, memo)
    return replaced


def _find_tensors(value: Any, visited_ids: set[int]) -> Iterator[torch.Tensor]:
    if id(value) in visited_ids:
        return
    visited_ids.add(id(value))
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, nn.Module | Callback):
        yield from _find_tensors(vars(value), visited_ids)
    elif isinstance(value, dict) or type(value) in (list, tuple):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _find_tensors(entry, visited_ids)


def _is_available(device: Any) -> bool:
    try:
        torch.empty(0, device=device)
    except AssertionError, ImportError, RuntimeError:  # The type depends on torch's build.
        return False
    return True
