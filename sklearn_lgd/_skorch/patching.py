"""Temporary changes to an object, so that a fitted net holds no reference to this package."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def patch_attributes(target: object, **attributes: Any) -> Iterator[None]:
    """Shadow attributes or methods of ``target`` inside the block."""
    state = vars(target)
    originals = {name: state[name] for name in attributes if name in state}
    state.update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            state.pop(name, None)
        state.update(originals)
