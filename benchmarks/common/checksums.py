"""Checksums of a case's configuration and of its data files, which identify a stored result.

The configuration consists of argument values and of the net's parameters. It excludes the names
and the code of the benchmarks' functions and classes, so a rename or a cleanup keeps it.
"""

import hashlib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from skorch import NeuralNetClassifier
from skorch.callbacks import Callback

from benchmarks.common.dataset import NoisyDataset


def declare_data_files[T: Callable[..., Any]](*paths: str | Path) -> Callable[[T], T]:
    """Return a decorator that records a loader's files or directories in ``data_directory``."""

    def set_data_files(loader: T) -> T:
        vars(loader)["data_files"] = paths
        return loader

    return set_data_files


def compute_checksums(
    data_directory: Path, loader: Any, build_net: Callable[..., Any], *settings: Any
) -> dict[str, str]:
    """Return ``case_checksum``, and ``data_checksum`` if all of ``loader``'s files exist."""
    configuration = _describe_value([loader, _get_net_params(build_net), *settings])
    checksums = {"case_checksum": _hash_repr(configuration)}
    paths = [data_directory / path for path in _get_data_files(loader)]
    if all(path.exists() for path in paths):
        files = [f for p in paths for f in (sorted(p.iterdir()) if p.is_dir() else [p])]
        digests = [_hash_file(file, file.stat().st_mtime_ns) for file in files if file.is_file()]
        checksums["data_checksum"] = _hash_repr(digests)
    return checksums


def _get_data_files(loader: Any) -> tuple[str | Path, ...]:
    inherited = _get_data_files(loader.func) if isinstance(loader, partial) else ()
    return getattr(loader, "data_files", inherited)


def _get_net_params(build_net: Callable[..., Any]) -> dict[str, Any]:
    """Return the parameters that differ from skorch's defaults, for a placeholder data set."""
    X, y = np.zeros((2, 1)), np.arange(2)
    params = vars(build_net(NoisyDataset(X, y, y, X, y, ("0", "1"))))
    defaults = vars(NeuralNetClassifier(None))
    return {
        name: value
        for name, value in params.items()
        if not name.startswith("_") and (name not in defaults or value != defaults[name])
    }


def _describe_value(value: Any) -> Any:
    """Return ``value`` as nested lists whose ``repr`` is equal in every process."""
    match value:
        case partial():
            return _describe_value([value.func, *value.args, *value.keywords.values()])
        case list() | tuple():
            return [_describe_value(item) for item in value]
        case Mapping():
            return _describe_value(sorted(value.items()))
        case Callback():
            return _describe_value([type(value), value.get_params(deep=False)])
        case Path():
            return None
    if inspect.isclass(value) or inspect.isfunction(value):
        return value.__name__ if value.__module__.startswith(("torch.", "skorch.")) else "code"
    return _describe_value(list(vars(value).values())) if is_dataclass(value) else value


def _hash_repr(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


@cache
def _hash_file(path: Path, modification_time: int) -> str:
    """Return the SHA-256 digest of ``path``; ``modification_time`` is only a cache key."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
