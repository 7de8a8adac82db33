"""Transforms of a training batch."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from .batch import Batch
from .devices import move_to_device
from .inputs import get_entries


@torch.no_grad()
def apply_augmentation(
    inputs: Any, augmentation: Callable[[Any], Any], uint8_keys: Sequence[Any] = ()
) -> Any:
    """Return the augmented batch; a tensor of floats keeps the module's precision.

    The images ``uint8_keys`` are augmented as uint8, because image libraries clamp floats to
    [0, 1]. An augmentation that raises on uint8, as ``randn_like`` does, receives floats.
    """
    if uint8_keys:
        dtype = get_entries(inputs)[uint8_keys[0]].dtype
        with suppress(RuntimeError, TypeError):
            images = _cast_entries(inputs, uint8_keys, torch.uint8)
            return _cast_entries(apply_augmentation(images, augmentation), uint8_keys, dtype)
    augmented = augmentation(inputs)
    if augmented is None:
        raise ValueError("augmentation must return the batch of inputs; got None.")
    if not (isinstance(inputs, torch.Tensor) and isinstance(augmented, torch.Tensor)):
        return augmented
    if augmented.shape[:1] != inputs.shape[:1]:
        raise ValueError(
            f"augmentation must return one sample for each of the {len(inputs)} in a batch; got "
            f"shape {tuple(augmented.shape)}."
        )
    return augmented.to(inputs.dtype) if inputs.is_floating_point() else augmented


def _cast_entries(inputs: Any, keys: Sequence[Any], dtype: torch.dtype) -> Any:
    if isinstance(inputs, torch.Tensor):
        return inputs.to(dtype)
    entries = {k: v.to(dtype) if k in keys else v for k, v in get_entries(inputs).items()}
    return entries if isinstance(inputs, Mapping) else type(inputs)(entries.values())


def apply_mixup(batch: Batch, alpha: float, rng: np.random.Generator) -> Batch:
    """Interpolate each sample's inputs and targets with another's (Zhang et al., ICLR 2018).

    A sample's own coefficient follows Beta(alpha + 1, alpha). By symmetry this gives the same
    mixtures as Beta(alpha, alpha), and it makes the unchanged ``labels`` an unbiased sample of
    the mixed targets.
    """
    assert batch.targets is not None
    coefficient = rng.beta(alpha + 1, alpha)
    partners = move_to_device(rng.permutation(len(batch.targets)), batch.targets.device)

    def interpolate(values: torch.Tensor) -> torch.Tensor:
        return values.index_select(0, partners).lerp_(values, coefficient)

    inputs, weights = interpolate(batch.inputs), batch.sample_weight
    if weights is None:
        return batch._replace(inputs=inputs, targets=interpolate(batch.targets))
    mixed_weights = interpolate(weights)
    targets = interpolate(batch.targets * weights[:, None]) / mixed_weights[:, None]
    return batch._replace(inputs=inputs, targets=targets, sample_weight=mixed_weights)
