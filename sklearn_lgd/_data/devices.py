"""Move tensors to a device."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch


def move_to_device(value: Any, device: torch.device) -> Any:
    """Move an array, a tensor or a container of them; other objects are left to skorch.

    The copy is asynchronous on CUDA only, which stages pageable memory before the call returns.
    Other backends could read a temporary after it is freed.
    """
    if isinstance(value, np.ndarray):
        value = torch.from_numpy(value)
    if isinstance(value, torch.Tensor):
        if value.device == device:
            return value
        return value.to(device, non_blocking=device.type == "cuda")
    if isinstance(value, Mapping) and device.type != "cpu":
        return {name: move_to_device(entry, device) for name, entry in value.items()}
    if type(value) in (tuple, list) and device.type != "cpu":
        return type(value)(move_to_device(entry, device) for entry in value)
    return value
