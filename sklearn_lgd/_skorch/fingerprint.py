"""A hash of a fit's parameters and data that is equal across processes."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from functools import partial
from numbers import Number
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.utils import gen_batches
from skorch import NeuralNet

from .._data.inputs import is_lazy
from .callbacks import LOGGERS
from .inference import list_modules

_BYTES_PER_UPDATE = 2**24
#: The code of these packages is identified by name. All other code is hashed.
_LIBRARY_PACKAGES = frozenset({"builtins", "numpy", "sklearn", "sklearn_lgd", "skorch", "torch"})


def compute_fingerprint(value: Any) -> str:
    """Hash ``value`` by content. A pickle would not do: it holds addresses, and rejects lambdas.

    Every sample of a dataset is read, so seed the global generators if samples are random.
    """
    digest = hashlib.sha256()
    _update_digest(digest, value, {})
    return digest.hexdigest()[:32]


def _update_digest(digest: Any, value: Any, ancestors: dict[int, int]) -> None:
    digest.update(f"<{type(value).__qualname__}>".encode())
    if value is None or isinstance(value, Number | str | bytes | os.PathLike | torch.dtype):
        digest.update(repr(value).encode())
    elif isinstance(value, np.ndarray) and value.dtype != object:
        array = np.atleast_1d(value)
        digest.update(repr((value.dtype, value.shape)).encode())
        step = max(1, _BYTES_PER_UPDATE * len(array) // max(array.nbytes, 1))
        for batch in gen_batches(len(array), step):
            digest.update(array[batch].tobytes())
    elif id(value) in ancestors:
        digest.update(f"cycle {ancestors[id(value)]}".encode())
    else:
        ancestors[id(value)] = len(ancestors)
        for component in _iterate_components(value):
            _update_digest(digest, component, ancestors)
        del ancestors[id(value)]
    digest.update(b"</>")


def _iterate_components(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        if not torch.nn.parameter.is_lazy(value):
            values = value.detach().to_dense().cpu().contiguous().reshape(-1)
            yield value.dtype, tuple(value.shape), value.requires_grad
            yield values.view(torch.uint8).numpy()
    elif sparse.issparse(value):
        yield value.shape, value.data, value.indices, value.indptr
    elif is_lazy(value):
        yield from (value[index] for index in range(len(value)))
    elif isinstance(value, NeuralNet):
        parameters = value.get_params(deep=False)
        yield type(value), {k: parameters[k] for k in sorted(parameters) if k != "accelerator"}
        if value.warm_start and value.initialized_:
            yield [module.state_dict() for module in list_modules(value)]
    elif isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, set | frozenset):
        yield sorted(map(compute_fingerprint, value))
    elif isinstance(value, list | tuple | np.ndarray):
        yield from value
    elif isinstance(value, type | FunctionType | CodeType | MethodType | partial | ModuleType):
        yield from _iterate_code_components(value)
    elif isinstance(value, torch.Generator):
        yield value.get_state()
    elif not isinstance(value, LOGGERS):
        yield type(value)
        try:
            reduced = value.__reduce_ex__(4)
        except TypeError:
            return  # Locks, files and connections have no content to compare.
        yield reduced if isinstance(reduced, str) else reduced[1:3]


def _iterate_code_components(value: Any) -> Iterator[Any]:
    if isinstance(value, CodeType):
        yield value.co_code, value.co_consts, value.co_names
    elif isinstance(value, MethodType):
        yield value.__func__, value.__self__
    elif isinstance(value, partial):
        yield value.func, value.args, value.keywords
    elif isinstance(value, ModuleType):
        yield value.__name__
    else:
        yield value.__qualname__
        if str(value.__module__).partition(".")[0] in _LIBRARY_PACKAGES:
            yield value.__module__
        elif isinstance(value, type):
            methods = [entry for entry in vars(value).values() if isinstance(entry, FunctionType)]
            yield value.__bases__, [(method.__code__, method.__defaults__) for method in methods]
        else:
            yield value.__code__, value.__defaults__, value.__kwdefaults__
            yield [cell.cell_contents for cell in value.__closure__ or ()]
            # A function such as `lambda X: transform(X)` is defined by the object that it calls.
            referenced = map(value.__globals__.get, value.__code__.co_names)
            yield [v for v in referenced if callable(v) and not isinstance(v, type | FunctionType)]
