"""Save and restore the attributes of a callback."""

import io
import pickle
from contextlib import suppress
from numbers import Number
from typing import Any

import numpy as np
import torch
from torch import nn

from .distributed import get_device

#: A pickle, and the tensors that it refers to, each with whether it was on the host.
type Pickled = tuple[bytes, list[tuple[torch.Tensor, bool]]]


def get_callback_state(callback: Any, components: list[Any]) -> dict[str, Any]:
    """Return a callback's plain data, and its attributes that have a ``state_dict``.

    ``components`` are the net, and then its parts to which an attribute may refer.
    """
    attributes = vars(callback).items()
    values = {name: value for name, value in attributes if _is_plain_data(value)}
    state_dicts, objects = {}, {}
    for name, value in attributes:
        if hasattr(value, "load_state_dict") and not isinstance(value, type):
            state_dicts[name] = value.state_dict()
            # Only an object that on_train_begin does not create needs its pickle.
            with suppress(pickle.PicklingError, TypeError, RuntimeError):
                objects[name] = _pickle_value(value, components)
    return {
        "values": _pickle_value(values, components),
        "state_dicts": state_dicts,
        "objects": objects,
    }


def set_callback_state(callback: Any, components: list[Any], state: dict[str, Any]) -> None:
    """Restore the result of :func:`get_callback_state`, after ``on_train_begin``."""
    callback.__dict__.update(_unpickle_value(state["values"], components))
    for name, state_dict in state["state_dicts"].items():
        if getattr(callback, name, None) is not None:
            getattr(callback, name).load_state_dict(state_dict)
        elif name in state["objects"]:
            setattr(callback, name, _unpickle_value(state["objects"][name], components))
        else:
            raise ValueError(
                f"The checkpoint cannot restore {type(callback).__name__}.{name}, which is not "
                "picklable. Create it in on_train_begin, or delete the checkpoint."
            )


def _pickle_value(value: Any, components: list[Any]) -> Pickled:
    indices = {id(component): index for index, component in enumerate(components)}
    tensors: list[tuple[torch.Tensor, bool]] = []

    def find_reference(entry: Any) -> int | None:
        if isinstance(entry, torch.Tensor) and id(entry) not in indices:
            indices[id(entry)] = len(components) + len(tensors)
            tensors.append((entry, entry.is_cpu))
        return indices.get(id(entry))

    pickler: Any = pickle.Pickler(file := io.BytesIO())
    pickler.persistent_id = find_reference
    pickler.dump(value)
    return file.getvalue(), tensors


def _unpickle_value(pickled: Pickled, components: list[Any]) -> Any:
    data, tensors = pickled
    references = list(components)
    for tensor, is_on_host in tensors:
        moved = tensor.detach().to("cpu" if is_on_host else get_device(components[0]))
        is_parameter = isinstance(tensor, nn.Parameter)
        references.append(nn.Parameter(moved, tensor.requires_grad) if is_parameter else moved)
    unpickler: Any = pickle.Unpickler(io.BytesIO(data))
    unpickler.persistent_load = references.__getitem__
    return unpickler.load()


def _is_plain_data(value: Any) -> bool:
    if type(value) is dict:
        return all(map(_is_plain_data, value.items()))
    if type(value) in (list, tuple, set):
        return all(map(_is_plain_data, value))
    if isinstance(value, torch.Tensor):
        return not value.requires_grad
    return value is None or isinstance(value, Number | str | np.ndarray | np.generic)
