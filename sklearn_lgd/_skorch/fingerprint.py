"""Identify a fit across processes: its values by a hash, and its code by one training step."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from numbers import Number
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.utils import gen_batches
from skorch import NeuralNet
from torch import nn

from .._data.inputs import is_lazy
from .._data.target_store import TargetStore
from .._training.abstaining_loss import AbstainingLoss
from .._training.objectives import Objective
from .callbacks import LOGGERS
from .inference import list_modules
from .runner import NetRunner

_BYTES_PER_UPDATE = 2**24


class _StepFinishedError(Exception):
    """Ends a run before the user's callbacks see the end of its first step."""


class _SingleStepObjective(Objective):
    def check_first_step(self) -> None:
        raise _StepFinishedError


def measure_training_step(
    runner: NetRunner, augmentation: Callable[[Any], Any] | None
) -> np.ndarray:
    """Return the loss and the gradient norm of a new runner's first step, on arbitrary labels.

    Unlike a hash of the code, these reflect global constants and called functions.
    """
    current, norms = runner.current, [0.0]

    def record_norm(gradient: torch.Tensor) -> None:
        norms.append(float(gradient.to_dense().abs().float().norm()))

    for _, parameter in current.net.get_all_learnable_params():
        if parameter.requires_grad:
            parameter.register_hook(record_norm)
    indices = np.arange(len(current.features))
    labels = indices % len(current.classes)
    loss = AbstainingLoss(1.0, len(current.net_classes), current.probe.is_probability)
    objective = _SingleStepObjective(
        TargetStore(labels, current.target_spec),
        np.random.default_rng(0),
        augmentation=augmentation,
        abstaining_loss=loss if current.abstains else None,
    )
    no_evaluator: Any = None
    with suppress(_StepFinishedError):
        runner.train(
            "fingerprint",
            objective,
            no_evaluator,
            sample_indices=indices,
            validation_indices=indices,
            given_labels=labels,
            averaging=False,
            is_auxiliary=True,
        )
    return np.array([current.net.history[-1, "batches", -1, "train_loss"], np.linalg.norm(norms)])


def compute_fingerprint(value: Any) -> str:
    """Return a hash of ``value``'s content, in which classes and functions count by name.

    A pickle would not do: it holds addresses, and rejects lambdas.
    Every sample of a dataset is read, so seed the global generators if samples are random.
    """
    digest = hashlib.sha256()
    _update_digest(digest, value, {})
    return digest.hexdigest()[:24]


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
    elif isinstance(value, nn.Module):
        yield {name: entry for name, entry in vars(value).items() if name[0] != "_"}
        yield list(value.named_parameters(recurse=False)), list(value.named_buffers(recurse=False))
        yield list(value.named_children())
    elif isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, set | frozenset):
        yield sorted(map(compute_fingerprint, value))
    elif isinstance(value, list | tuple | np.ndarray):
        yield from value
    elif isinstance(value, type | ModuleType):
        yield value.__name__
    elif isinstance(value, FunctionType):
        yield value.__name__, value.__defaults__, value.__kwdefaults__
        yield [cell.cell_contents for cell in value.__closure__ or ()]
    elif isinstance(value, MethodType):
        yield value.__func__, value.__self__
    elif isinstance(value, torch.Generator):
        yield value.get_state()
    elif not isinstance(value, LOGGERS):
        try:
            reduced = value.__reduce_ex__(4)
        except TypeError:
            return  # Locks, files and connections have no content to compare.
        yield reduced if isinstance(reduced, str) else reduced[1:3]
