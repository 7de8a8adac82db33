"""Pickle memory-mapped arrays by reference, so that loader workers do not copy them."""

import mmap
from typing import Any

import numpy as np


class _MemoryMapReference:
    """Unpickles as a read-only view of the same bytes of the same file."""

    def __init__(self, view: np.ndarray, root: np.memmap) -> None:
        offset = root.offset + view.ctypes.data - root.ctypes.data
        self._arguments = (root.filename, view.shape, view.dtype, offset, view.strides)

    def __reduce__(self) -> tuple[Any, ...]:
        return _open_view, self._arguments


def reference_memory_maps(data: Any) -> Any:
    """Replace the memory-mapped arrays in checked features by picklable references."""
    if isinstance(data, dict):
        return {name: reference_memory_maps(entry) for name, entry in data.items()}
    root = data
    while isinstance(root, np.ndarray) and not isinstance(root.base, mmap.mmap):
        root = root.base
    # With mode="c", the array can differ from its file.
    if isinstance(root, np.memmap) and root.filename and root.mode != "c":
        return _MemoryMapReference(data, root)
    return data


def _open_view(
    filename: str, shape: tuple[int, ...], dtype: np.dtype, offset: int, strides: tuple[int, ...]
) -> np.ndarray:
    return np.ndarray(shape, dtype, np.memmap(filename, mode="r"), offset, strides)
