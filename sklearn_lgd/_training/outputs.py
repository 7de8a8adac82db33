"""Convert a module's output to logits."""

from collections.abc import Mapping
from typing import Any

import torch


def get_class_scores(output: Any) -> torch.Tensor:
    """Return the class scores in a module's output: a tensor, a tuple or a mapping."""
    if isinstance(output, torch.Tensor):
        return output
    if isinstance(output, Mapping):
        if "logits" not in output:
            raise ValueError(f'The module returns {list(output)}; name the class scores "logits".')
        return output["logits"]
    return output[0] if isinstance(output, tuple | list) else output


def is_distribution(scores: torch.Tensor) -> torch.Tensor:
    """Return whether every row is a distribution, as a tensor, which needs no synchronization."""
    tolerance = max(1e-3, 4 * torch.finfo(scores.dtype).eps)
    return (scores >= 0).all() & ((scores.sum(1) - 1).abs() < tolerance).all()


def convert_to_logits(scores: torch.Tensor, is_probability: bool) -> torch.Tensor:
    """Return logits with one column per class, in at least single precision."""
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    if scores.ndim == 1:
        scores = torch.stack([1 - scores if is_probability else 0 * scores, scores], 1)
    return scores.clamp_min(1e-30).log() if is_probability else scores.clamp_min(-1e30)
