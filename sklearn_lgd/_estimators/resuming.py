"""Give a fit its runner, which resumes from a matching checkpoint."""

import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import Timeout

from .._skorch.distributed import broadcast_object, get_device, is_distributed, is_main_process
from .._skorch.fingerprint import compute_fingerprint, measure_training_step
from .._skorch.runner import NetRunner, RunMonitor
from .._stages.config import FitConfig
from .._training.checkpoint import CheckpointStore
from .._training.random_state import preserve_rng_state, seed_global_rngs
from .training_data import FitInput

#: The parameters that do not affect the result of a fit, and so not its checkpoint either.
_OUTPUT_PARAMETERS = ("checkpoint_directory", "verbose")
_PREFIX = "sklearn-lgd-"
#: The relative tolerance of a repeated training step; a GPU does not sum in a fixed order.
_STEP_TOLERANCE = 1e-4
#: In seconds. Another fit locks a checkpoint briefly to find out whether it is in use.
_LOCK_TIMEOUT = 1


@contextmanager
def open_runner(
    classifier: Any,
    net: Any,
    fit_input: FitInput,
    config: FitConfig,
    seed: int,
    monitor: RunMonitor,
) -> Iterator[NetRunner]:
    """Yield a runner, whose ``seed`` is that of the resumed fit if there is one.

    The block's exit restores the global generators. Unless it raised, it deletes the checkpoint.
    """
    options: dict[str, Any] = {
        "abstains": config.abstention is not None,
        "subset": fit_input.subset,
    }
    create_runner = partial(NetRunner, net, fit_input.features, fit_input.classes, **options)
    checkpoint, is_finished = None, False

    def measure_step() -> np.ndarray:
        return measure_training_step(create_runner(seed=0), config.augmentation)

    with preserve_rng_state(get_device(net)):
        if classifier.checkpoint_directory is not None:
            step = measure_step()
            # A step needs all ranks, so rank 0 cannot repeat it on demand.
            repeated_step = measure_step() if is_distributed(net) else None
            if is_main_process(net):
                seed_global_rngs(0, get_device(net))
                checkpoint, seed = _open_checkpoint(
                    Path(classifier.checkpoint_directory),
                    _compute_key(classifier, fit_input, config),
                    {"seed": seed, "step": step},
                    measure_step if repeated_step is None else lambda: repeated_step,
                )
        try:
            seed = broadcast_object(net, seed)
            yield create_runner(seed=seed, checkpoint=checkpoint, monitor=monitor)
            is_finished = True
        finally:
            if checkpoint is not None:
                checkpoint.close(is_finished)


def _compute_key(classifier: Any, fit_input: FitInput, config: FitConfig) -> dict[str, str]:
    """Return a hash of each part of a fit, by the phrase that reports a difference in it."""
    params = {k: v for k, v in classifier.get_params(False).items() if k not in _OUTPUT_PARAMETERS}
    parts = {
        "another version of sklearn-lgd": version("sklearn-lgd"),
        "other parameters or initial weights": [type(classifier), params, config],
        "other data": fit_input,
    }
    return {phrase: compute_fingerprint(part) for phrase, part in parts.items()}


def _open_checkpoint(
    directory: Path,
    key: dict[str, str],
    header: dict[str, Any],
    repeat_step: Callable[[], np.ndarray],
) -> tuple[CheckpointStore, int]:
    """Return a locked checkpoint and its seed; a new one with ``header`` if none matches."""
    messages = []
    for path in sorted(directory.glob(f"{_PREFIX}*/0.pt")):
        checkpoint, digests = CheckpointStore(path.parent), path.parent.name.split("-")
        differences = [phrase for phrase, digest in key.items() if digest not in digests]
        try:
            with checkpoint.lock.acquire(timeout=0 if differences else _LOCK_TIMEOUT):
                if (stored := checkpoint.load_header()) is None:
                    continue
                if not differences and _is_same_code(stored["step"], header["step"], repeat_step):
                    checkpoint.lock.acquire()  # The lock is reentrant, so this outlasts the block.
                    return checkpoint, stored["seed"]
        except Timeout:
            continue  # It belongs to a running fit.
        reason = " and ".join(differences) or (
            f"other code: the loss and gradient norm of a training step were {stored['step']}, "
            f"and are now {header['step']}"
        )
        messages.append(f"The checkpoint {path.parent} is not resumed: it was saved with {reason}.")
    for message in messages:
        warnings.warn(f"{message} Delete it if it is obsolete.", UserWarning, stacklevel=2)
    checkpoint = CheckpointStore(
        directory / (_PREFIX + "-".join([*key.values(), uuid.uuid4().hex]))
    )
    checkpoint.lock.acquire()
    try:
        checkpoint.save_header(header)
    except BaseException:
        checkpoint.close(is_finished=False)
        raise
    return checkpoint, header["seed"]


def _is_same_code(
    stored_step: np.ndarray, step: np.ndarray, repeat_step: Callable[[], np.ndarray]
) -> bool:
    """Return ``False`` if ``step`` differs from ``stored_step`` and is reproducible."""
    matches_step = partial(np.allclose, step, rtol=_STEP_TOLERANCE, atol=0, equal_nan=True)
    if matches_step(stored_step):
        return True
    if matches_step(repeat_step()):
        return False
    warnings.warn(
        "The checkpoint is resumed without checking that the code is unchanged, because a "
        "training step is not reproducible. Draw random numbers from the global generators.",
        UserWarning,
        stacklevel=2,
    )
    return True
